"""What the package raises. Each error is also the built-in that fits it."""

import errno
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_LONGEST_CAUSE = 600


class ParakeetError(Exception):
    """The base of all of them."""


class ModelError(ParakeetError, ValueError):
    """A model or checkpoint is damaged, foreign or of an unsupported kind."""


class AudioError(ParakeetError, ValueError):
    """Audio cannot be decoded, or its samples are unusable."""


class OptionError(ParakeetError, ValueError):
    """A setting is out of range, or this model, build or machine cannot honour it."""


class TextError(ParakeetError, ValueError):
    """A list of hotwords, a manifest or a transcript cannot be used."""


class StorageError(ParakeetError, OSError):
    """A file cannot be read, written or downloaded."""


class MissingFileError(StorageError, FileNotFoundError):
    """A file, or a model on the hub, does not exist."""


class OutOfMemoryError(ParakeetError, MemoryError):
    """Weights, scratch memory or audio do not fit."""


class MissingExtraError(ParakeetError, ImportError):
    """A feature needs an optional dependency that is not installed."""


class AudioWarning(UserWarning):
    """A recording is cut off or damaged. What could be decoded is transcribed."""


class HotwordWarning(UserWarning):
    """The model cannot spell some hotwords, so they are left out."""


def warn(warning: Warning) -> None:
    """Give a warning at the line that called into the package."""
    warnings.warn(warning, skip_file_prefixes=(f"{Path(__file__).parent}{os.sep}",))


@contextmanager
def error_context(name: object) -> Iterator[None]:
    """Turn failures into one of our errors, in one line that starts with the file's name. The innermost name wins."""
    try:
        yield
    except (ParakeetError, OSError, MemoryError) as error:
        if isinstance(error, OptionError | BrokenPipeError) or hasattr(error, "subject"):
            raise
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        if len(cause) > _LONGEST_CAUSE:  # It quotes a file.
            cause = f"{cause[: _LONGEST_CAUSE // 2]} ... {cause[-_LONGEST_CAUSE // 2 :]}"
        blamed = _kind_of(error)(f"{name}: {cause or 'out of memory'}")
        vars(blamed)["subject"] = name
        raise blamed from error


def _kind_of(error: Exception) -> type[ParakeetError]:
    if isinstance(error, ParakeetError):
        return type(error)
    if isinstance(error, OSError) and error.errno != errno.ENOMEM:
        return MissingFileError if isinstance(error, FileNotFoundError) else StorageError
    return OutOfMemoryError
