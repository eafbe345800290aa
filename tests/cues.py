"""Reads SubRip subtitles back."""

import re
from typing import NamedTuple


class Cue(NamedTuple):
    start: int
    end: int
    lines: list[str]


def milliseconds(time):
    hours, minutes, seconds, rest = map(int, re.split("[:,]", time))
    return ((hours * 60 + minutes) * 60 + seconds) * 1000 + rest


def cues_of(srt):
    blocks = [block.splitlines() for block in srt.split("\n\n") if block]
    return [Cue(*map(milliseconds, times.split(" --> ")), lines) for _, times, *lines in blocks]
