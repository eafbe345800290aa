"""Writes a checkpoint as GGUF, a tensor at a time."""

import math
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gguf import GGMLQuantizationType, GGUFValueType, GGUFWriter
from numpy.typing import NDArray

from parakeet_cpp import _native
from parakeet_cpp.base.console import progress_bar
from parakeet_cpp.convert.checkpoint import Checkpoint, Setting, Tensor, parsing
from parakeet_cpp.convert.conditioning import conditioned
from parakeet_cpp.convert.gguf_source import SHAPE_PREFIX
from parakeet_cpp.errors import ModelError, error_context
from parakeet_cpp.models.partials import replacing_model

_ALIGNMENT = 64  # A cache line, and the widest vector.
_MOST_THREADS = 4
_FLOATS = {"f32", "f16"}
_NEEDED = re.compile(r"(preprocessor|encoder|decoder|ctc_decoder|joint|prompt_kernel)\.(?!.*num_batches_tracked)")
_ENCODER_MATRIX = re.compile(r"encoder\..*\.(linear\w+|global_[qkv]|pointwise_conv\d|out)\.weight")
# A sixth of the encoder's weights, whose rounding causes two fifths of its error.
_SENSITIVE_MATRIX = re.compile(r".*(linear_out|conv\.pointwise_conv\d)\.weight")
# Its inputs have outliers in a few channels, which no block of the rotation spreads.
_UNEVEN_MATRIX = "encoder.pre_encode.out.weight"
# Few weights, read at every step of the decoder.
_SMALL_MATRIX = re.compile(r".*lstm\.weight_.*|joint\.(?!enc).*weight")
# Little work, where rounding would cost most.
_PRECISE_MATRIX = re.compile(
    r"encoder\.pre_encode\.conv\.[369]\.weight|.*(prediction\.embed|decoder_layers\.0)\.weight|joint\..*_precise"
    r"|(prompt_kernel\.\d|joint\.enc)\.weight"
)


class Entry(NamedTuple):
    """A tensor, with the type and shape that it is stored in."""

    name: str
    tensor: Tensor
    kind: str
    shape: tuple[int, ...]


def write_gguf(checkpoint: Checkpoint, path: Path, quant: str) -> None:
    """Write the file, check that the engine loads it, and only then give it its name."""
    with parsing("the checkpoint"):
        tensors = checkpoint.tensors if quant in _FLOATS else conditioned(checkpoint.tensors)
        entries = [plan_entry(name, tensor, quant) for name, tensor in tensors.items() if _NEEDED.match(name)]
    entries.sort(key=_reading_order)
    with replacing_model(path) as partial, _writing(partial, path) as writer:
        with parsing("the checkpoint"):
            _describe(writer, checkpoint.settings | {"parakeet.format_version": _native.FORMAT_VERSION}, entries)
        # Only now does the library pack the settings, and find those that do not fit their type.
        with parsing("the checkpoint"), error_context(path):
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
        (file,) = writer.fout or []
        with progress_bar(f"Converting to {quant}") as bar:
            for done, encoded in enumerate(_encoded(entries), 1):
                with error_context(path):
                    # Not write_tensor_data, whose errors do not say that the disk is full.
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    file.write(encoded.data)
                bar.update(done, len(entries))
        with error_context(path):
            file.write(bytes(-file.tell() % _ALIGNMENT))
            writer.close()
        _native.Engine(os.fsencode(partial), "cpu", 1)


@contextmanager
def _writing(partial: Path, path: Path) -> Iterator[GGUFWriter]:
    writer = GGUFWriter(partial, "parakeet")
    try:
        yield writer
    finally:
        with error_context(path):  # On a full disk, closing fails too.
            writer.close()


def plan_entry(name: str, tensor: Tensor, quant: str) -> Entry:
    """Choose how a file of type `quant` stores a tensor. Rows that a type's blocks do not divide are int8."""
    is_float = quant in _FLOATS
    if name == _UNEVEN_MATRIX and quant in {"int8", "int4"}:
        kind = "q8_0"
    elif _ENCODER_MATRIX.fullmatch(name):
        kind = "int8" if quant == "int4" and _SENSITIVE_MATRIX.fullmatch(name) else quant
    elif _SMALL_MATRIX.fullmatch(name):
        kind = quant if is_float else "int8"
    elif _PRECISE_MATRIX.fullmatch(name):
        kind = quant if is_float else "f16"
    else:
        return Entry(name, tensor, "f32", tensor.shape or (1,))
    shape = (tensor.shape[0], math.prod(tensor.shape[1:]))
    return Entry(name, tensor, kind if _native.encoded_bytes(kind, *shape) else "int8", shape)


def _reading_order(entry: Entry) -> tuple[bool, int]:
    """Let a cold start read the file from front to back. Position weights come last, to leave memory once used."""
    layer = re.match(r"encoder\.layers\.(\d+)", entry.name)
    return ".linear_pos." in entry.name, int(layer[1]) if layer else -1


def _describe(writer: GGUFWriter, settings: dict[str, Setting], entries: list[Entry]) -> None:
    writer.add_custom_alignment(_ALIGNMENT)
    for key, value in settings.items():
        unsigned = type(value) is int and value >= 0
        writer.add_key_value(key, value, GGUFValueType.UINT32 if unsigned else GGUFValueType.get_type(value))
    for name, _, kind, shape in entries:
        size = _native.encoded_bytes(kind, shape[0], math.prod(shape[1:])) or 0
        if kind.upper() in GGMLQuantizationType.__members__:
            writer.add_tensor_info(name, shape, np.dtype(np.float32), size, GGMLQuantizationType[kind.upper()])
        else:
            # Under a name of its own, so that other readers miss the tensor instead of misreading it.
            writer.add_array(SHAPE_PREFIX + name, shape)
            writer.add_tensor_info(f"{name}.{kind}", (size,), np.dtype(np.int8), size)


def _encoded(entries: list[Entry]) -> Iterator[NDArray[np.uint8]]:
    threads, done = min(_MOST_THREADS, _native.usable_processors()), 0
    # A pool refuses work once the main thread has ended, which may happen in mid-conversion. This thread does the rest.
    with suppress(RuntimeError), ThreadPoolExecutor(threads) as workers:
        # This thread reads, since an archive's tensors share one file.
        for encoded in workers.map(_encode, entries, map(_read, entries), buffersize=threads):
            yield encoded
            done += 1
    yield from map(_encode, entries[done:], map(_read, entries[done:]), strict=True)


def _read(entry: Entry) -> NDArray[Any]:
    with parsing(f"the tensor {entry.name}"):
        return entry.tensor.read()


def _encode(entry: Entry, stored: NDArray[Any]) -> NDArray[np.uint8]:
    with parsing(f"the tensor {entry.name}"):
        weights = np.ascontiguousarray(stored, np.float32)
    if not weights.size or not np.isfinite(weights).all():
        raise ModelError(f"the tensor {entry.name} is empty, or holds NaN or infinite values")
    return _native.encode_matrix(entry.kind, weights.reshape(entry.shape[0], -1))
