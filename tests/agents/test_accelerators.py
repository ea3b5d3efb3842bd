"""What can be shown of accelerators without one."""

import re

import jax

import jaxrl
from jaxrl.experiments.lanes import Lanes
from jaxrl.experiments.loop import Loop
from jaxrl.experiments.memory import array_bytes
from jaxrl.experiments.schedule import Schedule
from tests.helpers import assert_close, env_for, every_agent, for_agents, run_steps, small, start

OTHER_FORMS = {
    "ppo": ("Breakout-MinAtar", {"memory": "lstm", "precision": "bfloat16"}),
    "dqn": ("Breakout-MinAtar", {"prioritized": True, "n_step": 3, "quantiles": 4}),
    "sac": ("Pendulum-v1", {"gsde": True, "precision": "bfloat16", "layer_norm": True}),
}


def as_on_an_accelerator(monkeypatch, name, **settings):
    """An agent that leaves out what is tuned for a CPU. Its own class gives it its own traces."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    return small(type("Plain", (jaxrl.AGENTS[name],), {}), **settings)


@every_agent
def test_a_step_lowers_for_cuda_and_tpu_without_calling_the_host(name, monkeypatch):
    forms = [(env_for(name), {})]
    if name in OTHER_FORMS:
        forms.append((jaxrl.make_env(OTHER_FORMS[name][0]), OTHER_FORMS[name][1]))
    for env, settings in forms:
        agent = as_on_an_accelerator(monkeypatch, name, **settings)
        state = jax.eval_shape(lambda agent=agent, env=env: start(agent, env))
        exported = jax.export.export(jax.jit(jaxrl.step), platforms=["cuda", "tpu"])(
            agent, env, state
        )
        text = exported.mlir_module()
        assert not re.search(
            "callback|infeed|outfeed|stablehlo.(send|recv)", re.sub("#?loc.*", "", text)
        )
        assert "optimization_barrier" not in text
        assert ("stablehlo.convolution" in text) == ("MinAtar" in env.name)


@for_agents(["ppo", "pqn"])
def test_the_forms_for_cpus_and_accelerators_agree(name, monkeypatch):
    env, settings = jaxrl.make_env("Breakout-MinAtar"), {"rollout_length": 16}
    state = start(small(name, **settings), env)
    tuned = jaxrl.step(small(name, **settings), env, state)
    plain = jaxrl.step(as_on_an_accelerator(monkeypatch, name, **settings), env, state)
    assert_close(tuned, plain)


@every_agent
def test_a_step_moves_nothing_to_or_from_the_host(name):
    agent, env = jax.device_put((small(name), env_for(name)))
    state = start(agent, env)
    with jax.transfer_guard("disallow"):
        state, _ = jaxrl.step(agent, env, jaxrl.step(agent, env, state)[0])
    assert int(state.clock.steps) >= 32


@for_agents(["dqn", "ddpg", "td3", "sac"])
def test_the_replay_is_written_in_place(name):
    agent = small(name, buffer_size=1_000_000, prioritized=name in ("dqn", "td3"), n_step=3)
    state = jax.eval_shape(lambda: start(agent, env_for(name)))
    program = jax.jit(jaxrl.step, donate_argnums=2).lower(agent, env_for(name), state)
    memory, size = program.compile().memory_analysis(), array_bytes(state.learner.memory)
    assert memory.alias_size_in_bytes >= size > 100 * memory.temp_size_in_bytes


def test_a_users_scan_writes_the_replay_in_place():
    agent = small("dqn", buffer_size=1_000_000, prioritized=True, n_step=3)
    env = jaxrl.make_env("CartPole-v1")
    state = jax.eval_shape(lambda: start(agent, env))
    program = jax.jit(lambda state: run_steps(agent, env, state, 10), donate_argnums=0)
    assert program.lower(state).compile().memory_analysis().temp_size_in_bytes < 500_000


@for_agents(["dqn"])
def test_train_writes_the_replay_of_all_seeds_and_shards_in_place(name, four_devices):
    lanes = Lanes.of([(small(name, buffer_size=1_000_000), env_for(name))], range(4))
    loop = Loop(lanes, Schedule(100, 4, 0), shards=2)
    memory = loop.compiled.memory_analysis()
    size = array_bytes(loop.progress.states.learner.memory) / 4
    assert memory.alias_size_in_bytes >= size > 100 * memory.temp_size_in_bytes
