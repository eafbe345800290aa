"""Telling files apart by their contents."""

import hashlib
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from parakeet_cpp.jobs.inputs import Input
from parakeet_cpp.jobs.journal import Header


def sha256_of(path: Path) -> str | None:
    """Return None for anything but a readable regular file."""
    if path.is_file():
        with suppress(OSError), path.open("rb", buffering=0) as file:
            start = file.tell()
            digest = hashlib.file_digest(file, "sha256")
            file.seek(start)  # On macOS, all who open /dev/stdin share one position.
            return digest.hexdigest()
    return None


class Fingerprint:
    """An input as it is now. It is read only if its path, size and timestamps leave a doubt."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self.path = source.key()
        self.stat = source.version()

    @cached_property
    def sha256(self) -> str | None:
        """None for a pipe, which can be read only once."""
        return sha256_of(self._source.path) if self._source.path else None

    def matches(self, header: Header | None) -> bool:
        """Tell whether a journal is known to be of this recording."""
        if not (header and header.input_stat and self.stat):
            return False
        if not header.input_sha256:
            return header.input_stat == self.stat and not self.is_other_input(header)
        has_same_size = header.input_stat[0] == self.stat[0]
        return self.is_untouched_since(header) or (has_same_size and header.input_sha256 == self.sha256)

    def is_untouched_since(self, header: Header) -> bool:
        """Compare the path, size and timestamps."""
        return (header.input_path, header.input_stat) == (self.path, self.stat)

    def is_other_input(self, header: Header) -> bool:
        """Tell whether a journal is for a file at another path, which is still there."""
        return header.input_path != self.path and os.path.lexists(header.input_path)
