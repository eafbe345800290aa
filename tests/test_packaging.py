"""What is installed, and under `.ci/full packaging` each way to install the last commit."""

import ctypes
import os
import platform
import struct
import subprocess
import sys
import tarfile
import zipfile
from importlib import resources
from pathlib import Path

import pytest

from parakeet_cpp import __version__, _native

EXAMPLE = resources.files("parakeet_cpp") / "example.ogg"
slow = pytest.mark.skipif("PARAKEET_PACKAGING" not in os.environ, reason="only .ci/full builds packages")


def run(*command, **options):
    """Without the settings of CI's own build, and with no path to the checkout."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SKBUILD", "PYTHONPATH"))}
    environment |= options.pop("env", {})
    return subprocess.run(
        list(map(str, command)), env=environment, stdout=subprocess.PIPE, encoding="utf-8", check=True, **options
    ).stdout


def tool(*arguments, **options):
    return run(sys.executable, "-m", *arguments, **options)


def clone(folder):
    run("git", "clone", "--quiet", Path(__file__).parents[1], folder)
    assert not (folder / "third_party/ggml").exists()
    return folder


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    source = clone(tmp_path_factory.mktemp("clone"))
    tool("build", "--sdist", source)
    return source / "dist" / f"parakeet_cpp-{__version__}.tar.gz"


@pytest.fixture(scope="module")
def wheel(sdist, tmp_path_factory):
    """Built with no index, so that a download of ggml would fail."""
    built, repaired = tmp_path_factory.mktemp("built"), tmp_path_factory.mktemp("repaired")
    tool("pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", built, sdist, env={"PIP_NO_INDEX": "1"})
    tool("auditwheel", "repair", "--wheel-dir", repaired, *built.iterdir())
    return next(repaired.iterdir())


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    """That of a new environment with the wheel."""
    folder = tmp_path_factory.mktemp("venv")
    tool("venv", folder)
    run(folder / "bin/pip", "install", "--no-compile", wheel)
    return folder / "bin/python"


def test_ggml_is_hidden():
    library = ctypes.CDLL(_native.__file__)
    assert hasattr(library, "PyInit__native")
    assert not any(hasattr(library, name) for name in ("ggml_init", "gguf_free", "ggml_backend_cpu_init"))


def test_the_stub_names_all_that_the_extension_has():
    stub = (resources.files("parakeet_cpp") / "_native.pyi").read_text()
    assert [name for name in dir(_native) if not name.startswith("_") and name not in stub] == []


@slow
def test_the_sdist_carries_ggml(sdist):
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"CMakeLists.txt", "third_party/ggml/src/ggml.c", "third_party/ggml-LICENSE"} <= names
    assert not any(name.startswith("build/") for name in names)


@slow
def test_the_wheel_is_small_typed_and_needs_no_other_library(wheel):
    assert "manylinux" in wheel.name
    assert wheel.stat().st_size < 10e6
    with zipfile.ZipFile(wheel) as archive:
        paths = [Path(name) for name in archive.namelist()]
    assert {"py.typed", "_native.pyi", "ggml-LICENSE"} <= {path.name for path in paths}
    assert {path.parts[0] for path in paths} == {"parakeet_cpp", f"parakeet_cpp-{__version__}.dist-info"}


@slow
def test_the_wheels_command_transcribes(python, real, tmp_path):
    text = run(python.with_name("parakeet-cpp"), "transcribe", EXAMPLE, "-m", real.path, cwd=tmp_path)
    assert text.strip() == real.transcribe(EXAMPLE).text


@slow
@pytest.mark.parametrize("route", ["sdist", "git"])
def test_a_source_install_transcribes(python, sdist, real, tmp_path, route):
    source = sdist if route == "sdist" else f"git+{clone(tmp_path / 'clone').as_uri()}"
    site = tmp_path / "site"
    run(python, "-m", "pip", "install", "--no-deps", "--no-cache-dir", "--target", site, source)
    script = """
import sys, parakeet_cpp
print(parakeet_cpp.__file__)
print(parakeet_cpp.Model(sys.argv[1]).transcribe(sys.argv[2]).text)
"""
    origin, text = run(python, "-c", script, real.path, EXAMPLE, cwd=site).splitlines()
    assert Path(origin).is_relative_to(site)
    assert text == real.transcribe(EXAMPLE).text


@slow
def test_plain_cmake_fetches_ggml_with_pip_alone(python, tmp_path):
    assert "scikit" not in run(python, "-m", "pip", "list")
    source = clone(tmp_path / "clone")
    run("cmake", "-S", source, "-B", tmp_path / "build", f"-DPython_EXECUTABLE={python}")
    assert (source / "third_party/ggml/src/ggml.c").exists()


@slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the wheel is for another architecture")
@pytest.mark.parametrize(
    ("processor", "kernels"), [("Nehalem", "portable"), ("Haswell-noTSX,-pcid,-x2apic,-tsc-deadline,-invpcid", "avx2")]
)
def test_the_wheel_runs_on_old_processors(python, real, tmp_path, processor, kernels):
    script = """
import sys, soundfile, parakeet_cpp
model, (audio, rate) = parakeet_cpp.Model(sys.argv[1]), soundfile.read(sys.argv[2])
print(model.engine.kernels, model.transcribe(audio[: int(2.25 * rate)], sample_rate=rate).text)
"""
    shown = run("qemu-x86_64", "-cpu", processor, python, "-c", script, real.path, EXAMPLE, cwd=tmp_path)
    assert shown == f"{kernels} A machine made this voice.\n"


def save_whisper_without_weights(path):
    """whisper.cpp runs its whole graph on such a file, for tests."""
    vocabulary, width, heads, layers, mels, bins = 51864, 64, 1, 4, 80, 201
    header = (0x67676D6C, vocabulary, 1500, width, heads, layers, 448, width, heads, layers, mels, 1, mels, bins)
    path.write_bytes(struct.pack("<14i", *header) + bytes(4 * mels * bins) + struct.pack("<ii", 1, 1) + b" ")
    return path


@slow
@pytest.mark.parametrize("order", ["ours theirs ours", "theirs ours theirs"])
def test_it_shares_a_process_with_another_ggml(python, gguf, model, tmp_path, order):
    run(python, "-m", "pip", "install", "--only-binary", "pywhispercpp", "pywhispercpp==1.5.1")
    script = """
import os, sys, numpy, soundfile
# As llama-cpp-python does. Every exported symbol can then take the place of a later one.
sys.setdlopenflags(os.RTLD_GLOBAL | os.RTLD_NOW)

def ours():
    import parakeet_cpp
    print(parakeet_cpp.Model(sys.argv[1]).transcribe(sys.argv[2]).text)

def theirs():
    import _pywhispercpp as whisper
    context = whisper.whisper_init_from_file_with_params(sys.argv[3], whisper.whisper_context_default_params())
    noise = numpy.ones(32000, numpy.float32)
    print(whisper.whisper_pcm_to_mel(context, noise, len(noise), 1), whisper.whisper_encode(context, 0, 1))

for name in sys.argv[4:]:
    globals()[name]()
"""
    whisper = save_whisper_without_weights(tmp_path / "whisper.bin")
    expected = {"ours": model.transcribe(EXAMPLE).text, "theirs": "0 0"}
    shown = run(python, "-c", script, gguf, EXAMPLE, whisper, *order.split(), cwd=tmp_path)
    assert shown.splitlines() == [expected[name] for name in order.split()]
