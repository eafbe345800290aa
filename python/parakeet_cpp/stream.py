"""Transcribing while someone speaks."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parakeet_cpp import _native
from parakeet_cpp.audio.mixing import LiveMixer
from parakeet_cpp.audio.samples import BLOCK_SECONDS, Floats, Resampler, checked_rate, frames_by_channels
from parakeet_cpp.audio.scaling import LiveScaler
from parakeet_cpp.errors import AudioError, ParakeetError, blaming
from parakeet_cpp.pipeline import Job
from parakeet_cpp.results import Event, Passage, Token, Word, as_dicts

# Checked before the resampler remembers a block, with room for its overshoot.
_LARGEST_SAMPLE = _native.LARGEST_SAMPLE / 10


@dataclass(frozen=True)
class Update:
    """What a block added.

    Attributes:
        words: New words. They are final.
        pending: The text after all final words, which may still change.
        events: Ends of utterances and of backchannels.
        tokens: Those of the new words.
        language: The one that was asked for, or else the last that the model named.
    """

    words: list[Word]
    pending: str
    events: list[Event]
    tokens: list[Token]
    language: str | None

    def to_dict(self) -> dict[str, Any]:
        """Return all but the tokens as plain data for JSON."""
        words, events = as_dicts(self.words), as_dicts(self.events)
        return {"words": words, "pending": self.pending, "events": events, "language": self.language}


class Stream:
    """One live recording. `Model.stream` opens it."""

    def __init__(self, engine: _native.Engine, native: _native.Stream, sample_rate: int) -> None:
        self._native = native
        rate = checked_rate(sample_rate)
        self._block_frames = BLOCK_SECONDS * rate
        self._scaler = LiveScaler()
        self._mixer = LiveMixer(rate)
        self._resampler = Resampler(rate, engine.sample_rate)
        self._lock = threading.Lock()
        self._is_finished = False
        self._undelivered: list[tuple[Any, ...]] = []

    def accept(self, block: ArrayLike) -> Update:
        """Take the next samples, `[n]` or `[n, channels]`. A list of integers is taken as 16-bit, if they fit."""
        if isinstance(block, bytes | bytearray | str):
            raise AudioError("a stream takes arrays; for raw 16-bit samples, pass numpy.frombuffer(data, '<i2')")
        samples = frames_by_channels(block)
        if samples.dtype.kind == "f" and not float(np.abs(samples).max(initial=0)) <= _LARGEST_SAMPLE:
            raise AudioError("the block holds NaN, infinite or absurdly large samples")
        with self._lock:
            # In pieces, so that Ctrl-C need not wait for a long block.
            firsts = range(0, max(1, len(samples)), self._block_frames)
            pieces = (self._for_engine(samples[first : first + self._block_frames]) for first in firsts)
            # No Python runs between a step and its keeping, so after Ctrl-C the next update has its words.
            self._undelivered.extend(map(self._native.accept, pieces))
            return self._deliver()

    def finish(self) -> Update:
        """End the recording, and return its last words."""
        with self._lock:
            self._scaler.warn_if_too_quiet()
            tail = np.empty(0, np.float32) if self._is_finished else self._resampler.flush()
            self._is_finished = True
            self._undelivered += [self._native.accept(tail), self._native.finish()]
            return self._deliver()

    def _for_engine(self, piece: NDArray[Any]) -> Floats:
        mono = self._mixer.mix(self._scaler.scale(piece))
        return mono if self._is_finished else self._resampler.convert(mono)

    def _deliver(self) -> Update:
        steps = self._undelivered
        passages = [Passage(*row) for row, _, _ in steps]
        update = Update(
            [word for passage in passages for word in passage.words()],
            steps[-1][1],
            [Event(*row) for _, _, rows in steps for row in rows],
            [token for passage in passages for token in passage.tokens()],
            passages[-1].language or None,
        )
        self._undelivered = []
        return update


def play[AnyJob: Job](
    engine: _native.Engine, open_stream: Callable[[], _native.Stream], jobs: Iterable[AnyJob]
) -> Generator[tuple[AnyJob, Iterator[Passage]]]:
    """Do what `pipeline.run` does, with a stream for each job."""

    def passages(job: Job) -> Iterator[Passage]:
        stream = open_stream()
        try:
            with blaming(job.recording.name), closing(job.recording.read(engine.sample_rate)) as blocks:
                for block in blocks:
                    yield Passage(*stream.accept(block)[0])
        except ParakeetError as error:
            job.error = error
            raise
        yield Passage(*stream.finish()[0])

    for job in jobs:
        yield job, map(job.report, islice(passages(job), job.skip, None))
