import io
import json
import pickle
import subprocess
import sys
import tarfile
from types import SimpleNamespace

import gguf as gguf_library
import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner
from safetensors.numpy import load_file, save_file

import reference
from families import FAMILIES, Quartz
from parakeet_cpp import MissingFileError, Model, ModelError, OptionError, StorageError, _native
from parakeet_cpp.cli import commands
from parakeet_cpp.convert import convert
from parakeet_cpp.convert.checkpoint import Tensor
from parakeet_cpp.convert.conditioning import conditioned
from tiny import Tiny, babble
from torch_formats import torch_legacy, torch_zip

AUDIO = babble(4)


@pytest.mark.parametrize("head", ["tdt", "rnnt", "ctc"])
def test_a_transformers_folder_equals_the_archive(gguf_of, tmp_path, head):
    tiny = Tiny(heads=(head,), xscaling=True)
    folder, archive = Model(tiny.save_transformers(tmp_path / "m"), "f32"), Model(gguf_of(tiny))
    np.testing.assert_allclose(folder.embed(AUDIO), archive.embed(AUDIO), atol=1e-4)
    assert folder.transcribe(AUDIO).text == archive.transcribe(AUDIO).text != ""


@pytest.mark.parametrize("name", ["eou", "streaming", "prompt"])
def test_a_nemotron_folder_equals_the_archive(gguf_of, tmp_path, name):
    tiny = FAMILIES[name]
    folder, archive = Model(tiny.save_transformers(tmp_path / "m"), "f32"), Model(gguf_of(tiny))
    np.testing.assert_allclose(folder.embed(AUDIO), archive.embed(AUDIO), atol=1e-4)
    assert folder.languages == archive.languages
    audio = babble(12)
    assert folder.transcribe(audio, single_pass=True).text == archive.transcribe(audio, single_pass=True).text != ""
    for _, right in tiny.contexts:
        updates = [model.stream(chunk_ms=80 * (right + 1)).accept(audio) for model in (folder, archive)]
        assert [token.id for token in updates[0].tokens] == [token.id for token in updates[1].tokens]


def test_ultras_extra_tensors_are_left_out_and_it_needs_no_processor_config(tmp_path):
    folder = Tiny().save_transformers(tmp_path / "m", np.float16)
    plain = convert(folder, tmp_path / "plain.gguf").read_bytes()
    extra = {"vad_head.proj.weight": np.ones((4, 32), np.float16), "vad_head.out.bias": np.ones(1, np.float16)}
    save_file(load_file(folder / "model.safetensors") | extra, folder / "model.safetensors")
    (folder / "processor_config.json").unlink()
    assert convert(folder, tmp_path / "ultra.gguf").read_bytes() == plain


def test_a_quartznet_archive_from_2020(gguf_of, tmp_path):
    config = Quartz().nemo_config()
    for part in ("preprocessor", "encoder", "decoder"):
        config[part] = {"cls": config[part].pop("_target_"), "params": config[part]}
    source = Quartz().save_nemo(tmp_path / "tiny.nemo", config=config, weights=torch_legacy(Quartz().weights))
    assert convert(source, tmp_path / "a.gguf", "f32").read_bytes() == gguf_of(Quartz()).read_bytes()


@pytest.mark.parametrize("change", [{"se": True}, {"stride": [2]}, {"separable": False}, {"residual_dense": True}])
def test_relatives_of_quartznet_are_refused_by_their_setting(tmp_path, change):
    config = Quartz().nemo_config()
    config["encoder"]["jasper"][1] |= change
    with pytest.raises(ModelError, match=rf"encoder\.jasper\.1\.{next(iter(change))} = .* not supported"):
        convert(Quartz().save_nemo(tmp_path / "a.nemo", config=config), tmp_path / "a.gguf")


def test_a_repository_of_ggufs_says_what_to_do(monkeypatch):
    listing = SimpleNamespace(
        sha="0" * 40, siblings=[SimpleNamespace(rfilename=name) for name in ("README.md", "a-q8_0.gguf")]
    )
    monkeypatch.setattr(huggingface_hub, "model_info", lambda _: listing)
    with pytest.raises(ModelError, match=r"only GGUF files.*`hf download some/ggufs a-q8_0\.gguf`"):
        Model("some/ggufs")


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_safetensors(tmp_path, dtype):
    weights = Tiny().weights
    rounded = {name: w if "featurizer" in name else w.astype(dtype).astype(np.float32) for name, w in weights.items()}
    actual = Model(Tiny().save_transformers(tmp_path / "m", dtype), "f32").embed(AUDIO)
    np.testing.assert_allclose(actual, reference.encode(Tiny(), AUDIO, weights=rounded), atol=1e-3)


