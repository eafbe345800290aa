"""From the command's arguments to the recordings that they name."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from parakeet_cpp.errors import AudioError, blaming

_EXTENSIONS = (
    "3g2 3ga 3gp aac ac3 aif aifc aiff amr ape asf au avi awb bwf caf dss dts eac3 flac flv m2ts m4a m4b m4r m4v "
    "mka mkv mov mp2 mp3 mp4 mpc mpeg mpg mpga mts mxf oga ogg ogv opus ra rf64 rm shn snd sph spx ts tta voc w64 "
    "wav wave weba webm wma wmv wv "
)
_AUDIO_SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())


class Input(NamedTuple):
    """A file, or stdin if `path` is None. `place` is its name within the folder that was given."""

    path: Path | None
    place: Path

    def audio(self) -> Path | BinaryIO:
        """Return what `Recording` takes."""
        return self.path or sys.stdin.buffer


def find_inputs(argument: str) -> list[Input]:
    """Return a file whatever its name, or a folder's audio and video files in order, without hidden ones."""
    if argument == "-":
        return [Input(None, Path("stdin"))]
    path = Path(argument)
    with blaming(path):
        path.stat()
        if not path.is_dir():
            return [Input(path, Path(path.name))]
        found = [Input(file, file.relative_to(path)) for file in _walk(path)]
        if not found:
            raise AudioError("the folder holds no files with the extension of an audio or video format")
    return found


def _walk(root: Path) -> Iterator[Path]:
    # A folder that cannot be listed becomes an input, so that it is reported like any unreadable file.
    unreadable: list[OSError] = []
    for folder, folders, files in os.walk(root, onerror=unreadable.append):
        folders[:] = _visible(folders)
        yield from (Path(folder, name) for name in _visible(files) if Path(name).suffix.lower() in _AUDIO_SUFFIXES)
    yield from (Path(error.filename) for error in unreadable)


def _visible(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
