"""NVIDIA's Parakeet speech recognition, fast on small machines."""

from parakeet_cpp.errors import (
    AudioError,
    AudioWarning,
    MissingFileError,
    ModelError,
    OptionError,
    OutOfMemoryError,
    ParakeetError,
    StorageError,
)
from parakeet_cpp.model import Model
from parakeet_cpp.results import Alternative, Segment, Token, Word
from parakeet_cpp.transcript import Transcript

__version__ = "0.1.0"

__all__ = [
    "Alternative",
    "AudioError",
    "AudioWarning",
    "MissingFileError",
    "Model",
    "ModelError",
    "OptionError",
    "OutOfMemoryError",
    "ParakeetError",
    "Segment",
    "StorageError",
    "Token",
    "Transcript",
    "Word",
]
