"""Turns NeMo's ConvASREncoder into the engine's QuartzNet, with its batch norms folded away."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from parakeet_cpp.convert.checkpoint import Setting, Tensor, refuse_unsupported, section
from parakeet_cpp.errors import ModelError

_NORM_EPSILON = 1e-3
_ENCODER: dict[str, list[object]] = {
    "activation": ["relu"],
    "normalization_mode": ["batch"],
    "residual_mode": ["add"],
    "conv_mask": [True],
    "frame_splicing": [1],
    "quantize": [False],
}
_BLOCK: dict[str, list[object]] = {
    "residual_dense": [False],
    "residual_mode": ["add"],
    "groups": [1],
    "heads": [-1],
    "se": [False],
    "kernel_size_factor": [1],
    "future_context": [-1],
}


def quartznet(config: dict[str, Any], stored: dict[str, Tensor]) -> tuple[dict[str, Setting], dict[str, Tensor]]:
    """Return the encoder's settings, and the model's tensors with the encoder's under their new names."""
    refuse_unsupported("encoder", config, _ENCODER)
    blocks = config["jasper"]
    settings = section("encoder", type="quartznet", stride=int(blocks[0]["stride"][0]), n_blocks=len(blocks))
    tensors = {name: tensor for name, tensor in stored.items() if not name.startswith("encoder.")}
    for index, block in enumerate(blocks):
        _check_block(index, block)
        settings |= section(
            f"encoder.blocks.{index}",
            channels=int(block["filters"]),
            taps=int(block["kernel"][0]),
            repeats=int(block["repeat"]),
            dilation=int(block["dilation"][0]),
        )
        theirs, ours = f"encoder.encoder.{index}", f"encoder.blocks.{index}"
        # NeMo numbers a block's modules in a row: convolutions, norm, activation, dropout.
        module = 0
        for repeat in range(block["repeat"]):
            if block.get("separable"):
                tensors[f"{ours}.{repeat}.depthwise_conv.weight"] = stored[f"{theirs}.mconv.{module}.conv.weight"]
                module += 1
            tensors |= _folded(stored, f"{theirs}.mconv", module, f"{ours}.{repeat}.pointwise_conv1")
            module += 4
        if block["residual"]:
            tensors |= _folded(stored, f"{theirs}.res.0", 0, f"{ours}.out")
    return settings, tensors


def _check_block(index: int, block: dict[str, Any]) -> None:
    name = f"encoder.jasper.{index}"
    refuse_unsupported(name, block, _BLOCK)
    if index > 0 or block["repeat"] > 1:
        refuse_unsupported(name, block, {"stride": [[1]]})
    if not block.get("separable") and block["kernel"] != [1]:
        raise ModelError(f"models with {name}.separable = False, such as Jasper, are not supported")


def _folded(stored: dict[str, Tensor], modules: str, index: int, name: str) -> dict[str, Tensor]:
    matrix = stored[f"{modules}.{index}.conv.weight"]
    gain, shift, mean, variance = (
        stored[f"{modules}.{index + 1}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
    )

    def scale() -> NDArray[np.float64]:
        return np.asarray(
            np.asarray(gain.read(), np.float64) / np.sqrt(np.asarray(variance.read(), np.float64) + _NORM_EPSILON)
        )

    return {
        f"{name}.weight": Tensor(matrix.shape, lambda: matrix.read() * scale()[:, None, None]),
        f"{name}.bias": Tensor(shift.shape, lambda: shift.read() - mean.read() * scale()),
    }
