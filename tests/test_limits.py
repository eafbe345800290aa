"""Input past a limit, and a machine that lacks something, get a short refusal that names the cause."""

import gzip
import io
import json
import os
import pickle
import resource
import socket
import subprocess
import sys
import tarfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from parakeet_cpp import Model, ModelError, ParakeetError, StorageError
from parakeet_cpp.convert import convert
from tiny import Tiny, babble, save_archive
from torch_formats import torch_legacy, torch_zip

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
TINY = Tiny(layers=1)
AUDIO = babble(0.5)


@contextmanager
def capped(kind, amount):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (amount, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def little_memory():
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    return capped(resource.RLIMIT_AS, used + (1 << 30))


def command(*arguments, environment=(), **streams):
    """With buffered output, as users have it."""
    variables = os.environ | {"PYTHONUNBUFFERED": ""} | dict(environment)
    line = [sys.executable, "-m", "parakeet_cpp", *arguments]
    result = subprocess.run(line, stderr=subprocess.PIPE, text=True, env=variables, check=False, **streams)
    return result.returncode, result.stderr


def with_yaml(text):
    return lambda path: save_archive(path, {}, b"", {"./model_config.yaml": text.encode()})


def with_setting(part, **changes):
    config = TINY.nemo_config()
    return lambda path: TINY.save_nemo(path, config=config | {part: config[part] | changes})


def with_weights(make):
    return lambda path: TINY.save_nemo(path, weights=make())


def with_pickle(index):
    return with_weights(lambda: torch_zip({}, index=b"\x80\x04" + index + b"."))


def with_header(kind, size):
    def save(path):
        member = tarfile.TarInfo("a")
        member.type, member.size = kind, size
        path.write_bytes(tarfile.TarInfo("b").tobuf() + member.tobuf(tarfile.GNU_FORMAT) + bytes(1024))

    return save


def with_extractor(**changes):
    def save(path):
        (TINY.save_transformers(path) / "processor_config.json").write_text(json.dumps({"feature_extractor": changes}))

    return save


def deflated():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/data.pkl", bytes(10**6))
    return packed.getvalue()


def endless_view():
    shape, strides = b"M\xff\x7fM\xff\x7f\x86", b"K\0K\0\x86"
    storage = b"(Vstorage\nctorch\nFloatStorage\nV0\ntQ"
    return b"}Vencoder.a\nctorch._utils\n_rebuild_tensor_v2\n(" + storage + b"K\0" + shape + strides + b"tRs"


def overlong_storage():
    """The last storage claims 2**40 elements, and holds none."""
    return torch_legacy({"encoder.a": np.ones(1, np.float32)})[:-12] + (2**40).to_bytes(8, "little")


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
CHECKPOINTS = {
    "gzip bomb": (lambda path: path.write_bytes(gzip.compress(bytes(10**6))), "more than 100 times its size"),
    "named pipe": (os.mkfifo, "not a regular file"),
    "tar in a circle": (with_header(tarfile.REGTYPE, -512), "damaged|lacks"),
    "tar name of 8 GB": (with_header(tarfile.GNUTYPE_LONGNAME, 2**33), "damaged"),
    "nested yaml": (with_yaml("- " * 200_000), "too deeply nested"),
    "yaml aliases": (with_yaml(LAUGHS + "encoder: {_target_: *a60}"), "config is too large"),
    "yaml in a circle": (with_yaml("a: &a [*a]"), "config is too large"),
    "yaml number in base 60": (with_yaml("a: 1" + ":1" * 10**5), "config is too large"),
    "text as a factor": (with_setting("preprocessor", sample_rate=2**40, window_size="x"), "damaged"),
    "setting beyond 32 bits": (with_setting("encoder", n_layers=2**32), "damaged"),
    "setting beyond a float": (with_setting("preprocessor", preemph=1e39), "damaged"),
    "long setting": (with_setting("encoder", subsampling="x" * 50_000), r"subsampling = x+ \.\.\. x+ are not"),
    "zip bomb": (with_weights(deflated), "compressed zip"),
    "pickle's memo": (with_pickle(b"Nr\xff\xff\xff\x7f"), "unlikely LONG_BINPUT"),
    "pickle's length": (with_pickle(b"\x8e" + (2**40).to_bytes(8, "little")), "damaged"),
    "nested key": (with_pickle(b"})" + b"\x85" * 10**6 + b"Ns"), "unlikely TUPLE"),
    "doubled key": (with_pickle(b"})" + b"q\0h\0\x86" * 60 + b"Ns"), "unlikely TUPLE"),
    "endless view": (with_pickle(endless_view()), "impossible shape"),
    "repeating view": (with_pickle(endless_view().replace(b"M\xff\x7f", b"K\xff")), "larger than the file"),
    "overlong storage": (with_weights(overlong_storage), "storage is empty"),
    "huge window": (with_extractor(win_length=10**9), "win_length is 1000000000, outside 1 to 8192"),
    "huge filter bank": (with_extractor(feature_size=10**6), "feature_size is 1000000, outside 1 to 1024"),
    "no sample rate": (with_extractor(sampling_rate=0), "damaged"),
}


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_hostile_checkpoint(tmp_path, name):
    save, cause = CHECKPOINTS[name]
    save(tmp_path / "source")
    with little_memory(), pytest.raises(ModelError, match=f"source: .*({cause})"):
        convert(tmp_path / "source", tmp_path / "a.gguf")
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_state_dictionary_with_its_metadata_converts(tmp_path, protocol):
    """torch keeps a version for each module on the dictionary."""
    with zipfile.ZipFile(io.BytesIO(torch_zip(TINY.weights))) as archive:
        index = archive.read("model_weights/data.pkl")
    metadata = pickle.dumps({"_metadata": {f"module{n}": {"version": 1} for n in range(3000)}}, protocol)
    weights = torch_zip(TINY.weights, index=index[:-1] + metadata[:-1] + b"b.")
    assert Model(TINY.save_nemo(tmp_path / "a.nemo", weights=weights)).engine.layers == 1


USES = {
    "beam_size": (lambda model, value: model.transcribe(AUDIO, beam_size=value), 64),
    "threads": (lambda model, value: Model(model.path, threads=value), 1024),
    "sample rate": (lambda model, value: model.transcribe(AUDIO, sample_rate=value), 3_072_000),
    "chunk_ms": (lambda model, value: model.stream(chunk_ms=value).accept(AUDIO), 8000),
    "weight": (lambda model, value: model.transcribe(AUDIO, hotwords={"fox": value}), 100),
    "hotword": (lambda model, value: model.transcribe(AUDIO, hotwords=["a" * value]), 200),
}


@pytest.mark.parametrize("name", USES)
def test_a_limit_is_reached_and_not_passed(model, name):
    use, most = USES[name]
    with little_memory():
        use(model, most)
        with pytest.raises(ParakeetError, match=f"{name}.* {most}"):
            use(model, most + 1)


def test_endless_bytes_as_a_text_file(model):
    with little_memory(), pytest.raises(ParakeetError, match="/dev/zero: it is not UTF-8 text"):
        model.transcribe(AUDIO, hotwords=Path("/dev/zero"))


@pytest.mark.parametrize("room", [0, 4000, 50_000])
@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_full_disk_is_not_blamed_on_the_checkpoint(tmp_path, room, mode):
    source, folder = TINY.save_nemo(tmp_path / "a.nemo", mode=mode), tmp_path / "out"
    with pytest.raises(StorageError, match=rf"^{folder}\S*: File too large"), capped(resource.RLIMIT_FSIZE, room):
        convert(source, folder / "a.gguf")
    assert not any(folder.iterdir())


def test_no_network():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{unheard.getsockname()[1]}", "no_proxy": "*", "HF_HUB_OFFLINE": "0"}
        status, message = command("info", "some/model", environment=hub)
    assert (status, message.count("\n")) == (1, 1)
    assert message.startswith("error: some/model: the download failed")


def test_a_closed_pipe_ends_the_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        assert command("models", stdout=pipe) == (1, "")


@pytest.mark.skipif("PARAKEET_BUILD" not in os.environ, reason="PARAKEET_BUILD is not set")
def test_a_wav_header_without_an_end(gguf):
    line = [Path(os.environ["PARAKEET_BUILD"], "parakeet-cli"), "transcribe", "--model", gguf, "--input", "-"]
    result = subprocess.run(line, input=b"RIFF0000WAVE" + bytes(10**5), capture_output=True, check=False)
    assert (result.returncode, result.stderr) == (1, b"parakeet-cli: -: the WAV header is damaged\n")


@pytest.mark.parametrize("name", ["models", "listen"])
def test_a_full_stdout(gguf, name):
    options = ["-m", gguf, "-f", "json"] if name == "listen" else []
    samples = (babble(4) * 32767).astype("<i2").tobytes().decode("latin-1")
    with Path("/dev/full").open("w") as full:
        outcome = command(name, *options, input=samples, encoding="latin-1", stdout=full)
    assert outcome == (1, "error: stdout: No space left on device\n")


def test_closed_standard_streams(gguf):
    assert command("listen", "-m", gguf, "-", preexec_fn=lambda: os.closerange(0, 2)) == (0, "")
