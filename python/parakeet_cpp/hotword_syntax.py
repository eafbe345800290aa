"""The syntax of a list of hotwords, whether it is a file, a flag, a field or a string."""

import re
from collections.abc import Iterable

from parakeet_cpp.errors import OptionError

_SEPARATORS = ",;\N{FULLWIDTH COMMA}\N{FULLWIDTH SEMICOLON}\N{IDEOGRAPHIC COMMA}"
_PADDING = f"{_SEPARATORS} \t\N{NO-BREAK SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"  # Empty cells leave separators behind.
_QUOTED = r'"((?:[^"]|"")*+)"'
_QUOTED_CELL = re.compile(rf"(?<![^\t]){_QUOTED}(?![^\t:|])")
_INNER_COMMA = r"""
    [:|\t]\ ?\d+,\d\d?(?=[,;]|$)             # The weight 1,5
  | (?<![\w:|.])\d{1,3}(?:,\d{3})++(?!\d)    # 1,000,000
  | \ \d\d?,\ (?:19|20)\d\d\b                # May 5, 2024
  | ,\ (?:Inc|Ltd|LLC|Corp|Co|Jr|Sr|D\.C)\.?(?=[,;:|\t"]|$)
"""
_ITEM = re.compile(rf"(?:\ *+{_QUOTED})?(?:{_INNER_COMMA}|[^{_SEPARATORS}])*+", re.VERBOSE)
_BULLET = re.compile(r"[-*\N{BULLET}]\s+")
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_WEIGHT_CELL = re.compile(r'"?\d\d?([.,]\d+)?"?')
# A ratio, a time or a verse. No book has a chapter beyond 150, so "Boeing 747:2" has a weight.
_INNER_COLON = re.compile(r"^[\d.]++:[\d.]+$|\s(\d\d?|1[0-4]\d|150):\d+$|(?<!\S)\d\d?:\d\d:\d\d$")
_MOST_QUOTED = 30


def is_comment(line: str) -> bool:
    """Whether a line of a list holds no phrase. Excel reads a file's delimiter from a line such as `sep=;`."""
    line = line.strip(_PADDING)
    return line.startswith(("#", "```")) or line in {"", "sep="}


def parse_text(text: str) -> Iterable[tuple[str, float]]:
    """Read a string. It is read like a file, unless half of its lines or more have commas between phrases."""
    lines = text.strip().splitlines()
    if len(lines) > 1:
        lines = [line for line in lines if not is_comment(line)]
    rows = [_items(line) for line in lines]
    if 2 * sum(len(items) > 1 for items in rows) < len(rows):
        return map(parse_line, lines)
    for line, items in zip(lines, rows, strict=True):
        if _has_weight_column(items):
            raise _several_columns(line)
    return (_parse_item(item) for items in rows for item in items)


def parse_line(line: str) -> tuple[str, float]:
    """Read a line of a file: one phrase, which may hold any commas if it is in quotes or has a weight."""
    line, items = line.strip(_PADDING), _items(line)
    phrase, weight = _parse_item(line)
    is_plain = phrase == _unbulleted(line)
    is_prose = ", ".join(items) == line and items[2:] == [] and not _has_weight_column(items)
    if len(items) > 1 and is_plain and not is_prose:  # As a phrase, it would never be heard.
        raise _several_columns(line)
    return phrase, weight


def abridged(phrase: str) -> str:
    """Quote the start of a phrase for a message."""
    return f"'{phrase[:_MOST_QUOTED]}{'...' if phrase[_MOST_QUOTED:] else ''}'"


def _items(line: str) -> list[str]:
    return [item for match in _ITEM.finditer(line.strip(_PADDING)) if (item := match[0].strip())]


def _has_weight_column(items: list[str]) -> bool:
    return bool(items[1:] and _WEIGHT_CELL.fullmatch(",".join(items[1:])) and not _NUMBER.fullmatch(items[0]))


def _unbulleted(item: str) -> str:
    return item[bullet.end() :] if (bullet := _BULLET.match(item)) else item


def _parse_item(item: str) -> tuple[str, float]:
    """Read `phrase`, `phrase:weight`, `phrase|weight`, or the two with a tab between."""
    if item.startswith('"') and item.count('"') % 2:  # A sheet's cell that goes on in the next line.
        raise OptionError(f"the hotword {abridged(item)} has no closing quote on its line")
    if [cell for cell in item.split("\t") if cell.strip()][2:]:
        raise _several_columns(item)
    is_quoted = item.startswith('"') and '":' in item
    item = _QUOTED_CELL.sub(lambda cell: cell[1].replace('""', '"'), _unbulleted(item)).strip().replace("\t", "|")
    phrase, separator, weight = (part.strip().strip(" |") for part in item.rpartition("|" if "|" in item else ":"))
    if separator != ":" and "|" not in item:
        return item, 1
    if separator == ":" and (not _NUMBER.fullmatch(weight) or (_INNER_COLON.search(item) and not is_quoted)):
        return item, 1
    try:
        number = float(weight.replace(",", "."))
    except ValueError:
        raise OptionError(f"the weight of the hotword '{phrase}' is '{weight}', not a number") from None
    if not phrase:
        raise OptionError(f"the weight {weight} has no hotword before it")
    return phrase, number


def _several_columns(line: str) -> OptionError:
    return OptionError(
        f"the hotword {abridged(line)} looks like several columns; give a line one phrase, and a weight after a colon,"
        " or put the phrase in double quotes"
    )
