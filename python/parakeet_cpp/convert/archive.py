"""Opens tar files and YAML, whose libraries trust the sizes that a file states."""

import gzip
import io
import math
import os
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

import yaml

from parakeet_cpp.errors import ModelError, error_context

_MOST_MEMBERS = 10_000
_MOST_EXPANSION = 100  # Weights hardly compress.
_LARGEST_CONFIG = 1 << 22
_LONGEST_VALUE = 1 << 16
_DEEPEST_CONFIG = 64
_BLOCK_BYTES = 1 << 20


class _BoundedReader(io.BufferedReader):
    def read(self, size: int | None = -1) -> bytes:
        """Make room for no more than the file holds."""
        return super().read(size and min(size, os.fstat(self.fileno()).st_size))


def open_members(path: Path, scratch: Path, files: ExitStack) -> Callable[[str], IO[bytes]]:
    """Return what opens an archive's files by name. `files` keeps it open; `scratch` takes a copy if it is packed."""
    if not path.is_file():
        raise ModelError("not a regular file")
    file = files.enter_context(_BoundedReader(io.FileIO(path)))
    if file.peek(2).startswith(b"\x1f\x8b"):
        # Tensors are not read in the archive's order, and gzip can only start over.
        with error_context(scratch):
            copy = files.enter_context(tempfile.TemporaryFile(buffering=0, dir=scratch))  # noqa: SIM115
        _unpack(file, copy, scratch)
        file = files.enter_context(_BoundedReader(io.FileIO(copy.fileno(), closefd=False)))
        file.seek(0)
    try:
        archive = files.enter_context(tarfile.open(fileobj=file, mode="r:"))  # noqa: SIM115
    except tarfile.ReadError as error:
        raise ModelError("neither a GGUF file nor a .nemo archive") from error
    # A negative size sends tarfile round in a circle.
    members = list(islice(archive, _MOST_MEMBERS + 1))
    if len(members) > _MOST_MEMBERS:
        raise ModelError(f"the archive is damaged, or has more than {_MOST_MEMBERS} members")
    if any(member.issparse() for member in members):
        raise ModelError("the archive has sparse files; pack it again without --sparse")
    if not all(0 <= member.size <= os.fstat(file.fileno()).st_size for member in members):
        raise ValueError("a member is larger than the archive")
    return partial(_open_member, archive)


def _open_member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    """Take the outermost file of that name, and the newest of those. Links lead only to other members."""
    found = [member for member in reversed(archive.getmembers()) if PurePosixPath(member.name).name == name]
    member = min(found, key=lambda member: len(PurePosixPath(member.name).parts), default=None)
    try:
        file = member and archive.extractfile(member)
    except (KeyError, RecursionError) as error:
        raise ModelError(f"{name} links to no file in the archive; pack it again with --dereference") from error
    if not file:
        raise KeyError(name)
    return file


def _unpack(packed: IO[bytes], copy: IO[bytes], scratch: Path) -> None:
    most = _MOST_EXPANSION * os.fstat(packed.fileno()).st_size
    with gzip.GzipFile(fileobj=packed, mode="rb") as unpacked:
        while block := unpacked.read(_BLOCK_BYTES):
            if unpacked.tell() > most:
                raise ModelError(f"the archive unpacks to more than {_MOST_EXPANSION} times its size")
            with error_context(scratch):
                while block:
                    block = block[copy.write(block) :]


def read_yaml(file: IO[bytes]) -> Any:  # noqa: ANN401
    """Load plain data. Deep nesting would overflow the loader's stack, and aliases of aliases grow exponentially."""
    text, loader = file.read(_LARGEST_CONFIG + 1), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    expanded: float = 0
    anchored: dict[str | None, float] = {}
    opened: list[tuple[str | None, float]] = []
    for event in yaml.parse(text, loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, expanded))
            expanded += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = expanded - start
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1 + len(event.value) if len(event.value) <= _LONGEST_VALUE else math.inf
            expanded += anchored[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            expanded += anchored.get(event.anchor, math.inf)
        if max(len(text), expanded) > _LARGEST_CONFIG or len(opened) > _DEEPEST_CONFIG:
            raise ModelError("the config is too large, or too deeply nested")
    return yaml.load(text, loader)  # noqa: S506
