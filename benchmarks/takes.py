"""The audio that real_recordings.py makes from a half. It is the same on every run."""

import csv
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from math import ceil
from operator import attrgetter
from pathlib import Path

import numpy as np

from alterations import alterations, excerpt, over, seeded, silence
from corpus import CLIP_SETS, RATE, Clip, read_rows
from halves import Half, by_time
from parakeet_cpp.audio.samples import Floats

ALTERED_SECONDS = 120  # Of each set, for each alteration.
LONGEST_TURN_SECONDS = 10


@dataclass
class Take:
    """Consecutive clips in one language, and the audio of each."""

    clips: list[Clip]
    pieces: list[Floats]

    def joined(self) -> Floats:
        """Play the pieces one after another."""
        return np.concatenate(self.pieces)


class Material:
    """Makes `share` of the usual amount of each kind of audio."""

    def __init__(self, half: Half, share: float) -> None:
        self.half, self._share = half, share
        self._sets = {name: half.clips(name) for name in CLIP_SETS}
        self._music = [piece.samples for piece in half.music()]

    def some[Item](self, items: list[Item]) -> list[Item]:
        """Keep the share of a list, evenly spread."""
        return [items[index] for index in np.linspace(0, len(items) - 1, self._count(len(items)), dtype=int)]

    def _count(self, usual: int) -> int:
        return ceil(usual * self._share)

    @cached_property
    def as_recorded(self) -> dict[str, list[Take]]:
        """Each set as it is."""
        return {name: _by_language(clips[: self._count(len(clips))]) for name, clips in self._sets.items()}

    def passages(self, purpose: str) -> list[Take]:
        """Take a run of clips from a random place in each set."""
        takes = []
        for name, clips in self._sets.items():
            first = seeded(purpose, name).integers(len(clips))
            run, seconds = [], 0.0
            for clip in clips[first:] + clips[:first]:
                if seconds < ALTERED_SECONDS * self._share:
                    run.append(clip)
                    seconds += len(clip.samples) / RATE
            takes += _by_language(run)
        return takes

    @cached_property
    def altered(self) -> dict[str, list[Take]]:
        """Passages of all the sets under each alteration."""
        return {
            name: [
                Take(take.clips, alter(take.pieces, seeded(name, number)))
                for number, take in enumerate(self.passages(name))
            ]
            for name, alter in alterations(self._music).items()
        }

    def whole_files(self) -> list[Take]:
        """Return the long recordings."""
        return [Take([file], [file.samples]) for file in self.some(self.half.whole_files())]

    @cached_property
    def _nemo_words(self) -> dict[Path, list[dict]]:
        folders = [self.half.speech / name for name in CLIP_SETS]
        return {
            folder / row["audio_filepath"]: row["words"]
            for folder in folders
            for row in read_rows(folder / "nemo-tdt-0.6b-v3.jsonl")
        }

    def cuts(self) -> list[Take]:
        """Cut 1 to 6 s from each clip. The reference is what NeMo finds there in the whole clip."""
        takes = []
        for clip in self.some([clip for clips in self._sets.values() for clip in clips]):
            random = seeded("cut", clip.path.name)
            length = random.uniform(1, 6)
            start = random.uniform(0, max(len(clip.samples) / RATE - length, 0))
            words = self._nemo_words[clip.path]
            text = " ".join(word["word"] for word in words if 0 < (word["start"] + word["end"]) / 2 - start < length)
            if text:
                takes.append(Take([replace(clip, text=text)], [_between(clip.samples, start, start + length)]))
        return takes

    def not_speech(self) -> dict[str, list[Floats]]:
        """Cut a piece of 4 to 13 s for every 1.5 s of each recording."""
        pieces = {}
        for sound in self.half.not_speech():
            random = seeded(sound.path.name)
            lengths = random.integers(4 * RATE, 13 * RATE, self._count(len(sound.samples) * 2 // (3 * RATE)))
            pieces[sound.path.stem] = [excerpt(sound.samples, length, random) for length in lengths]
        return pieces

    def song(self) -> tuple[Floats, str]:
        """Return this half's part of the song, and its lyrics."""
        folder = self.half.speech / "song"
        samples = Clip(folder / "fantasma.mp3", "").samples
        lyrics = (folder / "lyrics.txt").read_text(encoding="utf-8").split()
        times = csv.DictReader((folder / "word-times.csv").read_text(encoding="utf-8").splitlines())
        bounds = [0.0, *[float(row["word_start"]) for row in times][1:], len(samples) / RATE]
        words = by_time(range(len(lyrics)), self.half.name)
        return _between(samples, bounds[words[0]], bounds[words[-1] + 1]), " ".join(lyrics[index] for index in words)

    def slow_digits(self) -> list[tuple[Floats, str]]:
        """Let one speaker at a time say seven digits, with pauses of 1 to 4 s."""
        digits, random, numbers = self.half.digits(), seeded("digits"), []
        speakers = sorted({digit.speaker for digit in digits})
        for number in range(self._count(30)):
            own = [digit for digit in digits if digit.speaker == speakers[number % len(speakers)]]
            said = [own[index] for index in random.integers(len(own), size=7)]
            parts = [(silence(digit.samples, random.uniform(1, 4), random), digit.samples) for digit in said]
            audio = np.concatenate([part for pair in parts for part in pair][1:])
            numbers.append((audio, " ".join(digit.path.name[0] for digit in said)))
        return numbers

    def french(self, decibels: float) -> list[Floats]:
        """Play each French clip, and all of them joined, over four places in the music."""
        clips = [clip.samples for clip in self._sets["fleurs"] if clip.language == "fr"]
        clips += [sentence.samples for sentence in self.half.sentences() if sentence.speaker == "fr"]
        return self._over_music(self.some([*clips, np.concatenate(clips)] * 4), decibels)

    def turns(self, decibels: float | None) -> list[tuple[Floats, dict]]:
        """Follow short read sentences with 5 s of quiet or of their music. Each comes with NeMo's last word."""
        short = [clip for clip in self._sets["librispeech"] if len(clip.samples) < LONGEST_TURN_SECONDS * RATE]
        random = seeded("turns")
        clips = [short[index] for index in random.permutation(len(short))[: self._count(20)]]
        if decibels is None:
            # The hiss is steady, since a change in it would count as sound.
            hiss = random.standard_normal((LONGEST_TURN_SECONDS + 5) * RATE)
            audio = [over(clip.samples, hiss, -35, random, 5) for clip in clips]
        else:
            audio = self._over_music([clip.samples for clip in clips], decibels, 5)
        return [(samples, self._nemo_words[clip.path][-1]) for samples, clip in zip(audio, clips, strict=True)]

    def _over_music(self, clips: list[Floats], decibels: float, tail_seconds: float = 0) -> list[Floats]:
        random = seeded("music", decibels)
        return [
            over(clip, self._music[random.integers(len(self._music))], decibels, random, tail_seconds) for clip in clips
        ]


def _between(samples: Floats, start: float, end: float) -> Floats:
    return samples[round(start * RATE) : round(end * RATE)]


def _by_language(clips: list[Clip]) -> list[Take]:
    language = attrgetter("language")
    groups = (list(group) for _, group in groupby(sorted(clips, key=language), language))
    return [Take(group, [clip.samples for clip in group]) for group in groups]
