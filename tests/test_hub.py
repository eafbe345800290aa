"""The hub's real client, against a local server that speaks its protocol."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from huggingface_hub import constants

from parakeet_cpp import MissingFileError, Model, StorageError
from parakeet_cpp.models import cache
from tiny import Tiny

NAME = "some/tiny"
FILES = ["config.json", "processor_config.json", "tokenizer.json", "model.safetensors"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        if hub.refusal and (hub.refusal[1] != "GatedRepo" or "/resolve/" in self.path):
            self.reply(hub.refusal[0], b"", {"X-Error-Code": hub.refusal[1]})
        elif self.path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in hub.commits[hub.main]]
            self.reply(200, json.dumps({"id": NAME, "sha": hub.main, "siblings": siblings}).encode(), {})
        else:
            *_, revision, name = self.path.split("/")
            commit = hub.main if revision == "main" else revision
            body = hub.commits[commit][name]
            if self.command == "GET":
                hub.downloads.append(name)
                hub.after_download(name)
            self.reply(200, body, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()})

    def do_HEAD(self):
        self.do_GET()

    def reply(self, status, body, headers):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.commits, self.downloads, self.refusal = folder, {}, [], None
        self.after_download = lambda _: None
        self.push(Tiny(layers=1))

    def push(self, tiny):
        self.main = str(len(self.commits)) * 40
        folder = tiny.save_transformers(self.folder / self.main)
        self.commits[self.main] = {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub(tmp_path) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{hub.server_port}"
        monkeypatch.setattr(huggingface_hub, "model_info", huggingface_hub.HfApi(url).model_info)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "shared cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield hub
        hub.shutdown()


def fetch_unpinned(names):
    """As the first release did."""
    return [huggingface_hub.hf_hub_download(NAME, name, cache_dir=cache.downloads_folder()) for name in names]


@pytest.mark.parametrize("moment", FILES[:3])
def test_a_push_in_mid_download_does_not_mix_revisions(hub, moment):
    hub.after_download = lambda name: name == moment and hub.push(Tiny(layers=2))
    assert Model(NAME).engine.layers == 1
    hub.refusal = 404, "RepoNotFound"
    assert Model(NAME, "f16").engine.layers == 1
    assert hub.downloads == FILES


@pytest.mark.parametrize("before", [1, 2, 3])
def test_an_unpinned_download_that_a_push_split_is_mended(hub, before):
    fetch_unpinned(FILES[:before])
    hub.push(Tiny(layers=2))
    fetch_unpinned(FILES[before:])
    assert Model(NAME).engine.layers == 2
    assert hub.downloads.count("model.safetensors") == 1


def test_a_mending_that_fails_does_not_pass_for_a_whole_download(hub):
    fetch_unpinned(FILES[:2])
    hub.push(Tiny(layers=2, mels=128))
    fetch_unpinned(FILES[2:])
    hub.after_download = lambda _: setattr(hub, "refusal", (400, "BadRequest"))
    with pytest.raises(StorageError, match="the download failed"):
        Model(NAME)
    hub.after_download, hub.refusal = lambda _: None, None
    Model(NAME)
    assert hub.downloads[4:] == FILES[:2]


def test_a_killed_download_is_finished_and_its_remains_removed(hub):
    fetch_unpinned(FILES[:3])
    (blobs,) = cache.downloads_folder().glob("*/blobs")
    (blobs / "0123.4567.incomplete").write_bytes(bytes(1000))
    Model(NAME)
    assert hub.downloads == FILES
    assert not list(blobs.glob("*.incomplete"))


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_whole_unpinned_download_needs_no_hub(hub, is_shared):
    fetch_unpinned(FILES)
    if is_shared:
        shutil.move(cache.downloads_folder(), constants.HF_HUB_CACHE)
    hub.refusal = 404, "RepoNotFound"
    assert Model(NAME).engine.layers == 1


@pytest.mark.parametrize("status", [401, 403])
def test_a_gated_model_says_how_to_get_access(hub, status):
    hub.refusal = status, "GatedRepo"
    with pytest.raises(StorageError, match=rf"gated.*http://\S+/{NAME}.*`hf auth login`.*HF_TOKEN") as caught:
        Model(NAME)
    assert not isinstance(caught.value, MissingFileError)


def test_a_missing_model(hub):
    hub.refusal = 404, "RepoNotFound"
    with pytest.raises(MissingFileError, match="no such model on the hub"):
        Model(NAME)
