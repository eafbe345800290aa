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

from parakeet_cpp import Model, __version__, pipeline
from parakeet_cpp.audio import Recording
from parakeet_cpp.cli.jobs import Recipe
from parakeet_cpp.errors import HotwordWarning, ModelError, ParakeetError, blaming
from parakeet_cpp.files import identity, spool_folder
from parakeet_cpp.results import Passage


class Setup(NamedTuple):
    """What all files of a run have in common."""

    version: str
    model_arguments: tuple[Path | str, str | None, str, int]
    recipe: Recipe
    attention_context: int | None


class Order(NamedTuple):
    """One job. `pieces` refers to the file's bytes in Ray's object store, once the command has sent them."""

    name: str
    path: Path
    identity: list[int] | None
    channel: int | None
    skip: int
    pieces: list[Any] | None


class FileUnseen:
    """Says that this machine does not have the file, so the command must send it."""


Report = Passage | Warning | ParakeetError | FileUnseen


def transcribe(setup: Setup, order: Order) -> Iterator[Report]:
    """Yield a file's passages and warnings, or in the end its error. Raise what would stop any file."""
    with blaming(f"the Ray worker on {platform.node()}"):
        if setup.version != __version__:
            raise ModelError(f"it has parakeet-cpp {__version__}, and the command has {setup.version}")
        model = _load(*setup.model_arguments)
    os.environ["PARAKEET_ATT_CONTEXT"] = str(setup.attention_context or "")  # The command's counts, not this machine's.
    try:
        with blaming(f"{order.name}: copying it to {platform.node()}"):
            file = _open_if_same(order) if order.pieces is None else _copy_of(order.pieces)
    except ParakeetError as error:
        yield error
        return
    if file is None:
        yield FileUnseen()
        return
    job = pipeline.Job(Recording(file, setup.recipe.options.sample_rate, order.channel), order.skip)
    job.recording.name = order.name
    with file:
        yield from _recognise(model, setup.recipe, job)


@lru_cache(maxsize=1)
def _load(source: Path | str, quant: str | None, device: str, threads: int) -> Model:
    return Model(source, quant, device, threads)


def _open_if_same(order: Order) -> BinaryIO | None:
    with suppress(OSError):
        if identity(order.path) == order.identity:
            return order.path.open("rb", buffering=0)
    return None


def _copy_of(pieces: list[Any]) -> BinaryIO:
    import ray

    # Having no name, it goes even if the worker is killed.
    copy = tempfile.TemporaryFile(dir=spool_folder())  # noqa: SIM115
    copy.writelines(ray.get(piece) for piece in pieces)
    copy.seek(0)
    return copy


def _recognise(model: Model, recipe: Recipe, job: pipeline.Job) -> Iterator[Report]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", HotwordWarning)  # The command has given it.
        with closing(recipe.run(model, [job])) as results:
            try:
                for passage in next(results)[1]:
                    while caught:
                        yield Warning(caught.pop(0).message)
                    yield passage
            except ParakeetError as error:
                if error is not job.error:
                    raise
                yield error
