"""Word errors on long audio: the default beside other windows, a single pass, and clip by clip."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from corpus import Clip, Score, read_set, score
from parakeet_cpp import Model
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.session import runner
from parakeet_cpp.session.options import Options
from parakeet_cpp.transcript.transcript import collect

Take = tuple[list[Clip], list[Floats]]
Method = Callable[[list[Floats]], str]

NOISE_DECIBELS = -10
RIVALS = (
    "retry.enabled=0",
    "windows.pad_edges=0",
    "windows.overlap_seconds=0",
    "windows.longest_seconds=15,windows.shortest_seconds=7.5",
    "windows.longest_seconds=50,windows.shortest_seconds=25",
    "attention=64",
)


def takes(clips: list[Clip], count: int, *, shuffled: bool = False, noisy: bool = False) -> list[Take]:
    """Join the clips `count` ways: each from another first clip, or in another order."""
    result = []
    for take in range(count):
        random = np.random.default_rng(take)
        order = (
            random.permutation(len(clips)) if shuffled else np.roll(np.arange(len(clips)), -take * len(clips) // count)
        )
        pieces = [clips[index].samples for index in order]
        if noisy:
            level = np.concatenate(pieces).std() * 10 ** (NOISE_DECIBELS / 20)
            pieces = [piece + random.normal(0, level, len(piece)).astype(np.float32) for piece in pieces]
        result.append(([clips[index] for index in order], pieces))
    return result


def materials(speech: Path, count: int) -> dict[str, list[Take]]:
    """Make every kind of long audio that the sets allow."""
    read = read_set(speech, "librispeech")
    speakers = [clip.speaker for clip in read]
    narrator = max(speakers, key=speakers.count)
    others = [clip for clip in read if clip.speaker != narrator]
    return {
        "chapters": takes([clip for clip in read if clip.speaker == narrator], count),
        "speakers": takes(others, count, shuffled=True),
        "call": takes(read_set(speech, "earnings22"), count),
        "languages": takes(read_set(speech, "fleurs"), count),
        "noise": takes(others[::2], count, shuffled=True, noisy=True),
        "whole files": [([clip], [clip.samples]) for name in ("longform", "film") for clip in read_set(speech, name)],
    }


def clip_by_clip(model: Model) -> Method:
    """Transcribe each piece alone, and only once for all the takes that share it."""
    texts: dict[int, str] = {}

    def transcribe(pieces: list[Floats]) -> str:
        new = [piece for piece in pieces if id(piece) not in texts]
        for piece, result in zip(new, model.transcribe_many(new, single_pass=True), strict=True):
            texts[id(piece)] = result.text
        return " ".join(texts[id(piece)] for piece in pieces)

    return transcribe


def method(model: Model, name: str) -> Method:
    """Build a method from its name. Other names than the fixed ones are changes to the default policy."""
    if name == "clips":
        return clip_by_clip(model)
    if name == "single-pass":
        return lambda pieces: model.transcribe(np.concatenate(pieces), single_pass=True, attention_context=128).text
    changes = dict(change.split("=") for change in name.split(",") if name != "default")
    attention_context = int(changes.pop("attention", 0)) or None
    options = Options(attention_context=attention_context, policy={key: float(value) for key, value in changes.items()})

    def windows(pieces: list[Floats]) -> str:
        return collect(runner.run_one(options.session(model.engine), options.job(np.concatenate(pieces)))).text

    return windows


def main() -> None:
    """Print a row for each method: the word error rate and the longest run of dropped words on each material."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("methods", nargs="*", default=["clips", "single-pass", "default", *RIVALS])
    parser.add_argument("--model", default="nvidia/parakeet-tdt-0.6b-v3")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--takes", type=int, default=10)
    parser.add_argument("--only", nargs="+", help="materials")
    arguments = parser.parse_args()
    model = Model(arguments.model, device=arguments.device)
    sets = materials(arguments.speech, arguments.takes)
    sets = {name: sets[name] for name in arguments.only or sets}
    print("| Method |", " | ".join(sets), "|\n" + "|---" * (len(sets) + 1) + "|")
    for name in arguments.methods:
        transcribe = method(model, name)
        texts = [[(clips, transcribe(pieces)) for clips, pieces in material] for material in sets.values()]
        scores = [sum((score(*take) for take in material), Score()) for material in texts]
        cells = " | ".join(f"{total.percent:.2f}, {total.longest_drop}" for total in scores)
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
