import subprocess
import sys

import jax
import pytest

import jaxrl


def test_setup_says_when_it_comes_too_late():
    jax.devices()
    with pytest.raises(jaxrl.UsageError, match="already started"):
        jaxrl.setup(cores=3)


def test_importing_and_making_agents_start_nothing_and_set_nothing():
    script = """
import os, sys, jax, flax.linen, optax, chex
before = dict(jax.config.values), dict(os.environ)
import jaxrl, jaxrl.cli, jaxrl.testing
[cls().replace(gamma=0.5) for cls in jaxrl.AGENTS.values()], jaxrl.preset("ppo", "CartPole-v1")
assert (jax.config.values, os.environ) == before and "gymnax" not in sys.modules
jaxrl.setup(cores=3, cache=False)
jaxrl.make_env("CartPole-v1")
assert not {"matplotlib", "seaborn"} & sys.modules.keys()
from gymnax.environments.bsuite import catch
import matplotlib.colors
from gymnax.environments.misc import pong
assert pong.colors.ListedColormap is matplotlib.colors.ListedColormap and catch.plt.subplots
print(jax.device_count("cpu"))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "3"
