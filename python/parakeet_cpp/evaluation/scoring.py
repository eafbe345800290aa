"""Word and character errors."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import jiwer
from rapidfuzz.distance import Levenshtein
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

from parakeet_cpp.base.textfiles import tidied

# Whisper's normaliser knows only the straight one, so it would split a word processor's "don't" in two.
_APOSTROPHES = str.maketrans("\N{RIGHT SINGLE QUOTATION MARK}\N{MODIFIER LETTER APOSTROPHE}", "''")


@dataclass(frozen=True)
class Score:
    """Errors, which add up over recordings. `longest_drop` is the longest run of words that were left out."""

    errors: int = 0
    words: int = 0
    longest_drop: int = 0
    character_errors: int = 0
    characters: int = 0

    def __add__(self, other: Score) -> Score:
        return Score(
            self.errors + other.errors,
            self.words + other.words,
            max(self.longest_drop, other.longest_drop),
            self.character_errors + other.character_errors,
            self.characters + other.characters,
        )

    @property
    def percent(self) -> float:
        """The word error rate. As in jiwer, errors against no words at all count as against one."""
        return 100 * self.errors / max(self.words, 1)

    @property
    def character_percent(self) -> float:
        """The character error rate, spaces included."""
        return 100 * self.character_errors / max(self.characters, 1)


@cache
def _normaliser(*, english: bool) -> Any:  # noqa: ANN401
    # Without `compat`, the package adds rules of its own, and scores would not compare with published ones.
    return EnglishTextNormalizer(compat="whisper") if english else BasicTextNormalizer()


def normalise(text: str, language: str | None) -> str:
    """Apply Whisper's normaliser: the English one for English or no language, and otherwise the basic one."""
    english = (language or "en").strip().lower().startswith("en")
    text = tidied(text).translate(_APOSTROPHES if english else {})
    return " ".join(_normaliser(english=english)(text).split())


def compare(reference: str, hypothesis: str) -> Score:
    """Score two texts as they are."""
    reference, hypothesis = " ".join(reference.split()), " ".join(hypothesis.split())
    result = jiwer.process_words(reference, hypothesis)
    drops = [chunk.ref_end_idx - chunk.ref_start_idx for chunk in result.alignments[0] if chunk.type == "delete"]
    return Score(
        result.substitutions + result.deletions + result.insertions,
        len(reference.split()),
        max(drops, default=0),
        Levenshtein.distance(reference, hypothesis),
        len(reference),
    )


def marked(reference: str, hypothesis: str) -> str:
    """Merge two texts as a word diff does: `[-only in the reference-] {+only recognised+}`."""
    result = jiwer.process_words(reference, hypothesis)
    parts = []
    for chunk in result.alignments[0]:
        said = " ".join(result.references[0][chunk.ref_start_idx : chunk.ref_end_idx])
        heard = " ".join(result.hypotheses[0][chunk.hyp_start_idx : chunk.hyp_end_idx])
        parts += [said] if chunk.type == "equal" else [said and f"[-{said}-]", heard and f"{{+{heard}+}}"]
    return " ".join(filter(None, parts))
