"""Phrases to listen for, from a string, a list, a mapping or a file."""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from numbers import Real

from parakeet_cpp import _native
from parakeet_cpp.base.textfiles import read_bytes
from parakeet_cpp.errors import HotwordWarning, OptionError, error_context, warn

type Hotwords = Iterable[str] | Mapping[str, float] | os.PathLike[str]

_REMEMBERED_LISTS = 4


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
        if text := _native.checked_hotword(phrase, float(weight)):
            phrases[text] = float(weight)
    return phrases


# Callers pass one long list with clip after clip. Two flat tuples are a far quicker key than one of pairs.
_remembered_cleaning = lru_cache(_REMEMBERED_LISTS)(_cleaned)


@lru_cache(_REMEMBERED_LISTS)
def _remembered_automaton(
    phrases: tuple[str, ...], weights: tuple[float, ...], characters: str, policy: _native.Policy | None
) -> _native.Hotwords:
    return _native.Hotwords(tuple(zip(phrases, weights, strict=True)), characters, policy)


def parse_hotwords(listed: str) -> dict[str, float]:
    """Read phrases with commas or line breaks between them."""
    return dict(_native.parse_hotword_list(listed))


_remembered_parsing = lru_cache(_REMEMBERED_LISTS)(parse_hotwords)


def read_hotwords(path: str | os.PathLike[str]) -> dict[str, float]:
    """Read a file with one phrase on each line. Lines that start with `#` are comments."""
    with error_context(os.fspath(path)):
        return dict(_native.parse_hotword_file(read_bytes(path)))


def automaton(phrases: Mapping[str, float], engine: _native.Engine, policy: _native.Policy | None) -> _native.Hotwords:
    """Prepare weighted phrases for a model."""
    return _remembered_automaton(tuple(phrases), tuple(phrases.values()), engine.characters, policy)


def spelling_warnings(unspellable: list[str]) -> list[str]:
    """Name the phrases that the engine left out, if there are any, briefly enough for an HTTP header."""
    return [message] if (message := _native.unspellable_warning(unspellable)) else []


def warn_of_unspellable(phrases: list[str]) -> None:
    """Give that as a warning."""
    for message in spelling_warnings(phrases):
        warn(HotwordWarning(message))
