"""Cuts utterances out of their files. Each file is decoded once, however many it holds."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby, zip_longest
from pathlib import Path
from typing import override

from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.samples import Block, Floats
from parakeet_cpp.errors import AudioError, ParakeetError, error_context
from parakeet_cpp.evaluation.datasets import Utterance

_NEVER = sys.maxsize


def excerpts(utterances: Iterable[Utterance], rate: int, channel: int | None) -> Generator[Recording]:
    """Yield a recording for each utterance. They must be in the order of path and offset, and be read in turn."""
    for path, group in groupby(utterances, lambda utterance: utterance.path):
        with closing(Recording(path, rate, channel).read(rate)) as blocks:
            file, parts = _DecodedFile(path, blocks), list(group)
            for utterance, following in zip_longest(parts, parts[1:]):
                yield _Excerpt(file, utterance, following, rate)


class _DecodedFile:
    """A file's blocks, each with the number of its first sample."""

    def __init__(self, path: Path, blocks: Iterator[Floats]) -> None:
        self.length = 0
        self._path = path
        self._blocks = blocks
        self._kept: list[tuple[int, Floats]] = []
        self._error: ParakeetError | None = None

    def blocks(self, keep_from: int) -> Iterator[tuple[int, Floats]]:
        """Go on from the blocks that were kept, and keep those that reach past `keep_from`."""
        kept = self._kept
        self._kept = [(start, block) for start, block in kept if start + len(block) > keep_from]
        return chain(kept, self._decoded(keep_from))

    def _decoded(self, keep_from: int) -> Iterator[tuple[int, Floats]]:
        if self._error:
            raise self._error
        try:
            with error_context(self._path):
                for block in self._blocks:
                    start, self.length = self.length, self.length + len(block)
                    if self.length > keep_from:
                        self._kept.append((start, block))
                    yield start, block
        except ParakeetError as error:
            self._error = error
            raise


class _Excerpt(Recording):
    def __init__(self, file: _DecodedFile, utterance: Utterance, following: Utterance | None, rate: int) -> None:
        super().__init__(utterance.path, rate, None)
        self._file, self._utterance, self._following = file, utterance, following

    @override
    def blocks(self) -> Generator[Block]:
        offset, duration, rate = self._utterance.offset, self._utterance.duration, self._sample_rate
        first = round(offset * rate)
        end = _NEVER if duration is None else first + round(duration * rate)
        for start, block in self._file.blocks(round(self._following.offset * rate) if self._following else _NEVER):
            yield Block(block[max(first - start, 0) : end - start, None], rate)
            if start + len(block) >= end:
                return
        if first and first >= self._file.length:
            raise AudioError(f"the offset is {offset} s, but the audio ends at {self._file.length / rate:.2f} s")
