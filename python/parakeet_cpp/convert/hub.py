"""Fetches checkpoints from the Hugging Face Hub."""

import fnmatch
from pathlib import Path

import huggingface_hub
from filelock import FileLock
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from huggingface_hub.file_download import repo_folder_name

from parakeet_cpp.base.files import replacing
from parakeet_cpp.convert.transformers import check_model_type
from parakeet_cpp.errors import MissingFileError, ModelError, ParakeetError, StorageError
from parakeet_cpp.models import cache

# In the order of downloading. Not every repository has a processor config.
_TRANSFORMERS_FILES = ("config.json", "*processor_config.json", "tokenizer.json", "model*.safetensors")
_REQUIRED_FILES = ("config.json", "tokenizer.json")


def download(repository: str) -> Path:
    """Return a transformers folder or a `.nemo` archive, downloading one of the two unless it is at hand."""
    if folder := _already_downloaded(repository):
        return folder
    try:
        return _fetch_newest(repository)
    except GatedRepoError as error:
        raise StorageError(
            f"the model is gated; ask for access at {huggingface_hub.constants.ENDPOINT}/{repository},"
            " then log in with `hf auth login` or set HF_TOKEN"
        ) from error
    except RepositoryNotFoundError as error:
        raise MissingFileError("no such file or folder, and no such model on the hub (or it needs a login)") from error
    except ParakeetError, MemoryError:
        raise
    except Exception as error:  # The hub's client lets the errors of its HTTP library through.
        raise StorageError(f"the download failed: {error}") from error


def _already_downloaded(repository: str) -> Path | None:
    """Look in our downloads, and in the cache that other programs share."""
    for folder in (cache.downloads_folder(), None):
        weights = huggingface_hub.try_to_load_from_cache(repository, "model.safetensors", folder)
        # A download without a revision may have been split by a push, and another program may have skipped any file.
        needed = _REQUIRED_FILES if folder else _TRANSFORMERS_FILES
        if isinstance(weights, str) and all(any(Path(weights).parent.glob(name)) for name in needed):
            return Path(weights).parent
        archive = huggingface_hub.try_to_load_from_cache(repository, f"{Path(repository).name}.nemo", folder)
        if isinstance(archive, str):
            return Path(archive)
    return None


def _fetch_newest(repository: str) -> Path:
    """Take every file from one commit, and record it where the hub's client looks only once all of them are there."""
    listing = huggingface_hub.model_info(repository)
    revision = str(listing.sha)
    storage = cache.downloads_folder() / repo_folder_name(repo_id=repository, repo_type="model")
    reference = storage / "refs/main"
    reference.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(storage / "lock"):
        reference.unlink(missing_ok=True)
        for leftover in storage.glob("blobs/*.incomplete"):  # The client never resumes those of a killed process.
            leftover.unlink()
        checkpoint = _fetch(repository, revision, [file.rfilename for file in listing.siblings or []])
        with replacing(reference) as partial:
            partial.write_text(revision)
    return checkpoint


def _fetch(repository: str, revision: str, names: list[str]) -> Path:
    def fetch(name: str) -> Path:
        return Path(
            huggingface_hub.hf_hub_download(repository, name, revision=revision, cache_dir=cache.downloads_folder())
        )

    configs, processors, tokenizers, weights = (fnmatch.filter(names, pattern) for pattern in _TRANSFORMERS_FILES)
    if configs and tokenizers and weights:
        config = fetch("config.json")
        check_model_type(config)  # Before gigabytes of weights.
        for name in (*processors, *tokenizers, *weights):
            fetch(name)
        return config.parent
    archives = [name for name in names if name.endswith(".nemo")]
    if (own := f"{Path(repository).name}.nemo") in archives:
        return fetch(own)
    if not archives and (ggufs := [name for name in names if name.endswith(".gguf")]):
        raise ModelError(
            f"the repository holds only GGUF files; download one, as with `hf download {repository} {ggufs[0]}`,"
            " and pass its path"
        )
    if len(archives) != 1:
        raise ModelError("the repository holds neither a Parakeet model in safetensors nor exactly one .nemo archive")
    return fetch(archives[0])
