"""Short pieces cut from mid-speech, which the model tends to pass over, and short sounds that hold no speech."""

import argparse
from pathlib import Path

import numpy as np

from corpus import CLIP_SETS, RATE, Score, compare, plain, read_rows, read_set
from parakeet_cpp import Model
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.models.sources import DEFAULT_MODEL

SECONDS = (0.6, 1, 1.5, 2, 3, 4)
SOUNDS = 120


def excerpts(speech: Path, random: np.random.Generator) -> list[tuple[Floats, str]]:
    """Cut a piece from each clip, with the words that NeMo puts there when it is given the whole clip."""
    pieces = []
    for name in CLIP_SETS:
        for clip, row in zip(read_set(speech, name), read_rows(speech / name / "nemo-tdt-0.6b-v3.jsonl"), strict=True):
            length = random.choice(SECONDS)
            start = random.uniform(0, max(0, len(clip.samples) / RATE - length))
            words = [word["word"] for word in row["words"] if 0 < (word["start"] + word["end"]) / 2 - start < length]
            if words:
                pieces.append((clip.samples[round(start * RATE) : round((start + length) * RATE)], " ".join(words)))
    return pieces


def sound(kind: int, random: np.random.Generator) -> Floats:
    """Make a few thumps, bursts of noise, notes or glides, in a quiet room."""
    parts = []
    for _ in range(random.integers(1, 5)):
        times = np.arange(random.integers(RATE // 4, RATE)) / RATE
        noise, phase = random.standard_normal(len(times)), 2 * np.pi * random.uniform(110, 880) * times
        wave = (
            np.convolve(noise, np.hanning(30), "same") / 4,
            noise,
            sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 9)),
            np.sin(phase * (1 + times)),
        )[kind % 4]
        parts.append(0.2 * wave * np.exp(-random.uniform(3, 12) * times))
    samples = np.concatenate(parts)
    return (samples + random.normal(0, 0.001, len(samples))).astype(np.float32)


def main() -> None:
    """Print a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    random, model = np.random.default_rng(0), Model(arguments.model)
    pieces = excerpts(arguments.speech, random)
    sounds = [sound(kind, random) for kind in range(SOUNDS)]
    print(
        f"| Method | Empty, of {len(pieces)} pieces | Word errors | With words, of {SOUNDS} sounds |\n|---|---|---|---|"
    )
    for name, single_pass in (("Single pass", True), ("Default", False)):
        texts = [r.text for r in model.transcribe_many((samples for samples, _ in pieces), single_pass=single_pass)]
        score = sum((compare(plain(said), plain(text)) for (_, said), text in zip(pieces, texts, strict=True)), Score())
        invented = sum(bool(result.text) for result in model.transcribe_many(sounds, single_pass=single_pass))
        print(f"| {name} | {texts.count('')} | {score.percent:.1f}% | {invented} |")


if __name__ == "__main__":
    main()
