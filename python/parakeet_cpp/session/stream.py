"""Transcribing while someone speaks."""

import threading
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from parakeet_cpp import _native
from parakeet_cpp.audio.samples import frames_by_channels
from parakeet_cpp.audio.scaling import LiveScaler
from parakeet_cpp.errors import AudioError
from parakeet_cpp.transcript.records import Event, Result, Token, Word, as_dicts


@dataclass(frozen=True)
class Update:
    """What a block added.

    Attributes:
        words: New words. They are final.
        pending: The text after all final words, which may still change.
        events: Ends of utterances and of backchannels.
        tokens: Those of the new words.
        language: The one that was asked for, or else the last that the model named.
        text: The new words, to be appended to the earlier text. It starts with a space if one belongs there.
    """

    words: list[Word]
    pending: str
    events: list[Event]
    tokens: list[Token]
    language: str | None
    text: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Return all but the tokens as plain data for JSON."""
        words, events = as_dicts(self.words), as_dicts(self.events)
        return {"words": words, "pending": self.pending, "events": events, "language": self.language, "text": self.text}


class Stream:
    """One live recording. `Model.stream` opens it."""

    def __init__(self, session: _native.Session, sample_rate: int) -> None:
        self._session = session
        self._rate = _native.checked_rate(sample_rate)
        self._scaler = LiveScaler()
        self._joiner = _native.TextJoiner()
        self._lock = threading.Lock()

    def accept(self, block: ArrayLike) -> Update:
        """Take the next samples, `[n]` or `[n, channels]`. A list of integers is taken as 16-bit, if they fit."""
        if isinstance(block, bytes | bytearray | str):
            raise AudioError("a stream takes arrays; for raw 16-bit samples, pass numpy.frombuffer(data, '<i2')")
        samples = frames_by_channels(block)
        with self._lock:
            # After Ctrl-C the session keeps what it has recognised, and the next update has those words.
            self._session.push(self._scaler.scale(samples), self._rate)
            return self._update()

    def finish(self) -> Update:
        """End the recording, and return its last words."""
        with self._lock:
            self._scaler.warn_if_too_quiet()
            self._session.finish()
            return self._update()

    def _update(self) -> Update:
        result = self._session.poll(drain=True) or Result()
        text = self._joiner.add(result.text)
        return Update(result.words, result.pending, result.events, result.tokens, result.language or None, text)
