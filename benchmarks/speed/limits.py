"""The arithmetic limit: the speed at which matrix products alone would take all the time."""

import itertools
import math
import time

import jax
import numpy as np

import jaxrl


def flops_per_second():
    """Of all local devices together, at the best of a few sizes of float32 products."""
    sizes = (64, 128, 256) if jax.default_backend() == "cpu" else (4096,)
    return max(_flops_at(size) for size in sizes for _ in range(3))


def _flops_at(size):
    count = max(20, 10**10 // size**3)

    @jax.pmap
    def multiply(matrix):
        return jax.lax.fori_loop(0, count, lambda _, product: matrix @ product, matrix)

    matrices = np.tile(np.eye(size, dtype=np.float32), (jax.local_device_count(), 1, 1))
    jax.block_until_ready(multiply(matrices))
    began = time.perf_counter()
    jax.block_until_ready(multiply(matrices))
    return len(matrices) * count * 2 * size**3 / (time.perf_counter() - began)


def flops_per_step(work):
    """What the method needs for one environment step, however it is written.

    A gradient costs a forward pass, and two more less the first layer's input gradient.
    """
    agent, spaces = jaxrl.AGENTS[work.agent](**work.settings), jaxrl.make_env(work.env).spaces
    shape, action = spaces.observation.spec.shape, spaces.action
    outputs = action.n if isinstance(action, jaxrl.envs.Discrete) else action.size

    def passes(outputs, more_inputs=0):
        layers, inputs = [], math.prod(shape)
        if agent.convolve and len(shape) == 3:
            inputs = (shape[0] - 2) * (shape[1] - 2) * 16
            layers = [2 * inputs * 9 * shape[2]]
        widths = inputs + more_inputs, *agent.hidden, outputs
        layers += [2 * a * b for a, b in itertools.pairwise(widths)]
        return sum(layers), 3 * sum(layers) - layers[0]

    (act, actor_gradient), (value, value_gradient) = passes(outputs), passes(1)
    q, q_gradient = passes(1, outputs)
    epochs = getattr(agent, "epochs", 1)
    match work.agent:
        case "dqn":
            each = act + actor_gradient
        case "ddpg" | "td3" | "sac":
            climbed = 2 if work.agent == "sac" else 1
            actor_step = (actor_gradient + 2 * climbed * q) / getattr(agent, "actor_delay", 1)
            each = act + agent.critics * (q + q_gradient) + float(actor_step)
        case "monte-carlo-q" | "td-q" | "pqn":
            return act + epochs * actor_gradient
        case "trpo":  # A Fisher product is a tangent pass and a backward one; one line search.
            fisher = 2 * (actor_gradient - act) * (agent.cg_iterations + 1)
            return 2 * act + actor_gradient + fisher + value + epochs * value_gradient
        case "ppo":
            return act + value + epochs * (actor_gradient + value_gradient)
        case _:
            return act + actor_gradient + value_gradient
    return act + each * agent.updates_per_rollout * agent.batch_size / agent.steps_per_rollout
