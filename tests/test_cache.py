import pickle
import shutil
import subprocess
import sys
from types import SimpleNamespace

import huggingface_hub
import pytest

from parakeet_cpp import Model, ModelError, StorageError
from parakeet_cpp.models import cache
from tiny import Tiny, babble

LOAD = "import sys; from parakeet_cpp import Model; print(Model(sys.argv[1]).path.stat().st_ino)"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the hub, with one repository: a folder. It records what is fetched."""
    repository = SimpleNamespace(folder=Tiny().save_transformers(tmp_path / "repository"), fetched=[])
    Tiny().save_nemo(repository.folder / "tiny.nemo")

    def model_info(_name):
        siblings = [SimpleNamespace(rfilename=file.name) for file in repository.folder.iterdir()]
        return SimpleNamespace(sha="0" * 40, siblings=siblings)

    def download(_name, file, cache_dir, **_):
        repository.fetched.append(file)
        cache_dir.mkdir(parents=True, exist_ok=True)
        return shutil.copy(repository.folder / file, cache_dir)

    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return repository


def test_a_hub_model_is_fetched_once_in_one_format_and_outlives_its_download(hub):
    path = Model("some/tiny").path
    assert sorted(hub.fetched) == ["config.json", "model.safetensors", "processor_config.json", "tokenizer.json"]
    shutil.rmtree(hub.folder)
    downloaded = cache.size_of(cache.downloads_folder())
    assert cache.free(models_too=False) == downloaded > 0
    assert [Model("some/tiny").path] == cache.models() == [path]
    cache.free(models_too=True)
    with pytest.raises(StorageError, match="some/tiny: the download failed"):
        Model("some/tiny")


def test_a_repository_with_only_an_archive(hub):
    (hub.folder / "model.safetensors").unlink()
    assert Model("some/tiny", "f16").quant == "f16"
    assert hub.fetched == ["tiny.nemo"]


def test_a_foreign_repository_is_refused_before_its_weights_are_fetched(hub):
    (hub.folder / "config.json").write_text('{"model_type": "whisper"}')
    with pytest.raises(ModelError, match="some/tiny: models of type 'whisper'"):
        Model("some/tiny")
    assert hub.fetched == ["config.json"]


@pytest.mark.usefixtures("hub")
def test_a_cached_model_starts_without_the_heavy_imports():
    Model("some/tiny")
    check = LOAD + "; assert not {'huggingface_hub', 'gguf', 'av', 'rich', 'socket'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check, "some/tiny"], check=True, capture_output=True)


def test_a_changed_checkpoint_is_converted_again(tmp_path):
    source = tmp_path / "a.nemo"
    assert Model(Tiny(layers=1).save_nemo(source)).engine.layers == 1
    assert Model(Tiny(layers=2).save_nemo(source)).engine.layers == 2


def test_only_the_newest_version_of_a_checkpoint_is_kept(tmp_path):
    (tmp_path / "other").mkdir()
    namesake = Model(Tiny().save_nemo(tmp_path / "other/a.nemo")).path
    old = Model(Tiny().save_nemo(tmp_path / "a.nemo"), "f32")
    text = old.transcribe(babble(2)).text
    source = Tiny(layers=1).save_nemo(tmp_path / "a.nemo")
    assert {namesake, Model(source).path, Model(source, "f16").path} == set(cache.models())
    assert old.transcribe(babble(2)).text == text


def test_a_tilde_that_names_no_user_is_part_of_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PARAKEET_CACHE", "~old cache")
    assert Model(Tiny().save_nemo("~old model.nemo")).path.resolve().is_relative_to(tmp_path / "~old cache")


def test_processes_that_start_together_share_one_conversion(tmp_path):
    source = Tiny().save_nemo(tmp_path / "a.nemo")
    processes = [subprocess.Popen([sys.executable, "-c", LOAD, source], stdout=subprocess.PIPE) for _ in range(3)]
    inodes = {int(process.communicate()[0]) for process in processes}
    assert inodes == {path.stat().st_ino for path in cache.models()}


def test_a_killed_conversion_leaves_no_entry_and_is_cleaned_up(tmp_path):
    source = Tiny().save_nemo(tmp_path / "a.nemo")
    killed = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); " + LOAD
    assert subprocess.run([sys.executable, "-c", killed, source], check=False).returncode == -9
    assert not cache.models()
    assert any(cache.models_folder().iterdir())
    assert [Model(source).path] == list(cache.models_folder().iterdir())


def test_an_entry_that_was_cut_short_is_made_again(tmp_path):
    source = Tiny().save_nemo(tmp_path / "a.nemo")
    entry = Model(source).path
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-1000])
    assert Model(source).path.read_bytes() == whole


def test_clearing_spares_what_else_the_folder_holds():
    theirs = [cache.folder() / "models/llama.gguf", cache.folder() / "downloads/letter.pdf"]
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.touch()
    cache.free(models_too=True)
    assert all(path.exists() for path in theirs)


def test_a_pickled_hub_model_loads_into_another_cache(hub, tmp_path, monkeypatch):
    pickled = pickle.dumps(Model("some/tiny", "f16", threads=1))
    assert str(tmp_path).encode() not in pickled
    monkeypatch.setenv("PARAKEET_CACHE", str(tmp_path / "elsewhere"))
    copy = pickle.loads(pickled)  # noqa: S301
    assert (copy.source, copy.quant, copy.threads) == ("some/tiny", "f16", 1)
    assert copy.path.is_relative_to(tmp_path / "elsewhere")
    assert hub.fetched.count("model.safetensors") == 2


@pytest.mark.parametrize("name", ["a.nemo", "a.gguf"])
def test_a_pickled_file_model_survives_a_change_of_folder(name, gguf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Tiny().save_nemo("a.nemo")
    shutil.copy(gguf, "a.gguf")
    model = Model(name)
    monkeypatch.chdir(gguf.parent)
    monkeypatch.setenv("PARAKEET_CACHE", str(tmp_path / "elsewhere"))
    pickled = pickle.dumps(model)
    assert len(pickled) < 1000
    assert pickle.loads(pickled).transcribe(babble(3)) == model.transcribe(babble(3))  # noqa: S301


def test_a_pickled_model_chooses_its_device_where_it_is_loaded(gguf, monkeypatch):
    pickled = pickle.dumps(Model(gguf))
    monkeypatch.setenv("PARAKEET_DEVICE", "reference")
    assert pickle.loads(pickled).device == "reference"  # noqa: S301
