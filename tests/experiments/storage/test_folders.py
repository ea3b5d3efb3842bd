import functools
import itertools
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import optax
import pandas as pd
import pytest

import jaxrl
from jaxrl.experiments import supervision
from jaxrl.experiments.storage.folder import Folder
from tests.gymnax_envs import ScaleReward, Timer
from tests.helpers import compilations, env_for, every_agent, same, small

ROOT = Path(__file__).parents[3]
SEEDS = [7, 3, 2**32 - 1, 0, 1, 2, 4]


def train(**options):
    return jaxrl.train(small("ppo"), env_for("ppo"), **{"steps": 320, "seeds": 3} | options)


def stop_at(steps):
    return lambda run: run.steps_by_seed[0] >= steps  # numpy's True serves too.


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_run(run, other):
    assert all(same(run.state(i), other.state(i)) for i in range(len(run.seeds)))
    np.testing.assert_equal((run.metrics, run.returns), (other.metrics, other.returns))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(out=tmp_path_factory.mktemp("unbroken"), log_every=32)


@pytest.fixture
def stopped(tmp_path):
    folder = tmp_path / "résultats [1] {a} *? #%20" / "run"
    train(out=folder, log_every=32, checkpoint_every=80, callback=stop_at(160))
    return folder


@every_agent
def test_half_a_run_and_the_rest_are_the_whole(name, tmp_path):
    options = {"steps": 96, "seeds": SEEDS, "log_every": 32, "eval_every": 64}
    run = functools.partial(jaxrl.train, small(name), env_for(name), **options)
    whole = run()
    half = run(out=tmp_path, checkpoint_every=48, callback=lambda run: run.progress.stop == 48)
    assert not half.finished and half.returns is None
    with compilations() as compiled:
        assert_same_run(jaxrl.resume(tmp_path), whole)
    assert "jit(_chunk)" not in [event["fun_name"] for event in compiled]


@pytest.mark.thorough
def test_killed_runs_of_ppo_prioritised_dqn_and_sac_resume_bitwise(tmp_path):
    flags = "--xla_cpu_use_fusion_emitters=false" * (jax.__version_info__ < (0, 11))
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks" / "kills.py", "2"],
        env={**os.environ, "JAX_COMPILATION_CACHE_DIR": str(tmp_path), "XLA_FLAGS": flags},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and done.stdout.count("| all |") == 3, done.stderr


def test_a_folder_holds_the_run(unbroken):
    loaded = jaxrl.load(unbroken.folder)
    assert_same_run(loaded, unbroken)
    assert loaded.agent == unbroken.agent and loaded.train_seconds == unbroken.train_seconds
    table = pd.read_csv(unbroken.folder / "metrics.csv")
    pd.testing.assert_frame_equal(table, pd.DataFrame(loaded.table()), check_dtype=False)
    assert table.eval_return.notna().sum() == 3 * 10
    np.testing.assert_allclose(table.eval_return[-3:], unbroken.returns)
    summary = json.loads((unbroken.folder / "summary.json").read_text(), parse_constant=pytest.fail)
    assert (summary["steps"], summary["returns"]) == (320, unbroken.returns.tolist())
    assert Folder.open(unbroken.folder).record["libraries"]["jax"] == jax.__version__


def test_saving_and_evaluating_change_no_result(unbroken, tmp_path):
    busy = train(out=tmp_path, checkpoint_every=100, eval_every=48)
    assert all(same(run.state(2), unbroken.state(2)) for run in (busy, train(eval_episodes=0)))
    evaluated = busy.metrics["step"][~np.isnan(busy.metrics["eval_return"][0])]
    assert evaluated.tolist() == [*range(48, 320, 48), 320]


