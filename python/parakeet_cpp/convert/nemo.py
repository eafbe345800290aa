"""Reads `.nemo` archives in place."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Any

import sentencepiece

from parakeet_cpp.convert.archive import open_members, read_yaml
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
from parakeet_cpp.convert.quartznet import quartznet
from parakeet_cpp.convert.torch_weights import open_weights
from parakeet_cpp.errors import ModelError

# Settings that change the computation, with the values that the engine implements. The first is NeMo's default.
_CONFORMER: dict[str, list[object]] = {
    "subsampling": ["dw_striding"],
    "att_context_style": ["regular", "chunked_limited"],
    "self_attention_model": ["rel_pos", "rel_pos_local_attn"],
    "conv_norm_type": ["batch_norm", "layer_norm"],
    "conv_context_style": ["regular"],
    "reduction": [None],
    "untie_biases": [True],
}
_PREPROCESSOR: dict[str, list[object]] = {
    "log": [True],
    "frame_splicing": [1],
    "exact_pad": [False],
    "log_zero_guard_type": ["add"],
}


def open_nemo(path: Path, scratch: Path, files: ExitStack) -> Checkpoint:
    """Open an archive. `files` keeps it open, and `scratch` takes a nameless unpacked copy of a compressed one."""
    with parsing("the archive"):
        member = open_members(path, scratch, files)
        config = read_yaml(member("model_config.yaml"))
        config = {name: _flattened(part) for name, part in config.items()}
        tensors = open_weights(member("model_weights.ckpt"))
        if any(name.startswith("transf_decoder.") for name in tensors):
            raise ModelError("models with a transformer decoder are not supported")
        settings, tensors = _encoder(config.get("encoder") or {}, tensors)
        pieces = _pieces(config, member)
    with parsing("the config"):
        decoding, defaults = config.get("decoding") or {}, config.get("model_defaults") or {}
        durations = decoding.get("durations") or defaults.get("tdt_durations") or []
        symbols = (decoding.get("greedy") or {}).get("max_symbols") or 10
        settings |= _front_end(config["preprocessor"])
        settings |= head_settings(tensors, pieces, [int(frames) for frames in durations], int(symbols))
        if "joint" in config:
            settings |= section("joint", activation=str(config["joint"]["jointnet"].get("activation", "relu")))
        if "prompt_kernel.0.weight" in tensors:
            prompts = defaults["prompt_dictionary"]
            settings |= prompt_settings(tensors, prompts, "auto" if "auto" in prompts else next(iter(prompts)))
    return Checkpoint(settings, tensors)


def _flattened(part: Any) -> Any:  # noqa: ANN401
    """Configs from 2020 name a module's class as `cls`, and nest its settings under `params`."""
    if isinstance(part, dict) and "params" in part:
        return {"_target_": part.get("cls"), **part, **part["params"]}
    return part


def _pieces(config: dict[str, Any], member: Callable[[str], IO[bytes]]) -> list[str]:
    if "tokenizer" not in config:
        labels = (config.get("decoder") or {}).get("vocabulary") or config["labels"]
        return [str(label).replace(" ", "\u2581") for label in labels]
    if config["tokenizer"].get("type", "bpe") != "bpe":
        raise ModelError("only models with characters or one SentencePiece tokenizer are supported")
    name = PurePosixPath(config["tokenizer"]["model_path"].removeprefix("nemo:")).name
    tokenizer = sentencepiece.SentencePieceProcessor()
    tokenizer.LoadFromSerializedProto(member(name).read())  # The constructor would pass over an empty file.
    return [tokenizer.id_to_piece(index) for index in range(tokenizer.get_piece_size())]


def _front_end(config: dict[str, Any]) -> dict[str, Setting]:
    refuse_unsupported("preprocessor", config, _PREPROCESSOR)
    rate = int(config.get("sample_rate", 16000))
    window = int(float(config.get("window_size", 0.02)) * rate)
    return section(
        "preprocessor",
        sample_rate=rate,
        n_mels=int(config["features"]),
        n_fft=int(config.get("n_fft") or 1 << (window - 1).bit_length()),
        win_length=window,
        hop_length=int(float(config.get("window_stride", 0.01)) * rate),
        preemph=float(config.get("preemph", 0.97) or 0),
        mag_power=float(config.get("mag_power", 2)),
        log_zero_guard=float(config.get("log_zero_guard_value", 2**-24)),
        normalize=str(config.get("normalize", "per_feature") or "NA"),
    )


def _encoder(config: dict[str, Any], tensors: dict[str, Tensor]) -> tuple[dict[str, Setting], dict[str, Tensor]]:
    kind = str(config.get("_target_", "missing")).rpartition(".")[2]
    if kind == "ConvASREncoder":
        return quartznet(config, tensors)
    if kind != "ConformerEncoder":
        raise ModelError(f"only FastConformer and QuartzNet models are supported, and this one's encoder is {kind}")
    return _conformer(config) | _attention(config), tensors


def _conformer(config: dict[str, Any]) -> dict[str, Setting]:
    width, taps = int(config["d_model"]), int(config.get("conv_kernel_size", 31))
    channels = int(config.get("subsampling_conv_channels", -1))
    causal: list[object] = ["causal", [taps - 1, 0]]
    sized: dict[str, list[object]] = {"feat_out": [-1, width], "conv_context_size": [None, [taps // 2] * 2, *causal]}
    refuse_unsupported("encoder", config, _CONFORMER | sized)
    return section(
        "encoder",
        d_model=width,
        n_layers=int(config["n_layers"]),
        n_heads=int(config.get("n_heads", 4)),
        ff_dim=int(width * float(config.get("ff_expansion_factor", 4))),
        conv_kernel=taps,
        conv_causal=config.get("conv_context_size") in causal,
        conv_norm_type=config.get("conv_norm_type", "batch_norm"),
        subsampling_factor=int(config.get("subsampling_factor", 4)),
        subsampling_conv_channels=width if channels < 0 else channels,
        causal_downsampling=bool(config.get("causal_downsampling")),
        xscaling=bool(config.get("xscaling", True)),
    )


def _attention(config: dict[str, Any]) -> dict[str, Setting]:
    sizes = config.get("att_context_size") or [-1, -1]
    contexts = sizes if isinstance(sizes[0], list) else [sizes]
    if config.get("self_attention_model") != "rel_pos_local_attn":
        return attention_settings(config.get("att_context_style", "regular"), contexts) if sizes != [-1, -1] else {}
    # With unequal sides, NeMo's local attention is not a plain band.
    refuse_unsupported("encoder", config, {"att_context_size": [[max(contexts[0])] * 2]})
    return attention_settings("regular", contexts) | section(
        "encoder",
        global_tokens=int(config.get("global_tokens", 0)),
        global_tokens_spacing=int(config.get("global_tokens_spacing", 1)),
    )
