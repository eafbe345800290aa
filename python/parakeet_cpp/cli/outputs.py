"""An output folder whose jobs survive being killed.

Beside the outputs, a hidden folder has a journal for each. Its first line says which input and settings it is for,
and the rest are the passages so far. A finished output's journal is cut down to that line and a closing one.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from parakeet_cpp.cli.common import complain
from parakeet_cpp.cli.inputs import Input
from parakeet_cpp.cli.rendering import Renderer
from parakeet_cpp.errors import blaming
from parakeet_cpp.files import PARTIAL_PATTERN, replacing
from parakeet_cpp.results import Passage

_STATE_FOLDER = ".parakeet-cpp"
_FINISHED = "finished"


class Output:
    """One file to write, and what earlier runs did of it."""

    def __init__(self, folder: Path, name: Path) -> None:
        self.path = folder / name
        self._state = folder / _STATE_FOLDER / hashlib.sha256(ascii(str(name).casefold()).encode()).hexdigest()[:32]
        self._header: dict[str, Any] = {}
        self._valid_bytes = 0
        self.passages_done = 0
        self.is_finished = False

    def belongs_to(self, source: Input) -> bool | None:
        """Tell whether an earlier run gave this name to that input, wherever it has moved. None: the name is free."""
        _, header = next(self._records(), (0, None))
        if not isinstance(header, dict) or (not self.path.exists() and self._ends_finished()):
            return None
        has_moved = header["input"] and header["input"] == source.version() and not Path(header["owner"]).exists()
        return bool(header["owner"] == source.key() or has_moved)

    def resume(self, source: Input, settings: object) -> None:
        """Take up what was done for the same input with the same settings."""
        self._header = json.loads(json.dumps({"owner": source.key(), "input": source.version(), "settings": settings}))
        records = self._records()
        self._valid_bytes, header = next(records, (0, None))
        if not (header and source.version() and header | {"owner": source.key()} == self._header):
            self._valid_bytes = 0
        elif self._ends_finished():
            self.is_finished, self._valid_bytes = self.path.exists(), 0
        else:
            for size, record in records:
                # The last passage is heard again, because the pipeline always reports a recording's end.
                if Passage(*record).ends_recording:
                    break
                self._valid_bytes += size
                self.passages_done += 1

    def record(self, passages: Iterable[Passage]) -> None:
        """Add passages to the journal as they come."""
        with blaming(self.path), self._state.open("a", encoding="ascii", newline="\n") as journal:
            journal.truncate(self._valid_bytes)
            for entry in chain([] if self._valid_bytes else [self._header], passages):
                self._valid_bytes += journal.write(json.dumps(entry) + "\n")
                journal.flush()

    def write(self, passages: Iterable[Passage], render: Renderer) -> None:
        """Journal the remaining passages, and then write the whole output."""
        self.record(passages)
        with blaming(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.path, self._state.parent) as partial, partial.open("w", encoding="utf-8") as file:
                file.writelines(render(Passage(*record) for _, record in islice(self._records(), 1, None)))
            with replacing(self._state) as partial:
                partial.write_text(f"{json.dumps(self._header)}\n{json.dumps(_FINISHED)}\n", encoding="ascii")

    def _ends_finished(self) -> bool:
        records = self._records()
        next(records, None)
        return next(records, (0, None))[1] == _FINISHED

    def _records(self) -> Iterator[tuple[int, Any]]:
        """Yield each line's size and value, up to one that a crash left unfinished."""
        if not self._state.exists():
            return
        with self._state.open("rb") as journal:
            for line in journal:
                try:
                    record = json.loads(line if line.endswith(b"\n") else b"")
                except ValueError:
                    return
                yield len(line), record


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Create an output folder, and keep other runs out of it."""
    from filelock import FileLock, Timeout

    with blaming(folder):
        (folder / _STATE_FOLDER).mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _STATE_FOLDER / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            complain("note", f"waiting for another run that writes to {folder}")
            lock.acquire()
    try:
        for leftover in (folder / _STATE_FOLDER).glob(PARTIAL_PATTERN):
            leftover.unlink()
        yield
    finally:
        lock.release()


def assign_outputs(folder: Path, inputs: list[Input], suffix: str) -> list[Output]:
    """Name `a.mp3`'s output `a.srt`. If another input has or had that name, use `a.mp3.srt`, then `a.mp3.2.srt`."""
    stems = Counter(map(_stem, inputs))
    taken = {_spot(source.path) for source in inputs if source.path}  # An output never replaces an input.

    def claim(source: Input) -> Output:
        short_name = source.place.with_name(source.place.stem + suffix)
        short = Output(folder, short_name)
        # Inputs that share a stem all pass over the short name, apart from one that has it already.
        may_be_short = stems[_stem(source)] == 1 or short.belongs_to(source)
        longer = (Output(folder, name) for name in _longer_names(source.place, suffix) if name != short_name)
        output = next(
            candidate
            for candidate in chain([short] if may_be_short else [], longer)
            if _spot(candidate.path) not in taken and candidate.belongs_to(source) is not False
        )
        taken.add(_spot(output.path))
        return output

    return [claim(source) for source in inputs]


def _stem(source: Input) -> str:
    return str(source.place.with_suffix("")).casefold()


def _spot(path: Path) -> str:
    """Return what two paths have in common if a file system may take them for one."""
    return str(path.resolve()).casefold()


def _longer_names(place: Path, suffix: str) -> Iterator[Path]:
    yield place.with_name(place.name + suffix)
    for number in count(2):
        yield place.with_name(f"{place.name}.{number}{suffix}")
