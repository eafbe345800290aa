"""Where converted models and downloads are kept."""

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from parakeet_cpp import _native
from parakeet_cpp.base.files import identity
from parakeet_cpp.errors import ModelError, error_context


def folder() -> Path:
    """Return `PARAKEET_CACHE`, or else the user's cache folder."""
    if chosen := os.environ.get("PARAKEET_CACHE"):
        return Path(os.path.expanduser(chosen))  # noqa: PTH111 (Path's own fails on a name such as ~old.)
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


def converted(source: Path | str, quant: str, convert: Callable[[Path | str, Path, str], object]) -> Path:
    """Return the cached GGUF for a checkpoint's path or hub id, having `convert` write it first if need be."""
    name, version = _entry_name(source)
    entry = models_folder() / f"{name}{version}.{quant}.gguf"
    with error_context(entry):
        if _is_whole(entry):
            return entry
        entry.parent.mkdir(parents=True, exist_ok=True)
        with _lock():
            if not _is_whole(entry):
                convert(source, entry, quant)
                if version:
                    _remove_other_versions(name, version)
    return entry


def size_of(path: Path) -> int:
    """Count the bytes of a file, or of all files in a folder."""
    return sum(item.stat().st_size for item in (path, *path.rglob("*")) if item.is_file() and not item.is_symlink())


def free(*, models_too: bool) -> int:
    """Delete the downloads, and the converted models if asked. Return the bytes freed."""
    from parakeet_cpp.models.partials import remove_abandoned

    if not folder().exists():
        return 0
    with error_context(folder()), _lock():
        before = size_of(models_folder()) + size_of(downloads_folder())
        remove_abandoned(models_folder())
        if downloads_folder().exists():
            shutil.rmtree(downloads_folder())
        for model in models() if models_too else []:
            model.unlink()
        return before - size_of(models_folder())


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


def _remove_other_versions(name: str, version: str) -> None:
    """A checkpoint that is saved again and again must not fill the disk."""
    for model in models():
        if model.name.startswith(name) and not model.name.startswith(name + version):
            with suppress(PermissionError):  # Windows keeps a model that is in use.
                model.unlink()


def _entry_name(source: Path | str) -> tuple[str, str]:
    """Return the part that stands for the source, and for a local one the part that changes with its contents."""
    if isinstance(source, str):
        return source.replace("/", "--"), ""
    with error_context(source):
        files = sorted(item for item in source.iterdir() if item.is_file()) if source.is_dir() else [source]
        place = source.resolve()
        return f"{place.name[:40]}-{_digest(place)}-", _digest([*map(identity, files)])


def _digest(value: object) -> str:
    import hashlib

    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]
