"""All that a batch of lanes has done so far, which is what a checkpoint holds."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import jax
import numpy as np

from jaxrl import core
from jaxrl.experiments import cluster
from jaxrl.experiments.devices import map_batched


@dataclasses.dataclass(eq=False)
class Progress:
    """Arrays are `[lanes]`. In `states` and `tally`, spare lanes and further shards may follow.

    Attributes:
        total_steps: The last stop.
        steps: The environment steps of each lane.
        stop: The step that the loop has run to.
        log: A row for each period: its `step`, and each metric.
        faults: The step and the cause of each failed lane, by position.
        returns: The final evaluation.
        states: The train states.
        tally: The metrics of the row that is still open.
    """

    total_steps: int
    steps: np.ndarray
    stop: int = 0
    log: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    faults: dict[int, tuple[int, str]] = dataclasses.field(default_factory=dict)
    returns: np.ndarray | None = None
    compile_seconds: float = 0.0
    train_seconds: float = 0.0
    states: Any = None
    tally: Any = None

    @property
    def finished(self) -> bool:
        """Whether the budget is spent, the log complete and the last evaluation made."""
        return self.stop >= self.total_steps

    @property
    def healthy(self) -> np.ndarray:
        """Which lanes have not failed."""
        return ~np.isin(np.arange(len(self.steps)), list(self.faults))

    def keep_only_policies(self, agent: core.Agent) -> None:
        """Let go of replay, optimisers and environments, and take the rest to this host."""
        policies = cluster.fetch(core.policy(agent, self.states).state)
        self.states, self.tally = jax.tree.map(np.array, policies), None

    @classmethod
    def gather(cls, parts: Sequence[tuple[Self, np.ndarray]]) -> Self:
        """The lanes at the given positions of finished batches, with their share of the time."""
        batches, positions = zip(*parts, strict=True)
        first = batches[0]

        def join(*arrays: Any) -> np.ndarray:
            return np.concatenate([a[at] for a, at in zip(arrays, positions, strict=True)])

        def share(name: str) -> float:
            return sum(getattr(batch, name) * len(at) / len(batch.steps) for batch, at in parts)

        faults = [batch.faults.get(lane) for batch, at in parts for lane in at.tolist()]
        states = [batch.states for batch in batches]
        return cls(
            first.total_steps,
            join(*(batch.steps for batch in batches)),
            first.stop,
            log=[
                {
                    k: v if k == "step" else join(*(row[k] for row in rows))
                    for k, v in rows[0].items()
                }
                for rows in zip(*(batch.log for batch in batches), strict=True)
            ],
            faults={lane: fault for lane, fault in enumerate(faults) if fault},
            returns=None if first.returns is None else join(*(b.returns for b in batches)),
            compile_seconds=share("compile_seconds"),
            train_seconds=share("train_seconds"),
            states=first.states and map_batched(join, core.axes(first.states), *states),
        )
