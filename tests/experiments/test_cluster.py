import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import jax
import pytest

import jaxrl
from jaxrl.experiments import cluster
from tests.experiments.two_processes import RUN
from tests.helpers import assert_close, env_for, same, small

SLURM = {"SLURM_JOB_ID": "4312345", "SLURM_NTASKS": "2", "SLURM_PROCID": "1", "SLURM_LOCALID": "0"}


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def both(folder, command, variables=lambda me: {}):
    """The exit status, output and errors of two processes, which get three minutes."""
    common = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": str(Path(__file__).parents[2])}
    if jax.__version_info__ < (0, 11):
        common["XLA_FLAGS"] = "--xla_cpu_use_fusion_emitters=false"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": folder}
    processes = [
        subprocess.Popen([sys.executable, "-m", *command(me)], env=common | variables(me), **pipes)
        for me in (0, 1)
    ]
    try:
        outputs = [process.communicate(timeout=180) for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [(each.returncode, *output) for each, output in zip(processes, outputs, strict=True)]


def test_two_processes_train_and_resume_after_one_is_killed(tmp_path, four_devices):
    address = free_address()
    left, killed = both(tmp_path, lambda me: ["tests.experiments.two_processes", address, str(me)])
    assert killed[0] == -signal.SIGKILL, killed[2]
    assert left[0] != 0 and "ProcessError" in left[2] and "jaxrl resume killed" in left[2]
    assert jaxrl.load(tmp_path / "killed").steps == 64

    flags = f"resume killed --slurm --coordinator {free_address()} --cores 1 --no-cache".split()
    first, second = both(
        tmp_path,
        lambda me: ["jaxrl.cli", *flags],
        lambda me: SLURM | {"SLURM_STEP_NODELIST": "localhost", "SLURM_PROCID": str(me)},
    )
    assert (first[0], second[0]) == (0, 0), first[2] + second[2]
    assert "mean return" in first[1] and "return" not in second[1] + second[2]

    resumed, whole = (jaxrl.load(tmp_path / name) for name in ("killed", "whole"))
    assert same(resumed.progress.states, whole.progress.states)
    assert len({(run.folder / "metrics.csv").read_text() for run in (resumed, whole)}) == 1
    alone = jaxrl.train(small("dqn"), env_for("dqn"), **RUN)
    assert_close(alone.state(1, shard=1).params, whole.state(1, shard=1).params)


@pytest.mark.parametrize(
    ("nodes", "first"),
    [("a", "a"), ("a1,b2", "a1"), ("n[007-012,020],m3", "n007"), ("r[1,3]n[04-08]-ib", "r1n04-ib")],
)
def test_slurm_names_the_first_node_which_listens_only_there(nodes, first, monkeypatch):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *a, **k: calls.append((a, k)))
    for name, value in (SLURM | {"SLURM_STEP_NODELIST": nodes}).items():
        monkeypatch.setenv(name, value)
    cluster.join(None, None, None, slurm=True, timeout=60)
    ((arguments, options),) = calls
    assert arguments == (f"{first}:22345", 2, 1)
    assert options["coordinator_bind_address"] == f"{first}:22345"


@pytest.mark.parametrize(
    ("arguments", "slurm", "message"),
    [
        (("localhost:7000", 2, None), False, "together"),
        (("localhost", 2, 0), False, "HOST:PORT"),
        (("localhost:7000", 2, 2), False, "process_id must be"),
        ((None, None, None), True, "SLURM_STEP_NODELIST is not set"),
    ],
)
def test_bad_input(arguments, slurm, message, monkeypatch):
    monkeypatch.delenv("SLURM_STEP_NODELIST", raising=False)
    monkeypatch.setattr(jax.distributed, "initialize", None)
    with pytest.raises(jaxrl.UsageError, match=message):
        cluster.join(*arguments, slurm=slurm, timeout=60)
