"""Small random models, and the checkpoint formats that hold them. Nothing here uses the package."""

import io
import json
import tarfile
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sentencepiece
import yaml
from safetensors.numpy import save_file

import reference
from torch_formats import torch_zip

RATE = 16000
PROMPTS = {"en-US": 0, "en": 0, "de-DE": 9, "auto": 101}
MODULES = "nemo.collections.asr.modules."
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
    lstm_layers: int = 2
    extra_pieces: tuple[str, ...] = ()
    contexts: tuple[tuple[int, int], ...] = ()  # These make it cache-aware.
    local: int = 0
    global_tokens: int = 0
    global_spacing: int = 1
    global_separate: bool = False
    prompt: bool = False

    @property
    def pieces(self):
        return [*PIECES, *self.extra_pieces]

    @property
    def durations(self):
        return [0, 1, 2, 3, 4] if "tdt" in self.heads else []

    @property
    def ctc_name(self):
        return "decoder.decoder_layers.0" if self.heads == ("ctc",) else "ctc_decoder.decoder_layers.0"

    @cached_property
    def weights(self):
        maker, blank = Weights(self.seed), len(self.pieces)
        maker["preprocessor.featurizer.window"] = np.hanning(400)
        maker["preprocessor.featurizer.fb"] = reference.mel_filters(self.mels)[None]
        maker.layer("encoder.pre_encode.conv.0", self.channels, 1, 3, 3)
        if self.contexts:  # Features that are not normalised have an offset, which would drown the signal.
            stem = maker["encoder.pre_encode.conv.0.weight"]
            stem -= stem.mean((2, 3), keepdims=True)
        bins = self.mels
        for _ in range(self.factor.bit_length() - 1):
            bins = bins // 2 + 1 if self.contexts else -(-bins // 2)
        for index in range(2, 3 * self.factor.bit_length() - 5, 3):
            maker.layer(f"encoder.pre_encode.conv.{index}", self.channels, 1, 3, 3)
            maker.layer(f"encoder.pre_encode.conv.{index + 1}", self.channels, self.channels, 1, 1)
        maker.layer("encoder.pre_encode.out", self.width, self.channels * bins, gain=4)
        for layer in range(self.layers):
            self._add_layer(maker, f"encoder.layers.{layer}")
        if "ctc" in self.heads:
            maker.layer(self.ctc_name, blank + 1, self.width, 1, gain=3)
            maker[self.ctc_name + ".bias"][blank] += 2 * self.blank_bias
        if self.heads != ("ctc",):
            self._add_transducer(maker)
        if self.prompt:
            maker.layer("prompt_kernel.0", 2 * self.width, self.width + 128, gain=2)
            maker["prompt_kernel.0.weight"][:, self.width :] *= self.width**0.5 / 2
            maker.layer("prompt_kernel.2", self.width, 2 * self.width, gain=1.5)
        return maker.floats()

    def _add_layer(self, maker, prefix):
        width, bias = self.width, self.biases
        for name in ("feed_forward1", "self_att", "conv", "feed_forward2", "out"):
            maker.norm(f"{prefix}.norm_{name}", width)
        for name in ("feed_forward1", "feed_forward2"):
            maker.layer(f"{prefix}.{name}.linear1", self.hidden, width, bias=bias)
            maker.layer(f"{prefix}.{name}.linear2", width, self.hidden, bias=bias)
        for name in ("q", "k", "v", "out", "pos"):
            maker.layer(f"{prefix}.self_attn.linear_{name}", width, width, bias=bias and name != "pos")
        for name in "qkv" if self.global_separate else "":
            maker.layer(f"{prefix}.self_attn.global_{name}", width, width, bias=bias)
        for name in "uv":
            maker.noise(f"{prefix}.self_attn.pos_bias_{name}", 0.5, self.attention_heads, width // self.attention_heads)
        maker.layer(f"{prefix}.conv.pointwise_conv1", 2 * width, width, 1, bias=bias)
        maker.layer(f"{prefix}.conv.depthwise_conv", width, 1, self.taps, bias=bias)
        maker.layer(f"{prefix}.conv.pointwise_conv2", width, width, 1, bias=bias)
        maker.norm(f"{prefix}.conv.batch_norm", width)
        if not self.contexts:
            maker.statistics(f"{prefix}.conv.batch_norm", width)
        # At full strength, many random layers would make all frames alike.
        for name in ("feed_forward1.linear2", "self_attn.linear_out", "conv.pointwise_conv2", "feed_forward2.linear2"):
            maker[f"{prefix}.{name}.weight"] *= min(1, 2 / self.layers) ** 0.5

    def _add_transducer(self, maker):
        size, blank = self.prediction, len(self.pieces)
        maker.noise("decoder.prediction.embed.weight", 2, blank + 1, size)
        maker["decoder.prediction.embed.weight"][-1] = 0
        for suffix in (f"{side}_l{layer}" for layer in range(self.lstm_layers) for side in ("ih", "hh")):
            maker.noise(f"decoder.prediction.dec_rnn.lstm.weight_{suffix}", 2 * size**-0.5, 4 * size, size)
            maker.noise(f"decoder.prediction.dec_rnn.lstm.bias_{suffix}", 0.1, 4 * size)
        maker.layer("joint.enc", size, self.width)
        maker.layer("joint.pred", size, size, gain=3)
        maker.layer("joint.joint_net.2", blank + 1 + len(self.durations), size, gain=2)
        maker["joint.joint_net.2.weight"] -= maker["joint.joint_net.2.weight"].mean(axis=1, keepdims=True)
        maker["joint.joint_net.2.bias"][blank] += self.blank_bias
        maker["joint.joint_net.2.bias"][[i for i, piece in enumerate(PIECES) if piece.startswith("▁")]] += 1.5

    def nemo_config(self):
        front_end = {"window_size": 0.025, "window_stride": 0.01, "features": self.mels, "n_fft": 512}
        config = {
            "sample_rate": RATE,
            "preprocessor": preprocessor_config(front_end | ({"normalize": "NA"} if self.contexts else {})),
            "tokenizer": {
                "type": "bpe",
                "dir": None,
                "model_path": "nemo:0123_tokenizer.model",
                "vocab_path": "nemo:0123_vocab.txt",
                "spe_tokenizer_vocab": "nemo:0123_vocab.txt",
            },
            "encoder": self._encoder_config(),
        }
        ctc = ctc_config(self.width, self.pieces)
        if self.heads == ("ctc",):
            return config | {"target": "nemo.collections.asr.models.EncDecCTCModelBPE", "decoder": ctc}
        config |= self._transducer_config()
        if "ctc" in self.heads:
            config["target"] = "nemo.collections.asr.models.EncDecHybridRNNTCTCBPEModel"
            config["aux_ctc"] = {"decoder": ctc, "decoding": {"strategy": "greedy_batch"}}
        if self.prompt:
            config["target"] = "nemo.collections.asr.models.rnnt_bpe_models_prompt.EncDecRNNTBPEModelWithPrompt"
            config["model_defaults"] |= {"initialize_prompt_feature": True, "prompt_dictionary": PROMPTS}
        return config

    def _encoder_config(self):
        config = {
            "_target_": MODULES + "ConformerEncoder",
            "feat_in": self.mels,
            "d_model": self.width,
            "n_layers": self.layers,
            "n_heads": self.attention_heads,
            "ff_expansion_factor": self.hidden / self.width if self.hidden % self.width else self.hidden // self.width,
            "conv_kernel_size": self.taps,
            "subsampling": "dw_striding",
            "subsampling_factor": self.factor,
            "subsampling_conv_channels": self.channels,
            "xscaling": self.xscaling,
            "use_bias": self.biases,
        }
        if self.contexts:
            sizes = [list(pair) for pair in self.contexts]
            config |= {"att_context_style": "chunked_limited", "att_context_size": sizes if sizes[1:] else sizes[0]}
            config |= {"causal_downsampling": True, "conv_context_size": "causal", "conv_norm_type": "layer_norm"}
        if self.local:
            config |= {"self_attention_model": "rel_pos_local_attn", "att_context_size": [self.local] * 2}
            config |= {"global_tokens": self.global_tokens, "global_tokens_spacing": self.global_spacing}
            config |= {"global_attn_separate": self.global_separate}
        return config

    def _transducer_config(self):
        size = self.prediction
        config = {
            "target": "nemo.collections.asr.models.EncDecRNNTBPEModel",
            "model_defaults": {"enc_hidden": self.width, "pred_hidden": size, "joint_hidden": size},
            "decoder": {
                "_target_": MODULES + "RNNTDecoder",
                "prednet": {"pred_hidden": size, "pred_rnn_layers": self.lstm_layers},
            },
            "joint": {
                "_target_": MODULES + "RNNTJoint",
                "jointnet": {"joint_hidden": size, "activation": "relu", "dropout": 0.2},
                "num_extra_outputs": len(self.durations),
            },
            "decoding": {"strategy": "greedy_batch", "greedy": {"max_symbols": 10}},
        }
        if self.durations:
            config["decoding"] |= {"model_type": "tdt", "durations": self.durations}
            config["loss"] = {"loss_name": "tdt", "tdt_kwargs": {"durations": self.durations}}
        return config

    def save_nemo(self, path, *, config=None, weights=None, mode="w", members=()):
        tokenizer = TOKENIZER_MODEL + b"".join(map(_user_defined_piece, self.extra_pieces))
        files = {"./0123_tokenizer.model": tokenizer, "./0123_vocab.txt": b"", **dict(members)}
        return save_archive(path, config or self.nemo_config(), weights or torch_zip(self.weights), files, mode)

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
        config = {
            "model_type": f"parakeet_{self.heads[0]}",
            "encoder_config": encoder,
            "vocab_size": len(self.pieces) + 1,
        }
        processor = {}
        if self.contexts:
            config["model_type"] = "nemotron3_5_asr" if self.prompt else "nemotron_asr_streaming"
            encoder |= {"sliding_window": self.contexts[0][0] + 1, "default_num_lookahead_tokens": self.contexts[0][1]}
            processor["supported_num_lookahead_tokens"] = sorted(right for _, right in self.contexts)
        if self.prompt:
            config["default_prompt_id"], processor["prompt_dictionary"] = PROMPTS["auto"], PROMPTS
        vocabulary = dict(sorted((piece, index) for index, piece in enumerate(PIECES)))
        added = [{"id": index, "content": piece} for index, piece in enumerate(self.extra_pieces, len(PIECES))]
        extractor = {
            "sampling_rate": RATE,
            "feature_size": self.mels,
            "n_fft": 512,
            "win_length": 400,
            "hop_length": 160,
        }
        for name, content in {
            "config.json": config | {"durations": self.durations},
            "processor_config.json": processor | {"feature_extractor": extractor | {"preemphasis": 0.97}},
            "tokenizer.json": {"model": {"vocab": vocabulary}, "added_tokens": added},
        }.items():
            (folder / name).write_text(json.dumps(content))
        tensors = {
            _transformers_name(name, self.contexts): values.astype(dtype) for name, values in self.weights.items()
        }
        save_file(
            {name: values for name, values in tensors.items() if "featurizer" not in name}, folder / "model.safetensors"
        )
        return folder


class Weights(dict):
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

    def statistics(self, name, width):
        self.noise(name + ".running_mean", 0.2, width)
        self[name + ".running_var"] = self.random.uniform(0.5, 2, width)

    def floats(self):
        return {name: np.asarray(values, np.float32) for name, values in self.items()}


def _user_defined_piece(piece):
    """Protocol buffers add to a list by concatenation."""
    entry = bytes([0x0A, len(piece.encode())]) + piece.encode() + bytes([0x18, 4])
    return bytes([0x0A, len(entry)]) + entry


def preprocessor_config(settings):
    return {"_target_": MODULES + "AudioToMelSpectrogramPreprocessor", "dither": 0.0, "pad_to": 0} | settings


def ctc_config(width, pieces):
    return {"_target_": MODULES + "ConvASRDecoder", "feat_in": width, "num_classes": len(pieces), "vocabulary": pieces}


def save_archive(path, config, weights, files=(), mode="w"):
    members = {"./model_weights.ckpt": weights, "./model_config.yaml": yaml.safe_dump(config).encode(), **dict(files)}
    with tarfile.open(path, mode) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def _transformers_name(name, cache_aware):
    stages = ["conv_in", *(f"layers.{stage}.{kind}wise_conv" for stage in (0, 1) for kind in ("depth", "point"))]
    nemotron = [(f"pre_encode.conv.{n}", f"subsampling.{stage}") for n, stage in zip("02356", stages, strict=True)]
    for ours, theirs in [
        *(nemotron if cache_aware else []),
        ("prompt_kernel.0", "prompt_projector.linear_1"),
        ("prompt_kernel.2", "prompt_projector.linear_2"),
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
