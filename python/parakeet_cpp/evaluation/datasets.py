"""Lists of recordings with their reference texts."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parakeet_cpp.base.textfiles import read_lines
from parakeet_cpp.errors import TextError, error_context

_SUFFIXES = ("", ".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a")
_MOST_COLUMNS = 3
_MOST_SECONDS = 1e9
# JSON can spell these. The other surrogates stand for the bytes of a name that is not UTF-8.
_IN_NO_NAME = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")


@dataclass
class Utterance:
    """A recording, or `duration` seconds of it from `offset`, and what is said there."""

    path: Path
    text: str
    language: str | None = None
    speaker: str | None = None
    offset: float = 0.0
    duration: float | None = None


def read_dataset(source: str | os.PathLike[str]) -> list[Utterance]:
    """Read a NeMo manifest, a file of `name|text` lines, or a LibriSpeech folder."""
    path = Path(source)
    with error_context(path):
        if path.is_dir():
            lists = sorted(filter(Path.is_file, path.rglob("[!.]*.trans.txt")))  # macOS leaves hidden twins.
            if not lists:
                raise TextError("no LibriSpeech *.trans.txt file is in this folder; for a manifest, name the file")
            utterances = [_librispeech_line(file.parent, line) for file in lists for _, line in read_lines(file)]
        else:
            utterances = _read_list(path)
        if not utterances:
            raise TextError("no recordings are listed")
    return utterances


def _read_list(path: Path) -> list[Utterance]:
    lines = list(read_lines(path))
    parse = _manifest_line if lines and lines[0][1].startswith("{") else _piped_line
    utterances = []
    for number, line in lines:
        with error_context(f"{path}: line {number}"):
            utterances.append(parse(path.parent, line))
    return utterances


def _librispeech_line(folder: Path, line: str) -> Utterance:
    name, *words = line.split()
    return Utterance(_find([folder], name, ".flac"), " ".join(words), speaker=name.partition("-")[0])


def _piped_line(folder: Path, line: str) -> Utterance:
    name, *texts = columns = [column.strip() for column in line.split("|")]
    if not (name and texts and len(columns) <= _MOST_COLUMNS):
        raise TextError("expected name|text or name|text|normalised text; a NeMo manifest has a JSON object a line")
    return Utterance(_find([folder, folder / "wavs", Path()], name), texts[-1] or texts[0])


def _manifest_line(folder: Path, line: str) -> Utterance:
    try:
        row = json.loads(line)
    except json.JSONDecodeError as error:
        raise TextError(f"not JSON: {error.msg} at column {error.colno}") from error
    for key in ("audio_filepath", "text"):
        if not (isinstance(row, dict) and isinstance(row.get(key), str)):
            raise TextError(f'expected an object with a string under "{key}"')
    language, speaker = row.get("lang") or row.get("language") or row.get("source_lang"), row.get("speaker")
    offset = _seconds(row, "offset")
    return Utterance(
        _find([folder, Path()], row["audio_filepath"].strip()),
        row["text"].strip(),
        str(language).strip() if language else None,
        None if speaker is None else str(speaker),
        offset or 0.0,
        # Without an offset, the duration is only a rounded description of the whole file.
        None if offset is None else _seconds(row, "duration") or None,
    )


def _seconds(row: dict[str, Any], key: str) -> float | None:
    value = row.get(key)
    if value is not None and not (type(value) in {int, float} and 0 <= value < _MOST_SECONDS):
        raise TextError(f'"{key}" is {value!r}, but must be a number of seconds')
    return value


def _find(folders: list[Path], name: str, usual_suffix: str = "") -> Path:
    """Return the file that a name means. One that is missing is reported when it is read."""
    if found := _IN_NO_NAME.search(name):
        raise TextError(f"a file's name cannot hold {found[0]!a}")
    candidates = (folder / os.path.expanduser(name + suffix) for folder in folders for suffix in _SUFFIXES)  # noqa: PTH111
    return next(filter(os.path.isfile, candidates), folders[0] / (name + usual_suffix))