def test_a_compressed_archive_with_hostile_names_writes_only_the_output(gguf_of, tmp_path):
    work = tmp_path / "deep" / "work"
    work.mkdir(parents=True)
    source = Tiny().save_nemo(
        work / "tiny.nemo", mode="w:gz", members={"../escaped": b"x", f"{tmp_path}/absolute": b"x"}
    )
    assert convert(source, work / "out.gguf", "f32").read_bytes() == gguf_of(Tiny()).read_bytes()
    assert {path.name for path in tmp_path.rglob("*")} == {"deep", "work", "tiny.nemo", "out.gguf"}


def test_a_pickle_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    source = Tiny().save_nemo(tmp_path / "a.nemo", weights=torch_zip({}, index=pickle.dumps(Payload(), 2)))
    with pytest.raises(ModelError, match=r"a\.nemo: the weights' pickle names _?io\.open"):
        convert(source, tmp_path / "a.gguf")
    assert not (tmp_path / "ran").exists()


def changed_config(part, **changes):
    config = Tiny().nemo_config()
    return {"config": config | {part: config[part] | changes}}


BAD_ARCHIVES = {
    "damaged or truncated": lambda: {"weights": torch_zip(Tiny().weights, extra_offset=10**6)},
    "NaN": lambda: {"weights": torch_zip(Tiny().weights | {"joint.enc.bias": np.full(24, np.nan, np.float32)})},
    "joint.enc.bias is 7, not 24": lambda: {"weights": torch_zip(Tiny().weights | {"joint.enc.bias": np.ones(7, "f")})},
    "encoder is RNNEncoder": lambda: changed_config("encoder", _target_="nemo.RNNEncoder"),
    "style = chunked_limited_with_rc": lambda: changed_config("encoder", att_context_style="chunked_limited_with_rc"),
    "self_attention_model = abs_pos": lambda: changed_config("encoder", self_attention_model="abs_pos"),
    "conv_context_size = .6, 2.": lambda: changed_config("encoder", conv_context_size=[6, 2]),
    "att_context_size = .64, 8.": lambda: changed_config(
        "encoder", self_attention_model="rel_pos_local_attn", att_context_size=[64, 8]
    ),
    "neither of PyTorch's formats": lambda: {"weights": pickle.dumps({}, 2)},
    "tensor .* is damaged or truncated": lambda: {"weights": torch_legacy(Tiny().weights)[:-8]},
    "layers.2.* is missing": lambda: changed_config("encoder", n_layers=3),
    "lacks 'other.model'": lambda: changed_config("tokenizer", model_path="nemo:other.model"),
}


@pytest.mark.parametrize("cause", BAD_ARCHIVES)
def test_a_bad_archive_is_named_with_its_cause_and_the_old_output_stays(tmp_path, cause):
    source, output = Tiny().save_nemo(tmp_path / "a.nemo", **BAD_ARCHIVES[cause]()), tmp_path / "a.gguf"
    output.write_text("old")
    with pytest.raises(ModelError, match=rf"^\S*a\.nemo: .*{cause}.*$"):
        convert(source, output)
    assert output.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9])
@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_truncated_archive(tmp_path, share, mode):
    source = Tiny().save_nemo(tmp_path / "a.nemo", mode=mode)
    source.write_bytes(source.read_bytes()[: int(share * source.stat().st_size)])
    with pytest.raises(ModelError, match=r"a\.nemo: "):
        Model(source)


def test_a_bad_transformers_folder(tmp_path):
    folder = Tiny().save_transformers(tmp_path / "m")
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(ModelError, match=r"m: model\.safetensors is damaged or truncated"):
        Model(folder)
    weights.unlink()
    with pytest.raises(MissingFileError, match=r"has no model\.safetensors"):
        Model(folder)
    (folder / "config.json").write_text(json.dumps({"model_type": "whisper"}))
    with pytest.raises(ModelError, match="'whisper' are not supported"):
        Model(folder)


