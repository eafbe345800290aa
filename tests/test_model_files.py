"""No file may kill the interpreter, and each refusal is one line with the file's name and the cause."""

import contextlib

import numpy as np
import pytest
from gguf import GGUFReader, GGUFValueType, GGUFWriter

from families import FAMILIES
from parakeet_cpp import Model, ModelError, OptionError, ParakeetError
from tiny import Tiny, babble


def rewritten(source, target, keys=(), tensors=(), architecture="parakeet"):
    """Copy an f32 file with some keys and tensors replaced. None removes one."""
    reader, writer = GGUFReader(source), GGUFWriter(target, architecture)
    settings = {name: field.contents() for name, field in reader.fields.items() if name.startswith("parakeet.")}
    for name, value in (settings | dict(keys)).items():
        if value is not None:
            writer.add_key_value(
                name, value, GGUFValueType.UINT32 if type(value) is int else GGUFValueType.get_type(value)
            )
    for name, values in ({tensor.name: tensor.data for tensor in reader.tensors} | dict(tensors)).items():
        if values is not None:
            writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


FAULTS = {
    "architecture is 'llama'": {"keys": {"parakeet.arch": None}, "architecture": "llama"},
    "another project's GGUF layout": {"keys": {"parakeet.arch": None}},
    "version 3 needs a newer": {"keys": {"parakeet.format_version": 3}},
    "d_model is str, not u32": {"keys": {"parakeet.encoder.d_model": "32"}},
    "d_model is missing": {"keys": {"parakeet.encoder.d_model": None}},
    "n_heads is 0, outside": {"keys": {"parakeet.encoder.n_heads": 0}},
    "does not divide into 5 heads": {"keys": {"parakeet.encoder.n_heads": 5}},
    "not an array of str": {"keys": {"parakeet.tokenizer.pieces": [1, 2]}},
    "not UTF-8": {"keys": {"parakeet.tokenizer.pieces": [b"\xed\xa0\x80"] * 56}},
    "piece of the vocabulary has over 1024 bytes": {"keys": {"parakeet.tokenizer.pieces": ["▁" * 342] * 56}},
    "more than 16384 tensors or keys": {"keys": {f"key{number}": 0 for number in range(1 << 14)}},
    "has 1 pieces, not 56": {"keys": {"parakeet.tokenizer.pieces": ["a"]}},
    "durations is outside": {"keys": {"parakeet.tdt.durations": [0, 1, 2, 3, -4]}},
    "header is damaged": {"keys": {"general.alignment": [32, 32]}},
    "transcribe.cpp's GGUF layout; convert the original": {"keys": {"parakeet.arch": None, "stt.variant": "tdt"}},
    "bundle of several models": {"keys": {"parakeet.arch": None}, "architecture": "parakeet-bundle"},
    "ternary weights": {"keys": {"parakeet.ternary.present": True}},
    "'other' attention is not supported": {"keys": {"parakeet.encoder.att_context_style": "other"}},
    "att_context_presets does not hold pairs": {
        "keys": {"parakeet.encoder.att_context_left": 70, "parakeet.encoder.att_context_presets": [70, 1, 70]}
    },
    "'other' encoder is not supported": {"keys": {"parakeet.encoder.type": "other"}},
    "joint.pred.weight is missing": {"tensors": {"joint.pred.weight": None}},
    "is 24 x 23, not 24 x 24": {"tensors": {"joint.pred.weight": np.zeros((24, 23), np.float32)}},
    "unsupported type i32": {"tensors": {"joint.pred.weight": np.zeros((24, 24), np.int32)}},
    "is f16, not f32": {"tensors": {"joint.pred.bias": np.zeros(24, np.float16)}},
    "neither a transducer nor a CTC head": {"tensors": {"joint.enc.weight": None}},
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_file_is_refused(gguf_of, tmp_path, cause):
    with pytest.raises(ModelError, match=rf"^\S*bad\.gguf: .*{cause}.*$"):
        Model(rewritten(gguf_of(Tiny()), tmp_path / "bad.gguf", **FAULTS[cause]))


def test_parakeet_cpps_layout_loads(gguf_of, tmp_path):
    """It has no version key, keeps convolutions in their own shape, and may name a head that it lacks."""
    keys = {"parakeet.format_version": None, "parakeet.arch": "hybrid_tdt_ctc"}
    theirs = Model(rewritten(gguf_of(Tiny()), tmp_path / "theirs.gguf", keys, Tiny().weights))
    assert theirs.transcribe(babble(3)) == Model(gguf_of(Tiny())).transcribe(babble(3))


@pytest.mark.parametrize(
    ("length", "cause"), [(0, "empty"), (3, "not a GGUF"), (500, "header is damaged, cut short"), (-70, "truncated")]
)
def test_a_truncated_file(gguf, tmp_path, length, cause):
    (tmp_path / "cut.gguf").write_bytes(gguf.read_bytes()[:length])
    with pytest.raises(ValueError, match=rf"cut\.gguf: .*{cause}"):
        Model(tmp_path / "cut.gguf")


@pytest.mark.parametrize("name", ["missing.gguf", "models/missing.gguf", "a/b/c", ""])
def test_a_missing_file(name):
    with pytest.raises(FileNotFoundError, match=f"^{name}: no such file") as caught:
        Model(name)
    assert isinstance(caught.value, ParakeetError)


def test_random_damage_never_crashes(gguf, tmp_path):
    whole, random = np.fromfile(gguf, np.uint8), np.random.default_rng(0)
    header, audio, survivors = GGUFReader(gguf).data_offset, babble(0.5), 0
    for trial in range(1500):
        damaged = whole.copy()
        places = random.integers(0, (2500, header, len(whole))[trial % 3], (1, 1, 300)[trial % 3])
        damaged[places] = random.choice([0, 1, 9, 127, 128, 255], len(places))
        damaged.tofile(tmp_path / "damaged.gguf")
        with contextlib.suppress(ModelError):
            Model(tmp_path / "damaged.gguf", threads=1).transcribe(audio).to_srt()
            survivors += 1
    assert 100 < survivors < 1000


@pytest.mark.parametrize("name", ["separate", "spaced", "prompt", "quartznet"])
def test_no_value_of_a_familys_keys_crashes(gguf_of, tmp_path, name):
    source, audio, outcomes = gguf_of(FAMILIES[name]), babble(1.3), set()
    keys = [key for key, field in GGUFReader(source).fields.items() if type(field.contents()) is int]
    for key in (key for key in keys if key.startswith(("parakeet.encoder.", "parakeet.prompt."))):
        for value in (0, 1, 3, 16, 255, 9999):
            try:
                model = Model(rewritten(source, tmp_path / "a.gguf", {key: value}), threads=1)
            except ModelError:
                outcomes.add("refused")
                continue
            stream = model.stream()
            stream.accept(audio)
            stream.finish()
            outcomes.add(model.transcribe(audio).duration)
            del model, stream
    assert outcomes == {"refused", 1.3}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"quant": "f16"}, "holds int8, not f16; `parakeet-cpp quantize`"),
        ({"device": "cuda:77"}, "no device 'cuda:77'; this build on this machine has: cpu"),
        ({"threads": 0}, "threads is 0"),
        ({"threads": 1.5}, "threads is 1.5, but must be a small whole number"),
    ],
)
def test_settings_that_cannot_be_honoured(gguf, arguments, message):
    with pytest.raises(OptionError, match=message):
        Model(gguf, **arguments)


def test_half_of_the_processors_is_a_number_of_threads(gguf):
    assert Model(gguf, threads=4 / 2).threads == 2


def test_an_unknown_kernel_set(gguf, monkeypatch):
    monkeypatch.setenv("PARAKEET_ISA", "mmx")
    with pytest.raises(OptionError, match=r"'mmx', but this processor runs only: .*portable"):
        Model(gguf)
