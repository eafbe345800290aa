"""Text files as people save them."""

import os
from collections.abc import Iterator
from pathlib import Path

from parakeet_cpp.errors import TextError, blaming


def read_lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line of a UTF-8 file that is not blank."""
    with blaming(os.fspath(path)):
        for number, line in enumerate(Path(path).read_bytes().splitlines(), 1):
            try:
                text = line.decode("utf-8-sig").strip()
            except UnicodeDecodeError as error:
                raise TextError(f"line {number} is not UTF-8; save the file in that encoding") from error
            if text:
                yield number, text