def test_a_full_disk_names_the_output_and_leaves_nothing(tmp_path):
    source = Tiny().save_nemo(tmp_path / "a.nemo")
    limited = "import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000)); "
    command = [sys.executable, "-Bc", limited + "runpy.run_module('parakeet_cpp.convert', run_name='__main__')"]
    result = subprocess.run([*command, source, tmp_path / "a.gguf"], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: {tmp_path / 'a.gguf'}: File too large")
    assert list(tmp_path.iterdir()) == [source]


def test_bad_arguments(tmp_path):
    source = Tiny().save_nemo(tmp_path / "a.nemo")
    with pytest.raises(OptionError, match="no weight type 'q3'"):
        convert(source, tmp_path / "a.gguf", "q3")
    with pytest.raises(StorageError, match="it is a folder"):
        convert(source, tmp_path)


def test_only_a_gguf_or_an_empty_file_is_replaced(gguf, tmp_path):
    source, folder = Tiny().save_nemo(tmp_path / "a.nemo"), Tiny().save_transformers(tmp_path / "m")
    other = Tiny(seed=1).save_nemo(tmp_path / "b.nemo")
    for given, output in [(source, source), (source, other), (folder, folder / "model.safetensors")]:
        before = output.read_bytes()
        with pytest.raises(StorageError, match=f"{output.name}: it exists and is not a GGUF file"):
            convert(given, output)
        assert output.read_bytes() == before
    for content in (b"", gguf.read_bytes()):
        other.write_bytes(content)
        assert Model(convert(source, other, "f16")).quant == "f16"


def repacked(tmp_path, links, files=()):
    """An archive whose weights are in best.ckpt, with more members after it."""
    with tarfile.open(Tiny().save_nemo(tmp_path / "plain.nemo")) as plain:
        contents = {item.name.replace("model_weights", "best"): plain.extractfile(item).read() for item in plain}
    with tarfile.open(tmp_path / "tiny.nemo", "w") as archive:
        for name, data in [*contents.items(), *files]:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        for kind, target in links:
            member = tarfile.TarInfo("./model_weights.ckpt")
            member.type, member.linkname = kind, target
            archive.addfile(member)
    return tmp_path / "tiny.nemo"


@pytest.mark.parametrize("kind", [tarfile.LNKTYPE, tarfile.SYMTYPE])
def test_an_archive_with_links_and_a_folder_of_old_files(gguf_of, tmp_path, kind):
    source = repacked(tmp_path, [(kind, "./best.ckpt")], [("./old/model_config.yaml", b"a: 1")])
    assert convert(source, tmp_path / "a.gguf", "f32").read_bytes() == gguf_of(Tiny()).read_bytes()


@pytest.mark.parametrize("target", ["../weights.ckpt", "{}/weights.ckpt", "model_weights.ckpt"])
def test_a_link_never_leaves_the_archive(tmp_path, target):
    (tmp_path / "weights.ckpt").write_bytes(torch_zip(Tiny().weights))
    source = repacked(tmp_path, [(tarfile.SYMTYPE, target.format(tmp_path))])
    with pytest.raises(ModelError, match=r"model_weights\.ckpt links to no file in the archive"):
        convert(source, tmp_path / "a.gguf")


def test_quantize_sends_a_published_model_to_convert():
    result = CliRunner().invoke(commands, ["quantize", "tdt-0.6b-v3", "a.gguf", "int4"])
    assert result.stderr == "error: tdt-0.6b-v3: not a GGUF file; `parakeet-cpp convert` takes checkpoints\n"


def test_conditioning_keeps_the_function():
    tensors = {name: Tensor(values.shape, values.copy) for name, values in Tiny().weights.items()}
    weights = {name: tensor.read() for name, tensor in conditioned(tensors).items()}
    assert not weights["encoder.layers.1.norm_feed_forward2.bias"].any()
    np.testing.assert_allclose(
        reference.encode(Tiny(), AUDIO, weights=weights), reference.encode(Tiny(), AUDIO), atol=1e-5
    )


@pytest.mark.parametrize("quant", [name for name in _native.weight_types() if name.startswith(("f", "q"))])
def test_ggml_types_read_the_same_in_the_gguf_library(quant):
    weights = np.random.default_rng(0).standard_normal((6, 512), np.float32)
    encoded = _native.encode_matrix(quant, weights)
    theirs = gguf_library.dequantize(encoded.reshape(6, -1), gguf_library.GGMLQuantizationType[quant.upper()])
    np.testing.assert_allclose(_native.decode_matrix(quant, encoded, 6, 512), theirs, atol=1e-6)
    assert np.std(theirs - weights) < 0.1


def test_quantize_equals_converting_and_can_go_back(gguf_of, tmp_path):
    assert convert(gguf_of(Tiny()), tmp_path / "a.gguf", "int8").read_bytes() == gguf_of(Tiny(), "int8").read_bytes()
    back = Model(convert(tmp_path / "a.gguf", tmp_path / "a.gguf", "f32"))
    assert back.quant == "f32"
    np.testing.assert_allclose(back.embed(AUDIO), reference.encode(Tiny(), AUDIO), atol=0.1)
