"""One of two processes for test_cluster.py. Process 1 is killed on the way."""

import os
import signal
import sys

import pytest

import jaxrl

RUN = {"steps": 160, "seeds": 2, "shards": 2, "log_every": 32, "eval_episodes": 2, "eval_every": 0}


def main(address, me):
    jaxrl.setup(
        cores=1, cache=False, coordinator=address, processes=2, process_id=me, host_timeout=5
    )
    from tests.helpers import env_for, small  # It starts JAX.

    agent, env = small("dqn"), env_for("dqn")

    with pytest.raises(jaxrl.UsageError, match="processes 0 and 1 differ in gamma"):
        jaxrl.train(agent.replace(gamma=me), env, **RUN)
    with pytest.raises(jaxrl.UsageError, match="a disk that all processes share"):
        jaxrl.train(agent, env, **RUN, out=f"apart-{me}")

    run = jaxrl.train(agent, env, **RUN, out="whole")
    if me == 1:  # Neither needs the other process.
        assert run.policy(1).value([0.0] * 4) == jaxrl.load("whole").policy(1).value([0.0] * 4)

    with pytest.raises(ZeroDivisionError if me else jaxrl.ProcessError, match="division"):
        jaxrl.train(agent, env, **RUN, out="broken", callback=(lambda _: 1 / 0) if me else None)
    assert jaxrl.load("broken").steps == 16

    def die(run):
        if me == 1 and run.steps >= 96:
            os.kill(os.getpid(), signal.SIGKILL)

    jaxrl.train(agent, env, **RUN, out="killed", checkpoint_every=64, callback=die)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
