"""The host side: runs and sweeps, their folders, and what is made from them."""

from jaxrl.experiments.analysis import statistics
from jaxrl.experiments.analysis.comparison import Comparison, compare
from jaxrl.experiments.analysis.plots import plot, plot_profiles
from jaxrl.experiments.exporting import export
from jaxrl.experiments.presets import preset
from jaxrl.experiments.process import compiler_options, setup
from jaxrl.experiments.ranking import Sweep
from jaxrl.experiments.rendering import render
from jaxrl.experiments.resuming import load, resume
from jaxrl.experiments.run import Run
from jaxrl.experiments.search import LogUniform, Uniform
from jaxrl.experiments.storage.settings_file import read_settings
from jaxrl.experiments.sweeping import sweep
from jaxrl.experiments.training import train

__all__ = [
    "Comparison",
    "LogUniform",
    "Run",
    "Sweep",
    "Uniform",
    "compare",
    "compiler_options",
    "export",
    "load",
    "plot",
    "plot_profiles",
    "preset",
    "read_settings",
    "render",
    "resume",
    "setup",
    "statistics",
    "sweep",
    "train",
]
