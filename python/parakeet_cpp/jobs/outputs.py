"""An output folder whose jobs survive being killed, and in which nothing of the user's is replaced.

A file is replaced only if its journal, in a hidden folder, shows that we wrote those very bytes for the same recording.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import count, islice, takewhile
from pathlib import Path

from parakeet_cpp.base.console import complain
from parakeet_cpp.base.files import PARTIAL_PATTERN, replacing
from parakeet_cpp.errors import error_context
from parakeet_cpp.jobs.fingerprints import Fingerprint, sha256_of
from parakeet_cpp.jobs.inputs import Input
from parakeet_cpp.jobs.journal import Header, Journal, Settings
from parakeet_cpp.session.runner import ResumePoint
from parakeet_cpp.transcript.records import Result
from parakeet_cpp.transcript.rendering import Renderer

_STATE_FOLDER = ".parakeet-cpp"


class _Target:
    """A name in the folder, with its journal."""

    def __init__(self, folder: Path, inputs: set[str], name: Path) -> None:
        self.path = folder / name
        self.key = _path_key(self.path)
        self.is_input = self.key in inputs
        journal_name = hashlib.sha256(ascii(str(name).casefold()).encode()).hexdigest()[:32]
        self.journal = Journal(folder / _STATE_FOLDER / journal_name)

    def has_file(self) -> bool:
        return self.path.exists(follow_symlinks=False) and not self.path.is_dir(follow_symlinks=False)

    def holds(self, sha256: str | None) -> bool:
        return sha256 is not None and not self.path.is_symlink() and sha256_of(self.path) == sha256

    def is_unedited(self) -> bool:
        return self.journal.header is not None and self.holds(self.journal.header.output_sha256)

    def is_free_for(self, recording: Fingerprint) -> bool:
        """Another input's stopped job keeps its name."""
        header = self.journal.header
        is_reserved = header and not header.is_finished and recording.is_other_input(header)
        return not (self.is_input or self.has_file() or is_reserved)

    def may_be_overwritten_for(self, recording: Fingerprint) -> bool:
        """Even `--overwrite` spares inputs, and the transcripts of other inputs."""
        header = self.journal.header
        return not (self.is_input or (header and recording.is_other_input(header) and not recording.matches(header)))


