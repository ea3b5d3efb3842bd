import pytest

import jaxrl
from benchmarks.targets import LONG_TARGETS, TARGETS
from jaxrl.experiments.presets import presets
from tests.helpers import every_agent


@every_agent
def test_every_preset_fits_its_environment(name):
    targets = {
        env: target for (agent, env), target in (TARGETS | LONG_TARGETS).items() if agent == name
    }
    assert presets(name).keys() - {"gymnasium/ALE/*"} == targets.keys()
    for env in targets:
        agent, steps = jaxrl.preset(name, env)
        assert type(agent) is jaxrl.AGENTS[name] and agent.fits(jaxrl.make_env(env).spaces.action)
        assert steps % agent.steps_per_rollout == 0 or agent.whole_episodes
        assert steps <= targets[env].budget


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_the_cartpole_presets_learn(name):
    agent, steps = jaxrl.preset(name, "CartPole-v1")
    run = jaxrl.train(agent, jaxrl.make_env("CartPole-v1"), steps=steps, seeds=4)
    assert run.mean_return().mean >= 475


@pytest.mark.parametrize(
    ("agent", "env", "message"),
    [("pop", "CartPole-v1", "did you mean 'ppo'"), ("ppo", "CartPole", "it has .*CartPole-v1")],
)
def test_unknown_presets(agent, env, message):
    with pytest.raises(jaxrl.UsageError, match=message):
        jaxrl.preset(agent, env)
