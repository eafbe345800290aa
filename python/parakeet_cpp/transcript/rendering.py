"""Turns results into an output format as they come, in memory that stays flat."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import batched

from parakeet_cpp import _native
from parakeet_cpp.transcript.records import Record, Result, as_dicts
from parakeet_cpp.transcript.transcript import segments_of, summarise

type Renderer = Callable[[Iterable[Result]], Iterator[str]]

_SEGMENTS_PER_PACK = 16


def _document(kind: str, results: Iterable[Result]) -> Iterator[str]:
    writer = _native.Writer(kind)
    for result in results:
        yield writer.add(result.text, result.words, result.done)
    yield writer.finish()


def json_row(results: Iterable[Result], /, **labels: object) -> Iterator[str]:
    """Yield `labels` and `Transcript.to_dict()` as one line. Each key needs all results, so they are kept, packed."""
    outlines, packed = [], dict[str, list[bytes]](segments=[], words=[], tokens=[])

    def pack(key: str, records: Iterable[Record]) -> None:
        if items := json.dumps(as_dicts(records), ensure_ascii=False)[1:-1]:
            packed[key].append(zlib.compress(items.encode(), 1))

    def noted() -> Iterator[Result]:
        for result in results:
            outlines.append(result.outline())
            pack("words", result.words)
            pack("tokens", result.tokens)
            yield result

    for segments in batched(segments_of(noted()), _SEGMENTS_PER_PACK, strict=False):
        pack("segments", segments)
    # Labels are escaped, because a file's name need not be valid Unicode.
    yield "{" + "".join(f'"{key}": {json.dumps(value)}, ' for key, value in labels.items())
    for index, (key, value) in enumerate(summarise(outlines).to_dict().items()):
        yield f'{", " if index else ""}"{key}": '
        if key in packed:
            yield "["
            for count, items in enumerate(packed[key]):
                yield (", " if count else "") + zlib.decompress(items).decode()
            yield "]"
        else:
            yield json.dumps(value, ensure_ascii=False)
    yield "}\n"


RENDERERS: dict[str, Renderer] = {
    kind: json_row if kind == "json" else partial(_document, kind) for kind in ("txt", "json", "srt", "vtt", "tsv")
}
