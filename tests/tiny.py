"""Small random models, and the checkpoint formats that hold them. Nothing here uses the package."""

import io
import json
import pickle
import sys
import tarfile
import types
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property
from unittest import mock

import numpy as np
import sentencepiece
import yaml
from safetensors.numpy import save_file

import reference

RATE = 16000
_CORPUS = ["the quick, brown fox - it's over. a lazy dog? ¿qué más? - yes, no."] * 20


def _train_tokenizer():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_CORPUS),
        model_writer=model,
        model_type="bpe",
        vocab_size=56,
        user_defined_symbols=["<tag>"],
        bos_id=-1,
        eos_id=-1,
        minloglevel=2,
    )
    return model.getvalue()


TOKENIZER_MODEL = _train_tokenizer()
TOKENIZER = sentencepiece.SentencePieceProcessor(model_proto=TOKENIZER_MODEL)
PIECES = [TOKENIZER.id_to_piece(index) for index in range(TOKENIZER.get_piece_size())]


def babble(seconds, seed=0):
    """Syllables of random pitch and loudness over a little noise: sound that counts as speech."""
    random = np.random.default_rng(seed)
    count = round(seconds * RATE)
    syllable = np.arange(count) // 3200
    pitch, loudness = random.uniform([100, 0.05], [1500, 0.3], (count // 3200 + 1, 2))[syllable].T
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    envelope = loudness * np.sin(np.pi * np.arange(count) / 3200) ** 4
    return (envelope * (np.sin(phase) + np.sin(3 * phase) / 2) + random.normal(0, 0.002, count)).astype(np.float32)


@dataclass(frozen=True)
class Tiny:
    heads: tuple[str, ...] = ("tdt",)
    width: int = 32
    hidden: int = 128
    attention_heads: int = 2
    layers: int = 2
    mels: int = 80
    channels: int = 8
    factor: int = 8
    taps: int = 9
    prediction: int = 24
    biases: bool = True
    xscaling: bool = False
    blank_bias: float = 2.0
    seed: int = 0

    @property
    def durations(self):
        return [0, 1, 2, 3, 4] if "tdt" in self.heads else []

    @property
    def ctc_name(self):
        return "decoder.decoder_layers.0" if self.heads == ("ctc",) else "ctc_decoder.decoder_layers.0"

    @cached_property
    def weights(self):
        maker = _Weights(self.seed)
        maker["preprocessor.featurizer.window"] = np.hanning(400)
        maker["preprocessor.featurizer.fb"] = reference.mel_filters(self.mels)[None]
        maker.layer("encoder.pre_encode.conv.0", self.channels, 1, 3, 3)
        for index in range(2, 3 * self.factor.bit_length() - 5, 3):
            maker.layer(f"encoder.pre_encode.conv.{index}", self.channels, 1, 3, 3)
            maker.layer(f"encoder.pre_encode.conv.{index + 1}", self.channels, self.channels, 1, 1)
        maker.layer("encoder.pre_encode.out", self.width, self.channels * -(-self.mels // self.factor), gain=4)
        for layer in range(self.layers):
            self._add_layer(maker, f"encoder.layers.{layer}")
        if "ctc" in self.heads:
            maker.layer(self.ctc_name, len(PIECES) + 1, self.width, 1, gain=3)
            maker[self.ctc_name + ".bias"][len(PIECES)] += 2 * self.blank_bias
        if self.heads != ("ctc",):
            self._add_transducer(maker)
        return {name: values.astype(np.float32) for name, values in maker.items()}

    def _add_layer(self, maker, prefix):
        width, bias = self.width, self.biases
        for name in ("feed_forward1", "self_att", "conv", "feed_forward2", "out"):
            maker.norm(f"{prefix}.norm_{name}", width)
        for name in ("feed_forward1", "feed_forward2"):
            maker.layer(f"{prefix}.{name}.linear1", self.hidden, width, bias=bias)
            maker.layer(f"{prefix}.{name}.linear2", width, self.hidden, bias=bias)
        for name in ("q", "k", "v", "out", "pos"):
            maker.layer(f"{prefix}.self_attn.linear_{name}", width, width, bias=bias and name != "pos")
        for name in "uv":
            maker.noise(f"{prefix}.self_attn.pos_bias_{name}", 0.5, self.attention_heads, width // self.attention_heads)
        maker.layer(f"{prefix}.conv.pointwise_conv1", 2 * width, width, 1, bias=bias)
        maker.layer(f"{prefix}.conv.depthwise_conv", width, 1, self.taps, bias=bias)
        maker.layer(f"{prefix}.conv.pointwise_conv2", width, width, 1, bias=bias)
        maker.norm(f"{prefix}.conv.batch_norm", width)
        maker.noise(f"{prefix}.conv.batch_norm.running_mean", 0.2, width)
        maker[f"{prefix}.conv.batch_norm.running_var"] = maker.random.uniform(0.5, 2, width)

    def _add_transducer(self, maker):
        size = self.prediction
        maker.noise("decoder.prediction.embed.weight", 2, len(PIECES) + 1, size)
        maker["decoder.prediction.embed.weight"][-1] = 0
        for suffix in ("ih_l0", "hh_l0", "ih_l1", "hh_l1"):
            maker.noise(f"decoder.prediction.dec_rnn.lstm.weight_{suffix}", 2 * size**-0.5, 4 * size, size)
            maker.noise(f"decoder.prediction.dec_rnn.lstm.bias_{suffix}", 0.1, 4 * size)
        maker.layer("joint.enc", size, self.width)
        maker.layer("joint.pred", size, size, gain=3)
        maker.layer("joint.joint_net.2", len(PIECES) + 1 + len(self.durations), size, gain=2)
        maker["joint.joint_net.2.weight"] -= maker["joint.joint_net.2.weight"].mean(axis=1, keepdims=True)
        maker["joint.joint_net.2.bias"][len(PIECES)] += self.blank_bias
        maker["joint.joint_net.2.bias"][[i for i, piece in enumerate(PIECES) if piece.startswith("▁")]] += 1.5

    def nemo_config(self):
        encoder = {
            "_target_": "nemo.collections.asr.modules.ConformerEncoder",
            "d_model": self.width,
            "n_layers": self.layers,
            "n_heads": self.attention_heads,
            "ff_expansion_factor": self.hidden / self.width,
            "conv_kernel_size": self.taps,
            "subsampling": "dw_striding",
            "subsampling_factor": self.factor,
            "subsampling_conv_channels": self.channels,
            "xscaling": self.xscaling,
        }
        return {
            "preprocessor": {"window_size": 0.025, "window_stride": 0.01, "features": self.mels, "n_fft": 512},
            "tokenizer": {"type": "bpe", "model_path": "nemo:0123_tokenizer.model"},
            "encoder": encoder,
            "decoding": {"durations": self.durations},
        }

    def save_nemo(self, path, *, config=None, weights=None, mode="w", members=()):
        files = {
            "./model_weights.ckpt": weights or torch_zip(self.weights),
            "./0123_tokenizer.model": TOKENIZER_MODEL,
            "./model_config.yaml": yaml.safe_dump(config or self.nemo_config()).encode(),
            **dict(members),
        }
        with tarfile.open(path, mode) as archive:
            for name, data in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        return path

    def save_transformers(self, folder, dtype=np.float32):
        folder.mkdir(parents=True, exist_ok=True)
        encoder = {
            "hidden_size": self.width,
            "intermediate_size": self.hidden,
            "num_attention_heads": self.attention_heads,
            "num_hidden_layers": self.layers,
            "conv_kernel_size": self.taps,
            "subsampling_factor": self.factor,
            "subsampling_conv_channels": self.channels,
            "scale_input": self.xscaling,
        }
        config = {"model_type": f"parakeet_{self.heads[0]}", "encoder_config": encoder, "vocab_size": len(PIECES) + 1}
        extractor = {
            "sampling_rate": RATE,
            "feature_size": self.mels,
            "n_fft": 512,
            "win_length": 400,
            "hop_length": 160,
        }
        for name, content in {
            "config.json": config | {"durations": self.durations},
            "processor_config.json": {"feature_extractor": extractor | {"preemphasis": 0.97}},
            "tokenizer.json": {"model": {"vocab": dict(sorted((piece, index) for index, piece in enumerate(PIECES)))}},
        }.items():
            (folder / name).write_text(json.dumps(content))
        tensors = {_transformers_name(name): values.astype(dtype) for name, values in self.weights.items()}
        save_file(
            {name: values for name, values in tensors.items() if "featurizer" not in name}, folder / "model.safetensors"
        )
        return folder


class _Weights(dict):
    def __init__(self, seed):
        super().__init__()
        self.random = np.random.default_rng(seed)

    def noise(self, name, deviation, *shape):
        self[name] = self.random.standard_normal(shape, np.float32) * np.float32(deviation)

    def layer(self, name, *shape, bias=True, gain=1):
        self.noise(name + ".weight", gain * np.prod(shape[1:]) ** -0.5, *shape)
        if bias:
            self.noise(name + ".bias", 0.1, shape[0])

    def norm(self, name, width):
        self[name + ".weight"] = self.random.uniform(0.7, 1.3, width)
        self.noise(name + ".bias", 0.1, width)


def _transformers_name(name):
    for ours, theirs in [
        ("pre_encode.conv", "subsampling.layers"),
        ("pre_encode.out", "subsampling.linear"),
        ("batch_norm", "norm"),
        ("linear_pos", "relative_k_proj"),
        ("linear_out", "o_proj"),
        *((f"linear_{letter}", f"{letter}_proj") for letter in "qkv"),
        ("pos_bias", "bias"),
        ("prediction.embed", "embedding"),
        ("prediction.dec_rnn.", ""),
        ("joint.enc", "encoder_projector"),
        ("joint.pred", "decoder.decoder_projector"),
        ("joint_net.2", "head"),
        ("decoder.decoder_layers.0", "ctc_head"),
    ]:
        name = name.replace(ours, theirs)
    return name


def torch_zip(weights, *, extra_offset=0, index=None):
    """What torch.save writes. All tensors share one storage, and matrices lie in it transposed."""
    torch, utils = types.ModuleType("torch"), types.ModuleType("torch._utils")
    torch.FloatStorage = type("FloatStorage", (), {"__module__": "torch"})
    rebuild = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})
    vars(utils)["_rebuild_tensor_v2"] = rebuild
    storage = io.BytesIO()

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return ("storage", torch.FloatStorage, "0", "cpu", 0) if value is storage else None

        def reducer_override(self, value):
            if not isinstance(value, np.ndarray):
                return NotImplemented
            offset = storage.tell() // 4 + extra_offset
            storage.write(value.tobytes("F"))
            strides = tuple(stride // 4 for stride in np.asfortranarray(value).strides)
            return rebuild, (storage, offset, value.shape, strides, False, OrderedDict())

    pickled, archive = io.BytesIO(), io.BytesIO()
    with mock.patch.dict(sys.modules, {"torch": torch, "torch._utils": utils}):
        Pickler(pickled, 2).dump(OrderedDict(weights))
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("model_weights/data.pkl", index or pickled.getvalue())
        members.writestr("model_weights/data/0", storage.getvalue())
    return archive.getvalue()
