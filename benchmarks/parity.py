"""How far each weight type's single pass is from NeMo's output, and its word errors with the default settings."""

import argparse
from pathlib import Path
from typing import NamedTuple

from corpus import CLIP_SETS, Score, compare, plain, read_rows, read_set, score
from parakeet_cpp import Model
from parakeet_cpp.models.sources import DEFAULT_MODEL, QUANTS


class Parity(NamedTuple):
    """Counts of clips, and the words that differ apart from case and punctuation, and with them."""

    clips: int
    same_text: int
    same_times: int
    words: Score
    written_words: Score


def parity(model: Model, speech: Path, step: int = 1) -> Parity:
    """Compare every `step`th clip with NeMo's stored output for parakeet-tdt-0.6b-v3."""
    rows = [
        (speech / name / row["audio_filepath"], row)
        for name in CLIP_SETS
        for row in read_rows(speech / name / "nemo-tdt-0.6b-v3.jsonl")[::step]
    ]
    results = model.transcribe_many([path for path, _ in rows], single_pass=True)
    pairs = [(theirs, ours) for (_, theirs), ours in zip(rows, results, strict=True)]
    return Parity(
        len(pairs),
        sum(theirs["text"] == ours.text for theirs, ours in pairs),
        sum(
            [(word["word"], word["start"], word["end"]) for word in theirs["words"]]
            == [(word.text, word.start, word.end) for word in ours.words]
            for theirs, ours in pairs
        ),
        sum((compare(plain(theirs["text"]), plain(ours.text)) for theirs, ours in pairs), Score()),
        sum((compare(theirs["text"], ours.text) for theirs, ours in pairs), Score()),
    )


def word_errors(model: Model, speech: Path, name: str) -> Score:
    """Score a set clip by clip."""
    clips = read_set(speech, name)
    results = model.transcribe_many(clip.path for clip in clips)
    return sum((score([clip], result.text) for clip, result in zip(clips, results, strict=True)), Score())


def main() -> None:
    """Print a row for each weight type."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("quants", nargs="*", default=QUANTS)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    columns = ["Type", "MB", "Same text", "Same word times", "Words differ", "With case and marks", *CLIP_SETS, "All"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for quant in arguments.quants:
        model = Model(arguments.model, quant, device="cpu")
        found = parity(model, arguments.speech)
        errors = [word_errors(model, arguments.speech, name) for name in CLIP_SETS]
        rates = [f"{part.percent:.2f}%" for part in (found.words, found.written_words, *errors, sum(errors, Score()))]
        counts = [f"{count}/{found.clips}" for count in (found.same_text, found.same_times)]
        print("|", " | ".join([quant, f"{model.path.stat().st_size / 1e6:.0f}", *counts, *rates]), "|", flush=True)


if __name__ == "__main__":
    main()
