"""Runs recordings through a session: this thread reads audio while the engine recognises what was read before."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, Self

from parakeet_cpp import _native
from parakeet_cpp.audio import Recording
from parakeet_cpp.errors import ParakeetError, error_context
from parakeet_cpp.transcript.records import Result

type Progress = Callable[[float, float | None], object]


class ResumePoint(NamedTuple):
    """How far an earlier run came in a recording."""

    results: int = 0
    done: float = 0.0
    words: int = 0
    last_word_end: float = 0.0

    def after(self, result: Result) -> Self:
        """Take one more result into account."""
        last_word_end = result.words[-1].end if result.words else self.last_word_end
        return type(self)(self.results + 1, result.done, self.words + len(result.words), last_word_end)


@dataclass(eq=False)
class Job:
    """A recording to transcribe, from `start` on."""

    recording: Recording
    start: ResumePoint = field(default_factory=ResumePoint)
    progress: Progress | None = None
    error: ParakeetError | None = None

    def report(self, result: Result) -> Result:
        """Tell `progress` of a result, and hand it on."""
        if self.progress:
            stated = self.recording.info.duration
            self.progress(result.done, result.done if result.ends_recording else stated and max(stated, result.done))
        return result


def run[AnyJob: Job](session: _native.Session, jobs: Iterable[AnyJob]) -> Generator[tuple[AnyJob, Iterator[Result]]]:
    """Yield each job with its results, in order. A job's results end by raising its error, if it has one."""
    with closing(_results(session, jobs)) as stream:
        for first in stream:
            results = _until_end(chain([first], stream))
            yield first[0], results
            try:
                deque(results, maxlen=0)  # What the caller left of this job.
            except ParakeetError as error:
                if error is not first[0].error:
                    raise


def run_one(session: _native.Session, job: Job) -> Generator[Result]:
    """Yield the results of a single job."""
    with closing(_results(session, [job])) as stream:
        yield from _until_end(stream)


def push(session: _native.Session, job: Job) -> Iterator[None]:
    """Give a session a recording, and pause after each block. A failure becomes the job's error."""
    session.begin_recording(job.recording.channel, **job.start._asdict())
    try:
        with error_context(job.recording.name), closing(job.recording.blocks()) as blocks:
            for block in blocks:
                session.push(*block)
                yield
                if job.error:
                    raise job.error
            session.end_recording()
    except ParakeetError as error:
        job.error = error
        session.abandon_recording()
    yield


def _until_end(stream: Iterator[tuple[Job, Result]]) -> Iterator[Result]:
    for job, result in stream:
        if job.error and result.ends_recording:
            raise job.error
        yield job.report(result)
        if result.ends_recording:
            return


def _results[AnyJob: Job](session: _native.Session, jobs: Iterable[AnyJob]) -> Generator[tuple[AnyJob, Result]]:
    unfinished: deque[AnyJob] = deque()

    def ready(*, drain: bool) -> Iterator[tuple[AnyJob, Result]]:
        while unfinished and (result := _poll(session, unfinished[0], drain=drain)):
            yield unfinished.popleft() if result.ends_recording else unfinished[0], result

    remaining = iter(jobs)
    try:
        while True:
            try:
                job = next(remaining, None)
            except Exception:  # The results so far come first, even if the caller's iterator failed.
                yield from ready(drain=True)
                raise
            if job is None:
                break
            unfinished.append(job)
            for _ in push(session, job):
                # The next read from a pipe may block, and must not hold back words that are ready.
                yield from ready(drain=job.recording.info.is_pipe)
        yield from ready(drain=True)
    finally:
        session.cancel()


def _poll(session: _native.Session, job: Job, *, drain: bool) -> Result | None:
    try:
        with error_context(job.recording.name):
            return session.poll(drain=drain)
    except ParakeetError as error:
        job.error = job.error or error
        return Result(ends_recording=True)
