"""Where temporary files go, and writing files so that no reader ever sees half of one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from parakeet_cpp.errors import error_context

PARTIAL_PATTERN = ".*.partial"
_DISK_FOLDER = "/var/tmp"  # noqa: S108


def spool_folder() -> str:
    """Name the folder for temporary copies of recordings. The usual one, /tmp, is often memory."""
    is_usable = os.access(_DISK_FOLDER, os.W_OK)  # Windows and read-only containers have only the usual one.
    return _DISK_FOLDER if is_usable and not os.environ.get("TMPDIR") else tempfile.gettempdir()


@contextmanager
def replacing(path: Path, folder: Path | None = None) -> Iterator[Path]:
    """Provide a temporary path, in `folder` or beside `path`, that takes the final name only when whole and on disk."""
    partial = (folder or path.parent) / f".{path.name[:40]}.{os.urandom(6).hex()}.partial"
    try:
        yield partial
        with error_context(path):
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
