"""Speech with references, and scores against them, by the code of `parakeet-cpp eval`.

A speech folder holds sets such as `librispeech`, each with a NeMo-style `manifest.jsonl`.
"""

import json
import re
from functools import cached_property
from pathlib import Path

import numpy as np

from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.base.textfiles import read_lines
from parakeet_cpp.evaluation.datasets import Utterance, read_dataset
from parakeet_cpp.evaluation.scoring import Score, compare, normalise

RATE = 16000
CLIP_SETS = ("librispeech", "earnings22", "fleurs")


class Clip(Utterance):
    """A whole recording that keeps its samples."""

    @cached_property
    def samples(self) -> Floats:
        """Mono at 16 kHz."""
        return np.concatenate(list(Recording(self.path, RATE, None).read(RATE)))


def read_rows(path: Path) -> list[dict]:
    """Read a file of JSON lines."""
    return [json.loads(line) for _, line in read_lines(path)]


def read_set(speech: Path, name: str) -> list[Clip]:
    """List a set's clips in manifest order."""
    rows = read_dataset(speech / name / "manifest.jsonl")
    return [Clip(row.path, row.text, row.language or "en", str(row.speaker)) for row in rows]


def plain(text: str) -> str:
    """Drop case and punctuation, and nothing else."""
    return re.sub(r"[^\w\s]", "", text.lower())


def score(clips: list[Clip], hypothesis: str) -> Score:
    """Score a transcript of consecutive clips, after Whisper's normaliser."""
    language = next((clip.language for clip in clips if not clip.language.startswith("en")), "en")
    return compare(normalise(" ".join(clip.text for clip in clips), language), normalise(hypothesis, language))
