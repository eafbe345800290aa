"""Converts damaged checkpoints, each under a cap on memory and time: `checkpoints.py FIRST_SEED COUNT`."""

import copy
import functools
import io
import json
import multiprocessing
import random
import resource
import sys
import tarfile
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import yaml
from gguf import GGUFReader
from seeds import MODELS

from parakeet_cpp import Model, OutOfMemoryError, ParakeetError
from parakeet_cpp.convert import convert
from tiny import TOKENIZER_MODEL, babble
from torch_formats import torch_legacy, torch_zip

SPARE_BYTES, CPU_SECONDS, LONGEST_MESSAGE = 1 << 30, 5, 1000
NUMBERS = [0, -1, 1, 2, 3, 255, 10**4, 10**6, 10**9, 2**31, 2**32, -(2**31) - 1, 2**64, 0.5, 1e39, float("inf")]
VALUES = [*NUMBERS, *NUMBERS, float("nan"), None, True, "", "9", "a\nb", "\ud800", "x" * 5000, [], {}, [[]], [1, "a"]]
WORDS = [b"\0", b"\1", b"\x7f", b"\x80", b"\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x70", b"\xff" * 8, b"r", b"9", b"*"]


def damaged(data, rng, start=0, end=None):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        word = rng.choice([*WORDS, rng.randbytes(1), rng.randbytes(1)])
        at = rng.randrange(start, end or len(data))
        data[at : at + len(word)] = word
    return bytes(data)


def places(tree):
    for key in tree if isinstance(tree, dict) else range(min(len(tree), 3)) if isinstance(tree, list) else ():
        yield tree, key
        yield from places(tree[key])


def edited(tree, rng):
    tree = copy.deepcopy(tree)
    for _ in range(rng.choice([1, 1, 2])):
        parent, key = rng.choice(list(places(tree)))
        parent[key] = copy.deepcopy(rng.choice(VALUES))
        if rng.random() < 0.1 and len(parent) > 1:
            del parent[key]
    return tree


def config_value(model, path, rng):
    model.save_nemo(path, config=edited(model.nemo_config(), rng))


def archive_member(model, path, rng):
    name, data = rng.choice(
        [("model_config.yaml", yaml.safe_dump(model.nemo_config()).encode()), ("0123_tokenizer.model", TOKENIZER_MODEL)]
    )
    data, member = damaged(data, rng, 0, min(len(data), 2000)), tarfile.TarInfo(name)
    member.size = len(data)
    with tarfile.open(model.save_nemo(path), "a") as archive:
        archive.addfile(member, io.BytesIO(data))


def tar_header(model, path, rng):
    with tarfile.open(model.save_nemo(path)) as archive:
        member = rng.choice(archive.getmembers())
    member.type = rng.choice([bytes([kind]) for kind in b"0000125LKSxg"])
    member.size = rng.choice([member.size, -512, -1024, 0, 5, 2**33, 2**62])
    with path.open("r+b") as file:
        file.seek(member.offset)
        file.write(member.tobuf(rng.choice([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])))


def zip_bytes(model, path, rng):
    data = torch_zip(model.weights)
    model.save_nemo(path, weights=damaged(data, rng, len(data) - 250))


def pickle_bytes(model, path, rng):
    data = torch_legacy(model.weights)
    model.save_nemo(path, weights=damaged(data, rng, 0, data.index(b"e.") + 20))


def tensor_shape(model, path, rng):
    name = rng.choice(list(model.weights))
    values = model.weights[name]
    changed = rng.choice([values[:0], values[None], values.ravel(), values.T, values[:1], values * 1e37, values.sum()])
    model.save_nemo(path, weights=torch_zip(model.weights | {name: changed[...]}))


def folder_value(_, path, rng):
    file = rng.choice(sorted(rng.choice([MODELS["ctc"], MODELS["prompt"]]).save_transformers(path).iterdir()))
    data = file.read_bytes()
    if file.suffix == ".json":
        file.write_text(json.dumps(edited(json.loads(data), rng)))
        return
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    if rng.random() < 0.5:
        header = edited(header, rng)
    else:
        tensor = rng.choice(list(header.values()))
        tensor["dtype"], per_float = rng.choice([("I32", 1), ("BOOL", 4), ("F8_E4M3", 4), ("F16", 2), ("F32", 1)])
        tensor["shape"] = [*tensor["shape"], per_float]
    text = json.dumps(header).encode()
    file.write_bytes(len(text).to_bytes(8, "little") + text + data[end:])


def gguf_bytes(model, path, rng):
    data = gguf_of(model).read_bytes()
    path.write_bytes(damaged(data, rng, 0, rng.choice([3000, header_size(model), len(data)])))


@functools.cache
def gguf_of(model):
    path = Path(SCRATCH.name, str(hash(model)))
    return convert(model.save_nemo(path.with_suffix(".nemo")), path)


@functools.cache
def header_size(model):
    return GGUFReader(gguf_of(model)).data_offset


SCRATCH = tempfile.TemporaryDirectory()
DAMAGES = [
    *[config_value, folder_value, pickle_bytes] * 2,
    *[archive_member, tar_header, zip_bytes, tensor_shape, gguf_bytes],
]
REFUSED = 3


def attempt(source, quant):
    """Runs in a child, so any other end than a result or a short refusal shows in its status."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
    warnings.simplefilter("error", RuntimeWarning)
    try:
        Model(convert(source, source.with_name("out.gguf"), quant), threads=1).transcribe(babble(0.5)).to_srt()
    except ParakeetError as error:
        if isinstance(error, OutOfMemoryError) or len(str(error)) > LONGEST_MESSAGE:
            raise
        sys.exit(REFUSED)


def main(first, count):
    outcomes = Counter()
    for seed in range(first, first + count):
        rng = random.Random(seed)  # noqa: S311
        damage = rng.choice(DAMAGES)
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "source")
            damage(rng.choice(list(MODELS.values())), source, rng)
            arguments = source, rng.choice(["f32", "f16", "int8", "int4", "q8_0"])
            child = multiprocessing.get_context("fork").Process(target=attempt, args=arguments)
            child.start()
            child.join()
        outcome = {0: "converted", REFUSED: "refused"}.get(child.exitcode, "faults")
        outcomes[outcome] += 1
        if outcome == "faults":
            sys.stderr.write(f"seed {seed}: {damage.__name__} ended with status {child.exitcode}\n")
    sys.stderr.write(f"{dict(outcomes)}\n")
    return outcomes["faults"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
