"""Writes segments as SRT, WebVTT and TSV, piece by piece."""

import csv
import html
import io
import re
from collections.abc import Iterable, Iterator

from parakeet_cpp.results import Segment
from parakeet_cpp.subtitles import Cue, cues_of

# SRT has no escapes. An invisible word joiner keeps players from seeing a tag or a timing line.
_SRT_MARKUP = re.compile(r"<(?=[/a-zA-Z]|[^>]*>)|\{(?=\\|\w:|/?\w\})|--(?=>)")
_FORMULA_STARTS = ("=", "+", "-", "@")


def srt(segments: Iterable[Segment]) -> Iterator[str]:
    """Yield SubRip cues."""
    for number, cue in enumerate(cues_of(segments), 1):
        text = _SRT_MARKUP.sub("\\g<0>\N{WORD JOINER}", "\n".join(cue.lines))
        yield f"{number}\n{_timing(cue, ',')}\n{text}\n\n"


def vtt(segments: Iterable[Segment]) -> Iterator[str]:
    """Yield a WebVTT header and cues."""
    yield "WEBVTT\n\n"
    for cue in cues_of(segments):
        text = html.escape("\n".join(cue.lines), quote=False)
        yield f"{_timing(cue, '.')}\n{text}\n\n"


def tsv(segments: Iterable[Segment]) -> Iterator[str]:
    """Yield a header and a row for each segment. An apostrophe keeps a spreadsheet from running text as a formula."""
    yield "start\tend\ttext\n"
    for segment in segments:
        text = " ".join(segment.text.split())
        row = io.StringIO()
        csv.writer(row, "excel-tab", lineterminator="\n").writerow(
            [f"{segment.start:.3f}", f"{segment.end:.3f}", f"'{text}" if text.startswith(_FORMULA_STARTS) else text]
        )
        yield row.getvalue()


def _timing(cue: Cue, decimal_mark: str) -> str:
    return " --> ".join(
        f"{time // 3_600_000:02}:{time // 60_000 % 60:02}:{time // 1000 % 60:02}{decimal_mark}{time % 1000:03}"
        for time in (cue.start, cue.end)
    )
