"""Rewrites a network into an equal one that loses less to quantisation."""

import re

import numpy as np
from numpy.typing import NDArray

from parakeet_cpp.convert.checkpoint import Tensor

_EXPANSION = re.compile(r"(encoder\.layers\.\d+\.)(feed_forward\d)\.linear1\.weight")
_JOINT_OUTPUT = re.compile(r"joint\.joint_net\.\d\.weight")
_WIDEST_BALANCE = 16
PRECISE_SUFFIX = "_precise"


def conditioned(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Move each feed-forward norm's bias behind the matrix, and even out that matrix's columns against the gain.

    Those biases are far larger than the signal, so they would take most of the eight bits of the inputs.
    """
    result = dict(tensors)
    for match in filter(None, map(_EXPANSION.fullmatch, tensors)):
        result |= _folded(tensors, f"{match[1]}norm_{match[2]}.", f"{match[1]}{match[2]}.linear1.")
    # The engine computes the leading logits again from this copy.
    return result | {name + PRECISE_SUFFIX: tensors[name] for name in filter(_JOINT_OUTPUT.fullmatch, tensors)}


def _folded(tensors: dict[str, Tensor], norm: str, linear: str) -> dict[str, Tensor]:
    matrix, gain, shift = tensors[linear + "weight"], tensors[norm + "weight"], tensors[norm + "bias"]
    small: dict[str, NDArray[np.float32]] = {}

    def weights() -> NDArray[np.float32]:
        values = np.ascontiguousarray(matrix.read(), np.float32)
        if not small:
            bias = np.einsum("oi,i->o", values, np.asarray(shift.read(), np.float32), dtype=np.float64)
            if linear + "bias" in tensors:
                bias += np.asarray(tensors[linear + "bias"].read(), np.float32)
            columns = np.sqrt(np.einsum("oi,oi->i", values, values)) + np.float32(1e-20)
            small["bias"] = bias.astype(np.float32)
            small["balance"] = np.sqrt(np.clip(columns / columns.mean(), 1 / _WIDEST_BALANCE, _WIDEST_BALANCE))
        return values / small["balance"]

    def derived(name: str) -> NDArray[np.float32]:
        if not small:
            weights()
        return small[name]

    return {
        linear + "weight": Tensor(matrix.shape, weights),
        linear + "bias": Tensor(matrix.shape[:1], lambda: derived("bias")),
        norm + "weight": Tensor(gain.shape, lambda: np.asarray(gain.read(), np.float32) * derived("balance")),
        norm + "bias": Tensor(shift.shape, lambda: np.zeros(shift.shape, np.float32)),
    }
