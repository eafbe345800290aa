"""Speech with references, and scores against them.

A speech folder holds sets such as `librispeech`, each with a NeMo-style `manifest.jsonl`.
"""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jiwer
import numpy as np
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.samples import Floats

RATE = 16000
CLIP_SETS = ("librispeech", "earnings22", "fleurs")

_ENGLISH = EnglishTextNormalizer()
_OTHER = BasicTextNormalizer()


@dataclass
class Clip:
    """A recording and what is said in it."""

    path: Path
    text: str
    language: str
    speaker: str

    @cached_property
    def samples(self) -> Floats:
        """Mono at 16 kHz."""
        return np.concatenate(list(Recording(self.path, RATE, None).read(RATE)))


@dataclass
class Score:
    """Word errors, which add up over recordings."""

    errors: int = 0
    words: int = 0
    longest_drop: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(self.errors + other.errors, self.words + other.words, max(self.longest_drop, other.longest_drop))

    @property
    def percent(self) -> float:
        """The word error rate."""
        return 100 * self.errors / self.words


def read_rows(path: Path) -> list[dict]:
    """Read a file of JSON lines."""
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def read_set(speech: Path, name: str) -> list[Clip]:
    """List a set's clips in manifest order."""
    return [
        Clip(speech / name / row["audio_filepath"], row["text"], row.get("lang", "en"), str(row.get("speaker")))
        for row in read_rows(speech / name / "manifest.jsonl")
    ]


def plain(text: str) -> str:
    """Drop case and punctuation, and nothing else."""
    return re.sub(r"[^\w\s]", "", text.lower())


def compare(reference: str, hypothesis: str) -> Score:
    """Score two texts as they are."""
    result = jiwer.process_words(reference, hypothesis)
    drops = [chunk.ref_end_idx - chunk.ref_start_idx for chunk in result.alignments[0] if chunk.type == "delete"]
    errors = result.substitutions + result.deletions + result.insertions
    return Score(errors, len(reference.split()), max(drops, default=0))


def score(clips: list[Clip], hypothesis: str) -> Score:
    """Score a transcript of consecutive clips, after Whisper's normaliser."""
    normalise = _ENGLISH if all(clip.language.startswith("en") for clip in clips) else _OTHER
    return compare(normalise(" ".join(clip.text for clip in clips)), normalise(hypothesis))
