"""What a user may call a model, and its weight type."""

import os
import re
from pathlib import Path

from parakeet_cpp import _native
from parakeet_cpp.base.arguments import check_type
from parakeet_cpp.errors import MissingFileError, OptionError, error_context
from parakeet_cpp.models.catalogue import repository_named

DEFAULT_MODEL = "nvidia/parakeet-tdt-0.6b-v3"
DEFAULT_QUANT = "int8"
QUANTS = tuple(_native.weight_types())

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def checked_quant(quant: str) -> str:
    """Return a weight type's name in our spelling."""
    check_type("quant", quant, str, f"one of: {', '.join(QUANTS)}")
    if quant.lower() not in QUANTS:
        raise OptionError(f"there is no weight type '{quant}'; choose from: {', '.join(QUANTS)}")
    return quant.lower()


def locate(source: str | os.PathLike[str]) -> Path | str:
    """Return an existing path, or a hub id."""
    check_type("source", source, str | os.PathLike, "a model's name, a hub id or a path")
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's own fails on a name such as ~old.gguf.)
    with error_context(path):
        if path.exists() and os.fspath(source):
            return path
    if isinstance(source, str) and (repository := repository_named(source)):
        return repository
    if isinstance(source, str) and _HUB_ID.fullmatch(source) and path.suffix.lower() not in {".gguf", ".nemo"}:
        return source
    raise MissingFileError(
        f"{os.fspath(source)}: no such file or folder, and neither a hub id nor a name from `parakeet-cpp models`"
    )


def is_gguf(path: Path) -> bool:
    """Go by the contents, or else by the name, so that a damaged GGUF is reported as one."""
    if not path.is_file():
        return False
    with error_context(path), path.open("rb") as file:
        magic = file.read(4)
    return magic == b"GGUF" or path.suffix.lower() == ".gguf"
