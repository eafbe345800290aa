"""Reads a GGUF file back, to give it another weight type."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGMLQuantizationType, GGUFReader, ReaderTensor
from numpy.typing import NDArray

from parakeet_cpp import _native
from parakeet_cpp.convert.checkpoint import Checkpoint, Setting, Tensor, parsing
from parakeet_cpp.convert.conditioning import PRECISE_SUFFIX

SHAPE_PREFIX = "parakeet.shape."


def open_gguf(path: Path) -> Checkpoint:
    """Open one of our files or one of parakeet.cpp's."""
    _native.Engine(os.fsencode(path), "cpu", 1)  # For its thorough checks.
    with parsing("the file"):
        reader = GGUFReader(path)
        stored = {key: field.contents() for key, field in reader.fields.items()}
        settings: dict[str, Setting] = {
            key: value
            for key, value in stored.items()
            if key.startswith(("parakeet.", "general.name", "general.license")) and not key.startswith(SHAPE_PREFIX)
        }
        tensors = dict(_named_tensor(path, tensor, stored) for tensor in reader.tensors)
    for name in [name for name in tensors if name.endswith(PRECISE_SUFFIX)]:
        tensors[name.removesuffix(PRECISE_SUFFIX)] = tensors.pop(name)
    return Checkpoint(settings, tensors)


def _named_tensor(path: Path, tensor: ReaderTensor, stored: dict[str, Any]) -> tuple[str, Tensor]:
    name, kind = tensor.name, tensor.tensor_type.name.lower()
    shape = tuple(int(size) for size in reversed(tensor.shape))
    if tensor.tensor_type == GGMLQuantizationType.I8:
        name, _, kind = name.rpartition(".")
        shape = tuple(stored[SHAPE_PREFIX + name])
    offset, size = tensor.data_offset, tensor.n_bytes

    def read() -> NDArray[Any]:
        encoded = np.fromfile(path, np.uint8, size, offset=offset)
        return _native.decode_matrix(kind, encoded, shape[0], math.prod(shape[1:])).reshape(shape)

    return name, Tensor(shape, read)
