"""Where converted models and downloads are kept."""

import os
import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from parakeet_cpp import _native
from parakeet_cpp.errors import ModelError, blaming
from parakeet_cpp.files import PARTIAL_PATTERN, identity


def folder() -> Path:
    """Return `PARAKEET_CACHE`, or else the user's cache folder."""
    if chosen := os.environ.get("PARAKEET_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("parakeet-cpp", appauthor=False)


def downloads_folder() -> Path:
    """Return where checkpoints from the hub go. Converted models do not need them."""
    return folder() / "hub-downloads"


def models_folder() -> Path:
    """Return where converted models go. The cache may be a folder that also holds other things."""
    return folder() / "converted-models"


def models() -> list[Path]:
    """List the converted models."""
    return sorted(models_folder().glob("*.gguf"))


def converted(source: Path | str, quant: str) -> Path:
    """Return the cached GGUF for a checkpoint's path or hub id, making it first if need be."""
    entry = models_folder() / f"{_entry_name(source)}.{quant}.gguf"
    with blaming(entry):
        if _is_whole(entry):
            return entry
        from parakeet_cpp.convert import convert

        entry.parent.mkdir(parents=True, exist_ok=True)
        with _lock():
            if not _is_whole(entry):
                _remove_leftovers()
                convert(source, entry, quant)
    return entry


def size_of(path: Path) -> int:
    """Count the bytes of a file, or of all files in a folder."""
    return sum(item.stat().st_size for item in (path, *path.rglob("*")) if item.is_file() and not item.is_symlink())


def free(*, models_too: bool) -> int:
    """Delete the downloads, and the converted models if asked. Return the bytes freed."""
    if not folder().exists():
        return 0
    with blaming(folder()), _lock():
        before = size_of(folder())
        _remove_leftovers()
        if downloads_folder().exists():
            shutil.rmtree(downloads_folder())
        for model in models() if models_too else []:
            model.unlink()
        return before - size_of(folder())


def _is_whole(entry: Path) -> bool:
    """We never leave half an entry, but a copy of the cache that was cut short may."""
    try:
        _native.check_gguf(os.fsencode(entry))
    except ModelError:
        return False
    return True


def _lock() -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(folder() / "lock")


def _remove_leftovers() -> None:
    """Delete what killed conversions left. Only the holder of the lock may."""
    for partial in models_folder().glob(PARTIAL_PATTERN):
        partial.unlink()


def _entry_name(source: Path | str) -> str:
    if isinstance(source, str):
        return source.replace("/", "--")
    import hashlib

    with blaming(source):
        files = sorted(item for item in source.iterdir() if item.is_file()) if source.is_dir() else [source]
        digest = hashlib.sha256(ascii([source.resolve(), *map(identity, files)]).encode()).hexdigest()
    return f"{source.resolve().name[:40]}-{digest[:12]}"
