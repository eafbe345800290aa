import os
import signal
from functools import cache
from pathlib import Path

import pytest

from parakeet_cpp import Model, StorageError, _native
from parakeet_cpp.convert import convert
from parakeet_cpp.models.sources import DEFAULT_MODEL
from tiny import Tiny

# A background job ignores Ctrl-C, and the commands that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """Tiny models stay out of the user's cache. The real ones are loaded before this applies."""
    monkeypatch.setenv("PARAKEET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PARAKEET_DEVICE", "cpu")
    monkeypatch.delenv("PARAKEET_ATT_CONTEXT", raising=False)


@pytest.fixture(scope="session")
def gguf_of(tmp_path_factory):
    @cache
    def make(tiny, quant="f32"):
        folder = tmp_path_factory.mktemp("model")
        return convert(tiny.save_nemo(folder / "tiny.nemo"), folder / "tiny.gguf", quant)

    return make


@pytest.fixture(scope="session")
def gguf(gguf_of):
    return gguf_of(Tiny(), "int8")


@pytest.fixture(scope="session")
def model(gguf):
    return Model(gguf, device="cpu", threads=2)


@pytest.fixture
def ctrl_c_during(monkeypatch):
    """Interrupt the next call of a session's method, once the engine has done a little work in it."""
    if not hasattr(signal, "setitimer"):
        pytest.skip("needs a timer of processor time")

    def arrange(name):
        method = getattr(_native.Session, name)

        def interrupted(*arguments, **keywords):
            monkeypatch.setattr(_native.Session, name, method)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            return method(*arguments, **keywords)

        monkeypatch.setattr(_native.Session, name, interrupted)

    usual = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    yield arrange
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, usual)


def load_real(source=DEFAULT_MODEL, quant=None):
    try:
        return Model(source, quant, device="cpu")
    except StorageError as error:
        pytest.skip(f"the real weights are out of reach: {error}")


@pytest.fixture(scope="session")
def real():
    return load_real()


@pytest.fixture(scope="session")
def speech():
    if not os.environ.get("PARAKEET_SPEECH"):
        pytest.skip("PARAKEET_SPEECH does not name a folder of test speech")
    return Path(os.environ["PARAKEET_SPEECH"])
