"""Scores every preset against its target, and writes the table in docs/results.md.

Run it again after an interruption, and it goes on.
"""

import jax
import numpy as np
from resumable import remembered, write_table
from targets import TARGETS

import jaxrl
from jaxrl.experiments.analysis.statistics import iqm_interval

SEEDS, EPISODES = 8, 500


def row(name: str, env: str) -> list[str]:
    (agent, steps), target = jaxrl.preset(name, env), TARGETS[name, env]

    def score() -> dict:
        run = jaxrl.train(
            agent, jaxrl.make_env(env), steps=steps, seeds=SEEDS, eval_episodes=EPISODES
        )
        jax.clear_caches()
        steps_run = int(run.steps_by_seed.max())
        return {"returns": run.returns.tolist(), "steps": steps_run}

    result = remembered(f"{name} {env} {steps} {agent.settings() | {'optimizer': None}}", score)
    returns = np.nan_to_num(result["returns"], nan=-np.inf)  # A failed seed counts as the worst.
    interval = iqm_interval(returns)
    met = interval.mean >= target.score and result["steps"] <= target.budget
    return [
        f"`{name}`",
        env,
        str(interval),
        f"{returns.min():.0f}",
        f"{target.score}" if met else f"**{target.score}: miss**",
        f"{result['steps']:,}",
        f"{result['steps'] / target.budget:.0%}",
    ]


if __name__ == "__main__":
    jaxrl.setup()
    rows = [["Agent", "Task", "Return", "Worst seed", "Target", "Steps", "Of budget"]]
    for cell in TARGETS:
        rows.append(row(*cell))
        print(*rows[-1], sep="  ", flush=True)
    write_table("returns", rows)
