"""Folders that earlier releases wrote. They are never written again: a change needs a migration."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxrl


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["ppo", "dqn", "sac"])
def test_a_run_loads_evaluates_and_resumes(name, stored):
    folder = stored / name
    recorded = json.loads((stored / "recorded.json").read_text())[name]
    run = jaxrl.load(folder)
    assert (run.steps, run.total_steps) == (1024, 1280)
    policy = run.policy(1)
    assert policy.value(np.float32(recorded["obs"])) == pytest.approx(recorded["value"], rel=1e-4)
    returns = jaxrl.evaluate(policy, run.env, jax.random.key(0), 200)
    assert returns.mean() == pytest.approx(recorded["return"], rel=0.1)
    resumed = jaxrl.resume(folder)
    assert resumed.metrics["step"].tolist() == list(range(256, 1281, 256))
    np.testing.assert_allclose(resumed.metrics["loss"], recorded["loss"], rtol=0.02, atol=1e-4)


def test_a_sweep_loads(stored):
    sweep = jaxrl.load(stored / "sweep")
    recorded = json.loads((stored / "sweep" / "summary.json").read_text())["members"]
    assert [run.varied for run in sweep.runs] == [member["varied"] for member in recorded]
    assert sweep.best.returns.tolist() == recorded[0]["returns"]
    assert sweep.best.policy(1).act(np.zeros(4)) in (0, 1)