def test_saved_settings_repeat_the_run_through_five_round_trips(tmp_path):
    agent = small("ppo", learning_rate=1 / 3e3, gamma=0.999)
    run = first = jaxrl.train(
        agent, env_for("ppo", masscart=2), steps=32, seeds=3, out=tmp_path / "0"
    )
    for trip in "12345":
        settings = jaxrl.read_settings(run.folder / "settings.toml")
        run = jaxrl.load(jaxrl.train(**settings, out=tmp_path / trip).folder)
    assert (run.agent, run.settings) == (agent, first.settings)
    assert_same_run(run, first)
    heavier = jaxrl.read_settings(run.folder / "settings.toml", env_params={"masscart": 3})
    assert heavier["env"].params.total_mass == np.float32(3.1)


def test_checkpoints_come_by_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(supervision, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    seen = []
    train(out=tmp_path, callback=lambda run: seen.append(jaxrl.load(tmp_path).steps) or True)
    assert seen == [16]


@pytest.mark.parametrize(
    ("number", "stop"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_saves_and_stops(number, stop, unbroken, tmp_path):
    def send(run):
        if run.steps == 96:
            signal.raise_signal(number)

    handler = signal.getsignal(number)
    with pytest.raises(stop) as raised:
        train(out=tmp_path, log_every=32, callback=send)
    assert "saved at step 96" in raised.value.__notes__[0] and signal.getsignal(number) is handler
    assert jaxrl.load(tmp_path).steps == 96
    assert_same_run(jaxrl.resume(tmp_path), unbroken)


def test_a_failing_callback_loses_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(out=tmp_path, log_every=32, callback=lambda run: 1 / (run.steps - 64))
    assert jaxrl.load(tmp_path).steps == 64


def test_a_full_disk_leaves_the_last_checkpoint_whole_and_says_so(unbroken, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(run):
        if run.steps == 48:
            resource.setrlimit(resource.RLIMIT_FSIZE, (2500, limits[1]))

    try:
        with pytest.raises(jaxrl.StorageError, match=r"a checkpoint .* too large; .* is whole"):
            train(out=tmp_path, log_every=32, checkpoint_every=48, callback=fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["48"]
    assert_same_run(jaxrl.resume(tmp_path), unbroken)
    assert (tmp_path / "metrics.csv").read_text() == (unbroken.folder / "metrics.csv").read_text()


def test_a_nan_leaves_the_last_checkpoint_whole(tmp_path):
    agent, env = (
        small("ppo"),
        jaxrl.make_env(Timer(), bad_time=30, bad_obs=np.inf, max_steps_in_episode=50),
    )
    with pytest.raises(jaxrl.NonFiniteError, match=r"seed 0 failed: .* step 120"):
        jaxrl.train(agent, env, steps=320, out=tmp_path, checkpoint_every=48, eval_episodes=0)
    run = jaxrl.load(tmp_path, env=env)
    assert run.steps == 96 and not run.failures and not run.state().fault
    assert "step 120" in json.loads((tmp_path / "summary.json").read_text())["failures"]["0"]


def test_one_writer_at_a_time_and_no_run_is_overwritten(tmp_path):
    def intrude(_):
        for attempt in lambda: train(out=tmp_path), lambda: jaxrl.resume(tmp_path):
            with pytest.raises(jaxrl.UsageError, match="in use"):
                attempt()
        return True

    (tmp_path / "notes.txt").write_text("mine")
    train(out=tmp_path, callback=intrude)
    before = files(tmp_path)
    with pytest.raises(jaxrl.UsageError, match=r"already holds a run.*jaxrl resume"):
        train(out=tmp_path)
    assert files(tmp_path) == before and before[tmp_path / "notes.txt"] == b"mine"
    with pytest.raises(jaxrl.UsageError, match="cannot write"):
        train(out=tmp_path / "notes.txt")


def test_a_refused_run_frees_its_folder(tmp_path):
    with pytest.raises(jaxrl.UsageError, match="GB"):
        jaxrl.train(jaxrl.DQN(buffer_size=10**13), env_for("dqn"), steps=2000, out=tmp_path)
    assert train(out=tmp_path).finished


def test_a_checkpoints_file_that_is_cut_short_or_missing_is_noticed_or_harmless(stopped, unbroken):
    last, good, refused = stopped / "checkpoints" / "160", jaxrl.load(stopped), 0
    chosen = [
        path for path in files(last) if not re.search(r"/(state\.(?!key)|\d/|\d\d/)", str(path))
    ]
    for path, cut in itertools.product(chosen, [0.5, None]):
        data = path.read_bytes()
        path.write_bytes(data[: int(len(data) * cut)]) if cut else path.unlink()
        try:
            assert_same_run(jaxrl.load(stopped), good)
        except jaxrl.UsageError as error:
            assert "cut short" in str(error) and "the one before" in str(error)
            refused += 1
        path.write_bytes(data)
    assert refused >= 5
    shutil.rmtree(last)
    assert_same_run(jaxrl.resume(stopped), unbroken)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "format 2, from a newer jaxrl"),
        ("[settings]", "[sett", "run.toml is not valid TOML"),
        ("hidden = [\n    8,", "hidden = [9,", r"is float32\[4, 2, 8\], not float32\[4, 2, 9\]"),
        ("hidden = [\n    8,", "hidden = [8, 8,", "it lacks state.params.actor"),
        ('agent = "ppo"', 'agent = "os.system"', "unknown agent"),
    ],
)
def test_a_folder_that_does_not_fit_names_the_cause(stopped, old, new, message):
    record = stopped / "run.toml"
    record.write_text(record.read_text().replace(old, new))
    before = files(stopped)
    for function in jaxrl.load, jaxrl.resume:
        with pytest.raises(jaxrl.UsageError, match=message):
            function(stopped)
    assert files(stopped) == before


class Torso(nn.Module):
    gain: float = 1.0

    @nn.compact
    def __call__(self, obs):
        return nn.tanh(self.gain * nn.Dense(4)(obs))


def test_custom_parts_must_be_passed_again_and_match(tmp_path):
    def parts(gain=1.0, optimizer=optax.sgd, factor=2, **settings):
        agent = small("a2c", torso=Torso(gain), optimizer=optimizer, **settings)
        return {"agent": agent, "env": jaxrl.make_env(ScaleReward(Timer(), factor))}

    jaxrl.train(**parts(), steps=64, out=tmp_path, callback=stop_at(1))
    refusals = {
        r"torso was your own <Torso\(.*gain=1.0": {},
        "env was your own": {"agent": parts()["agent"]},
        "torso is <Torso.*gain=2.0.* saved as": parts(gain=2.0),
        "optimizer is <adagrad>, but was saved as <sgd>": parts(optimizer=optax.adagrad),
        "gamma is 0.5": parts(gamma=0.5),
        "env= does not match.*factor=3": parts(factor=3),
    }
    for message, given in refusals.items():
        with pytest.raises(jaxrl.UsageError, match=message):
            jaxrl.resume(tmp_path, **given)
    assert jaxrl.resume(tmp_path, **parts()).returns == [8]
    assert jaxrl.compare(tmp_path).rows[0]["mean"].mean == 8


def test_the_advice_for_own_parts_can_be_followed(tmp_path):
    agent, env = small("a2c", optimizer=optax.adam), env_for("a2c")  # The default's namesake.
    jaxrl.train(agent, env, steps=16, eval_episodes=0, out=tmp_path)
    assert "agent=agent" in Folder.open(tmp_path).how_to_resume
    with pytest.raises(jaxrl.UsageError, match="optimizer was your own <another adam>"):
        jaxrl.read_settings(tmp_path / "settings.toml")
    assert jaxrl.resume(tmp_path, agent=agent, env=env).finished


def test_a_run_resumes_on_fewer_devices(stopped, unbroken):
    np.testing.assert_allclose(
        jaxrl.resume(stopped, devices=1).metrics["loss"], unbroken.metrics["loss"], atol=1e-4
    )
