"""Hands files to Ray's workers and collects their results.

A job's `start` moves on with each result that arrives. When a worker is lost, another goes on from there, so each
result is delivered once.
"""

import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import ray
from ray.exceptions import ObjectLostError, RayError, RayTaskError

from parakeet_cpp import Model
from parakeet_cpp.base.console import complain
from parakeet_cpp.cluster import worker
from parakeet_cpp.errors import HotwordWarning, ParakeetError, error_context
from parakeet_cpp.jobs.planning import Job
from parakeet_cpp.session import runner
from parakeet_cpp.transcript.records import Result

_MOST_LOSSES = 3  # Of workers, on one file, with no result between them.
_MOST_HELD_BACK = 1000  # Finished files that wait in memory for an earlier one to be printed.
_PIECE_BYTES = 8 << 20
_SURVEY_SECONDS = 5
_PATIENCE_SECONDS = 30


@dataclass(eq=False)
class _RemoteJob:
    job: Job
    is_local: bool
    arrived: deque[Result] = field(default_factory=deque)
    pieces: list[Any] | None = None
    losses: int = 0
    is_over: bool = False


def machines() -> list[dict[str, float]]:
    """List the resources of each live machine."""
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


class Dispatcher:
    """One run. `needs` is what Ray reserves for each worker."""

    def __init__(self, model: Model, setup: worker.Setup, needs: dict[str, int], jobs: list[Job]) -> None:
        self._model, self._setup, self._needs = model, setup, needs
        self._shared_setup = ray.put(setup)
        resources: dict[str, Any] = {"num_cpus": needs["CPU"], "num_gpus": needs.get("GPU", 0)}
        # Ray would otherwise replace a worker that has a GPU after every file.
        self._remote_transcribe = ray.remote(**resources, max_retries=0, max_calls=0)(worker.transcribe)
        self._unstarted = deque(jobs)
        self._running: dict[Any, _RemoteJob] = {}
        self._to_deliver: deque[_RemoteJob] = deque()
        self._slots, self._next_survey = 0, 0.0
        self._patient_until = time.monotonic() + _PATIENCE_SECONDS

    def results(self) -> Generator[tuple[Job, Iterator[Result]]]:
        """Yield jobs for stdout in order, and jobs with outputs as they finish."""
        while self._unstarted or self._running or self._to_deliver:
            if not self._to_deliver:
                self._advance()
            elif (remote := self._to_deliver.popleft()).is_local:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", HotwordWarning)  # It has been given.
                    with closing(runner.run(self._setup.options.session(self._model.engine), [remote.job])) as results:
                        yield from results
            else:
                yield remote.job, self._results(remote)

    def _results(self, remote: _RemoteJob) -> Iterator[Result]:
        while remote.arrived or not remote.is_over:
            if remote.arrived:
                yield remote.arrived.popleft()
            else:
                self._advance()
        if remote.job.error:
            raise remote.job.error

    def _advance(self) -> None:
        """Start what there is room for, and take one report."""
        while self._unstarted and self._has_room():
            job = self._unstarted.popleft().resume()
            # A pipe cannot be read again after a loss, so it is done here.
            remote = _RemoteJob(job, is_local=job.source.version() is None)
            if remote.is_local or not job.output:
                self._to_deliver.append(remote)
            if not remote.is_local:
                self._start(remote)
        ready = ray.wait(list(self._running), timeout=_SURVEY_SECONDS)[0] if self._running else []
        for reports in ready:
            self._patient_until = float("inf")
            self._receive(reports)
        if time.monotonic() > self._patient_until:
            self._patient_until = float("inf")
            wanted = " and ".join(f"{count} {name}" for name, count in self._needs.items())
            complain("note", f"no worker has answered yet; each needs {wanted} free, and may be fetching the model")

    def _has_room(self) -> bool:
        """Queue as many files as are running. No worker then waits, and an autoscaler sees the demand."""
        if time.monotonic() >= self._next_survey:
            self._next_survey = time.monotonic() + _SURVEY_SECONDS
            self._slots = sum(
                min(int(machine.get(name, 0) // count) for name, count in self._needs.items()) for machine in machines()
            )
        most = 2 * max(1, self._slots)
        return len(self._running) < most and len(self._to_deliver) < most + _MOST_HELD_BACK

    def _start(self, remote: _RemoteJob) -> None:
        job = remote.job
        path = cast("Path", job.source.path).absolute()
        task = worker.Task(
            job.recording.name, path, job.source.version(), job.recording.channel, job.start, remote.pieces
        )
        self._running[self._remote_transcribe.remote(self._shared_setup, task)] = remote

    def _receive(self, reports: Any) -> None:  # noqa: ANN401
        remote = self._running.pop(reports)
        report = _next_report(reports)
        try:
            if self._take(remote, report):
                self._running[reports] = remote
        except ParakeetError as error:
            ray.cancel(reports)
            remote.job.error = error
            self._end(remote)

    def _take(self, remote: _RemoteJob, report: worker.Report | RayError) -> bool:
        """Act on a report, and tell whether its worker has more. Raise the job's error."""
        job = remote.job
        if isinstance(report, ParakeetError):
            raise report
        if isinstance(report, Warning):
            warnings.warn(report, stacklevel=1)
            return True
        if isinstance(report, Result) and report.ends_recording:
            remote.arrived.append(report)
            self._end(remote)
            return False
        if isinstance(report, Result):
            (job.output.record if job.output else remote.arrived.extend)([report])
            job.start, remote.losses = job.start.after(report), 0
            return True
        with error_context(job.recording.name):
            if isinstance(report, worker.FileUnseen):
                with cast("Path", job.source.path).open("rb") as file:
                    remote.pieces = [ray.put(piece) for piece in iter(lambda: file.read(_PIECE_BYTES), b"")]
            else:
                remote.losses += 1
                if remote.losses == _MOST_LOSSES:
                    raise ParakeetError(f"{_MOST_LOSSES} workers in a row died on it: {_first_line(report)}")
        self._start(remote)
        return False

    def _end(self, remote: _RemoteJob) -> None:
        remote.is_over, remote.pieces = True, None
        if remote.job.output:
            self._to_deliver.append(remote)


def _next_report(reports: Any) -> worker.Report | RayError:  # noqa: ANN401
    """Return a worker's next report, or the sign that it was lost. Raise what would stop any file."""
    try:
        return cast("worker.Report", ray.get(next(reports)))
    except RayTaskError as error:
        if isinstance(error.cause, ObjectLostError):
            return error.cause
        if isinstance(error.cause, ParakeetError):
            raise error.cause from None
        last_line = str(error.cause).strip().rpartition("\n")[2]
        raise ParakeetError(f"a Ray worker failed: {type(error.cause).__name__}: {last_line}") from error
    except RayError as error:
        return error


def _first_line(error: RayError) -> str:
    return str(error).strip().partition("\n")[0]
