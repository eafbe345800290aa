"""Streams against offline transcription: word errors, the lag of final words, cost, and memory over an hour."""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np

from corpus import CLIP_SETS, RATE, read_set, score
from parakeet_cpp import Model
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.models.sources import DEFAULT_MODEL
from worker import peak_megabytes

BLOCK = RATE // 10


def play(model: Model, audio: Floats, chunk_ms: int | None) -> tuple[str, list[float], float]:
    """Return the text, each word's lag on a clock that includes computing, and the seconds spent."""
    stream = model.stream(chunk_ms=chunk_ms)
    words, lags, clock, spent = [], [], 0.0, 0.0
    for first in range(0, len(audio) + BLOCK, BLOCK):
        start = time.perf_counter()
        update = stream.accept(audio[first : first + BLOCK]) if first < len(audio) else stream.finish()
        took = time.perf_counter() - start
        clock, spent = max(clock, min(first + BLOCK, len(audio)) / RATE) + took, spent + took
        words += [word.text for word in update.words]
        lags += [clock - word.end for word in update.words]
    return " ".join(words), lags, spent


def accuracy(model: Model, speech: Path, names: list[str], chunk_ms: int | None) -> None:
    """Play each set as one recording. FLEURS is one for each language."""
    print("| Set | Offline | Stream | Median lag | 95th percentile | x real time |\n|---|---|---|---|---|---|")
    for name in names:
        clips = read_set(speech, name)
        groups = [[clip for clip in clips if clip.language == code] for code in {clip.language for clip in clips}]
        offline, live, lags, spent = [], [], [], 0.0
        for group in groups:
            audio = np.concatenate([clip.samples for clip in group])
            text, more_lags, seconds = play(model, audio, chunk_ms)
            offline.append(score(group, model.transcribe(audio).text))
            live.append(score(group, text))
            lags, spent = lags + more_lags, spent + seconds
        rates = " | ".join(f"{sum(scores[1:], scores[0]).percent:.2f}%" for scores in (offline, live))
        speed = sum(len(clip.samples) for clip in clips) / RATE / spent
        delays = f"{statistics.median(lags):.2f} s | {np.percentile(lags, 95):.2f} s"
        print(f"| {name} | {rates} | {delays} | {speed:.1f} |", flush=True)


def endurance(model: Model, speech: Path, minutes: int, chunk_ms: int | None) -> None:
    """Play the same minute again and again."""
    minute = np.concatenate([clip.samples for clip in read_set(speech, "librispeech")[:20]])[: 60 * RATE]
    stream = model.stream(chunk_ms=chunk_ms)
    print("| Minute | x real time | Peak MB |\n|---|---|---|")
    for number in range(1, minutes + 1):
        start = time.perf_counter()
        for block in np.split(minute, len(minute) // BLOCK):
            stream.accept(block)
        if number in {1, 2, 10, 30, minutes}:
            print(f"| {number} | {60 / (time.perf_counter() - start):.1f} | {peak_megabytes():.0f} |", flush=True)


def main() -> None:
    """Measure accuracy, or else endurance."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--chunk-ms", type=int)
    parser.add_argument("--sets", nargs="+", default=list(CLIP_SETS))
    parser.add_argument("--minutes", type=int, help="run one stream for this long instead")
    arguments = parser.parse_args()
    model = Model(arguments.model, device="cpu", threads=2)
    if arguments.minutes:
        endurance(model, arguments.speech, arguments.minutes, arguments.chunk_ms)
    else:
        accuracy(model, arguments.speech, arguments.sets, arguments.chunk_ms)


if __name__ == "__main__":
    main()
