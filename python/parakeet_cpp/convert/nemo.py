"""Reads `.nemo` archives in place."""

import gzip
import shutil
import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO, Any

import sentencepiece
import yaml

from parakeet_cpp.convert.checkpoint import Checkpoint, Setting, head_settings, parsing, section
from parakeet_cpp.convert.torch_weights import open_weights
from parakeet_cpp.errors import ModelError

# Settings that change the computation, with the values that the engine implements. The first is NeMo's default.
_SUPPORTED: dict[str, dict[str, list[object]]] = {
    "encoder": {
        "subsampling": ["dw_striding"],
        "att_context_style": ["regular"],
        "self_attention_model": ["rel_pos"],
        "att_context_size": [None, [-1, -1]],
        "causal_downsampling": [False],
        "conv_context_size": [None],
        "conv_norm_type": ["batch_norm"],
        "reduction": [None],
        "untie_biases": [True],
    },
    "preprocessor": {"log": [True], "frame_splicing": [1], "exact_pad": [False], "log_zero_guard_type": ["add"]},
}


def open_nemo(path: Path, scratch: Path, files: ExitStack) -> Checkpoint:
    """Open an archive. `files` keeps it open, and `scratch` takes a nameless unpacked copy of a compressed one."""
    with parsing("the archive"):
        archive = files.enter_context(_open_tar(files.enter_context(path.open("rb")), scratch, files))
        members = {PurePosixPath(member.name).name: member for member in archive if member.isfile()}

        def member(name: str) -> IO[bytes]:
            return archive.extractfile(members[name]) or members[name]  # type: ignore[return-value]

        config = yaml.load(member("model_config.yaml"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))  # noqa: S506
        _refuse_unsupported(config)
        tensors = open_weights(member("model_weights.ckpt"))
        if any(name.startswith(("prompt_kernel.", "transf_decoder.")) for name in tensors):
            raise ModelError("models with a language prompt or a transformer decoder are not supported")
        tokenizer = sentencepiece.SentencePieceProcessor(
            model_proto=member(PurePosixPath(config["tokenizer"]["model_path"].removeprefix("nemo:")).name).read()
        )
    with parsing("the config"):
        decoding = config.get("decoding") or {}
        durations = decoding.get("durations") or (config.get("model_defaults") or {}).get("tdt_durations") or []
        symbols = (decoding.get("greedy") or {}).get("max_symbols") or 10
        pieces = [tokenizer.id_to_piece(index) for index in range(tokenizer.get_piece_size())]
        settings = _front_end(config["preprocessor"]) | _encoder(config["encoder"])
        settings |= head_settings(tensors, pieces, [int(frames) for frames in durations], int(symbols))
        if "joint" in config:
            settings |= section("joint", activation=str(config["joint"]["jointnet"].get("activation", "relu")))
    return Checkpoint(settings, tensors)


def _open_tar(file: IO[bytes], scratch: Path, files: ExitStack) -> tarfile.TarFile:
    if file.read(2) == b"\x1f\x8b":
        # Tensors are not read in the archive's order, and gzip can only start over.
        file.seek(0)
        copy = files.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
        shutil.copyfileobj(gzip.GzipFile(fileobj=file, mode="rb"), copy)
        file = copy
    file.seek(0)
    try:
        return tarfile.open(fileobj=file, mode="r:")
    except tarfile.ReadError as error:
        raise ModelError("neither a GGUF file nor a .nemo archive") from error


def _refuse_unsupported(config: dict[str, Any]) -> None:
    encoder = str((config.get("encoder") or {}).get("_target_", "missing")).rpartition(".")[2]
    if encoder != "ConformerEncoder":
        raise ModelError(f"only FastConformer models are supported, and this one's encoder is {encoder}")
    if "tokenizer" not in config or config["tokenizer"].get("type", "bpe") != "bpe":
        raise ModelError("only models with one SentencePiece tokenizer are supported")
    for part, settings in _SUPPORTED.items():
        for name, supported in settings.items():
            if (value := config[part].get(name, supported[0])) not in supported:
                raise ModelError(f"models with {part}.{name} = {value} are not supported")


def _front_end(config: dict[str, Any]) -> dict[str, Setting]:
    rate = int(config.get("sample_rate", 16000))
    window = int(config.get("window_size", 0.02) * rate)
    return section(
        "preprocessor",
        sample_rate=rate,
        n_mels=int(config["features"]),
        n_fft=int(config.get("n_fft") or 1 << (window - 1).bit_length()),
        win_length=window,
        hop_length=int(config.get("window_stride", 0.01) * rate),
        preemph=float(config.get("preemph", 0.97) or 0),
        mag_power=float(config.get("mag_power", 2)),
        log_zero_guard=float(config.get("log_zero_guard_value", 2**-24)),
        normalize=str(config.get("normalize", "per_feature") or "NA"),
    )


def _encoder(config: dict[str, Any]) -> dict[str, Setting]:
    width = int(config["d_model"])
    channels = int(config.get("subsampling_conv_channels", -1))
    return section(
        "encoder",
        d_model=width,
        n_layers=int(config["n_layers"]),
        n_heads=int(config.get("n_heads", 4)),
        ff_dim=int(width * config.get("ff_expansion_factor", 4)),
        conv_kernel=int(config.get("conv_kernel_size", 31)),
        subsampling_factor=int(config.get("subsampling_factor", 4)),
        subsampling_conv_channels=width if channels < 0 else channels,
        xscaling=bool(config.get("xscaling", True)),
    )
