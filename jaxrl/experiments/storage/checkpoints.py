"""Checkpoints. Each holds a whole `Progress`, so that the state and the log can never part."""

import contextlib
import itertools
import logging
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxrl import core
from jaxrl.core import Agent
from jaxrl.envs import Env
from jaxrl.errors import UsageError
from jaxrl.experiments import cluster
from jaxrl.experiments.devices import is_key, map_batched, without_keys
from jaxrl.experiments.loop import Loop
from jaxrl.experiments.programs import start_shapes
from jaxrl.experiments.progress import Progress
from jaxrl.experiments.storage.folder import Folder

_NUMBERS = ("total_steps", "stop", "compile_seconds", "train_seconds")
# In one piece, a replay buffer would be copied whole on its way to the disk.
_LARGEST_PIECE = 2**24


class Checkpoints:
    """Those of a run, or of one batch of a sweep: a folder each, named by its step."""

    def __init__(self, folder: Folder, batch: int | None = None) -> None:
        self._folder = folder
        self._path = folder.absolute / "checkpoints" / ("" if batch is None else f"batch-{batch}")

    def latest(self) -> "Checkpoint | None":
        """The newest, if there is one."""
        whole = self._whole()
        return Checkpoint(whole[-1], earlier=len(whole) > 1) if whole else None

    def save(self, loop: Loop, lanes: np.ndarray | None = None) -> None:
        """Add a checkpoint of `loop`, whose `lanes` are numbered if it is a batch of a sweep."""
        import orbax.checkpoint as ocp

        progress, devices = loop.progress, loop.grid.devices
        state = _by_name({"state": progress.states, "tally": progress.tally})
        state = {name: without_keys(leaf) for name, leaf in state.items() if leaf.size}
        metrics = list(progress.log[0]) if progress.log else []
        log = {
            f"{i}": np.stack([row[name] for row in progress.log]) for i, name in enumerate(metrics)
        }
        log |= {"steps": progress.steps}
        log |= {} if progress.returns is None else {"returns": progress.returns}
        index = {name: getattr(progress, name) for name in _NUMBERS} | {
            "arrays": list(state),
            "metrics": metrics,
            "faults": progress.faults,
            "lanes": None if lanes is None else lanes.tolist(),
            "width": loop.width,
            "cpu_devices": len(devices) if devices[0].platform == "cpu" else None,
        }
        in_pieces = dict.fromkeys(state, ocp.SaveArgs(chunk_byte_size=_LARGEST_PIECE))
        items = ocp.args.Composite(
            state=ocp.args.PyTreeSave(state, save_args=in_pieces),
            log=ocp.args.PyTreeSave(log),
            index=ocp.args.JsonSave(index),
        )
        try:
            with cluster.together():
                self._path.mkdir(parents=True, exist_ok=True)
                self._keep(1)
            with _checkpointer() as checkpointer:  # It writes elsewhere, then renames.
                checkpointer.save(self._path / str(progress.stop), args=items)
        except (OSError, ValueError) as error:
            self._keep(1)
            raise self._folder.cannot_write("a checkpoint", _cause(error)) from error
        # The one before stays for whoever is reading it, and in case this one is damaged later.
        self._keep(1 if progress.finished else 2)

    def _whole(self) -> list[Path]:
        named = [path for path in self._path.glob("*") if path.name.isdigit()]
        return sorted(named, key=lambda path: int(path.name))

    def _keep(self, count: int) -> None:
        """Remove all but the newest checkpoints, and any that were left half written."""
        if not cluster.is_first():
            return
        for path in [*self._whole()[:-count], *self._path.glob("*.orbax-checkpoint-tmp*")]:
            # Renamed first, so that a kill leaves no part of a checkpoint under a whole one's name.
            doomed = path.rename(f"{path}.orbax-checkpoint-tmp") if path.name.isdigit() else path
            shutil.rmtree(doomed, ignore_errors=True)


def batch_checkpoints(folder: Folder) -> Iterator["Checkpoint"]:
    """The newest checkpoint of each batch of a sweep, in order."""
    for batch in itertools.count():
        if (checkpoint := Checkpoints(folder, batch).latest()) is None:
            return
        yield checkpoint


