"""Groups words into segments as they arrive."""

import re
from collections.abc import Iterable, Iterator

from parakeet_cpp.results import Passage, Segment, Word

PAUSE_SECONDS = 1.0
LONGEST_SECONDS = 30.0
# Words from this long before a passage's end may still be held back for the next one.
HELD_SECONDS = 3.0

_SENTENCE_END = re.compile(r"[.!?…][\"'»”)]*$")
_ABBREVIATION = re.compile(r"(Mr|Mrs|Ms|Dr|Prof|St|Sr|Sra|Mme|[^\W\dIa-z]|(\w\.)+\w)\.")


def segments_of(passages: Iterable[Passage]) -> Iterator[Segment]:
    """Yield each segment as soon as it is certain to be whole."""
    words: list[Word] = []
    for passage in passages:
        for word in passage.words():
            if words and _is_boundary(words[-1], word):
                yield _segment(words)
                words = []
            elif words and word.end - words[0].start > LONGEST_SECONDS:
                cut = max(range(len(words) // 2, len(words)), key=lambda i: _pause_after([*words, word], i)) + 1
                yield _segment(words[:cut])
                words = words[cut:]
            words.append(word)
        if words and passage.done - words[-1].end > PAUSE_SECONDS + HELD_SECONDS:
            yield _segment(words)
            words = []
    if words:
        yield _segment(words)


def _is_boundary(word: Word, following: Word) -> bool:
    if following.start - word.end >= PAUSE_SECONDS:
        return True
    return bool(_SENTENCE_END.search(word.text)) and not (
        _ABBREVIATION.fullmatch(word.text) or following.text[:1].islower()
    )


def _pause_after(words: list[Word], index: int) -> float:
    return words[index + 1].start - words[index].end


def _segment(words: list[Word]) -> Segment:
    return Segment(" ".join(word.text for word in words if word.text), words[0].start, words[-1].end, words)
