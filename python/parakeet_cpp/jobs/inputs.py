"""From the command's arguments to the recordings that they name."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from parakeet_cpp.base.console import complain
from parakeet_cpp.base.files import identity
from parakeet_cpp.errors import AudioError, error_context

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

    def key(self) -> str:
        """Return what tells this input from others."""
        return os.path.abspath(self.path) if self.path else "-"  # noqa: PTH100 (A link is an input of its own.)

    def version(self) -> list[int] | None:
        """Return what changes with a file's contents. Pipes have nothing of the kind."""
        return identity(self.path) if self.path and os.path.isfile(self.path) else None  # noqa: PTH113 (It never raises.)

    def audio(self) -> Path | BinaryIO:
        """Return what `Recording` takes."""
        return self.path or sys.stdin.buffer


def find_inputs(argument: str) -> list[Input]:
    """Return a file whatever its name, or a folder's audio and video files in order, without hidden ones."""
    if argument == "-":
        return [Input(None, Path("stdin"))]
    path = Path(argument)
    with error_context(path):
        path.stat()
        if not path.is_dir():
            return [Input(path, Path(path.name))]
        next(path.iterdir(), None)  # Fails for a folder that cannot be listed.
        files, unlisted = _walk(path)
        if special := set(filter(_is_special, files)):
            complain("note", f"leaving out pipes, sockets and devices: {', '.join(sorted(map(str, special)))}")
            files = [file for file in files if file not in special]
        found = [file for file in files if file.suffix.lower() in _AUDIO_SUFFIXES]
        if not found and not unlisted:
            raise AudioError("the folder holds no files with the extension of an audio or video format")
    if others := sorted({file.suffix or "none" for file in files if file.suffix.lower() not in _AUDIO_SUFFIXES}):
        complain(
            "note", f"{path}: leaving out {len(files) - len(found)} files with other extensions: {', '.join(others)}"
        )
    # A folder that cannot be listed becomes an input, so that it is reported like any unreadable file.
    return [Input(file, file.relative_to(path)) for file in found + unlisted]


def _walk(root: Path) -> tuple[list[Path], list[Path]]:
    files: list[Path] = []
    errors: list[OSError] = []
    visited = set()
    for folder, folders, names in os.walk(root, onerror=errors.append, followlinks=True):
        is_new = os.path.realpath(folder) not in visited
        visited.add(os.path.realpath(folder))
        folders[:] = _visible(folders) if is_new else []
        files += [Path(folder, name) for name in _visible(names) if is_new]
    return files, [Path(error.filename) for error in errors]


def _is_special(path: Path) -> bool:
    """Reading one may never end. A broken link is not one, and is reported like any unreadable file."""
    return path.exists() and not path.is_file()


def _visible(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))