class Checkpoint:
    """One checkpoint, opened for reading."""

    def __init__(self, path: Path, earlier: bool) -> None:
        import orbax.checkpoint as ocp

        self._path, self._earlier = path, earlier
        self._index = index = self._read("index", ocp.args.JsonRestore())
        self.finished: bool = index["stop"] >= index["total_steps"]
        self.lanes = np.array(index["lanes"] or ())
        self.width: int = index["width"]
        self.cpu_devices: int | None = index["cpu_devices"]

    def results(self) -> Progress:
        """The progress without its states."""
        import orbax.checkpoint as ocp

        log, index = self._read("log", ocp.args.PyTreeRestore()), self._index
        columns = {name: log[f"{i}"] for i, name in enumerate(index["metrics"])}
        if columns:
            columns["step"] = columns["step"].tolist()
        return Progress(
            **{name: index[name] for name in _NUMBERS},
            steps=log["steps"],
            log=[
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ],
            faults={int(lane): tuple(fault) for lane, fault in index["faults"].items()},
            returns=log.get("returns"),
        )

    def progress(self, agent: Agent, env: Env) -> Progress:
        """The progress with its states on the host, if they are what `agent` and `env` need."""
        import orbax.checkpoint as ocp

        state, tally = start_shapes(agent, env)
        if self.finished and len(self.lanes):
            state, tally = core.policy(agent, state).state, None
        expected = map_batched(
            lambda leaf: jax.ShapeDtypeStruct((self.width, *leaf.shape), leaf.dtype),
            {"state": core.axes(agent), "tally": 0},
            {"state": state, "tally": tally},
        )
        on_host = dict.fromkeys(self._index["arrays"], ocp.RestoreArgs(restore_type=np.ndarray))
        arrays = self._read("state", ocp.args.PyTreeRestore(restore_args=on_host))
        leaves = [self._fitted(name, like, arrays) for name, like in _by_name(expected).items()]
        for name in arrays:
            raise self._mismatch(f"it holds {name}, which they lack")
        progress, tree = self.results(), jax.tree.unflatten(jax.tree.structure(expected), leaves)
        progress.states, progress.tally = tree["state"], tree["tally"]
        return progress

    def _fitted(self, name: str, like: Any, arrays: dict[str, np.ndarray]) -> Any:
        stored = jax.eval_shape(without_keys, like) if is_key(like) else like
        array: Any = arrays.pop(name, None) if like.size else np.zeros(stored.shape, stored.dtype)
        if array is None:
            raise self._mismatch(f"it lacks {name}")
        array = np.asarray(array)
        if (array.shape, array.dtype) != (stored.shape, stored.dtype):
            raise self._mismatch(
                f"its {name} is {array.dtype}{list(array.shape)}, "
                f"not {stored.dtype}{list(stored.shape)}"
            )
        return jax.random.wrap_key_data(array, dtype=like.dtype) if is_key(like) else array

    def _mismatch(self, how: str) -> UsageError:
        return UsageError(f"{self._path} does not fit this agent and environment: {how}")

    def _read(self, item: str, how: Any) -> Any:
        import orbax.checkpoint as ocp

        try:
            with _checkpointer(alone=True) as checkpointer:
                wanted = ocp.args.Composite(**{item: how})
                return checkpointer.restore(self._path, args=wanted)[item]
        except MemoryError:
            raise
        except Exception as error:  # orbax raises many kinds, the bare `Exception` among them.
            advice = "; remove it to go back to the one before" * self._earlier
            raise UsageError(
                f"the checkpoint {self._path} is damaged or cut short ({_cause(error)}){advice}"
            ) from error


@contextlib.contextmanager
def _checkpointer(alone: bool = False) -> Iterator[Any]:
    """Unless it works `alone`, it waits for the other processes, and each writes its own shards."""
    import orbax.checkpoint as ocp

    # With OCDBT, orbax takes the folder's name for a pattern, and saves nothing under "run[1]".
    handlers = {item: ocp.PyTreeCheckpointHandler(use_ocdbt=False) for item in ("state", "log")}
    registry = ocp.handlers.create_default_handler_registry(
        **handlers, index=ocp.JsonCheckpointHandler()
    )
    composite = ocp.CompositeCheckpointHandler(handler_registry=registry)
    own = jax.process_index()
    who = ocp.options.MultiprocessingOptions(*((own, {own}) if alone else ()))
    # orbax warns on every save without OCDBT, and logs pages about an error that it also raises.
    logger = logging.getLogger("absl")
    disabled, logger.disabled = logger.disabled, True
    try:
        with ocp.Checkpointer(composite, multiprocessing_options=who) as checkpointer:
            yield checkpointer
    finally:
        logger.disabled = disabled


def _by_name(tree: Any) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _cause(error: BaseException) -> str:
    """The system's own words, out of tensorstore's long message."""
    while error.__cause__:
        error = error.__cause__
    if code := re.search(r"os_error_code='(\d+)'", str(error)):
        return os.strerror(int(code[1]))
    return getattr(error, "strerror", None) or re.split(r'["\n]', str(error))[0].strip()[:100]
