"""Text files as people save them."""

import os
from collections.abc import Iterator
from pathlib import Path

from parakeet_cpp import _native
from parakeet_cpp.errors import error_context


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Read all of a file that is meant to be text."""
    with Path(path).open("rb") as file:
        return _native.read_text(file)


def read_lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line of a UTF-8 file that is not blank."""
    with error_context(os.fspath(path)):
        for number, line in enumerate(read_bytes(path).splitlines(), 1):
            if text := _native.checked_line(line, number):
                yield number, text


def tidied(text: str) -> str:
    """Compose accents, make spaces of any kind one, and drop what cannot be seen."""
    return _native.tidied(text)
