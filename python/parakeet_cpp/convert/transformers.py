"""Reads folders in the transformers layout."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (It teaches NumPy bfloat16.)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from parakeet_cpp.convert.checkpoint import (
    Checkpoint,
    Setting,
    Tensor,
    attention_settings,
    head_settings,
    parsing,
    prompt_settings,
    refuse_unsupported,
    section,
)
from parakeet_cpp.errors import MissingFileError, ModelError

_CACHE_AWARE_TYPES = ("nemotron_asr_streaming", "nemotron3_5_asr")
_MODEL_TYPES = ("parakeet_ctc", "parakeet_rnnt", "parakeet_tdt", *_CACHE_AWARE_TYPES)
# For a folder without a processor config.
_USUAL_EXTRACTOR = {"sampling_rate": 16000, "n_fft": 512, "win_length": 400, "hop_length": 160, "preemphasis": 0.97}
_LARGEST_FRONT_END = {"feature_size": 1024, "n_fft": 8192, "win_length": 8192}  # The engine's.
_ENCODER: dict[str, list[object]] = {
    "hidden_act": ["silu"],
    "subsampler_hidden_act": ["relu"],
    "subsampling_conv_kernel_size": [3],
    "subsampling_conv_stride": [2],
}
_NEMO_NAMES = {
    "subsampling.conv_in.": "pre_encode.conv.0.",
    **{
        f"subsampling.layers.{stage}.{kind}_conv.": f"pre_encode.conv.{3 * stage + index}."
        for stage in range(3)
        for index, kind in [(2, "depthwise"), (3, "pointwise")]
    },
    "prompt_projector.linear_1.": "prompt_kernel.0.",
    "prompt_projector.linear_2.": "prompt_kernel.2.",
    "subsampling.layers.": "pre_encode.conv.",
    "subsampling.linear.": "pre_encode.out.",
    ".conv.norm.": ".conv.batch_norm.",
    ".relative_k_proj.": ".linear_pos.",
    ".q_proj.": ".linear_q.",
    ".k_proj.": ".linear_k.",
    ".v_proj.": ".linear_v.",
    ".o_proj.": ".linear_out.",
    "self_attn.bias_": "self_attn.pos_bias_",
    "decoder.embedding.": "decoder.prediction.embed.",
    "decoder.lstm.": "decoder.prediction.dec_rnn.lstm.",
    "decoder.decoder_projector.": "joint.pred.",
    "encoder_projector.": "joint.enc.",
    "joint.head.": "joint.joint_net.2.",
    "ctc_head.": "decoder.decoder_layers.0.",
}


def check_model_type(config_path: Path) -> None:
    """Refuse another kind of model, which the config alone shows."""
    with parsing(config_path.name):
        kind = json.loads(config_path.read_bytes()).get("model_type")
    if kind not in _MODEL_TYPES:
        raise ModelError(f"models of type '{kind}' are not supported, only {', '.join(_MODEL_TYPES)}")


def open_transformers(folder: Path) -> Checkpoint:
    """Open a folder with a config, a tokenizer, safetensors and usually a processor config."""
    check_model_type(_existing(folder, "config.json"))
    config = _read_json(folder, "config.json")
    processor = _optional_json(folder, "processor_config.json")
    tensors = _tensors(folder)
    with parsing("tokenizer.json"):
        pieces = _pieces(_read_json(folder, "tokenizer.json"))
    with parsing("the config"):
        usual = _USUAL_EXTRACTOR | {"feature_size": config["encoder_config"].get("num_mel_bins", 80)}
        extractor = usual | (processor.get("feature_extractor") or _optional_json(folder, "preprocessor_config.json"))
        settings = _front_end(extractor) | _encoder(config["encoder_config"])
        settings |= head_settings(
            tensors,
            pieces[: config["vocab_size"] - 1],
            config.get("durations", []),
            config.get("max_symbols_per_step", 10),
        )
        settings |= section("joint", activation=config["hidden_act"]) if "hidden_act" in config else {}
        if config["model_type"] in _CACHE_AWARE_TYPES:
            settings |= _cache_aware(config["encoder_config"], processor)
        if "prompt_kernel.0.weight" in tensors:
            prompts = processor["prompt_dictionary"]
            names = {index: name for name, index in prompts.items()}
            settings |= prompt_settings(tensors, prompts, names[config["default_prompt_id"]])
        for name, largest in _LARGEST_FRONT_END.items():
            if not 1 <= extractor[name] <= largest:
                raise ModelError(f"the feature extractor's {name} is {extractor[name]}, outside 1 to {largest}")
        window = np.hanning(extractor["win_length"])
        bank = slaney_filters(extractor["feature_size"], extractor["n_fft"], extractor["sampling_rate"])
    tensors["preprocessor.featurizer.window"] = Tensor(window.shape, lambda: window)
    tensors["preprocessor.featurizer.fb"] = Tensor(bank.shape, lambda: bank)
    return Checkpoint(settings, tensors)


def slaney_filters(mels: int, fft_size: int, rate: int) -> NDArray[np.float64]:
    """Return triangles of equal area on Slaney's scale: linear up to 1 kHz, which is 15 mels, and logarithmic above."""
    knee_hertz, knee_mels, log_step = 1000, 15, np.log(6.4) / 27
    points = np.linspace(0, knee_mels + np.log(rate / 2 / knee_hertz) / log_step, mels + 2)
    corners = knee_hertz * np.where(points < knee_mels, points / knee_mels, np.exp((points - knee_mels) * log_step))
    bins = np.fft.rfftfreq(fft_size, 1 / rate)
    triangles = [corners[mel : mel + 3] for mel in range(mels)]
    return np.array([np.interp(bins, corner, [0, 2 / (corner[2] - corner[0]), 0]) for corner in triangles])


