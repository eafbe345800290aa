"""Reads PyTorch's two formats without running any of the file's code."""

import io
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from parakeet_cpp.convert.checkpoint import Tensor
from parakeet_cpp.errors import ModelError

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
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

    def persistent_load(self, pid: tuple[str, ...]) -> tuple[str, str]:
        return pid[1], pid[2]


def open_weights(file: IO[bytes]) -> dict[str, Tensor]:
    """List the tensors of a saved state dictionary."""
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    views, storage = _open_zip(file) if is_zip else _open_legacy(file)

    def tensor(view: _View) -> Tensor:
        def read() -> NDArray[Any]:
            kind, key = view.storage
            dtype = _STORAGE_TYPES[kind]
            strides = [stride * dtype.itemsize for stride in view.strides]
            # Unlike as_strided, this constructor checks that the view stays inside its storage.
            return np.ndarray(view.shape, dtype, storage(key), view.offset * dtype.itemsize, strides)

        return Tensor(tuple(map(int, view.shape)), read)

    return {str(name): tensor(view) for name, view in views.items()}


def _open_zip(file: IO[bytes]) -> tuple[dict[str, _View], Callable[[str], bytes]]:
    archive = zipfile.ZipFile(file)
    prefix = archive.namelist()[0].partition("/")[0]
    with archive.open(f"{prefix}/data.pkl") as index:
        return _Unpickler(index).load(), lambda key: archive.read(f"{prefix}/data/{key}")


def _open_legacy(file: IO[bytes]) -> tuple[dict[str, _View], Callable[[str], bytes]]:
    """Before version 1.6, torch wrote five pickles and then each storage after its number of elements."""
    if _Unpickler(file).load() != _LEGACY_MAGIC:
        raise ModelError("the weights are in neither of PyTorch's formats")
    _version, _system, views, keys = (_Unpickler(file).load() for _ in range(4))
    kinds = {key: kind for kind, key in (view.storage for view in views.values())}
    places = {}
    for key in keys:
        size = int.from_bytes(file.read(8), "little") * _STORAGE_TYPES[kinds[key]].itemsize
        places[key] = file.tell(), size
        file.seek(size, io.SEEK_CUR)

    def storage(key: str) -> bytes:
        start, size = places[key]
        file.seek(start)
        return file.read(size)

    return views, storage
