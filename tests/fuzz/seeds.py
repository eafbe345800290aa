"""Writes what the C++ fuzzers start from: `seeds.py FOLDER`."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from families import FAMILIES, Block, Quartz
from media import wav
from parakeet_cpp.convert import convert
from tiny import babble

SMALL = {"width": 8, "hidden": 8, "layers": 1, "mels": 16, "channels": 2, "prediction": 4}
# No size fills a vector or a tile.
ODD = SMALL | {"width": 6, "hidden": 1, "mels": 17, "channels": 3, "prediction": 1, "taps": 1, "attention_heads": 6}
MODELS = {
    name: replace(FAMILIES[name], **SMALL) for name in ("hybrid", "ctc", "separate", "spaced", "eou", "prompt")
} | {
    "odd": replace(FAMILIES["local"], **ODD, factor=4),
    "odd-streaming": replace(FAMILIES["streaming"], **ODD, factor=16),
    "blocks": replace(FAMILIES["tdt"], **SMALL | {"width": 32, "hidden": 32}),
    "quartznet": Quartz((Block(3, 3), Block(5, 5, 2, 2), Block(1, 1))),
}


def main(folder):
    for name, model in MODELS.items():
        with tempfile.TemporaryDirectory() as scratch:
            source = model.save_nemo(Path(scratch, "a.nemo"))
            for quant in ("q8_0", "q4_0", "int4", "f16") if name == "blocks" else ("f32", "int8"):
                convert(source, folder / "model" / f"{name}.{quant}", quant)
    (folder / "wav").mkdir(exist_ok=True)
    stereo = np.stack([babble(0.01), babble(0.01, 1)], 1)
    for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"):
        for kind, rate in [("WAV", 16000), ("WAVEX", 44100), ("RF64", 8000)]:
            (folder / "wav" / f"{subtype}.{kind}").write_bytes(wav(stereo, rate, subtype, kind))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
