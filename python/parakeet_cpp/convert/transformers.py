"""Reads folders in the transformers layout."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (It teaches NumPy bfloat16.)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from parakeet_cpp.convert.checkpoint import Checkpoint, Setting, Tensor, head_settings, parsing, section
from parakeet_cpp.errors import MissingFileError, ModelError

_MODEL_TYPES = ("parakeet_ctc", "parakeet_rnnt", "parakeet_tdt")
_NEMO_NAMES = {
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
    """Open a folder with a config, a processor config, a tokenizer and safetensors."""
    check_model_type(_first_present(folder, "config.json"))
    config = _read_json(folder, "config.json")
    processor = _read_json(folder, "preprocessor_config.json", "processor_config.json")
    tensors = _tensors(folder)
    with parsing("tokenizer.json"):
        ids = _read_json(folder, "tokenizer.json")["model"]["vocab"]
        pieces = sorted(ids, key=ids.__getitem__) if isinstance(ids, dict) else [piece for piece, _ in ids]
    with parsing("the config"):
        extractor = processor.get("feature_extractor", processor)
        settings = _front_end(extractor) | _encoder(config["encoder_config"])
        settings |= head_settings(
            tensors,
            pieces[: config["vocab_size"] - 1],
            config.get("durations", []),
            config.get("max_symbols_per_step", 10),
        )
        settings |= section("joint", activation=config["hidden_act"]) if "hidden_act" in config else {}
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


def _first_present(folder: Path, *names: str) -> Path:
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise MissingFileError(f"the folder has no {' or '.join(names)}")


def _read_json(folder: Path, *names: str) -> Any:  # noqa: ANN401
    path = _first_present(folder, *names)
    with parsing(path.name):
        return json.loads(path.read_bytes())


def _tensors(folder: Path) -> dict[str, Tensor]:
    tensors = {}
    for path in sorted(folder.glob("model-*-of-*.safetensors")) or [_first_present(folder, "model.safetensors")]:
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


def _encoder(config: dict[str, Any]) -> dict[str, Setting]:
    if (activation := config.get("hidden_act", "silu")) != "silu":
        raise ModelError(f"an encoder with '{activation}' is not supported")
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
