import jax
import numpy as np

import jaxrl
from tests.helpers import for_agents, small, start


@for_agents(["ppo", "pqn"])
def test_targets_from_reused_values_equal_those_from_every_successor(name):
    agent = small(name, rollout_length=48)
    env = jaxrl.make_env("CartPole-v1", max_steps_in_episode=15)
    state, trajectory = jaxrl.rollout(agent, env, start(agent, env))
    assert trajectory.terminated.any() and trajectory.truncated.any()
    assert (trajectory.truncated.any(1) & ~trajectory.truncated.all(1)).any()
    batch = jax.jit(agent.batch)
    from_elsewhere = trajectory.replace(episode_length=None)
    assert "argmax" in str(batch.trace(state, trajectory).jaxpr)
    assert "argmax" not in str(batch.trace(state, from_elsewhere).jaxpr)
    np.testing.assert_allclose(
        batch(state, trajectory).target, batch(state, from_elsewhere).target, rtol=1e-5
    )
