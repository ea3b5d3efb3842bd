"""A run folder: its record, and the right to write to it."""

import contextlib
import os
import platform
import secrets
import shlex
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import filelock
import tomli_w

from jaxrl.errors import StorageError, UsageError
from jaxrl.experiments import cluster
from jaxrl.experiments.interrupts import held_signals
from jaxrl.experiments.storage.files import read_toml, write_whole
from jaxrl.experiments.storage.settings_file import has_own_parts

VERSION = 1
RECORD = "run.toml"
_OURS = [RECORD, "settings.toml", "metrics.csv", "summary.json", "checkpoints", "tensorboard"]
_LIBRARIES = ["jaxrl", "jax", "jaxlib", "flax", "optax", "gymnax", "orbax-checkpoint", "numpy"]


class Folder:
    """The folder of a run or a sweep. `record` is what its `run.toml` holds."""

    def __init__(self, path: Path, record: dict[str, Any], kept: bool = False) -> None:
        self.path, self.record = path, record
        self.signals: list[int] = []
        self.kept = kept
        # A callback may change the working directory, and orbax takes only absolute paths.
        self.absolute = path.resolve()

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """A folder that holds a run."""
        path = Path(folder).expanduser()
        if not (path / RECORD).is_file():
            cause = f"it has no {RECORD}" if path.is_dir() else "there is no such folder"
            raise UsageError(f"{path} holds no run: {cause}")
        record = read_toml(path / RECORD)
        if isinstance(version := record.get("version"), int) and version > VERSION:
            raise UsageError(
                f"{path} has format {version}, from a newer jaxrl; this one reads up to {VERSION}"
            )
        settings = record.get("settings", {})
        if version != VERSION or not {"agent", "env", "env_params", "steps"} <= settings.keys():
            raise UsageError(f"{path / RECORD} is damaged: its version or settings are missing")
        return cls(path, record, kept=True)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that the run began with."""
        return self.record["settings"]

    @property
    def how_to_resume(self) -> str:
        """The end of a message about a run that stopped."""
        if has_own_parts(self.settings):  # The command line cannot take those.
            return f"go on with: jaxrl.resume({str(self.path)!r}, agent=agent, env=env)"
        return f"go on with: jaxrl resume {shlex.quote(str(self.path))}"

    def keep(self) -> None:
        """Note that the run has started, so that an error no longer takes its record back."""
        self.kept = True

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder against other processes, and signals until the next chance to save."""
        with contextlib.ExitStack() as stack:
            with cluster.together():
                if cluster.is_first():
                    stack.callback(self._locked().release)
            self.signals = stack.enter_context(held_signals())
            yield

    def _locked(self) -> filelock.BaseFileLock:
        lock = filelock.FileLock(self.absolute / ".lock", blocking=False)
        try:
            self.absolute.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"{self.path} is in use: another run is writing to it") from None
        except OSError as error:
            raise UsageError(f"cannot write to {self.path}: {error.strerror}") from error
        return lock

    def write(self, name: str, text: str, *, append: bool = False) -> None:
        """Replace one of the folder's files, or add to it. Of several processes, the first does."""
        if not cluster.is_first():
            return
        try:
            if append:
                with (self.absolute / name).open("ab") as file:
                    file.write(text.encode())
            else:
                write_whole(self.absolute / name, text)
        except OSError as error:
            raise self.cannot_write(name, error.strerror) from error

    def cannot_write(self, what: str, cause: Any) -> StorageError:
        """The error for a full or broken disk."""
        message = f"cannot write {what} in {self.path}: {cause}"
        if not self.kept:
            return StorageError(message)
        return StorageError(f"{message}; any earlier checkpoint is whole, so {self.how_to_resume}")


@contextlib.contextmanager
def new_folder(
    out: str | os.PathLike[str] | None, settings: dict[str, Any], **more: Any
) -> Iterator[Folder | None]:
    """Record a new run in `out`, if that is given, and hold the folder while it runs."""
    cluster.check_same(settings | {"out": out is None})
    if out is None:
        if "checkpoint_every" in settings:
            raise UsageError("checkpoint_every needs a run folder; give out")
        yield None
        return
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    libraries["python"] = platform.python_version()
    record = {
        "version": VERSION,
        "id": cluster.from_all(secrets.token_hex(6))[0],
        "libraries": libraries,
    }
    folder = Folder(Path(out).expanduser(), record | {"settings": settings, **more})
    with folder.writing():
        with cluster.together():
            _check_unused(folder)
        try:
            with cluster.together():
                folder.write(RECORD, tomli_w.dumps(folder.record))
                folder.write("settings.toml", tomli_w.dumps(settings))
            if not all(cluster.from_all((folder.absolute / RECORD).exists())):
                raise UsageError(f"{folder.path} must be on a disk that all processes share")
            yield folder
        except Exception:
            if not folder.kept and cluster.is_first():  # So that a corrected command can use it.
                _clear(folder.absolute)
            raise


def _check_unused(folder: Folder) -> None:
    for name in _OURS:
        if (folder.absolute / name).exists():
            advice = f", or {folder.how_to_resume}" * (name == RECORD)
            held = "a run" if name == RECORD else name
            raise UsageError(f"{folder.path} already holds {held}; give another folder{advice}")


def _clear(path: Path) -> None:
    for entry in (path / name for name in _OURS):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink(missing_ok=True)
