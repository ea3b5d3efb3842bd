"""The choice of state-dependent noise, for agents with a Gaussian policy."""

from jaxrl import blocks
from jaxrl.core import Agent, setting
from jaxrl.core.ranges import COUNT


class WithGsde(Agent):
    """An agent whose Gaussian policy can explore with `blocks.StateDependentNoise`."""

    gsde: bool = setting(False, "explore with noise that depends on the state (gSDE)")
    gsde_hold: float = setting(16, "steps for which an environment keeps its gSDE weights", COUNT)

    def noise_process(self) -> blocks.NoiseProcess | None:
        return blocks.StateDependentNoise(self.gsde_hold) if self.gsde else None
