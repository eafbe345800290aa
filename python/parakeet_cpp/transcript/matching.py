"""Finds the words of a text among recognised words, first by runs of words and then letter by letter."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

_ANCHOR_WORDS = 3
# Anchors form a chain while neither side gains more than this many words. A short chain is a chance match.
_DRIFT_WORDS = 12
_CHAIN_ANCHORS = 4
_BLOCK_LETTERS = 3
# Matching letters takes quadratic time, so a long gap is searched only this far from its ends.
_REACH_LETTERS = 500
_UNANCHORED_COMPARISONS = 2_000_000
# A few letters can stand for many more, as "1990" does for "nineteen ninety", but not for any number.
_STRETCH = 3
_SLACK_LETTERS = 16

Positions = NDArray[np.int64]


def spelt_out(words: Sequence[str]) -> str:
    """Join words with a space on both sides of each."""
    return f" {' '.join(words)} "


def locate(given: Sequence[str], recognised: Sequence[str]) -> list[tuple[int, int]]:
    """Return each given word's span in `spelt_out(recognised)`, in order. One that is missing has an empty span."""
    text, speech = spelt_out(given), spelt_out(recognised)
    starts, recognised_starts = (
        list(accumulate((len(word) + 1 for word in side), initial=1)) for side in (given, recognised)
    )
    anchored = _anchored_words(given, recognised)
    partners = np.full(len(text), -1)
    for word, other in anchored:
        partners[starts[word] - 1 : starts[word + 1]] = range(
            recognised_starts[other] - 1, recognised_starts[other + 1]
        )
    for before, after in pairwise([(-1, -1), *anchored, (len(given), len(recognised))]):
        gap = range(starts[before[0] + 1] - 1, starts[after[0]])
        recognised_gap = range(recognised_starts[before[1] + 1] - 1, recognised_starts[after[1]])
        if min(len(gap), len(recognised_gap)) > 1:
            near = _near_anchors(gap, recognised_gap, left=before[0] >= 0, right=after[0] < len(given))
            for position, partner in _matching_letters(text, speech, *near):
                partners[position] = partner
    lows, highs = _spread(text, speech, partners)
    return _whole_words(speech, [(int(lows[start]), int(highs[end - 2])) for start, end in pairwise(starts)])


def _anchored_words(given: Sequence[str], recognised: Sequence[str]) -> list[tuple[int, int]]:
    """Pair the indices of words that lie in runs which both sides share."""
    sides = [
        [tuple(side[i : i + _ANCHOR_WORDS]) for i in range(len(side) - _ANCHOR_WORDS + 1)]
        for side in (given, recognised)
    ]
    # Leaving out what only one side has makes skipping a long stretch cheaper than misreading it.
    numbers = {run: number for number, run in enumerate(dict.fromkeys(filter(set(sides[1]).__contains__, sides[0])))}
    places = [[index for index, run in enumerate(side) if run in numbers] for side in sides]
    ours, theirs = ([numbers[side[index]] for index in kept] for side, kept in zip(sides, places, strict=True))
    chains: list[list[tuple[int, int]]] = []
    for block in Levenshtein.opcodes(ours, theirs).as_matching_blocks():
        for step in range(block.size):
            word, other = places[0][block.a + step], places[1][block.b + step]
            if not chains or abs(word - other - chains[-1][-1][0] + chains[-1][-1][1]) > _DRIFT_WORDS:
                chains.append([])
            chains[-1].append((word, other))
    pairs = [(-1, -1)]
    for chain in [chain for chain in chains if len(chain) >= _CHAIN_ANCHORS] or sorted(chains, key=len)[-1:]:
        for word, other in chain:
            for step in range(_ANCHOR_WORDS):
                if word + step > pairs[-1][0] and other + step > pairs[-1][1]:
                    pairs.append((word + step, other + step))
    return pairs[1:]


def _near_anchors(*gaps: range, left: bool, right: bool) -> list[list[int]]:
    """Keep the positions of a gap that are worth comparing: far from any anchor, a few letters match by chance."""
    shorter = min(map(len, gaps))
    if left or right:
        reach = min(_STRETCH * shorter + _SLACK_LETTERS, _REACH_LETTERS)
    else:
        reach, left = max(_UNANCHORED_COMPARISONS // shorter, _REACH_LETTERS), True
    return [sorted({*(gap[:reach] if left else ()), *(gap[-reach:] if right else ())}) for gap in gaps]


def _matching_letters(text: str, speech: str, ours: list[int], theirs: list[int]) -> Iterator[tuple[int, int]]:
    # Unlike an edit distance, this takes the longest block first, and so does not scatter a word's letters.
    matcher = SequenceMatcher(None, [text[i] for i in ours], [speech[i] for i in theirs], autojunk=False)
    for first, other, size in matcher.get_matching_blocks():
        if size >= _BLOCK_LETTERS:
            yield from zip(ours[first : first + size], theirs[other : other + size], strict=True)


def _spread(text: str, speech: str, partners: Positions) -> tuple[Positions, Positions]:
    """Give each letter of the text a span of the speech. Unmatched ones share what lies between their neighbours'."""
    lows, highs = partners.copy(), partners + 1
    edges = np.flatnonzero(np.diff(partners < 0, prepend=False, append=False))
    for first, end in edges.reshape(-1, 2).tolist():
        low = int(highs[first - 1]) if first else 0
        high = max(low, int(partners[end]) if end < len(text) else len(speech))
        for ours, theirs in _shares(text, speech, range(first, end), range(low, high)):
            bounds = np.linspace(theirs.start, theirs.stop, len(ours) + 1).round()
            lows[ours.start : ours.stop], highs[ours.start : ours.stop] = bounds[:-1], bounds[1:]
    return lows, highs


def _shares(text: str, speech: str, ours: range, theirs: range) -> list[tuple[range, range]]:
    """Divide an unmatched stretch into parts that belong together."""
    if len(theirs) > _STRETCH * len(ours) + _SLACK_LETTERS:
        # Most of this speech is not in the text. A word's tail stays with its head; the rest joins what follows.
        tail = len(ours) if ours.stop == len(text) else max(text[ours.start : ours.stop].find(" "), 0)
        return [(ours[:tail], theirs[:tail]), (ours[tail:], theirs[len(theirs) - len(ours) + tail :])]
    cuts = [
        [part.start, *(edge for i in part if letters[i] == " " for edge in (i, i + 1)), part.stop]
        for letters, part in ((text, ours), (speech, theirs))
    ]
    if len(cuts[0]) != len(cuts[1]):
        return [(ours, theirs)]
    return [(range(*word), range(*other)) for word, other in zip(pairwise(cuts[0]), pairwise(cuts[1]), strict=True)]


def _whole_words(speech: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Trim spaces, and widen each span to the edges of a recognised word that no other span has a part of."""
    found = {}
    for index, (start, end) in enumerate(spans):
        if letters := speech[start:end].strip():
            first = speech.index(letters, start)
            found[index] = (first, first + len(letters))
    result = [(0, 0)] * len(spans)
    taken = 0
    limits = [*(start for start, _ in found.values()), len(speech)][1:]
    for (index, (start, end)), limit in zip(found.items(), limits, strict=True):
        word_start, word_end = speech.rfind(" ", 0, start) + 1, speech.find(" ", end)
        result[index] = (max(word_start, taken), min(word_end, limit))
        taken = result[index][1]
    return result
