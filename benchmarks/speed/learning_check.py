"""Prints a preset's return over 8 seeds, and whether its agent learns exactly known values.

python -m speed.learning_check AGENT ENV PRECISION
"""

import json
import sys

from targets import TARGETS

import jaxrl
from jaxrl.experiments.analysis.statistics import iqm


def exact_values(agent):
    try:
        jaxrl.testing.check_agent(agent)
    except AssertionError as error:
        return str(error).replace("\n", " ")
    return "pass"


if __name__ == "__main__":
    name, env, precision = sys.argv[1:]
    jaxrl.setup(cache=False)
    (agent, steps), target = jaxrl.preset(name, env), TARGETS[name, env].score
    agent = agent.replace(precision=precision)
    run = jaxrl.train(agent, jaxrl.make_env(env), steps=steps, seeds=8, eval_episodes=500)
    score = float(iqm(run.returns))
    result = {"return": score, "target": target, "reached": score >= target}
    print(json.dumps(result | {"exact": exact_values(jaxrl.AGENTS[name](precision=precision))}))
