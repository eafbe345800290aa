"""A small model of each family, and the audio that NeMo's results were recorded for."""

import string
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

import reference
from tiny import MODULES, RATE, Tiny, Weights, babble, ctc_config, preprocessor_config, save_archive
from torch_formats import torch_zip


class Block(NamedTuple):
    channels: int
    taps: int
    repeats: int = 1  # One with several has a shortcut.
    dilation: int = 1


@dataclass(frozen=True)
class Quartz:
    blocks: tuple[Block, ...] = (Block(16, 33), Block(16, 33, 2), Block(21, 39, 3), Block(24, 87, 1, 2), Block(32, 1))
    blank_bias: float = 3.0

    heads = ("ctc",)
    pieces = (" ", *string.ascii_lowercase, "'")
    contexts = ()
    prompt = False

    @cached_property
    def weights(self):
        maker, width = Weights(0), 64
        maker["preprocessor.featurizer.window"] = np.hanning(320)
        maker["preprocessor.featurizer.fb"] = reference.mel_filters(width)[None]

        def pointwise(modules, index, outputs, inputs):
            maker.layer(f"{modules}.{index}.conv", outputs, inputs, 1, bias=False, gain=1.3)
            maker.norm(f"{modules}.{index + 1}", outputs)
            maker.statistics(f"{modules}.{index + 1}", outputs)

        for number, (channels, taps, repeats, _) in enumerate(self.blocks):
            prefix = f"encoder.encoder.{number}"
            if repeats > 1:
                pointwise(f"{prefix}.res.0", 0, channels, width)
            for repeat in range(repeats):
                if taps > 1:
                    maker.layer(f"{prefix}.mconv.{5 * repeat}.conv", width, 1, taps, bias=False)
                    kernel = maker[f"{prefix}.mconv.{5 * repeat}.conv.weight"]
                    kernel -= kernel.mean(2, keepdims=True)  # Or the rectifiers' offset would drown the signal.
                pointwise(f"{prefix}.mconv", 5 * repeat + (taps > 1), channels, width)
                width = channels
        maker.layer("decoder.decoder_layers.0", len(self.pieces) + 1, width, 1, gain=4)
        maker["decoder.decoder_layers.0.weight"] -= maker["decoder.decoder_layers.0.weight"].mean(1, keepdims=True)
        maker["decoder.decoder_layers.0.bias"][[0, -1]] += self.blank_bias
        return maker.floats()

    def nemo_config(self):
        blocks = [
            {"filters": channels, "repeat": repeats, "kernel": [taps], "dilation": [dilation], "dropout": 0.0}
            | {"stride": [1 if number else 2], "residual": repeats > 1, "separable": taps > 1}
            for number, (channels, taps, repeats, dilation) in enumerate(self.blocks)
        ]
        return {
            "target": "nemo.collections.asr.models.EncDecCTCModel",
            "sample_rate": RATE,
            "preprocessor": preprocessor_config({"window_size": 0.02, "features": 64, "n_fft": 512}),
            "encoder": {"_target_": MODULES + "ConvASREncoder", "feat_in": 64, "activation": "relu", "jasper": blocks},
            "decoder": ctc_config(self.blocks[-1].channels, list(self.pieces)),
        }

    def save_nemo(self, path, *, config=None, weights=None):
        return save_archive(path, config or self.nemo_config(), weights or torch_zip(self.weights))


def cache_aware(*contexts, **settings):
    return Tiny(heads=("rnnt",), mels=128, biases=False, contexts=contexts, **settings)


FAMILIES = {
    "tdt": Tiny(biases=False, mels=128),
    "rnnt": Tiny(heads=("rnnt",), xscaling=True, blank_bias=4.5, seed=2),
    "ctc": Tiny(heads=("ctc",), xscaling=True),
    "hybrid": Tiny(heads=("tdt", "ctc"), lstm_layers=1),
    "local": Tiny(heads=("tdt", "ctc"), local=128, global_tokens=1),
    "separate": Tiny(local=20, global_tokens=1, global_separate=True),
    # With several global tokens and several heads, NeMo hands the global queries to the wrong heads.
    "spaced": Tiny(local=20, global_tokens=3, global_spacing=7, attention_heads=1),
    "eou": cache_aware((70, 1), extra_pieces=("<EOU>", "<EOB>"), lstm_layers=1, blank_bias=1.9, seed=1),
    "streaming": cache_aware((70, 13), (70, 6), (70, 1), (70, 0), blank_bias=4),
    "prompt": cache_aware((56, 3), (56, 0), (56, 6), (56, 13), prompt=True, extra_pieces=("<de-DE>",), blank_bias=4.7),
    "quartznet": Quartz(),
}


def recorded_audio(name):
    """More than 512 encoder frames, which is one block of attention."""
    return babble(11.01 if name == "quartznet" else 42.03)


def whole_chunks(audio, right):
    """The longest start that ends with a chunk. NeMo's buffer would discard a shorter tail."""
    first, later = 1 + 8 * right, 8 * (right + 1)
    return audio[: 160 * (first + (len(audio) // 160 - first) // later * later)]


def streamed_audio(right):
    return whole_chunks(babble(12, 1), right)


def sketch(encoded):
    """One number a frame, which every channel affects."""
    return encoded @ np.sin(np.arange(1, encoded.shape[1] + 1) ** 2.0) / np.sqrt(encoded.shape[1])
