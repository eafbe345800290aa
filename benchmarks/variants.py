"""The model under other values of the engine's policy. csrc/bindings/policy.cpp has their names."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from corpus import RATE
from parakeet_cpp import Model, Transcript
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.session import runner
from parakeet_cpp.session.options import Options
from parakeet_cpp.session.stream import Stream
from parakeet_cpp.transcript.transcript import collect

BLOCK = RATE // 20
# Each switches off one rule.
ABLATIONS = {
    "no silence detection": "vad.sound_db=-1000",
    "no smoothing of levels": "vad.smoothing_frames=0",
    "no leakage limit": "vad.leakage_db=1000",
    "no floor under silences": "vad.silence_db=1000",
    "no preference for pauses": "vad.pause_weight=0",
    "no overlap": "windows.overlap_seconds=0",
    "no cut at long pauses": "windows.long_pause_seconds=8",  # More would also lengthen the last window.
    "no margin at long pauses": "windows.margin_seconds=0",
    # Padding copies a stretch of the window, and only the click filter makes sure that it is long enough.
    "no click filter or edge padding": "windows.shortest_sound_seconds=0.01,windows.pad_edges=0",
    "no levelling": "windows.quietest_db=-1000,windows.loudest_db=1000",
    "no edge padding": "windows.pad_edges=0",
    "no retries at all": "retry.enabled=0",
    "no decoder restarts": "retry.decoder_restarts=0",
    "no encoding of gaps": "retry.deepest_level=0",
    "no least speech in gaps": "retry.least_speech_seconds=0",
    "no higher level for speech": "retry.speech_db=0",
    "no confidence threshold": "retry.credible_confidence=0",
    "no retry of short windows": "retry.short_window_seconds=0",
    "no least speech in short windows": "retry.least_speech_in_short_window_seconds=0",
    "no weight on disagreement": "overlap.disagreement_weight=0",
    "no polarity check": "mix.opposite_correlation=-2",
    "no look-ahead": "stream.look_ahead_seconds=0",
    "no longest wait": "stream.longest_wait_seconds=1000",
    "no shortest window": "stream.shortest_window_seconds=0",
    "no refresh on growth": "stream.most_growth=1000",
}


def parse_policy(text: str) -> dict[str, float]:
    """Read `NAME=VALUE,...`."""
    return {name: float(value) for name, value in (change.split("=") for change in text.split(",") if change)}


@dataclass
class Variant:
    """A policy. Variants that share `known` never recognise the same audio in the same way twice."""

    model: Model
    policy: dict[str, float] = field(default_factory=dict)
    known: dict[tuple, Transcript] = field(default_factory=dict)

    def transcribe(self, audio: list[Floats], *, single_pass: bool = False, stream: bool = False) -> list[Transcript]:
        """Recognise each recording. A single pass has the default policy, and files ignore that of streams."""
        policy = {name: value for name, value in self.policy.items() if stream or not name.startswith("stream.")}
        options = Options(single_pass=single_pass, stream=stream, policy=None if single_pass else policy)
        keys = [(repr(options), hashlib.sha256(samples.tobytes()).digest()) for samples in audio]
        new = {key: samples for key, samples in zip(keys, audio, strict=True) if key not in self.known}
        results = runner.run(options.session(self.model.engine), map(options.job, new.values()))
        self.known.update(zip(new, (collect(parts) for _, parts in results), strict=True))
        return [self.known[key] for key in keys]

    def texts(self, audio: list[Floats], **mode: bool) -> list[str]:
        """Return only the text of each."""
        return [transcript.text for transcript in self.transcribe(audio, **mode)]

    def ends_of_turns(self, audio: Floats) -> Iterator[float]:
        """Yield how many seconds a stream had been given when each `eou` came. Computing time is left out."""
        stream = Stream(Options(stream=True, policy=self.policy).session(self.model.engine), RATE)
        for first in range(0, len(audio), BLOCK):
            if any(event.type == "eou" for event in stream.accept(audio[first : first + BLOCK]).events):
                yield (first + BLOCK) / RATE
