"""Makes GGUF files from checkpoints, without torch or NeMo."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from parakeet_cpp.convert.checkpoint import Checkpoint
from parakeet_cpp.convert.gguf_source import open_gguf
from parakeet_cpp.convert.nemo import open_nemo
from parakeet_cpp.convert.transformers import open_transformers
from parakeet_cpp.convert.writer import write_gguf
from parakeet_cpp.errors import error_context
from parakeet_cpp.models.partials import remove_abandoned
from parakeet_cpp.models.sources import DEFAULT_QUANT, checked_quant, is_gguf, locate

__all__ = ["convert"]


def convert(source: str | os.PathLike[str], output: str | os.PathLike[str], quant: str | None = None) -> Path:
    """Write a hub id, `.nemo` archive, transformers folder or GGUF as a GGUF of the given weight type.

    The output gets its name only once it is whole and loads.
    """
    quant = checked_quant(quant or DEFAULT_QUANT)
    found = locate(source)
    output = Path(output)
    with error_context(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        if output.is_dir():
            raise IsADirectoryError("it is a folder")
        # Such as a checkpoint, after `convert *.nemo`, or a device. An empty file is a name that someone reserved.
        if output.exists() and not (is_gguf(output) or (output.is_file() and not output.stat().st_size)):
            raise FileExistsError("it exists and is not a GGUF file, so it is not replaced")
    remove_abandoned(output.parent)
    with error_context(found), _opened(found, output.absolute().parent) as checkpoint:
        write_gguf(checkpoint, output, quant)
    return output


@contextmanager
def _opened(source: Path | str, scratch: Path) -> Iterator[Checkpoint]:
    name = source if isinstance(source, str) else source.resolve().name
    if isinstance(source, str):
        from parakeet_cpp.convert.hub import download

        source = download(source)
    with ExitStack() as files:
        if source.is_dir():
            checkpoint = open_transformers(source)
        else:
            checkpoint = open_gguf(source) if is_gguf(source) else open_nemo(source, scratch, files)
        checkpoint.settings.setdefault("general.name", name.encode(errors="replace").decode())
        yield checkpoint
