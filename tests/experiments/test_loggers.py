import json
import struct
import sys

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import jaxrl
from tests.helpers import env_for, small


def train(out, logger, **options):
    agent, env = small("ppo"), env_for("ppo")
    return jaxrl.train(agent, env, steps=160, seeds=3, out=out, loggers=[logger], **options)


def scalars(folder, tag):
    """Each record of an event file is its length, a checksum, the event, and a checksum."""
    for path in folder.glob("tensorboard/*"):
        data = path.read_bytes()
        while data:
            (length,) = struct.unpack_from("<Q", data)
            event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
            yield from ((event.step, v.simple_value) for v in event.summary.value if v.tag == tag)


def test_tensorboard_gets_each_row_once_across_a_resume(tmp_path):
    train(tmp_path, "tensorboard", callback=lambda run: run.steps > 50)
    assert len(list(scalars(tmp_path, "loss"))) == 4
    run = jaxrl.resume(tmp_path)
    expected = np.c_[run.metrics["step"], run.metrics["loss"].mean(0)]
    np.testing.assert_allclose(list(scalars(tmp_path, "loss")), expected, rtol=1e-6)
    assert list(scalars(tmp_path, "eval_return/max"))[-1][1] == pytest.approx(run.returns.max())


def test_wandb_gets_the_settings_and_the_rows(tmp_path, monkeypatch):
    variables = {"MODE": "offline", "ERROR_REPORTING": "false", "SILENT": "true"}
    for name, value in (variables | dict.fromkeys(["CONFIG_DIR", "CACHE_DIR"], tmp_path)).items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    import wandb

    try:
        run = train(tmp_path / "run", "wandb")
    finally:
        wandb.teardown()
    (record,) = tmp_path.glob("run/wandb/offline-*/*.wandb")
    data = record.read_bytes()
    assert b"gae_lambda" in data
    assert all(json.dumps(float(row["loss"].mean())).encode() in data for row in run.log)


def test_a_missing_extra_gives_its_command_and_frees_the_folder(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(jaxrl.UsageError, match=r"pip install tensorboard[xX]$"):
        train(tmp_path, "tensorboard")
    assert not (tmp_path / "run.toml").exists()
    with pytest.raises(jaxrl.UsageError, match="needs a run folder"):
        train(None, "tensorboard")
    with pytest.raises(jaxrl.UsageError, match="did you mean 'wandb'"):
        train(tmp_path, "wand")
