"""Text files as people save them."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from parakeet_cpp.errors import TextError, blaming

_SAMPLE_BYTES = 1 << 16


def read_lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """Yield the number and the stripped text of each line of a UTF-8 file that is not blank."""
    with blaming(os.fspath(path)), Path(path).open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
        # A recording that is given by mistake may not fit in memory.
        if len(start) == _SAMPLE_BYTES and b"\0" in start:
            raise TextError("it is not UTF-8 text")
        for number, line in enumerate((start + file.read()).splitlines(), 1):
            try:
                text = line.decode("utf-8-sig").strip()
            except UnicodeDecodeError as error:
                raise TextError(f"line {number} is not UTF-8; save the file in that encoding") from error
            if "\0" in text:
                raise TextError(f"line {number} has a null character; save the file as UTF-8")
            if text:
                yield number, text


def tidied(text: str) -> str:
    """Compose accents, make spaces of any kind one, and drop what cannot be seen."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return text if text.isprintable() else " ".join("".join(filter(str.isprintable, text)).split())
