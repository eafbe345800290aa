"""Writes VERSION.tar.xz beside this file: what the installed release stores, made from random numbers.

Run it with that release's Python, and its test dependencies: `PYTHONPATH=tests python tests/stored/make.py`.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from parakeet_cpp.cli.outputs import Output
from parakeet_cpp.sources import DEFAULT_MODEL, QUANTS

from media import wav
from parakeet_cpp import Model, __version__
from parakeet_cpp.cli import commands
from parakeet_cpp.convert import convert
from tiny import RATE, Tiny, babble
from tones import WORDS, save_tone_model, say

# The k-quants need rows of 256.
MODEL = Tiny(width=256, hidden=256, layers=1, channels=2, prediction=32, lstm_layers=1, mels=16, blank_bias=-2)


def store_models():
    # Rows that repeat make the archive small.
    for weight in MODEL.weights.values():
        if weight.ndim > 1 and weight.shape[0] >= MODEL.width:
            weight[:] = np.resize(weight[:7], weight.shape)
    source = MODEL.save_nemo(Path("tiny.nemo"))
    for quant in QUANTS:
        model = Model(convert(source, Path(f"{quant}.gguf"), quant))
        np.save(f"{quant}.npy", model.embed(babble(1)))
        Path(f"{quant}.txt").write_text(model.transcribe(babble(1), single_pass=True).text, "utf-8")
    source.unlink()


def store_cache():
    """Offline, the hub's part is played by a local checkpoint."""
    from parakeet_cpp import cache

    source = save_tone_model(Path("tones.nemo"))
    cache.converted(DEFAULT_MODEL, "int8", lambda _, entry, quant: convert(source, entry, quant))
    source.unlink()


def store_jobs():
    # A sound that repeats exactly packs well.
    phrase = np.concatenate([say(WORDS), np.zeros(RATE // 2)])
    for name, repeats in (("short.wav", 1), ("long.wav", 40)):
        Path(name).write_bytes(wav(np.tile(phrase, repeats), subtype="PCM_16"))
    jobs = {
        "plain": ["short.wav"],
        "options": ["short.wav", "--hotwords", "do re:2,it's", "--beam-size", "2", "--attention-context", "9"],
        "channel": ["short.wav", "--channel", "0", "--decoder", "ctc", "--single-pass"],
        "stream": ["short.wav", "--stream", "--chunk-ms", "960"],
        "whole": ["long.wav"],
    }
    for folder, arguments in jobs.items():
        command = [sys.executable, "-m", "parakeet_cpp", "transcribe", *arguments, "-f", "json", "-o", folder]
        subprocess.run(command, check=True)
    Path("jobs.json").write_text(json.dumps(jobs))

    def interrupted(passages):
        yield next(passages)
        yield next(passages)
        raise KeyboardInterrupt

    record = Output.record
    Output.record = lambda output, passages: record(output, interrupted(passages))
    commands.main(["transcribe", "long.wav", "-f", "json", "-o", "stopped"], standalone_mode=False)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    archive = Path(__file__).resolve().with_name(f"{__version__}.tar.xz")
    os.environ |= {"PARAKEET_CACHE": "cache", "PARAKEET_DEVICE": "cpu"}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        store_models()
        store_cache()
        store_jobs()
        with tarfile.open(archive, "w:xz", preset=9) as tar:
            tar.add(".", filter=anonymous)
