"""No gradient reaches the parameters through a target."""

import jax
import pytest

import jaxrl
from tests.helpers import env_for, every_agent, flat, small, start


@every_agent
def test_the_loss_has_no_gradient_in_the_parameters_that_made_its_targets(name):
    class Watched(jaxrl.AGENTS[name]):
        def loss(self, params, state, batch):
            loss, metrics = super().loss(jax.lax.stop_gradient(params), state, batch)
            return loss, metrics | {"watched": loss}

    agent, env = small(Watched, **small(name).settings()), env_for(name)
    state, trajectory = jaxrl.rollout(small(name), env, start(small(name), env))

    def loss(params, learner):
        _, metrics = jaxrl.update(agent, state.replace(params=params, learner=learner), trajectory)
        return metrics["watched"]

    grads = jax.jit(jax.grad(loss, (0, 1), allow_int=True))(state.params, state.learner)
    slopes = [leaf for leaf in jax.tree.leaves(grads) if leaf.dtype != jax.dtypes.float0]
    assert slopes and flat(slopes) == pytest.approx(0, abs=0)
