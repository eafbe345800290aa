"""Drives the engine: the caller's thread reads audio while another thread recognises what was read before."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

from parakeet_cpp import _native
from parakeet_cpp.audio import Recording
from parakeet_cpp.errors import OutOfMemoryError, ParakeetError, blaming
from parakeet_cpp.results import Passage

type Progress = Callable[[float, float | None], object]


@dataclass(eq=False)
class Job:
    """A recording to transcribe, apart from its first `skip` passages."""

    recording: Recording
    skip: int = 0
    progress: Progress | None = None
    error: ParakeetError | None = None

    def report(self, passage: Passage) -> Passage:
        """Tell `progress` of a passage, and hand it on."""
        if self.progress:
            stated = self.recording.findings.duration
            self.progress(
                passage.done, passage.done if passage.ends_recording else stated and max(stated, passage.done)
            )
        return passage


@contextmanager
def worker_for(transcriber: _native.Transcriber) -> Iterator[ThreadPoolExecutor]:
    """Provide the thread for the engine's work. Waiting for it can be interrupted, and leaving cancels it."""
    with ThreadPoolExecutor(1, "parakeet") as worker:
        try:
            worker.submit(int)
        except RuntimeError as error:
            raise OutOfMemoryError(f"{error}: there is no memory for its stack, or there are too many") from error
        try:
            yield worker
        finally:
            transcriber.cancel()


def run[AnyJob: Job](
    transcriber: _native.Transcriber, jobs: Iterable[AnyJob]
) -> Generator[tuple[AnyJob, Iterator[Passage]]]:
    """Yield each job with its passages, in order. A job's passages end by raising its error, if it has one."""
    with worker_for(transcriber) as worker, closing(_Pump(transcriber, worker).passages(jobs)) as stream:
        for first in stream:
            passages = _until_end(chain([first], stream))
            yield first[0], passages
            try:
                deque(passages, maxlen=0)  # What the caller left of this job.
            except ParakeetError as error:
                if error is not first[0].error:
                    raise


def _until_end(stream: Iterator[tuple[Job, Passage]]) -> Iterator[Passage]:
    for job, passage in stream:
        if job.error and passage.ends_recording:
            raise job.error
        yield job.report(passage)
        if passage.ends_recording:
            return


class _Pump:
    def __init__(self, transcriber: _native.Transcriber, worker: ThreadPoolExecutor) -> None:
        self._transcriber = transcriber
        self._worker = worker
        self._running: Future[list[tuple[Any, ...]]] | None = None
        self._unfinished: deque[Any] = deque()

    def passages[AnyJob: Job](self, jobs: Iterable[AnyJob]) -> Generator[tuple[AnyJob, Passage]]:
        remaining = iter(jobs)
        while True:
            try:
                job = next(remaining)
            except Exception as end:  # The results so far come first, even if the caller's iterator failed.
                yield from self._advance(drain=True)
                if isinstance(end, StopIteration):
                    return
                raise
            self._unfinished.append(job)
            for _ in self._feed(job):
                # The next read from a pipe may block, and must not hold back words that are ready.
                yield from self._advance(drain=job.recording.findings.is_pipe)

    def _feed(self, job: Job) -> Iterator[None]:
        self._transcriber.skip_passages(job.skip)
        try:
            with blaming(job.recording.name), closing(job.recording.read(self._transcriber.sample_rate)) as blocks:
                for block in blocks:
                    self._transcriber.feed(block)
                    yield
        except ParakeetError as error:
            job.error = error
            self._transcriber.abandon_recording()
        else:
            self._transcriber.end_recording()
        yield

    def _run(self, batch: _native.Batch, first: Job) -> list[tuple[Any, ...]]:
        try:
            with blaming(first.recording.name):
                return self._transcriber.run(batch)
        except OutOfMemoryError as error:
            if not batch.is_one_recording:
                raise
            first.error = error
            return [Passage("", [], [], 0.0, ends_recording=True)]

    def _advance(self, *, drain: bool) -> Iterator[tuple[Any, Passage]]:
        """Keep the engine busy. A batch comes from what was read while the last one ran."""
        while True:
            rows = []
            if self._running:
                if not (drain or self._running.done() or self._transcriber.has_full_batch()):
                    return
                rows, self._running = self._running.result(), None
            ready = [
                (self._unfinished.popleft() if passage.ends_recording else self._unfinished[0], passage)
                for passage in map(Passage._make, rows)
            ]
            if self._transcriber.has_work():
                self._running = self._worker.submit(self._run, self._transcriber.take_batch(), self._unfinished[0])
            yield from ready
            if not self._running:
                return
