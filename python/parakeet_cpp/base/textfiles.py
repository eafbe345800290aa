"""Text files as people save them."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from parakeet_cpp import _native
from parakeet_cpp.errors import TextError, error_context

_SAMPLE_BYTES = 1 << 16


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Read all of a file that is meant to be text."""
    with Path(path).open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
        # A recording that is given by mistake may not fit in memory.
        if len(start) == _SAMPLE_BYTES and b"\0" in start:
            raise TextError("it is not UTF-8 text")
        return start + file.read()


def read_lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line of a UTF-8 file that is not blank."""
    with error_context(os.fspath(path)):
        for number, line in enumerate(read_bytes(path).splitlines(), 1):
            if text := _native.checked_line(line, number):
                yield number, text


def composed(text: str) -> str:
    """Apply all of NFC. The engine composes only accents that are in order, which those of Vietnamese may not be."""
    return unicodedata.normalize("NFC", text)


def tidied(text: str) -> str:
    """Compose accents, make spaces of any kind one, and drop what cannot be seen."""
    return _native.tidied(composed(text))
