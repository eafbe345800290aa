"""Reads the journals of version 0.1.0, which are JSON lines with no format number, checksums or hashes.

After the header come either the results so far, or the string "finished".
"""

import ast
import json
from collections.abc import Iterator
from itertools import chain, starmap
from typing import Any

from parakeet_cpp.transcript.records import Alternative, Result, Token, Word

START = b"{"
_OPTIONS = ("channel", "language", "hotwords", "beam_size", "decoder", "single_pass", "chunk_ms")
_LARGEST_NUMBER = 1e9


def read(lines: Iterator[bytes]) -> tuple[dict[str, Any], Iterator[Result]]:
    """Return the header's fields under today's names, and the results. Damage raises ValueError or KeyError."""
    values = map(_parse, lines)
    match next(values):
        case {
            "owner": str(path),
            "input": [int(), int(), int()] | None as stat,
            "settings": [_, model, str(recipe), context],
        }:
            keywords = _keywords(recipe)
        case _:
            raise ValueError("not a header")
    settings = {name: keywords[name] for name in _OPTIONS}
    settings |= {"model": model, "attention_context": context, "stream": keywords["is_live"]}
    second = next(values, None)
    fields = {"input_path": path, "input_stat": stat, "settings": settings, "is_finished": second == "finished"}
    return fields, _results(chain([second], values))


def _parse(line: bytes) -> object:
    try:
        return json.loads(line)
    except ValueError, RecursionError:
        return None


def _keywords(recipe: str) -> dict[str, Any]:
    """Flatten the text `Recipe(options=Options(channel=None, ...), is_live=False, ...)`."""
    try:
        tree = ast.parse(recipe, mode="eval")
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError("not a recipe") from error
    return {
        node.arg: ast.literal_eval(node.value)
        for node in ast.walk(tree)
        if isinstance(node, ast.keyword) and node.arg and not isinstance(node.value, ast.Call)
    }


def _results(values: Iterator[Any]) -> Iterator[Result]:
    seconds = 0.0
    for value in values:
        match value:
            case [text, list(words), list(tokens), done, bool(is_last), language, list(alternatives)] if (
                _fits([text, done, language], str, float, str)
                and done >= seconds
                and all(_fits(row, str, float, float, float) for row in words)
                and all(_fits(row, str, float, float, float, int) for row in tokens)
                and all(_fits(row, str, float) for row in alternatives)
            ):
                seconds = done
                yield Result(
                    text=text,
                    words=list(starmap(Word, words)),
                    tokens=list(starmap(Token, tokens)),
                    done=done,
                    ends_recording=is_last,
                    language=language,
                    alternatives=list(starmap(Alternative, alternatives)),
                )
            case _:
                return


def _fits(row: Any, *types: type) -> bool:  # noqa: ANN401
    return (
        isinstance(row, list)
        and tuple(map(type, row)) == types
        and all(_is_unicode(cell) if isinstance(cell, str) else abs(cell) < _LARGEST_NUMBER for cell in row)
    )


def _is_unicode(text: str) -> bool:
    return text.encode(errors="replace").decode() == text
