import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.experiments.devices import Grid
from tests.gymnax_envs import Timer
from tests.helpers import assert_close, each_kind, env_for, for_agents, same, small


@pytest.mark.parametrize(
    ("seeds", "shards", "used"),
    [(1, 1, 1), (3, 1, 3), (8, 1, 8), (9, 1, 5), (17, 1, 6), (1, 3, 3), (5, 2, 6), (5, 3, 6)],
)
def test_no_more_devices_are_used_than_help(monkeypatch, seeds, shards, used):
    monkeypatch.setattr(jax, "local_devices", lambda: list(range(8)))
    assert len(Grid.of(seeds, shards).devices) == used


@for_agents(["ppo", "dqn"])
def test_seeds_agree_on_1_2_and_4_devices_and_resume_on_others(name, four_devices, tmp_path):
    agent, env, runs = small(name), env_for(name), []
    for count, later in (4, 4), (4, 2), (2, 1), (1, 4):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(jax, "local_devices", lambda *_, n=count, **__: four_devices[:n])
            options = {"steps": 96, "seeds": 7, "eval_episodes": 0, "log_every": 48}
            folder = tmp_path / f"{count}-{later}"
            half = jaxrl.train(agent, env, **options, out=folder, callback=lambda _: True)
        runs.append(jaxrl.resume(folder, devices=later, callback=lambda run: None))
        used = [len(run.progress.states.key.devices()) for run in (half, runs[-1])]
        assert used == [count, later] and not half.finished
    for run in runs[1:]:
        assert_close(*([each.state(seed) for seed in range(7)] for each in (run, runs[0])), 1e-5)


@each_kind
def test_shards_share_what_is_learned_and_nothing_else(name, four_devices, tmp_path):
    agent, env = small(name), env_for(name, max_steps_in_episode=4)
    options = {"steps": 96, "seeds": 3, "shards": 2, "eval_episodes": 0, "log_every": 48}
    run = jaxrl.train(agent, env, **options)
    assert len(run.progress.states.key.devices()) == 4
    assert run.steps == 96 and (run.metrics["episodes"].sum(1) == 24).all()
    first, second = run.state(2, shard=0), run.state(2, shard=1)
    assert first.normalizers.obs.count == 96 and first.episodes.obs.shape == (2, 4)
    assert same((first.params, first.normalizers.obs), (second.params, second.normalizers.obs))
    assert not np.isin(first.episodes.obs, second.episodes.obs).any()
    assert not same(first.params, run.state(1).params)
    if name == "dqn":
        assert first.learner.memory.replay.capacity == 32
        assert not same(first.learner.memory, second.learner.memory)

    jaxrl.train(agent, env, **options, out=tmp_path, callback=lambda _: True)
    assert same(jaxrl.resume(tmp_path).state(2, shard=1), second)
    assert same(jaxrl.load(tmp_path).policy(2), run.policy(2))


@for_agents(["ppo"])
def test_a_fault_in_any_shard_fails_its_seed(name, four_devices):
    env = jaxrl.make_env(Timer(), bad_time=3, bad_chance=0.15, bad_obs=np.inf)
    agent = small(name, normalize_observations=False)
    with pytest.warns(RuntimeWarning, match="the environment gave"):
        run = jaxrl.train(agent, env, steps=16, seeds=8, shards=4, eval_episodes=0)
    luck = [[run.state(i, shard).episodes.env_state.luck for shard in range(4)] for i in range(8)]
    unlucky = np.squeeze(luck) < 0.15
    assert (run.healthy == ~unlucky.any(1)).all() and (unlucky.any(1) & ~unlucky[:, 0]).any()
    assert all(message.endswith("at step 12") for message in run.failures.values())


@pytest.mark.parametrize(
    ("agent", "env", "shards", "message"),
    [
        (jaxrl.PPO(), "CartPole-v1", 4, "needs as many devices, but there are"),
        (jaxrl.PPO(), "CartPole-v1", 0, "shards must be"),
        (jaxrl.PPO(num_envs=5), "CartPole-v1", 2, "shards must divide num_envs = 5"),
        (jaxrl.DQN(batch_size=5), "CartPole-v1", 2, "shards must divide batch_size = 5"),
        (jaxrl.A3C(), "CartPole-v1", 2, "num_envs / workers = 1"),
        (jaxrl.PPO(memory="gru"), "CartPole-v1", 2, "in each of 2 shards, minibatches"),
        (jaxrl.PPO(), "gymnasium/CartPole-v1", 2, "runs on the host"),
    ],
)
def test_shards_that_cannot_work(agent, env, shards, message, tmp_path):
    with pytest.raises(jaxrl.UsageError, match=message):
        jaxrl.train(agent, jaxrl.make_env(env), steps=2000, shards=shards, out=tmp_path)
    assert not (tmp_path / "run.toml").exists()
