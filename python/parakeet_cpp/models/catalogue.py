"""The published models, under short names."""

from typing import NamedTuple


class Listing(NamedTuple):
    """A model on the hub."""

    repository: str
    parameters: str
    languages: str
    licence: str
    kind: str


_CC_BY = "CC BY 4.0"
_NVIDIA = "NVIDIA Open Model License"

CATALOGUE = {
    "tdt-0.6b-v3": Listing("nvidia/parakeet-tdt-0.6b-v3", "0.6B", "25 European", _CC_BY, "TDT"),
    "ultra": Listing("moondream/parakeet-ultra", "0.6B", "25 European", _CC_BY, "TDT"),
    "tdt-0.6b-v2": Listing("nvidia/parakeet-tdt-0.6b-v2", "0.6B", "English", _CC_BY, "TDT"),
    "tdt-1.1b": Listing("nvidia/parakeet-tdt-1.1b", "1.1B", "English", _CC_BY, "TDT"),
    "tdt_ctc-110m": Listing("nvidia/parakeet-tdt_ctc-110m", "110M", "English", _CC_BY, "TDT and CTC"),
    "tdt_ctc-1.1b": Listing("nvidia/parakeet-tdt_ctc-1.1b", "1.1B", "English", _CC_BY, "TDT and CTC"),
    "ctc-0.6b": Listing("nvidia/parakeet-ctc-0.6b", "0.6B", "English", _CC_BY, "CTC"),
    "ctc-1.1b": Listing("nvidia/parakeet-ctc-1.1b", "1.1B", "English", _CC_BY, "CTC"),
    "rnnt-0.6b": Listing("nvidia/parakeet-rnnt-0.6b", "0.6B", "English", _CC_BY, "RNN-T"),
    "rnnt-1.1b": Listing("nvidia/parakeet-rnnt-1.1b", "1.1B", "English", _CC_BY, "RNN-T"),
    "realtime-eou-120m": Listing("nvidia/parakeet_realtime_eou_120m-v1", "120M", "English", _NVIDIA, "streaming"),
    "nemotron-en": Listing("nvidia/nemotron-speech-streaming-en-0.6b", "0.6B", "English", _NVIDIA, "streaming"),
    "nemotron-3.5": Listing("nvidia/nemotron-3.5-asr-streaming-0.6b", "0.6B", "32 locales", "OpenMDW 1.1", "streaming"),
}


def repository_named(name: str) -> str | None:
    """Look up a short name, or a hub id without its owner."""
    for short, listing in CATALOGUE.items():
        if name.lower() in {short, listing.repository.partition("/")[2]}:
            return listing.repository
    return None
