"""Phrases to listen for, from a string, a list, a mapping or a file."""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from numbers import Real

from parakeet_cpp import _native
from parakeet_cpp.errors import HotwordWarning, OptionError, TextError, blaming, warn
from parakeet_cpp.hotword_syntax import abridged, is_comment, parse_line, parse_text
from parakeet_cpp.textfiles import read_lines, tidied

type Hotwords = Iterable[str] | Mapping[str, float] | os.PathLike[str]

_MOST_NAMED = 5
_REMEMBERED_LISTS = 4
LARGEST_WEIGHT = 100
LONGEST_PHRASE = 200


def weighted(hotwords: Hotwords) -> dict[str, float]:
    """Return each phrase with its weight. A string and a file are parsed, and the items of a list are not."""
    if isinstance(hotwords, os.PathLike):
        return read_hotwords(hotwords)
    if isinstance(hotwords, str):
        return _remembered_parsing(hotwords).copy()
    if not isinstance(hotwords, Iterable):
        hotwords = [hotwords] if hotwords else []
    phrases = tuple(hotwords)
    weights = tuple(hotwords.values()) if isinstance(hotwords, Mapping) else (1.0,) * len(phrases)
    try:
        return _remembered_cleaning(phrases, weights).copy()
    except TypeError:  # What cannot be hashed is no phrase, and this says so.
        return _cleaned(phrases, weights)


def _cleaned(listed: tuple[object, ...], weights: tuple[object, ...]) -> dict[str, float]:
    phrases = {}
    for phrase, weight in zip(listed, weights, strict=True):
        if not isinstance(phrase, str) or not isinstance(weight, Real):
            raise OptionError(f"hotwords are strings, or a mapping of strings to numbers, not {phrase!r}: {weight!r}")
        if text := tidied(phrase):
            phrases[text] = _checked(text, float(weight))
    return phrases


# Callers pass one long list with clip after clip. Two flat tuples are a far quicker key than one of pairs.
_remembered_cleaning = lru_cache(_REMEMBERED_LISTS)(_cleaned)


@lru_cache(_REMEMBERED_LISTS)
def _remembered_automaton(phrases: tuple[str, ...], weights: tuple[float, ...], characters: str) -> _native.Hotwords:
    return _native.Hotwords(tuple(zip(phrases, weights, strict=True)), characters)


def parse_hotwords(listed: str) -> dict[str, float]:
    """Read phrases with commas or line breaks between them."""
    return _cleaned_pairs(parse_text(listed))


_remembered_parsing = lru_cache(_REMEMBERED_LISTS)(parse_hotwords)


def _cleaned_pairs(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    phrases = dict(pairs)
    return _cleaned(tuple(phrases), tuple(phrases.values()))


def read_hotwords(path: str | os.PathLike[str]) -> dict[str, float]:
    """Read a file with one phrase on each line. Lines that start with `#` are comments."""
    phrases: dict[str, float] = {}
    with blaming(os.fspath(path)):
        for number, line in read_lines(path):
            try:
                phrases |= {} if is_comment(line) else _cleaned_pairs([parse_line(line)])
            except OptionError as error:
                raise TextError(f"line {number}: {error}") from None
    return phrases


def automaton(phrases: Mapping[str, float], engine: _native.Engine) -> _native.Hotwords:
    """Prepare weighted phrases for a model."""
    return _remembered_automaton(tuple(phrases), tuple(phrases.values()), engine.characters)


def spelling_warnings(unspellable: list[str]) -> list[str]:
    """Name the phrases that the engine left out, if there are any, briefly enough for an HTTP header."""
    named = ", ".join(map(abridged, unspellable[:_MOST_NAMED]))
    rest = f" and {len(unspellable) - _MOST_NAMED} more" if unspellable[_MOST_NAMED:] else ""
    return [f"this model's vocabulary cannot spell the hotwords {named}{rest}"] if unspellable else []


def warn_of_unspellable(phrases: list[str]) -> None:
    """Give that as a warning."""
    for message in spelling_warnings(phrases):
        warn(HotwordWarning(message))


def _checked(phrase: str, weight: float) -> float:
    if not 0 <= weight <= LARGEST_WEIGHT:
        raise OptionError(f"the weight of the hotword '{phrase}' is {weight:g}, outside 0 to {LARGEST_WEIGHT}")
    if len(phrase) > LONGEST_PHRASE:
        raise OptionError(f"the hotword {abridged(phrase)} is longer than {LONGEST_PHRASE} characters")
    return weight
