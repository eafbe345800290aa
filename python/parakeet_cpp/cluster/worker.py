"""What a Ray worker does for `transcribe --ray`. It only reads: journals and outputs stay with the command."""

import os
import platform
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from parakeet_cpp import Model, __version__
from parakeet_cpp.audio import Recording
from parakeet_cpp.base.files import identity, spool_folder
from parakeet_cpp.errors import HotwordWarning, ModelError, ParakeetError, error_context
from parakeet_cpp.session import runner
from parakeet_cpp.session.options import Options
from parakeet_cpp.transcript.records import Result


class Setup(NamedTuple):
    """What all files of a run have in common."""

    version: str
    model_arguments: tuple[Path | str, str | None, str, int]
    options: Options
    attention_context: int | None


class Task(NamedTuple):
    """One job. `pieces` refers to the file's bytes in Ray's object store, once the command has sent them."""

    name: str
    path: Path
    identity: list[int] | None
    channel: int | None
    start: runner.ResumePoint
    pieces: list[Any] | None


class FileUnseen:
    """Says that this machine does not have the file, so the command must send it."""


Report = Result | Warning | ParakeetError | FileUnseen


def transcribe(setup: Setup, task: Task) -> Iterator[Report]:
    """Yield a file's results and warnings, or in the end its error. Raise what would stop any file."""
    with error_context(f"the Ray worker on {platform.node()}"):
        if setup.version != __version__:
            raise ModelError(f"it has parakeet-cpp {__version__}, and the command has {setup.version}")
        model = _load(*setup.model_arguments)
    os.environ["PARAKEET_ATT_CONTEXT"] = str(setup.attention_context or "")  # The command's counts, not this machine's.
    try:
        with error_context(f"{task.name}: copying it to {platform.node()}"):
            file = _open_if_same(task) if task.pieces is None else _copy_of(task.pieces)
    except ParakeetError as error:
        yield error
        return
    if file is None:
        yield FileUnseen()
        return
    job = runner.Job(Recording(file, setup.options.sample_rate, task.channel, setup.options.track), task.start)
    job.recording.name = task.name
    with file:
        yield from _recognise(model, setup.options, job)


@lru_cache(maxsize=1)
def _load(source: Path | str, quant: str | None, device: str, threads: int) -> Model:
    return Model(source, quant, device, threads)


def _open_if_same(task: Task) -> BinaryIO | None:
    with suppress(OSError):
        if identity(task.path) == task.identity:
            return task.path.open("rb", buffering=0)
    return None


def _copy_of(pieces: list[Any]) -> BinaryIO:
    import ray

    # Having no name, it goes even if the worker is killed.
    copy = tempfile.TemporaryFile(dir=spool_folder())  # noqa: SIM115
    copy.writelines(ray.get(piece) for piece in pieces)
    copy.seek(0)
    return copy


def _recognise(model: Model, options: Options, job: runner.Job) -> Iterator[Report]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", HotwordWarning)  # The command has given it.
        with closing(runner.run_one(options.session(model.engine), job)) as results:
            try:
                for result in results:
                    while caught:
                        yield Warning(caught.pop(0).message)
                    yield result
            except ParakeetError as error:
                if error is not job.error:
                    raise
                yield error
