"""What is on record about one output: a header, and until the output is written, the results so far.

Each line is a checksum and a JSON value. The checksum covers the lines before it too, so a line that was changed, lost
or moved ends the journal there.
"""

import json
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, cast

from parakeet_cpp.base.files import replacing
from parakeet_cpp.errors import StorageError
from parakeet_cpp.jobs import journal_v1
from parakeet_cpp.transcript.records import Result, as_dict

_FORMAT = 2


@dataclass(kw_only=True)
class Settings:
    """What a transcript depends on, apart from the recording. The names are stored, and a new one needs a default."""

    model: list[int]
    channel: int | None = None
    track: int | None = None
    language: str | None = None
    hotwords: dict[str, float] = field(default_factory=dict)
    beam_size: int = 1
    decoder: str | None = None
    single_pass: bool = False
    attention_context: int | None = None
    stream: bool = False
    chunk_ms: int | None = None

    def __post_init__(self) -> None:
        self.language = str(self.language or "").strip().lower() or None


@dataclass(frozen=True, kw_only=True)
class Header:
    """The names are stored. What is not known, such as a pipe's `input_stat`, is None."""

    input_path: str
    input_stat: list[int] | None
    input_sha256: str | None = None
    settings: Settings
    output_sha256: str | None = None  # Of what we last wrote for this recording.
    is_finished: bool = False


class Journal:
    """One such file, which need not exist."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._checksum = self._lines_written = 0

    @cached_property
    def header(self) -> Header | None:
        """None if it is missing or damaged."""
        return cast("Header | None", next(self._entries(), None))

    def results(self) -> Iterator[Result]:
        """Yield the results, up to any damage."""
        return cast("Iterator[Result]", islice(self._entries(), 1, None))

    def replay(self) -> Iterator[Result]:
        """Yield all that was written since `restart`, or raise."""
        lines = 1
        for result in self.results():
            lines += 1
            yield result
        if lines != self._lines_written:
            raise StorageError("its journal was damaged during the run; run the command again")

    def restart(self, header: Header, results: Iterable[Result] = ()) -> None:
        """Replace the file in one step."""
        if self._path.is_dir():
            shutil.rmtree(self._path)
        self._checksum = self._lines_written = 0
        with replacing(self._path) as partial, partial.open("w", encoding="ascii", newline="\n") as file:
            self._write(file, {"format": _FORMAT, **asdict(header)})
            for result in results:
                self._write(file, as_dict(result))
        self.header = header

    def extend(self, results: Iterable[Result]) -> None:
        """Add results as they come, after `restart`."""
        with self._path.open("a", encoding="ascii", newline="\n") as file:
            for result in results:
                self._write(file, as_dict(result))
                file.flush()

    def delete(self) -> None:
        """Remove the file."""
        self._path.unlink()
        self.header = None

    def _write(self, file: TextIO, value: object) -> None:
        text = f"{json.dumps(value)}\n"
        self._checksum = zlib.crc32(text.encode(), self._checksum)
        self._lines_written += 1
        file.write(f"{self._checksum:08x} {text}")

    def _entries(self) -> Iterator[Header | Result]:
        if not self._path.is_file():
            return
        with suppress(OSError, ValueError, TypeError, LookupError), self._path.open("rb") as file:
            read = journal_v1.read if file.peek().startswith(journal_v1.START) else _read
            fields, results = read(file)
            yield Header(settings=Settings(**fields.pop("settings")), **fields)
            yield from results


def _read(lines: Iterator[bytes]) -> tuple[dict[str, Any], Iterator[Result]]:
    values = _checked_values(lines)
    fields = dict(next(values, {}))
    if fields.pop("format", None) != _FORMAT:
        raise ValueError("not a header of this format")
    return fields, map(Result.from_dict, values)


def _checked_values(lines: Iterable[bytes]) -> Iterator[Any]:
    checksum = 0
    for line in lines:
        stated, _, text = line.partition(b" ")
        checksum = zlib.crc32(text, checksum)
        if stated != b"%08x" % checksum:
            return
        yield json.loads(text)
