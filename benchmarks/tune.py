"""Random search for a preset, with the numbers vmapped in one program.

    python benchmarks/tune.py ppo Acrobot-v1 100000 num_envs=16 learning_rate=3e-4,1e-3,3e-3

A setting with several values is searched; it must be one that is a pytree leaf. The best quarter
gets more seeds, twice over. Seeds start at 100, so that lower ones give a fair score.
"""

import argparse
import tomllib

import jax
import numpy as np

import jaxrl
from jaxrl.experiments.devices import Grid, over_seeds

FIRST_SEED, LANES, EPISODES = 100, 8, 128
SEEDS_BY_ROUND = (1, 4, 16)


def final_return(agent: jaxrl.Agent, seed: jax.Array, env: jaxrl.envs.Env, steps: jax.Array):
    state = jax.lax.while_loop(
        lambda state: state.clock.steps < state.clock.budget,
        lambda state: jaxrl.step(agent, env, state)[0],
        jaxrl.init(agent, env, jax.random.key(seed), steps=steps),
    )
    # All members meet the same starts, so that luck in those does not rank them.
    return jaxrl.evaluate(jaxrl.policy(agent, state), env, jax.random.key(99), EPISODES).mean()


def search(agent: jaxrl.Agent, env: jaxrl.envs.Env, steps: int, space: dict, trials: int) -> None:
    """Print the mean return by value of each setting, and then the best settings."""
    program = jax.jit(
        over_seeds(final_return, (0, 0, None, None), 0, Grid(tuple(jax.devices()))),
        compiler_options=jaxrl.compiler_options(),
    )
    rng, seed = np.random.default_rng(0), FIRST_SEED
    drawn = {name: rng.permutation(np.resize(values, trials)) for name, values in space.items()}
    members = [{name: drawn[name][index].item() for name in space} for index in range(trials)]
    for count in SEEDS_BY_ROUND:
        jobs = [(agent.replace(**member), seed + i) for member in members for i in range(count)]
        jobs += jobs[:1] * (-len(jobs) % LANES)
        batches = [jobs[first : first + LANES] for first in range(0, len(jobs), LANES)]
        stacked = [jax.tree.map(lambda *leaves: np.stack(leaves), *batch) for batch in batches]
        scores = np.concatenate([program(*batch, env, steps) for batch in stacked])
        scores = np.nan_to_num(scores[: len(members) * count], nan=-np.inf).reshape(-1, count)
        if seed == FIRST_SEED:
            for name, values in space.items():
                print(name, *(f"{v:g}: {scores[drawn[name] == v].mean():.3g} " for v in values))
        seed += count
        ranked = [(scores[index], members[index]) for index in np.argsort(-scores.mean(1))]
        members = [member for _, member in ranked[: -(-len(ranked) // 4)]]
    for returns, member in ranked:
        print(
            f"median {np.median(returns):.4g} mean {returns.mean():.4g} worst {returns.min():.3g}",
            member,
        )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("agent", choices=jaxrl.AGENTS)
    parser.add_argument("env")
    parser.add_argument("steps", type=int)
    parser.add_argument("settings", nargs="*", help="NAME=VALUE,VALUE,... with values in TOML")
    parser.add_argument("--trials", type=int, default=32)
    options = parser.parse_args(arguments)
    pairs = (setting.split("=") for setting in options.settings)
    given = tomllib.loads("\n".join(f"{name} = [{values}]" for name, values in pairs))
    if "hidden" in given:  # Its values are the widths of one network.
        given["hidden"] = [given["hidden"]]
    agent = jaxrl.AGENTS[options.agent](**{name: values[0] for name, values in given.items()})
    space = {name: values for name, values in given.items() if len(values) > 1}
    search(agent, jaxrl.make_env(options.env), options.steps, space, options.trials)


if __name__ == "__main__":
    jaxrl.setup()
    main()
