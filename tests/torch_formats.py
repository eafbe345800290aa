"""What torch.save writes, without torch."""

import io
import pickle
import sys
import types
import zipfile
from collections import OrderedDict
from unittest import mock

import numpy as np


def _pickled(weights, *, shared, extra_offset=0, id_suffix=()):
    """Return the index and its storages. If `shared`, all tensors lie in one storage, and matrices transposed."""
    torch, utils = types.ModuleType("torch"), types.ModuleType("torch._utils")
    torch.FloatStorage = type("FloatStorage", (), {"__module__": "torch"})
    rebuild = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})
    vars(utils)["_rebuild_tensor_v2"] = rebuild
    order = "F" if shared else "C"
    storages = [values.ravel(order) for values in weights.values()]
    starts = iter(np.cumsum([extra_offset, *map(len, storages)]).tolist())
    if shared and storages:
        storages = [np.concatenate(storages)]
    numbers = iter(range(len(weights)))

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if not isinstance(value, types.SimpleNamespace):
                return None
            return ("storage", torch.FloatStorage, str(value.number), "cpu", len(storages[value.number]), *id_suffix)

        def reducer_override(self, value):
            if not isinstance(value, np.ndarray):
                return NotImplemented
            number, offset = (0, next(starts)) if shared else (next(numbers), 0)
            strides = tuple(stride // 4 for stride in np.asarray(value, order=order).strides)
            return rebuild, (types.SimpleNamespace(number=number), offset, value.shape, strides, False, OrderedDict())

    index = io.BytesIO()
    with mock.patch.dict(sys.modules, {"torch": torch, "torch._utils": utils}):
        Pickler(index, 2).dump(OrderedDict(weights))
    return index.getvalue(), storages


def torch_zip(weights, *, shared=True, extra_offset=0, index=None):
    pickled, storages = _pickled(weights, shared=shared, extra_offset=extra_offset)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("model_weights/data.pkl", index or pickled)
        members.writestr("model_weights/version", "3\n")
        for number, storage in enumerate(storages):
            members.writestr(f"model_weights/data/{number}", storage.tobytes())
    return archive.getvalue()


def torch_legacy(weights):
    """The format before torch 1.6."""
    pickled, storages = _pickled(weights, shared=False, id_suffix=(None,))
    keys = sorted(map(str, range(len(storages))))
    head = b"".join(pickle.dumps(value, 2) for value in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}))
    data = b"".join(len(storages[int(key)]).to_bytes(8, "little") + storages[int(key)].tobytes() for key in keys)
    return head + pickled + pickle.dumps(keys, 2) + data
