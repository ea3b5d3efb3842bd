"""The result of `sweep`."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from jaxrl.errors import NonFiniteError, UsageError
from jaxrl.experiments.progress import Progress
from jaxrl.experiments.run import Results
from jaxrl.experiments.storage.parts import plain
from jaxrl.text import aligned, shown

Member = TypeVar("Member", bound=Results)


@dataclasses.dataclass(repr=False, eq=False)
class Sweep(Generic[Member]):
    """The finished members of a sweep. Printing it gives the ranked table.

    Attributes:
        members: How many there are in all.
        runs: Those that have finished, by falling mean return. Any with a failed seed come last,
            since the mean of the survivors would flatter them.
        share_done: How much of the work is done, from 0 to 1.
    """

    members: int
    runs: list[Member] = dataclasses.field(default_factory=list)
    share_done: float = 0.0

    def add(self, runs: Iterable[Member]) -> None:
        """Rank more `runs`."""
        self.runs += runs
        self.runs.sort(key=lambda run: (len(run.failures), -np.nan_to_num(run.mean_return().mean)))

    @property
    def finished(self) -> bool:
        """Whether every member has finished."""
        return len(self.runs) == self.members

    @property
    def best(self) -> Member:
        """The first of `runs`."""
        if not self.runs:
            raise UsageError("no member of the sweep has finished; resume it")
        if not self.runs[0].healthy.any():
            raise NonFiniteError(
                f"every member failed: {next(iter(self.runs[0].failures.values()))}"
            )
        return self.runs[0]

    def table(self) -> list[dict[str, Any]]:
        """The ranking for `pandas.DataFrame`: the varied settings, and the return's interval."""
        return [
            {"rank": rank, **run.varied, **run.mean_return()._asdict(), "failed": len(run.failures)}
            for rank, run in enumerate(self.runs, 1)
        ]

    def __repr__(self) -> str:
        rows = [
            {"rank": rank}
            | {name: shown(value) for name, value in plain(run.varied).items()}
            | {"mean return [95%]": run.mean_return(), "failed seeds": _failed(run)}
            for rank, run in enumerate(self.runs, 1)
        ]
        unfinished = f"{len(self.runs)} of {self.members} members have finished"
        return "\n".join([aligned(rows)] * bool(rows) + [unfinished] * (not self.finished))


def finished_members(
    batches: Sequence[tuple[np.ndarray, Progress]], seeds: int, among: Iterable[int]
) -> Iterator[tuple[int, Progress]]:
    """The members whose seeds are all in `batches`. Lane `m·seeds + s` is seed s of member m."""
    for member in among:
        parts = [(batch, np.flatnonzero(lanes // seeds == member)) for lanes, batch in batches]
        if sum(len(positions) for _, positions in parts) == seeds:
            yield member, Progress.gather([part for part in parts if len(part[1])])


def _failed(run: Results) -> str:
    if not run.failures:
        return "0"
    return f"{len(run.failures)} of {len(run.seeds)}; {next(iter(run.failures.values()))}"
