"""A language whose words are tones, and a model built by hand that hears it. So the right words and times are known.

Like a real model, it misses what is too quiet: tones below about -42 dB. Noise comes out as the unknown piece.
"""

import numpy as np

from parakeet_cpp.convert import convert
from tiny import PIECES, RATE, Tiny
from torch_formats import torch_zip

WORDS = ["do", "re", "mi", "fa", "so", "la", "ti"]
PITCHES = {word: 1000 + 500 * index for index, word in enumerate([*WORDS, "?"])}
USUAL_PIECES = (*("▁" + word for word in WORDS), "?")
LENGTH, BEAT = 0.18, 0.3  # The seconds of a word, and from one to the next.


def room(seconds, level=3e-4):
    return np.random.default_rng(0).normal(0, level, round(seconds * RATE))


def tone(word, seconds=LENGTH):
    times = np.arange(round(seconds * RATE)) / RATE
    fade = np.clip(np.minimum(times, seconds - times) / 0.01, 0, 1)
    return 0.3 * fade * np.sin(2 * np.pi * PITCHES[word] * times)


def say(words):
    """A word at the start of each beat."""
    beats = [np.pad(tone(word), (0, round((BEAT - LENGTH) * RATE))) for word in words]
    return np.concatenate(beats) + room(BEAT * len(words))


def sentence(count, seed=0):
    return np.random.default_rng(seed).choice(WORDS, count).tolist()


def save_tone_model(path, pieces=USUAL_PIECES):
    """Each filter's level passes untouched through the encoder, and is the logit of one piece, by rising pitch."""
    tiny = Tiny(heads=("ctc",), layers=1, channels=2, extra_pieces=tuple(p for p in pieces if p not in PIECES))
    weights = {
        name: np.ones_like(v) if "norm" in name and name.endswith(("weight", "var")) else 0 * v
        for name, v in tiny.weights.items()
    }
    weights["preprocessor.featurizer.window"][:] = np.hanning(400)
    hertz = np.arange(257) * RATE / 512
    emphasis = np.abs(1 - 0.97 * np.exp(-2j * np.pi * hertz / RATE)) ** 2
    bands = {piece: abs(hertz - pitch) < 100 for piece, pitch in zip(pieces, PITCHES.values(), strict=False)}
    bands["<unk>"] = hertz > 5500

    stem, lift, anchor, sharpness = "encoder.pre_encode.", 20, 1000, 5
    for index in "025":
        weights[f"{stem}conv.{index}.weight"][0, 0, 1, 1] = 1
    for index in "36":
        weights[f"{stem}conv.{index}.weight"][0, 0] = 1
    weights[stem + "conv.0.bias"][:] = lift  # Over the ReLUs.
    # Two large channels, and a negative twin for each of the others, make the last norm a fixed scale.
    weights[stem + "out.bias"][-2:] = anchor, -anchor
    scale = anchor * (2 / tiny.width) ** 0.5
    head, bias = weights[tiny.ctc_name + ".weight"], weights[tiny.ctc_name + ".bias"]
    bias[:-1] = -30
    for index, (piece, band) in enumerate(bands.items()):
        weights["preprocessor.featurizer.fb"][0, tiny.factor * index] = band / emphasis
        weights[stem + "out.weight"][2 * index : 2 * index + 2, index] = 1, -1
        weights[stem + "out.bias"][2 * index : 2 * index + 2] = -lift, lift
        head[tiny.pieces.index(piece), 2 * index] = sharpness * scale
        bias[tiny.pieces.index(piece)] = -sharpness

    config = tiny.nemo_config()
    config["preprocessor"]["normalize"] = "NA"
    return tiny.save_nemo(path, config=config, weights=torch_zip(weights))


class Language:
    """A model in which up to eight tones stand for other pieces."""

    def __init__(self, folder, pieces):
        self._tones = dict(zip(pieces, PITCHES, strict=False))
        self.gguf = convert(save_tone_model(folder / "a.nemo", pieces), folder / "a.gguf", "f32")

    def say(self, pieces):
        return say([self._tones[piece] for piece in pieces])
