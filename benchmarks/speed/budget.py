"""One run of `train` as users call it, for what its evaluation and a longer budget cost."""

import json
import sys
import time

from speed.work import peak_mb

import jaxrl

if __name__ == "__main__":
    name, env, seeds, factor = json.loads(sys.argv[1])
    jaxrl.setup(cache=False)
    (agent, steps), env = jaxrl.preset(name, env), jaxrl.make_env(env)
    began = time.perf_counter()
    run = jaxrl.train(agent, env, steps=factor * steps, seeds=seeds)
    whole = time.perf_counter() - began
    result = {
        "train_seconds": run.train_seconds,
        "other_seconds": whole - run.train_seconds - run.compile_seconds,
        "peak_mb": peak_mb(),
    }
    print(json.dumps(result))
