"""Writing files so that no reader ever sees half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from parakeet_cpp.errors import blaming

PARTIAL_PATTERN = ".*.partial"


@contextmanager
def replacing(path: Path, folder: Path | None = None) -> Iterator[Path]:
    """Provide a temporary path, in `folder` or beside `path`, that takes the final name only when whole and on disk."""
    partial = (folder or path.parent) / f".{path.name[:40]}.{os.urandom(6).hex()}.partial"
    try:
        yield partial
        with blaming(path):
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with suppress(OSError):  # It is gone, or the error under way says more.
            partial.unlink()


def identity(path: Path) -> list[int]:
    """Return values that change when the file does."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
