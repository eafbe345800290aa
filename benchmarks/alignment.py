"""Alignment of texts that fit the audio more or less well, and with --hour its time and memory."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from corpus import RATE, Clip, read_set
from parakeet_cpp import Model, Transcript
from parakeet_cpp.transcript.alignment import align

TOLERANCE = 0.08 + 1e-6
CHANGED_SHARE = 0.1


def confidence(result: Transcript) -> str:
    """Format the mean confidence."""
    return f"{np.mean([word.confidence for word in result.words]):.2f}"


def on_time(result: Transcript, starts: list[float]) -> str:
    """Format the share of words that start where they should."""
    errors = np.subtract([word.start for word in result.words], starts)
    return f"{np.mean(np.abs(errors) <= TOLERANCE):.1%}"


def cells(model: Model, clips: list[Clip], unrelated: list[str]) -> list[str]:
    """Align four texts with the joined clips, which are recognised only once."""
    recognised = model.transcribe(np.concatenate([clip.samples for clip in clips]))
    words, starts = [word.text for word in recognised.words], [word.start for word in recognised.words]
    random = np.random.default_rng(0)
    own = align(words, recognised)
    changed = align(
        [str(random.choice(unrelated)) if random.random() < CHANGED_SHARE else w for w in words], recognised
    )
    reference = align([word for clip in clips for word in clip.text.split()], recognised)
    edges = np.cumsum([0, *(len(clip.samples) / RATE for clip in clips)])
    homes = np.repeat(range(len(clips)), [len(clip.text.split()) for clip in clips])
    times = np.array([word.start for word in reference.words])
    inside = np.mean((times >= edges[homes] - TOLERANCE) & (times <= edges[homes + 1] + TOLERANCE))
    return [
        f"{on_time(own, starts)}, {confidence(own)}",
        f"{on_time(changed, starts)}, {confidence(changed)}",
        f"{inside:.1%}, {confidence(reference)}",
        confidence(align(unrelated[: len(words)], recognised)),
    ]


def hour(model: Model, clips: list[Clip]) -> None:
    """Align the references of clips that are repeated for an hour."""
    texts = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hour.wav")
        with soundfile.SoundFile(path, "w", RATE, 1) as file:
            while file.frames < 3600 * RATE:
                clip = clips[len(texts) % len(clips)]
                file.write(Clip(clip.path, "").samples)  # A copy, so that the samples are not kept.
                texts.append(clip.text)
        start = time.perf_counter()
        result = model.align(path, " ".join(texts))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"{len(result.words)} words in {seconds:.0f} s, peak {peak:.0f} MB, confidence {confidence(result)}")


def main() -> None:
    """Print a row for each set."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--model", default="nvidia/parakeet-tdt-0.6b-v3")
    parser.add_argument("--hour", action="store_true")
    arguments = parser.parse_args()
    model = Model(arguments.model, device="cpu")
    read, call = (read_set(arguments.speech, name) for name in ("librispeech", "earnings22"))
    if arguments.hour:
        hour(model, read)
        return
    print("| Speech | Own transcript | 10% changed | Reference | Unrelated |\n" + "|---" * 5 + "|")
    for name, clips, others in (("LibriSpeech, every third clip", read[::3], call), ("Earnings-22", call, read)):
        unrelated = [word for clip in others for word in clip.text.split()]
        print("|", " | ".join([name, *cells(model, clips, unrelated)]), "|", flush=True)


if __name__ == "__main__":
    main()
