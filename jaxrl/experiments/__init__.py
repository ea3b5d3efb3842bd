"""The host side: training runs, devices, statistics and presets."""

from jaxrl.experiments.devices import compiler_options, setup
from jaxrl.experiments.presets import preset
from jaxrl.experiments.run import Run
from jaxrl.experiments.training import train

__all__ = ["Run", "compiler_options", "preset", "setup", "train"]
