"""Phrases to listen for, from a list, a mapping or a file."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from numbers import Real

from parakeet_cpp import _native
from parakeet_cpp.errors import HotwordWarning, OptionError, TextError, blaming, warn
from parakeet_cpp.textfiles import read_lines, tidied

type Hotwords = Iterable[str] | Mapping[str, float] | os.PathLike[str]

_NUMBER = re.compile(r"[-+]?[\d.,]+")
_TIME = re.compile(r"\b\d{1,2}:\d\d$")  # The colon of "9:30" starts no weight.
_QUOTED_CELL = re.compile(r'(?<![^\t])"((?:[^"]|"")*)"(?![^\t])')
# A number in a second column, or a list on one line. As a phrase, either would never be heard.
_COLUMNS = re.compile(r"(;|\D,) ?[\d.]+(,\d+)?$|\D[,;].*\D[,;]")
_MOST_NAMED = 5
_MOST_QUOTED = 30
_REMEMBERED_LISTS = 4
LARGEST_WEIGHT = 100
LONGEST_PHRASE = 200


def weighted(hotwords: Hotwords) -> dict[str, float]:
    """Return each phrase with its weight. A lone string is one phrase, and a path is a file of them."""
    if isinstance(hotwords, os.PathLike):
        return read_hotwords(hotwords)
    if isinstance(hotwords, str) or not isinstance(hotwords, Iterable):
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
    return {text: weight for part in re.split(r"[,\n]", listed) for text, weight in _parse_line(part).items()}


def _parse_line(line: str) -> dict[str, float]:
    """Read `phrase`, `phrase:weight`, `phrase|weight`, or the two with a tab between."""
    line = line.strip().replace("\t", "|")
    phrase, separator, weight = (part.strip(" |") for part in line.rpartition("|" if "|" in line else ":"))
    if "|" not in line and not (separator and _NUMBER.fullmatch(weight) and not _TIME.search(line)):
        return _cleaned((line,), (1,))
    try:
        number = float(weight.replace(",", "."))
    except ValueError:
        raise OptionError(f"the weight of the hotword '{phrase}' is '{weight}', not a number") from None
    if not phrase:
        raise OptionError(f"the weight {weight} has no hotword before it")
    return _cleaned((phrase,), (number,))


def _parse_row(line: str) -> dict[str, float]:
    """Read a line that a spreadsheet may have saved. A phrase in quotes or with a weight may hold any commas."""
    cells = _QUOTED_CELL.sub(lambda cell: cell[1].replace('""', '"'), line)
    phrases = _parse_line(cells)
    if tidied(line) in phrases and _COLUMNS.search(line):
        raise OptionError(
            f"{_quoted(line)} looks like several columns; give a line one phrase, and a weight after a colon,"
            " or put the phrase in double quotes"
        )
    return phrases


def read_hotwords(path: str | os.PathLike[str]) -> dict[str, float]:
    """Read a file with one phrase on each line. Lines that start with `#` are comments."""
    phrases: dict[str, float] = {}
    with blaming(os.fspath(path)):
        for number, line in read_lines(path):
            try:
                phrases |= {} if line.startswith("#") else _parse_row(line)
            except OptionError as error:
                raise TextError(f"line {number}: {error}") from None
    return phrases


def automaton(phrases: Mapping[str, float], engine: _native.Engine) -> _native.Hotwords:
    """Prepare weighted phrases for a model."""
    return _remembered_automaton(tuple(phrases), tuple(phrases.values()), engine.characters)


def spelling_warnings(unspellable: list[str]) -> list[str]:
    """Name the phrases that the engine left out, if there are any, briefly enough for an HTTP header."""
    named = ", ".join(map(_quoted, unspellable[:_MOST_NAMED]))
    rest = f" and {len(unspellable) - _MOST_NAMED} more" if unspellable[_MOST_NAMED:] else ""
    return [f"this model's vocabulary cannot spell the hotwords {named}{rest}"] if unspellable else []


def warn_of_unspellable(phrases: list[str]) -> None:
    """Give that as a warning."""
    for message in spelling_warnings(phrases):
        warn(HotwordWarning(message))


def _quoted(phrase: str) -> str:
    return f"'{phrase[:_MOST_QUOTED]}{'...' if phrase[_MOST_QUOTED:] else ''}'"


def _checked(phrase: str, weight: float) -> float:
    if not 0 <= weight <= LARGEST_WEIGHT:
        raise OptionError(f"the weight of the hotword '{phrase}' is {weight:g}, outside 0 to {LARGEST_WEIGHT}")
    if len(phrase) > LONGEST_PHRASE:
        raise OptionError(f"the hotword {_quoted(phrase)} is longer than {LONGEST_PHRASE} characters")
    return weight
