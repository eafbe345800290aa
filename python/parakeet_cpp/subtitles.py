"""Lays segments out as subtitle cues."""

import math
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from parakeet_cpp.results import Segment, Word

LINE_LENGTH = 42
LONGEST_SECONDS = 7.0
SHORTEST_MILLISECONDS = 1  # Players drop a cue of no length.
# What a break inside a clause costs, against lines that are uneven by that share of their length.
_CLAUSE_COST = 0.5
_PAUSE_SECONDS = 0.3
_CUE_COST = 1.0


class Cue(NamedTuple):
    """One or two lines, shown between two times in milliseconds."""

    start: int
    end: int
    lines: list[str]


def cues_of(segments: Iterable[Segment]) -> Iterator[Cue]:
    """Yield cues in order, without overlaps. None spans two segments."""
    free_from = 0
    for segment in segments:
        for words in _split(list(_fitting_words(segment))):
            start = max(free_from, round(words[0].start * 1000))
            free_from = max(start + SHORTEST_MILLISECONDS, round(words[-1].end * 1000))
            yield Cue(start, free_from, _lines(words))


def _fitting_words(segment: Segment) -> Iterator[Word]:
    """Break up words that no line could hold, sharing out their time."""
    for word in segment.words:
        text = " ".join(word.text.split())
        for first in range(0, len(text), LINE_LENGTH):
            pace = (word.end - word.start) / len(text)
            part = text[first : first + LINE_LENGTH]
            yield Word(part, word.start + pace * first, word.start + pace * (first + len(part)), word.confidence)


def _break_cost(words: list[Word], index: int) -> float:
    if index == len(words) or not words[index - 1].text[-1].isalnum():
        return 0.0
    pause = words[index].start - words[index - 1].end
    return _CLAUSE_COST * (1 - min(max(pause / _PAUSE_SECONDS, 0.0), 1.0))


def _line_break(words: list[Word]) -> int | None:
    """Count the words of the first line, if all fit into two."""
    ends = list(accumulate(len(word.text) + 1 for word in words))
    if ends[-1] - 1 <= LINE_LENGTH:
        return len(words)
    return min(
        (count for count, end in enumerate(ends, 1) if max(end, ends[-1] - end) - 1 <= LINE_LENGTH),
        key=lambda count: abs(2 * ends[count - 1] - ends[-1]) / LINE_LENGTH + _break_cost(words, count),
        default=None,
    )


def _lines(words: list[Word]) -> list[str]:
    count = _line_break(words)
    return [" ".join(word.text for word in line) for line in (words[:count], words[count:]) if line]


def _split(words: list[Word]) -> list[list[Word]]:
    """Choose the cheapest breaks: few cues, of even length, that end at punctuation or pauses."""
    if not words or (_line_break(words) and words[-1].end - words[0].start <= LONGEST_SECONDS):
        return [words] if words else []
    costs = [0.0] + [math.inf] * len(words)
    firsts = [0] * (len(words) + 1)
    for end in range(1, len(words) + 1):
        length = 0
        for first in reversed(range(end)):
            length += len(words[first].text) + 1
            too_long = words[end - 1].end - words[first].start > LONGEST_SECONDS
            if first < end - 1 and (too_long or (length > LINE_LENGTH and not _line_break(words[first:end]))):
                break
            cost = costs[first] + _CUE_COST + (1 - length / (2 * LINE_LENGTH)) ** 2 + _break_cost(words, end)
            if cost < costs[end]:
                costs[end], firsts[end] = cost, first
    cues = []
    end = len(words)
    while end:
        cues.append(words[firsts[end] : end])
        end = firsts[end]
    return cues[::-1]