class OutputFolder:
    """The folder of one run. `inputs` are all the files that the run reads."""

    def __init__(self, path: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
        self.path, self.overwrite = path, overwrite
        self.taken: set[str] = set()
        self._target = cache(partial(_Target, path, set(map(_path_key, inputs))))

    def assign(self, inputs: list[Input], suffix: str, settings: Settings) -> list[Output]:
        """Name `a.mp3`'s output `a.srt`, or else `a.mp3.srt`, then `a.mp3.2.srt`."""
        stems = Counter(map(_stem, inputs))
        return [
            Output(self, source, settings, partial(self._targets, source, suffix, shares_stem=stems[_stem(source)] > 1))
            for source in inputs
        ]

    def _targets(self, source: Input, suffix: str, recording: Fingerprint, *, shares_stem: bool) -> list[_Target]:
        """List the names that an input may have or get, best first. The last has never been used."""
        place = source.place
        short, long = (self._target(place.with_name(start + suffix)) for start in (place.stem, place.name))
        header = short.journal.header
        # Inputs that share a stem all pass over the short name, apart from one that has it already.
        may_be_short = not shares_stem or (
            header and (header.input_path == recording.path or recording.matches(header))
        )
        targets = [short] if may_be_short else []
        if long is not short:
            targets.append(long)
        for number in count(2):
            targets.append(last := self._target(place.with_name(f"{place.name}.{number}{suffix}")))
            if not (last.key in self.taken or last.journal.header) and last.is_free_for(recording):
                break
        return [target for target in targets if target.key not in self.taken]


class Output:
    """One transcript to write. Its name can change until then, because the user may put a file there."""

    def __init__(
        self, folder: OutputFolder, source: Input, settings: Settings, targets: Callable[[Fingerprint], list[_Target]]
    ) -> None:
        self._folder, self._source, self._settings, self._targets = folder, source, settings, targets
        recording = Fingerprint(source)
        self._target, self.is_finished = self._plan(recording)
        self._header = Header(input_path=recording.path, input_stat=recording.stat, settings=settings)
        self._start, self._is_journal_started = ResumePoint(), False
        folder.taken.add(self._target.key)
        if self.is_finished:
            self._refresh_header(recording)

    def resume(self) -> ResumePoint:
        """Note the recording just before it is read, and return how far its journal reaches."""
        recording, journal = Fingerprint(self._source), self._target.journal
        self._header = replace(self._header, input_stat=recording.stat, input_sha256=recording.sha256)
        if journal.header and recording.matches(journal.header):
            self._header = replace(self._header, output_sha256=journal.header.output_sha256)
            if journal.header.settings == self._settings:
                # The last result is computed again, because a session always reports a recording's end.
                known = takewhile(lambda result: not result.ends_recording, journal.results())
                self._start = reduce(ResumePoint.after, known, ResumePoint())
        return self._start

    def record(self, results: Iterable[Result]) -> None:
        """Add results to the journal as they come."""
        journal = self._target.journal
        with error_context(self._target.path):
            if not self._is_journal_started:
                journal.restart(self._header, islice(journal.results(), self._start.results))
                self._is_journal_started = True
            journal.extend(results)

    def write(self, results: Iterable[Result], render: Renderer) -> None:
        """Journal the remaining results, and then write the whole output."""
        self.record(results)
        planned, draft = self._target, self._folder.path / _STATE_FOLDER / PARTIAL_PATTERN.replace("*", "output")
        with error_context(planned.path):
            with replacing(draft) as unsynced, unsynced.open("w", encoding="utf-8") as file:
                file.writelines(render(planned.journal.replay()))
            recording, sha256 = Fingerprint(self._source), sha256_of(draft)
            if not recording.matches(self._header):  # A pipe, or a file that changed while it was read.
                self._header = replace(self._header, input_stat=None, input_sha256=None, output_sha256=None)
            self._folder.taken.remove(planned.key)
            targets = self._targets(recording)
            target = self._final_target(targets, recording, sha256)
            self._folder.taken.add(target.key)
            target.path.parent.mkdir(parents=True, exist_ok=True)
            if target.holds(sha256):
                draft.unlink()
            else:
                draft.replace(target.path)
            self._report_kept(targets, target, recording)
            target.journal.restart(replace(self._header, output_sha256=sha256, is_finished=True))
            if target is not planned:
                planned.journal.delete()

    def _plan(self, recording: Fingerprint) -> tuple[_Target, bool]:
        """Choose a name, and tell whether the work is already done."""
        targets, overwrite = self._targets(recording), self._folder.overwrite
        if overwrite:
            targets = [next(target for target in targets if target.may_be_overwritten_for(recording))]
        stopped, outdated = [], []
        for target in targets:
            header = target.journal.header
            if target.is_input or not (header and recording.matches(header)):
                continue
            if header.settings != self._settings:
                outdated.append(target)
            elif not header.is_finished:
                stopped.append(target)
            elif target.is_unedited() if overwrite else target.has_file():
                return target, True
        usable = stopped or [*filter(_Target.is_unedited, outdated)]
        return (usable or [target for target in targets if overwrite or target.is_free_for(recording)])[0], False

    def _refresh_header(self, recording: Fingerprint) -> None:
        """Spare the next run from reading a touched input again, and give an old record its input's hash."""
        header = self._target.journal.header
        if header and not (header.input_sha256 and recording.is_untouched_since(header)):
            now = replace(header, input_path=recording.path, input_stat=recording.stat, input_sha256=recording.sha256)
            self._target.journal.restart(now)

    def _final_target(self, targets: list[_Target], recording: Fingerprint, sha256: str | None) -> _Target:
        if self._folder.overwrite or self._target.holds(self._header.output_sha256):
            return self._target
        # Where no record can tell, as with a pipe, the same transcript is still not kept twice.
        for target in targets:
            header = target.journal.header
            is_of_another = header and header.input_sha256 not in {None, self._header.input_sha256}
            if not (target.is_input or is_of_another) and target.holds(sha256):
                return target
        return next(target for target in [self._target, *targets] if target.is_free_for(recording))

    def _report_kept(self, targets: list[_Target], chosen: _Target, recording: Fingerprint) -> None:
        kept = next(filter(_Target.has_file, takewhile(lambda target: target is not chosen, targets)), None)
        if kept is None:
            return
        header = kept.journal.header
        if kept.is_input:
            reason = "is an input"
        elif not (header and header.output_sha256):
            reason = "may be your own work"
        elif recording.matches(header):
            reason = "has been edited"
        else:
            reason = "is of another recording" if header.input_sha256 else "may be of another recording"
        hint = " (--overwrite replaces it)" if kept.may_be_overwritten_for(recording) else ""
        complain("note", f"kept {kept.path}, which {reason}{hint}; the new transcript is {chosen.path}")


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Create an output folder, and keep other runs out of it."""
    from filelock import FileLock, Timeout

    with error_context(folder):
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


def _stem(source: Input) -> str:
    return str(source.place.with_suffix("")).casefold()


def _path_key(path: Path) -> str:
    """Return what two paths have in common if a file system may take them for one."""
    return str(path.resolve()).casefold()