def _existing(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise MissingFileError(f"the folder has no {name}")
    return folder / name


def _read_json(folder: Path, name: str) -> Any:  # noqa: ANN401
    path = _existing(folder, name)
    with parsing(path.name):
        return json.loads(path.read_bytes())


def _optional_json(folder: Path, name: str) -> Any:  # noqa: ANN401
    return _read_json(folder, name) if (folder / name).is_file() else {}


def _pieces(tokenizer: dict[str, Any]) -> list[str]:
    ids = tokenizer["model"]["vocab"]
    pieces = {ids[piece]: piece for piece in ids} if isinstance(ids, dict) else dict(enumerate(row[0] for row in ids))
    pieces |= {token["id"]: token["content"] for token in tokenizer.get("added_tokens", [])}
    return [pieces[index] for index in sorted(pieces)]


def _tensors(folder: Path) -> dict[str, Tensor]:
    tensors = {}
    for path in sorted(folder.glob("model-*-of-*.safetensors")) or [_existing(folder, "model.safetensors")]:
        with parsing(path.name), safe_open(path, "numpy") as file:
            for stored in file.keys():  # noqa: SIM118
                name = stored
                for theirs, ours in _NEMO_NAMES.items():
                    name = name.replace(theirs, ours)
                tensors[name] = Tensor(tuple(file.get_slice(stored).get_shape()), partial(_read_tensor, path, stored))
    return tensors


def _read_tensor(path: Path, name: str) -> NDArray[Any]:
    # The file is mapped, so keeping it open would keep all that was read resident.
    with safe_open(path, "numpy") as file:
        return np.asarray(file.get_tensor(name))


def _front_end(extractor: dict[str, Any]) -> dict[str, Setting]:
    return section(
        "preprocessor",
        sample_rate=int(extractor["sampling_rate"]),
        n_mels=int(extractor["feature_size"]),
        n_fft=int(extractor["n_fft"]),
        win_length=int(extractor["win_length"]),
        hop_length=int(extractor["hop_length"]),
        preemph=float(extractor.get("preemphasis") or 0),
        normalize="per_feature",
    )


def _cache_aware(config: dict[str, Any], processor: dict[str, Any]) -> dict[str, Setting]:
    rights = dict.fromkeys(
        [config["default_num_lookahead_tokens"], *processor.get("supported_num_lookahead_tokens", [])]
    )
    return (
        attention_settings("chunked_limited", [[config["sliding_window"] - 1, right] for right in rights])
        | section("encoder", causal_downsampling=True, conv_causal=True, conv_norm_type="layer_norm")
        | section("preprocessor", normalize="NA")
    )


def _encoder(config: dict[str, Any]) -> dict[str, Setting]:
    refuse_unsupported("encoder_config", config, _ENCODER)
    return section(
        "encoder",
        d_model=int(config["hidden_size"]),
        n_layers=int(config["num_hidden_layers"]),
        n_heads=int(config["num_attention_heads"]),
        ff_dim=int(config["intermediate_size"]),
        conv_kernel=int(config["conv_kernel_size"]),
        subsampling_factor=int(config["subsampling_factor"]),
        subsampling_conv_channels=int(config["subsampling_conv_channels"]),
        xscaling=bool(config.get("scale_input", True)),
    )
