"""The parts of a transcript. Times are seconds from the start of the audio, and confidence is from 0 to 1."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from sys import intern
from typing import Any, NamedTuple


@dataclass(frozen=True, slots=True)
class Word:
    """A word with its punctuation."""

    text: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True, slots=True)
class Token:
    """A piece of the model's vocabulary. Its text starts with a space where it starts a word."""

    text: str
    start: float
    end: float
    confidence: float
    id: int


@dataclass(frozen=True, slots=True)
class Segment:
    """A sentence, or the speech between two pauses."""

    text: str
    start: float
    end: float
    words: list[Word]


@dataclass(frozen=True, slots=True)
class Alternative:
    """A reading of the audio. Its score is a log probability, plus the rewards for hotwords."""

    text: str
    score: float


@dataclass(frozen=True, slots=True)
class Event:
    """In a stream, the end of an utterance (`eou`) or of a backchannel such as "uh-huh" (`eob`)."""

    type: str
    time: float


class Passage(NamedTuple):
    """What one window of audio adds to a transcript, as plain data that survives JSON."""

    text: str
    word_rows: list[tuple[str, float, float, float]]
    token_rows: list[tuple[str, float, float, float, int]]
    done: float
    ends_recording: bool
    language: str = ""
    alternatives: Sequence[tuple[str, float]] = ()

    def outline(self) -> Passage:
        """Leave out the timed parts."""
        return self._replace(word_rows=[], token_rows=[])

    # Interning matters over hours of speech, where a few thousand texts repeat.
    def words(self) -> list[Word]:
        """Build the words."""
        return [Word(intern(row[0]), *row[1:]) for row in self.word_rows]

    def tokens(self) -> list[Token]:
        """Build the tokens."""
        return [Token(intern(row[0]), *row[1:]) for row in self.token_rows]


def as_dicts(parts: Iterable[Word | Token | Segment | Alternative | Event]) -> list[dict[str, Any]]:
    """Do what `dataclasses.asdict` does, several times as fast."""
    return [
        {name: as_dicts(getattr(part, name)) if name == "words" else getattr(part, name) for name in part.__slots__}
        for part in parts
    ]
