"""Turns passages into an output format as they come, in memory that stays flat."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from parakeet_cpp import formats
from parakeet_cpp.results import Passage, as_dicts
from parakeet_cpp.segments import segments_of
from parakeet_cpp.transcript import summarise

Renderer = Callable[[Iterable[Passage]], Iterator[str]]


def _text(passages: Iterable[Passage]) -> Iterator[str]:
    separator = ""
    for passage in passages:
        if passage.text:
            yield separator + passage.text
            separator = " "
    yield "\n"


def json_row(passages: Iterable[Passage], /, **labels: object) -> Iterator[str]:
    """Yield `labels` and `Transcript.to_dict()` as one line. Each key needs all passages, so they are kept, packed."""
    packed = [zlib.compress(json.dumps(passage).encode(), 1) for passage in passages]

    def replay() -> Iterator[Passage]:
        return (Passage(*json.loads(zlib.decompress(entry))) for entry in packed)

    summary = summarise(replay())
    lists: dict[str, Iterable[list[Any]]] = {
        "segments": ([segment] for segment in segments_of(replay())),
        "words": (passage.words() for passage in replay()),
        "tokens": (passage.tokens() for passage in replay()),
    }
    # Labels are escaped, because a file's name need not be valid Unicode.
    yield "{" + "".join(f'"{key}": {json.dumps(value)}, ' for key, value in labels.items())
    for index, (key, value) in enumerate(summary.to_dict().items()):
        yield f'{", " if index else ""}"{key}": '
        if key in lists:
            yield "["
            for count, parts in enumerate(filter(None, lists[key])):
                yield (", " if count else "") + json.dumps(as_dicts(parts), ensure_ascii=False)[1:-1]
            yield "]"
        else:
            yield json.dumps(value, ensure_ascii=False)
    yield "}\n"


RENDERERS: dict[str, Renderer] = {
    "txt": _text,
    "json": json_row,
    "srt": lambda passages: formats.srt(segments_of(passages)),
    "vtt": lambda passages: formats.vtt(segments_of(passages)),
    "tsv": lambda passages: formats.tsv(segments_of(passages)),
}
