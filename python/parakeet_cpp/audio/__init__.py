"""Any audio that a caller has, as blocks of samples."""

from parakeet_cpp.audio.recording import Audio, Recording

__all__ = ["Audio", "Recording"]
