"""Shares the engine between recordings.

One batch runs at a time. Turns alternate between the clips that are waiting, which go together, and the next batch of
one of the long recordings. So a clip never waits for a long recording to end, nor the reverse.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain

from parakeet_cpp import _native
from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.errors import AudioError
from parakeet_cpp.options import Options
from parakeet_cpp.results import Passage
from parakeet_cpp.serve.limits import Limits

_CLIP_SECONDS = 30
_CLIP_TURN_SECONDS = 80  # About the engine's largest batch on a CPU.
_LONG_TURN_WORK = 0.5  # Seconds. A long recording's batches are smaller on a slow machine, so that clips wait little.
_HELPERS = 4
KEPT_OPTIONS = 8


@dataclass(eq=False)
class _Clip:
    options: Options
    transcriber: _native.Transcriber
    blocks: list[Floats]
    seconds: float
    outcome: asyncio.Future[list[Passage]] = field(default_factory=asyncio.Future)


class Scheduler:
    """Belongs to one event loop. The engine's work and the decoding of audio happen on threads of its own."""

    def __init__(self, engine: _native.Engine, limits: Limits) -> None:
        self._limits = limits
        self._rate = engine.sample_rate
        self._worker = ThreadPoolExecutor(1, "parakeet")
        self._helpers = ThreadPoolExecutor(_HELPERS, "parakeet-helper")
        # Locks are granted in order. Only one long recording at a time asks for a turn.
        self._turn, self._long_turn = asyncio.Lock(), asyncio.Lock()
        self._clips: list[_Clip] = []
        self._batching: asyncio.Task[None] | None = None
        # A new transcriber's batches start small, so those for recent options are kept.
        self._transcribers: deque[tuple[Options, _native.Transcriber]] = deque(maxlen=KEPT_OPTIONS)

    async def aside[Result](self, work: Callable[[], Result]) -> Result:
        """Do what would hold up the event loop."""
        return await asyncio.wrap_future(self._helpers.submit(work))

    async def passages(
        self, recording: Recording, options: Options, transcriber: _native.Transcriber
    ) -> AsyncGenerator[Passage]:
        """Yield what `Model.transcribe` would gather, given a new transcriber. Cancelling it ends the work."""
        blocks = self._limited(recording)
        head, seconds = await self.aside(lambda: self._head(blocks))
        if seconds <= _CLIP_SECONDS:
            for passage in await self._with_others(_Clip(options, transcriber, head, seconds)):
                yield passage
            return
        feeder = _Feeder(transcriber, chain(iter(head), blocks))  # An iterator lets go of its list.
        del head
        done = speed = 0.0
        reading = self._helpers.submit(feeder.feed, 0)
        try:
            await asyncio.wrap_future(reading)
            while transcriber.has_work():
                async with self._long_turn, self._turn:
                    start = time.perf_counter()
                    running = self._worker.submit(transcriber.run, transcriber.take_batch())
                    reading = self._helpers.submit(feeder.feed, speed * _LONG_TURN_WORK * self._rate)
                    passages = list(map(Passage._make, await asyncio.wrap_future(running)))
                done, speed = passages[-1].done, (passages[-1].done - done) / (time.perf_counter() - start)
                for passage in passages:
                    yield passage
                await asyncio.wrap_future(reading)
        finally:
            transcriber.cancel()
            reading.cancel()

    def _limited(self, recording: Recording) -> Iterator[Floats]:
        samples = 0
        for block in recording.read(self._rate):
            samples += len(block)
            self._limits.check_duration(max(samples / self._rate, recording.findings.duration or 0))
            yield block

    def _head(self, blocks: Iterator[Floats]) -> tuple[list[Floats], float]:
        """Decode enough to tell a clip from a long recording, since headers can lie."""
        head, seconds = [], 0.0
        while seconds <= _CLIP_SECONDS and (block := next(blocks, None)) is not None:
            head.append(block)
            seconds += len(block) / self._rate
        return head, seconds

    async def _with_others(self, clip: _Clip) -> list[Passage]:
        self._clips.append(clip)
        if not self._batching or self._batching.done():
            self._batching = asyncio.create_task(self._take_turns())
        try:
            return await clip.outcome
        finally:
            self._clips = [other for other in self._clips if other is not clip]

    async def _take_turns(self) -> None:
        while self._clips:
            async with self._turn:
                seconds = 0.0
                while self._clips and seconds < _CLIP_TURN_SECONDS:
                    seconds += await self._run_group()

    async def _run_group(self) -> float:
        """Transcribe the oldest clip, with others of the same options. Return their length."""
        first, group, seconds = self._clips[0], [], 0.0
        for clip in self._clips:
            if clip.options == first.options and seconds < _CLIP_TURN_SECONDS:
                group.append(clip)
                seconds += max(1, clip.seconds)
        self._clips = [clip for clip in self._clips if clip not in group]
        transcriber = self._take_transcriber(first)
        try:
            outcomes = await asyncio.wrap_future(self._worker.submit(_run_together, transcriber, group))
        except Exception as error:  # noqa: BLE001 (Each request reports it.)
            outcomes = [error] * len(group)
        else:
            self._transcribers.append((first.options, transcriber))
        for clip, outcome in zip(group, outcomes, strict=True):
            clip.blocks.clear()
            if clip.outcome.cancelled():
                continue
            if isinstance(outcome, Exception):
                clip.outcome.set_exception(outcome)
            else:
                clip.outcome.set_result(outcome)
        return seconds

    def _take_transcriber(self, clip: _Clip) -> _native.Transcriber:
        for options, transcriber in self._transcribers:
            if options == clip.options:
                self._transcribers.remove((options, transcriber))
                return transcriber
        return clip.transcriber


@dataclass
class _Feeder:
    transcriber: _native.Transcriber
    blocks: Iterator[Floats]
    has_ended: bool = False

    def feed(self, samples: float) -> None:
        """Feed so many, but at least a window and at most a batch."""
        transcriber = self.transcriber
        while not (self.has_ended or transcriber.has_full_batch() or (samples <= 0 and transcriber.has_work())):
            if (block := next(self.blocks, None)) is None:
                transcriber.end_recording()
                self.has_ended = True
            else:
                transcriber.feed(block)
                samples -= len(block)


def _run_together(transcriber: _native.Transcriber, clips: list[_Clip]) -> list[list[Passage] | Exception]:
    errors: list[AudioError | None] = []
    for clip in clips:
        errors.append(None)
        try:
            for block in clip.blocks:
                transcriber.feed(block)
        except AudioError as error:
            errors[-1] = error
        transcriber.end_recording()
    heard: list[list[Passage]] = [[]]
    while transcriber.has_work():
        for passage in map(Passage._make, transcriber.run(transcriber.take_batch())):
            heard[-1].append(passage)
            if passage.ends_recording:
                heard.append([])
    return [error or passages for error, passages in zip(errors, heard[:-1], strict=True)]
