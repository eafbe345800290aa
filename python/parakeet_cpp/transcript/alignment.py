"""Gives the words of a known text the times of the tokens that were recognised."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from parakeet_cpp import _native
from parakeet_cpp.errors import TextError
from parakeet_cpp.transcript.matching import locate, spelt_out
from parakeet_cpp.transcript.records import Result, Token, Word
from parakeet_cpp.transcript.transcript import Transcript, collect

# The most that a word which was not recognised is given: slow speech.
_LETTER_SECONDS = 0.1

Timing = tuple[float, float, float]
"""Start, end and confidence."""


def words_to_align(text: str) -> list[str]:
    """Split a text at white space."""
    if not isinstance(text, str):
        raise TextError(f"the text to align is a {type(text).__name__}, but must be a string")
    if text.encode(errors="replace").decode() != text:
        raise TextError("the text to align holds bytes that are not UTF-8")
    words = text.removeprefix("\N{BYTE ORDER MARK}").split()
    if not words:
        raise TextError("the text to align is empty")
    return words


def align(words: Sequence[str], recognised: Transcript) -> Transcript:
    """Time the words by a transcript of the same audio."""
    if not recognised.tokens:
        raise TextError("no speech was recognised, so the text cannot be aligned")
    recognised_words, letters = _timed_letters(recognised.tokens)
    given, speech = [_folded(word) or word for word in words], spelt_out(recognised_words)
    timings: list[Timing | None] = [None] * len(words)
    for index, (first, end) in enumerate(locate(given, recognised_words)):
        if first < end:
            similarity = Levenshtein.normalized_similarity(given[index], speech[first:end].replace(" ", ""))
            confidence = similarity * float(np.nanmean(letters[first:end, 2]))
            timings[index] = (float(letters[first, 0]), float(letters[end - 1, 1]), round(confidence, 4))
    timed = []
    earliest = 0.0
    for word, (start, stop, confidence) in zip(words, _completed(timings, given, recognised.duration), strict=True):
        earliest = min(max(earliest, start), recognised.duration)
        timed.append(Word(word, earliest, min(max(earliest, stop), recognised.duration), confidence))
    result = collect(
        [Result(text=" ".join(words), words=timed, done=recognised.duration, language=recognised.language or "")]
    )
    # The text keeps its spaces even in a script that needs none.
    result.segments = [replace(part, text=" ".join(word.text for word in part.words)) for part in result.segments]
    return result


def _folded(text: str) -> str:
    """Drop case, accents and punctuation."""
    return "".join(filter(str.isalnum, _native.fold(unicodedata.normalize("NFKD", text).upper())))


def _timed_letters(tokens: Sequence[Token]) -> tuple[list[str], NDArray[np.float64]]:
    """Return the folded words, and a timing for each letter of them as `spelt_out`. A space's is NaN."""
    firsts = [index for index, token in enumerate(tokens) if not index or token.text.startswith(" ")]
    words, rows = [], [np.full((1, 3), np.nan)]
    for first, end in pairwise([*firsts, len(tokens)]):
        parts = tokens[first:end]
        texts = [_folded(token.text) for token in parts]
        if not any(texts):
            texts = ["".join(token.text.split()) for token in parts]
        confidence = min(token.confidence for token in parts)
        timings = np.array(
            [
                *(
                    (start, stop, confidence)
                    for token, text in zip(parts, texts, strict=True)
                    for start, stop in _divided(token.start, token.end, [1] * len(text))
                ),
                (np.nan,) * 3,
            ]
        )
        if any(texts):
            timings[0, 0], timings[-2, 1] = parts[0].start, parts[-1].end
            words.append("".join(texts))
            rows.append(timings)
    return words, np.concatenate(rows)


def _divided(start: float, end: float, weights: list[int]) -> Iterator[tuple[float, float]]:
    total = sum(weights) or 1
    return pairwise([start, *(round(start + (end - start) * done / total, 6) for done in accumulate(weights))])


def _completed(timings: list[Timing | None], words: Sequence[str], duration: float) -> Iterator[Timing]:
    """Fit the words that were not recognised after the last one that was, or else before the first."""
    for _, group in groupby(range(len(words)), lambda index: timings[index] is None):
        run = list(group)
        if timings[run[0]]:
            yield from filter(None, (timings[index] for index in run))
            continue
        before = timings[run[0] - 1] if run[0] else None
        after = timings[run[-1] + 1] if run[-1] + 1 < len(words) else None
        start, end = before[1] if before else 0.0, after[0] if after else duration
        lengths = [len(words[index]) for index in run]
        seconds = max(0.0, min(end - start, _LETTER_SECONDS * sum(lengths)))
        start = end - seconds if after and not before else min(start, end)
        yield from ((*times, 0.0) for times in _divided(start, start + seconds, lengths))
