"""Any audio that a caller has, as blocks of mono samples at the model's rate."""

from parakeet_cpp.audio.recording import Audio, Recording

__all__ = ["Audio", "Recording"]
