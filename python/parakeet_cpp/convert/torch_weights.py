"""Reads PyTorch's two formats without running any of the file's code."""

import io
import math
import pickle
import pickletools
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
_LONGEST_PICKLE = 1 << 22
_LARGEST_TUPLE = 1000
_MOST_DIMENSIONS = 8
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
            return lambda: OrderedDict()  # noqa: PLW0108 (With an argument, a few bytes could copy a great deal.)
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _View(*arguments[:4])
        if module == "torch" and name in _STORAGE_TYPES:
            return name
        raise ModelError(f"the weights' pickle names {module}.{name}, which tensors do not need")

    def persistent_load(self, pid: tuple[str, ...]) -> tuple[str, str]:
        return _text(pid[1]), _text(pid[2])


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"a {type(value).__name__} stands for a name")
    return value


def _unpickle(file: IO[bytes]) -> Any:  # noqa: ANN401
    """Read the next pickle, after a dry run."""
    start = file.tell()
    data = io.BytesIO(file.read(_LONGEST_PICKLE))
    _rehearse(data)
    file.seek(start + data.tell())
    data.seek(0)
    return _Unpickler(data).load()


def _rehearse(data: IO[bytes]) -> None:
    """The unpickler allocates whatever a length or an index says, and hashes nested tuples without a bound."""
    sizes: list[int] = []  # Of each object on the stack, with all that it holds.
    marks: list[int] = []
    memo: dict[Any, int] = {}
    for opcode, argument, _ in pickletools.genops(data):
        name, taken = opcode.name, opcode.stack_before
        if name == "MARK":
            marks.append(len(sizes))
        elif name == "MEMOIZE" or (name.endswith("PUT") and int(argument or 0) <= len(memo) + 1):
            memo[len(memo) if argument is None else argument] = sizes[-1]
        elif name.endswith("GET"):
            sizes.append(memo[argument])
        else:
            has_mark = pickletools.markobject in taken
            first = marks.pop() - taken.index(pickletools.markobject) if has_mark else len(sizes) - len(taken)
            size = 1 + sum(sizes[first:])
            if name.endswith(("PUT", "POP", "DUP")) or (name.startswith("TUPLE") and size > _LARGEST_TUPLE):
                raise ValueError(f"the weights' pickle has an unlikely {name}")
            sizes[first:] = [size] * len(opcode.stack_after)


def open_weights(file: IO[bytes]) -> dict[str, Tensor]:
    """List the tensors of a saved state dictionary."""
    is_zip = file.read(2) == b"PK"
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    views, storage = (_open_zip if is_zip else _open_legacy)(file, size)

    def tensor(view: _View) -> Tensor:
        def read() -> NDArray[Any]:
            kind, key = view.storage
            dtype = _STORAGE_TYPES[kind]
            strides = [stride * dtype.itemsize for stride in view.strides]
            # Unlike as_strided, this constructor checks that the view stays inside its storage, unless that is empty.
            if not (data := storage(key)):
                raise ValueError("its storage is empty")
            return np.ndarray(view.shape, dtype, data, view.offset * dtype.itemsize, strides)

        if len(view.shape) > _MOST_DIMENSIONS or not all(0 <= length <= size for length in view.shape):
            raise ValueError("a tensor has an impossible shape")
        return Tensor(tuple(map(int, view.shape)), read)

    tensors = {_text(name): tensor(view) for name, view in views.items()}
    # Views may repeat their storage without end. A weight takes two bytes at least, which leaves room for tied ones.
    if sum(math.prod(item.shape) for item in tensors.values()) > size:
        raise ValueError("its tensors are larger than the file")
    return tensors


def _open_zip(file: IO[bytes], file_size: int) -> tuple[dict[str, _View], Callable[[str], bytes]]:
    archive = zipfile.ZipFile(file)
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ModelError("the weights are in a compressed zip file, which PyTorch does not write")
    if any(member.compress_size > file_size for member in archive.infolist()):
        raise ValueError("a storage is larger than the file")
    prefix = archive.namelist()[0].partition("/")[0]
    views = _unpickle(io.BytesIO(archive.read(f"{prefix}/data.pkl")))
    return views, lambda key: archive.read(f"{prefix}/data/{key}")


def _open_legacy(file: IO[bytes], file_size: int) -> tuple[dict[str, _View], Callable[[str], bytes]]:
    """Before version 1.6, torch wrote five pickles and then each storage after its number of elements."""
    if _unpickle(file) != _LEGACY_MAGIC:
        raise ModelError("the weights are in neither of PyTorch's formats")
    _version, _system, views, keys = (_unpickle(file) for _ in range(4))
    kinds = {key: kind for kind, key in (view.storage for view in views.values())}
    places = {}
    for key in keys:
        size = int.from_bytes(file.read(8), "little") * _STORAGE_TYPES[kinds[key]].itemsize
        places[key] = file.tell(), size
        file.seek(size, io.SEEK_CUR)

    def storage(key: str) -> bytes:
        start, size = places[key]
        file.seek(start)
        return file.read(min(size, file_size))

    return views, storage
