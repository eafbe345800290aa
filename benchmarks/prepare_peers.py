"""Builds the peers' models. It runs in their environment: prepare_peers.py FOLDER.

FOLDER holds parakeet-tdt-0.6b-v3 as `f32.gguf`, whose tensors have NeMo's names. This adds `v3.nemo`, and `onnx/`, the
fastest ONNX Runtime export that we know: every matmul of the conformer layers in int8, with a scale per output.
"""

import json
import sys
import tempfile
from pathlib import Path

import onnx
import torch
from gguf import GGUFReader
from nemo.collections.asr.models import EncDecRNNTBPEModel
from omegaconf import OmegaConf
from onnxruntime.quantization import QuantType, quantize_dynamic
from sentencepiece.sentencepiece_model_pb2 import ModelProto

DURATIONS = [0, 1, 2, 3, 4]


def module(name: str, **settings: object) -> dict[str, object]:
    """Describe one of NeMo's modules."""
    return {"_target_": f"nemo.collections.asr.modules.{name}", **settings}


def save_tokenizer(pieces: list[str], folder: Path) -> None:
    """Write a tokenizer that can decode, which is all that recognition needs."""
    tokenizer = ModelProto(trainer_spec={"model_type": "BPE", "bos_id": -1, "eos_id": -1})
    for piece in pieces:
        tokenizer.pieces.add(piece=piece, type="UNKNOWN" if piece == "<unk>" else "NORMAL")
    (folder / "tokenizer.model").write_bytes(tokenizer.SerializeToString())
    for name in ("vocab.txt", "tokenizer.vocab"):
        (folder / name).write_text("\n".join(pieces), encoding="utf-8")


def build_nemo(reader: GGUFReader, tokenizer: Path) -> EncDecRNNTBPEModel:
    """Load the weights into NeMo's own classes."""
    shape = {"feat_in": 128, "n_layers": 24, "d_model": 1024, "n_heads": 8, "conv_kernel_size": 9}
    subsampling = {"subsampling": "dw_striding", "subsampling_factor": 8, "subsampling_conv_channels": 256}
    joint = {"joint_hidden": 640, "activation": "relu", "dropout": 0.1}
    config = {
        "sample_rate": 16000,
        "tokenizer": {"dir": str(tokenizer), "type": "bpe"},
        "model_defaults": {"enc_hidden": 1024, "pred_hidden": 640},
        "preprocessor": module(
            "AudioToMelSpectrogramPreprocessor", window_size=0.025, features=128, dither=0.0, pad_to=0
        ),
        "encoder": module("ConformerEncoder", **shape, **subsampling, use_bias=False, xscaling=False),
        "decoder": module("RNNTDecoder", prednet={"pred_hidden": 640, "pred_rnn_layers": 2}),
        "joint": module("RNNTJoint", jointnet=joint, num_extra_outputs=len(DURATIONS)),
        "decoding": {"strategy": "greedy_batch", "model_type": "tdt", "durations": DURATIONS, "greedy": {}, "beam": {}},
        "loss": {"loss_name": "tdt", "tdt_kwargs": {"durations": DURATIONS}},
    }
    model = EncDecRNNTBPEModel(OmegaConf.create(config))
    state = model.state_dict()
    for tensor in reader.tensors:
        state.pop(tensor.name).view(-1).copy_(torch.tensor(tensor.data).view(-1))
    if missing := [name for name in state if not name.endswith("num_batches_tracked")]:
        raise SystemExit(f"no weights for {missing}")
    return model.eval()


class PointwiseAsLinear(torch.nn.Module):
    """Exports a 1x1 convolution as a matmul, for which ONNX Runtime has much faster int8 kernels."""

    def __init__(self, convolution: torch.nn.Conv1d) -> None:
        super().__init__()
        self.matrix = torch.nn.Parameter(convolution.weight[:, :, 0].T.contiguous())

    def forward(self, channels_first: torch.Tensor) -> torch.Tensor:
        """Apply it."""
        return (channels_first.transpose(1, 2) @ self.matrix).transpose(1, 2)


def export_onnx(model: EncDecRNNTBPEModel, pieces: list[str], folder: Path, scratch: Path) -> None:
    """Write the files that onnx-asr loads."""
    for layer in model.encoder.layers:
        layer.conv.pointwise_conv1 = PointwiseAsLinear(layer.conv.pointwise_conv1)
        layer.conv.pointwise_conv2 = PointwiseAsLinear(layer.conv.pointwise_conv2)
    model.export(str(scratch / "model.onnx"))
    folder.mkdir(exist_ok=True)
    for name in ("encoder", "decoder_joint"):
        exported = scratch / f"{name}-model.onnx"
        nodes = onnx.load(exported, load_external_data=False).graph.node
        quantize_dynamic(
            exported,
            folder / f"{name}-model.int8.onnx",
            op_types_to_quantize=["MatMul", "LSTM"],
            nodes_to_exclude=[node.name for node in nodes if "pre_encode" in node.name],
            weight_type=QuantType.QInt8,
            per_channel=True,
        )
    lines = [f"{piece} {index}\n" for index, piece in enumerate([*pieces, "<blk>"])]
    (folder / "vocab.txt").write_text("".join(lines), encoding="utf-8")
    (folder / "config.json").write_text(json.dumps({"features_size": 128, "subsampling_factor": 8}))


def main(folder: Path) -> None:
    """Build both."""
    reader = GGUFReader(folder / "f32.gguf")
    pieces = reader.fields["parakeet.tokenizer.pieces"].contents()
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        save_tokenizer(pieces, Path(scratch))
        model = build_nemo(reader, Path(scratch))
        model.save_to(str(folder / "v3.nemo"))
        export_onnx(model, pieces, folder / "onnx", Path(scratch))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
