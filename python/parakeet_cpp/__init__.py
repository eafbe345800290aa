"""NVIDIA's Parakeet speech recognition, fast on small machines."""

from parakeet_cpp.errors import (
    AudioError,
    AudioWarning,
    HotwordWarning,
    MissingExtraError,
    MissingFileError,
    ModelError,
    OptionError,
    OutOfMemoryError,
    ParakeetError,
    StorageError,
    TextError,
)
from parakeet_cpp.model import Model
from parakeet_cpp.session.stream import Stream, Update
from parakeet_cpp.transcript.records import Alternative, Event, Segment, Token, Word
from parakeet_cpp.transcript.transcript import Transcript

__version__ = "0.2.0"

__all__ = [
    "Alternative",
    "AudioError",
    "AudioWarning",
    "Event",
    "HotwordWarning",
    "MissingExtraError",
    "MissingFileError",
    "Model",
    "ModelError",
    "OptionError",
    "OutOfMemoryError",
    "ParakeetError",
    "Segment",
    "StorageError",
    "Stream",
    "TextError",
    "Token",
    "Transcript",
    "Update",
    "Word",
]
