"""What hotwords, a beam and a language do to word errors, and what they cost."""

import argparse
import random
import re
import statistics
import time
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

import jiwer
import wordfreq

from corpus import CLIP_SETS, RATE, Clip, Score, read_set, score
from parakeet_cpp import Model
from parakeet_cpp.models.sources import DEFAULT_MODEL

COMMON_WORDS = 5000
DISTRACTORS = 100


@cache
def ranked(language: str) -> list[str]:
    """List a language's words, the most frequent first."""
    return [word for word in wordfreq.top_n_list(language, 50_000) if word.isalpha()]


def words_of(text: str) -> list[str]:
    """Split at anything but letters and digits, so that the hints and the scores agree on what a word is."""
    return re.findall(r"\w+", text.lower())


def rare_words(clip: Clip) -> list[str]:
    """List the words of a clip's reference that are not common."""
    common = set(ranked(clip.language[:2])[:COMMON_WORDS])
    return sorted({word for word in words_of(clip.text) if word.isalpha() and len(word) > 2} - common)  # noqa: PLR2004


def distractors(clip: Clip, count: int) -> list[str]:
    """Draw other rare words."""
    drawn = random.Random(clip.path.name).sample(ranked(clip.language[:2])[COMMON_WORDS:], count)  # noqa: S311
    return [word for word in drawn if word not in words_of(clip.text)]


def split_errors(clip: Clip, text: str, hints: set[str]) -> Counter[str]:
    """Count words and errors among the hints, and among the rest."""
    said, recognised = words_of(clip.text), words_of(text)
    counts = Counter("rare" if word in hints else "other" for word in said)
    for chunk in jiwer.process_words(" ".join(said), " ".join(recognised)).alignments[0]:
        wrong = said[chunk.ref_start_idx : chunk.ref_end_idx] or recognised[chunk.hyp_start_idx : chunk.hyp_end_idx]
        counts.update("rare errors" if word in hints else "other errors" for word in wrong if chunk.type != "equal")
    return counts


def hotwords(model: Model, clips: list[Clip], beams: list[int]) -> None:
    """Give each clip its rare words among distractors, and the distractors alone."""
    print("| Hints | Beam | Errors on rare words | On other words |\n|---|---|---|---|")
    hints = [rare_words(clip) + distractors(clip, DISTRACTORS) for clip in clips]
    rows = [("None", 1, [[]] * len(clips)), *((f"Rare words and {DISTRACTORS} others", beam, hints) for beam in beams)]
    for name, beam, lists in rows:
        total = Counter[str]()
        for clip, given, scored in zip(clips, lists, hints, strict=True):
            total += split_errors(
                clip, model.transcribe(clip.samples, hotwords=given, beam_size=beam).text, set(scored)
            )
        cells = [f"{total[f'{kind} errors'] / total[kind]:.2%} of {total[kind]}" for kind in ("rare", "other")]
        print(f"| {name} | {beam} | {' | '.join(cells)} |", flush=True)


def beam(model: Model, sets: dict[str, list[Clip]], beams: list[int]) -> None:
    """Score each set with each beam."""
    print("| Beam |", " | ".join(sets), "| All |\n" + "|---" * (len(sets) + 2) + "|")
    for size in beams:
        scores = []
        for clips in sets.values():
            results = model.transcribe_many((clip.samples for clip in clips), beam_size=size)
            scores.append(
                sum((score([clip], result.text) for clip, result in zip(clips, results, strict=True)), Score())
            )
        print(
            f"| {size} |",
            " | ".join(f"{part.percent:.2f}%" for part in [*scores, sum(scores, Score())]),
            "|",
            flush=True,
        )


def language(model: Model, clips: list[Clip]) -> None:
    """Cut clips into seconds, and count those that come out in another script, or empty."""
    print("| `language` | Pieces | In another script | Empty | Word errors on whole clips |\n|---|---|---|---|---|")
    for is_given in (False, True):
        counts, errors = Counter[str](), Score()
        for clip in clips:
            code = clip.language[:2] if is_given else None
            pieces = [clip.samples[first : first + RATE] for first in range(RATE, len(clip.samples) - 2 * RATE, RATE)]
            whole, *parts = model.transcribe_many([clip.samples, *pieces], language=code)
            errors += score([clip], whole.text)
            is_latin = len(re.findall("[a-z]", clip.text)) > len(clip.text) / 2
            other = "[\u0370-\u04ff]" if is_latin else "[a-zA-Z]"
            counts.update(
                "empty" if not part.text else "other" if re.search(other, part.text) else "" for part in parts
            )
        cells = ["Given" if is_given else "None", counts.total(), counts["other"], counts["empty"]]
        print("|", " | ".join(map(str, cells)), f"| {errors.percent:.2f}% |")


def cost(model: Model, clips: list[Clip]) -> None:
    """Time utterances one at a time, each way in turn."""
    ways: dict[str, Callable[[Clip], object]] = {"Greedy": lambda clip: model.transcribe(clip.samples)}
    for count in (10, 1000, 10_000):
        phrases = distractors(clips[0], count)
        ways[f"{count} hotwords"] = lambda clip, phrases=phrases: model.transcribe(clip.samples, hotwords=phrases)
    ways["Beam 4"] = lambda clip: model.transcribe(clip.samples, beam_size=4)
    totals = dict.fromkeys(ways, 0.0)
    for clip in clips:
        rounds = [{name: _seconds(way, clip) for name, way in ways.items()} for _ in range(3)]
        for name in ways:
            totals[name] += statistics.median(times[name] for times in rounds)
    print("Time against greedy:", ", ".join(f"{name} {total / totals['Greedy']:.2f}" for name, total in totals.items()))


def _seconds(way: Callable[[Clip], object], clip: Clip) -> float:
    start = time.perf_counter()
    way(clip)
    return time.perf_counter() - start


def main() -> None:
    """Run the chosen parts on the clips in the model's languages."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--only", nargs="+", default=["hotwords", "beam", "language", "cost"])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--beams", nargs="+", type=int, default=[1, 4])
    arguments = parser.parse_args()
    model = Model(arguments.model, device="cpu")
    sets = {
        name: [clip for clip in read_set(arguments.speech, name) if clip.language[:2] in model.languages]
        for name in CLIP_SETS
    }
    sets = {name: clips for name, clips in sets.items() if clips}
    listed = [clip for clips in sets.values() for clip in clips if clip.language[:2] in wordfreq.available_languages()]
    parts = {
        "hotwords": lambda: hotwords(model, listed, arguments.beams),
        "beam": lambda: beam(model, sets, arguments.beams),
        "language": lambda: language(model, sets.get("fleurs", [])),
        "cost": lambda: cost(model, sets["librispeech"][::12]),
    }
    for name in arguments.only:
        parts[name]()
        print()


if __name__ == "__main__":
    main()
