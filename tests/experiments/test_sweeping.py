import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxrl
from jaxrl.experiments import memory
from jaxrl.experiments.search import Search
from tests.gymnax_envs import Timer
from tests.helpers import PROGRAMS, assert_close, compilations, each_kind, env_for, same, small

RATES = np.geomspace(1e-4, 1e-1, 16)


def by_member(sweep):
    return sorted(sweep.runs, key=lambda run: str(run.varied))


def test_16_learning_rates_by_8_seeds_compile_once():
    agent, env = small("ppo", hidden=(5,)), env_for("ppo")
    with compilations() as compiled:
        sweep = jaxrl.sweep(agent, env, {"learning_rate": RATES}, steps=160, seeds=8)
        jaxrl.sweep(agent, env, {"learning_rate": RATES / 2}, steps=320, seeds=8)
    assert sorted(event["fun_name"] for event in compiled) == PROGRAMS
    table = pd.DataFrame(sweep.table())
    assert table["mean"].is_monotonic_decreasing and set(table.learning_rate) == set(RATES)
    assert sweep.best.returns.mean() == table["mean"][0] > table["mean"][15]
    assert len(str(sweep).splitlines()) == 17
    with pytest.raises(jaxrl.UsageError, match="keeps only policies"):
        sweep.best.state()


@each_kind
def test_a_member_is_the_run_with_its_settings(name):
    vary = {"gamma": [0.5, 0.9], "env.masspole": [0.1, 2.0]}
    sweep = jaxrl.sweep(small(name), env_for(name), vary, steps=96, seeds=[7, 3, 2], at_once=4)
    for run in sweep.runs:
        agent = small(name, gamma=run.varied["gamma"])
        env = env_for(name, masspole=run.varied["env.masspole"])
        alone = jaxrl.train(agent, env, steps=96, seeds=[7, 3, 2, 2**32 - 1, 0, 1, 4])
        assert_close(run.policy(2), alone.policy(2))
        assert_close(run.metrics["loss"], alone.metrics["loss"][:3])
        assert_close(run.returns, alone.returns[:3], 0.01)  # Rounding can tip one greedy action.
    assert len(sweep.runs) == 4


def test_static_settings_are_grouped_and_a_diverged_member_ranks_last(tmp_path):
    env = jaxrl.make_env(Timer())
    vary = {"env.pay": [-1, np.inf, 2], "hidden": [(), (2,)]}
    with compilations() as compiled, pytest.warns(RuntimeWarning, match="2 of 6 members"):
        sweep = jaxrl.sweep(small("a2c"), env, vary, steps=32, seeds=2, out=tmp_path)
    assert [event["fun_name"] for event in compiled].count("jit(_chunk)") == 2
    np.testing.assert_equal([row["mean"] for row in sweep.table()], [8, 8, -4, -4, np.nan, np.nan])
    assert "2 of 2; seed 0 failed: the environment" in str(sweep).splitlines()[-1]
    assert str(jaxrl.load(tmp_path, env=env)) == str(sweep)
    summary = json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)
    assert [member["returns"] for member in summary["members"][3:5]] == [[-4, -4], [None, None]]
    table = pd.read_csv(tmp_path / "metrics.csv")
    assert table.groupby("varied.env.pay").eval_return.mean().dropna().to_dict() == {-1: -4, 2: 8}
    assert len(jaxrl.compare(tmp_path).rows) == 6


def test_what_does_not_fit_runs_in_batches_and_resumes(tmp_path, monkeypatch):
    def sweep(**options):
        agent, vary = small("dqn", buffer_size=100_000), {"learning_rate": RATES[:3]}
        return jaxrl.sweep(agent, env_for("dqn"), vary, steps=64, seeds=3, **options)

    monkeypatch.setattr(memory, "free_bytes", lambda devices: 32e6)  # A seed takes 4.8 MB.
    with compilations() as compiled:
        whole = sweep()
    assert [event["fun_name"] for event in compiled].count("jit(_chunk)") == 1
    part = sweep(out=tmp_path, checkpoint_every=32, callback=lambda sweep: sweep.share_done > 0.5)
    assert not part.finished and len(jaxrl.load(tmp_path).runs) == len(part.runs) == 1
    for run, other in zip(by_member(jaxrl.resume(tmp_path)), by_member(whole), strict=True):
        assert same(run.policy(2), other.policy(2))
        np.testing.assert_equal(run.metrics, other.metrics)
    assert len(list(tmp_path.glob("checkpoints/batch-*"))) == 3


def test_random_draws_follow_their_ranges():
    vary = {
        "learning_rate": jaxrl.LogUniform(1e-5, 1e-1),
        "gamma": "uniform:0.99:0.999",
        "target_period": "log:10:1000",
        "double": [True, False],
    }

    def draws(seed):
        return pd.DataFrame(Search(vary, 500, seed).changes(jaxrl.DQN(), env_for("dqn")))

    drawn = draws(0)
    assert stats.kstest(drawn.learning_rate, stats.loguniform(1e-5, 1e-1).cdf).pvalue > 0.01
    assert stats.kstest(drawn.gamma, stats.uniform(0.99, 0.009).cdf).pvalue > 0.01
    assert drawn.target_period.dtype.kind == "i" and 0.4 < drawn.double.mean() < 0.6
    assert drawn.equals(draws(0)) and not drawn.equals(draws(1))


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({}, "vary must give values"),
        ({"gama": [0.9]}, "did you mean 'gamma'"),
        ({"gravity": [1]}, "did you mean 'env.gravity'"),
        ({"env.gravty": [1]}, "did you mean 'gravity'"),
        ({"gamma": 0.9}, "a list of values"),
        ({"gamma": [0.9, 1.5]}, "with gamma=1.5: gamma must be"),
        ({"gamma": [[0.5, 0.9]]}, "several values"),
        ({"minibatches": [2, 3]}, "with minibatches=3: minibatches must divide"),
        ({"gamma": "uniform:0:1"}, "number of samples"),
        ({"gamma": "log:0:1"}, "each end of a log range"),
    ],
)
def test_a_bad_member_is_refused_before_any_runs(vary, message, tmp_path):
    env = env_for("ppo")
    with compilations() as compiled, pytest.raises(jaxrl.UsageError, match=message):
        jaxrl.sweep(small("ppo"), env, vary, steps=16, out=tmp_path / "sweep")
    assert not compiled and not any(tmp_path.iterdir())
