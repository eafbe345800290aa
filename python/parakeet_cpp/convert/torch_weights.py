"""Reads PyTorch's zip format without running any of the file's code."""

import pickle
import zipfile
from collections import OrderedDict
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from parakeet_cpp.convert.checkpoint import Tensor
from parakeet_cpp.errors import ModelError

_STORAGE_TYPES: dict[str, np.dtype[Any]] = {
    "FloatStorage": np.dtype("<f4"),
    "HalfStorage": np.dtype("<f2"),
    "BFloat16Storage": np.dtype(ml_dtypes.bfloat16),
    "LongStorage": np.dtype("<i8"),
}


class _View(NamedTuple):
    storage: tuple[str, str]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _View(*arguments[:4])
        if module == "torch" and name in _STORAGE_TYPES:
            return name
        raise ModelError(f"the weights' pickle names {module}.{name}, which tensors do not need")

    def persistent_load(self, pid: tuple[str, str, str, str, int]) -> tuple[str, str]:
        return pid[1], pid[2]


def open_weights(file: IO[bytes]) -> dict[str, Tensor]:
    """List the tensors of a saved state dictionary."""
    archive = zipfile.ZipFile(file)
    prefix = archive.namelist()[0].partition("/")[0]
    with archive.open(f"{prefix}/data.pkl") as index:
        views: dict[str, _View] = _Unpickler(index).load()

    def tensor(view: _View) -> Tensor:
        def read() -> NDArray[Any]:
            kind, key = view.storage
            dtype = _STORAGE_TYPES[kind]
            strides = [stride * dtype.itemsize for stride in view.strides]
            # Unlike as_strided, this constructor checks that the view stays inside its storage.
            return np.ndarray(
                view.shape, dtype, archive.read(f"{prefix}/data/{key}"), view.offset * dtype.itemsize, strides
            )

        return Tensor(tuple(map(int, view.shape)), read)

    return {str(name): tensor(view) for name, view in views.items()}
