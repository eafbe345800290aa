"""What version 0.1.0 stored still opens whole. `stored/make.py` made the archive."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from parakeet_cpp import Model
from parakeet_cpp.base.files import identity
from parakeet_cpp.cli import commands
from test_command import outputs
from tiny import babble
from tones import WORDS

TYPES = ["f32", "f16", "int8", "int4", "q8_0", "q6_k", "q5_k", "q5_0", "q4_k", "q4_0"]
FINISHED = "note: 1 of 1 outputs in {} are already finished\n"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).with_name("stored") / "0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def stored(unpacked, tmp_path, monkeypatch):
    """No archive can restore a file's path and ctime, so the journals get those of the copies."""
    folder = shutil.copytree(unpacked, tmp_path / "stored")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PARAKEET_CACHE", str(folder / "cache"))
    monkeypatch.setattr("parakeet_cpp.convert.convert", lambda *_: pytest.fail("the cached model was not used"))
    (model,) = folder.glob("cache/*/*.gguf")
    for journal in folder.glob("*/.parakeet-cpp/[0-9a-f]*"):
        first, rest = journal.read_text().split("\n", 1)
        header = json.loads(first)
        source = Path(Path(header["owner"]).name).absolute()
        header["owner"], header["input"], header["settings"][1] = str(source), identity(source), identity(model)
        journal.write_text(f"{json.dumps(header)}\n{rest}")
    return json.loads(Path("jobs.json").read_text())


def job(folder, *arguments):
    result = CliRunner().invoke(
        commands, ["transcribe", *arguments, "-f", "json", "-o", folder], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stderr


def stopped_journal():
    (path,) = Path("stopped/.parakeet-cpp").glob("[0-9a-f]*")
    return path, [json.loads(line) for line in path.read_text().splitlines()]


def save(path, values):
    path.write_text("".join(f"{json.dumps(value)}\n" for value in values))


def assert_is_whole(prefix=""):
    (result,), (expected,) = (map(json.loads, outputs(folder).values()) for folder in ("stopped", "whole"))
    assert result["text"] == prefix + expected["text"]
    starts = [word["start"] for word in expected["words"]]
    assert [word["start"] for word in result["words"]] == pytest.approx(starts, abs=0.1)


@pytest.mark.parametrize("quant", TYPES)
def test_a_gguf_of_each_type_computes_what_it_did(unpacked, quant):
    model, expected = Model(unpacked / f"{quant}.gguf"), np.load(unpacked / f"{quant}.npy")
    assert model.quant == quant
    assert np.linalg.norm(model.embed(babble(1)) - expected) < 0.02 * np.linalg.norm(expected)
    assert model.transcribe(babble(1), single_pass=True).text == (unpacked / f"{quant}.txt").read_text("utf-8") != ""


@pytest.mark.usefixtures("stored")
def test_the_cache_is_used_as_it_is():
    (entry,) = Path("cache").absolute().glob("*/*.gguf")
    model = Model()
    assert (model.path, model.transcribe("short.wav").text.split()) == (entry, WORDS)
    assert entry.name in CliRunner().invoke(commands, ["cache"]).stdout


def test_finished_jobs_stay_finished_even_if_their_inputs_are_then_touched(stored):
    for _ in range(2):
        for folder, arguments in stored.items():
            before = outputs(folder)
            assert (job(folder, *arguments), outputs(folder)) == (FINISHED.format(folder), before)
        for name in ("short.wav", "long.wav"):
            os.utime(name, (1, 1))


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize("is_seen_first", [False, True])
def test_their_outputs_are_replaced_only_when_asked(is_seen_first):
    before = outputs("options")["short.json"]
    if is_seen_first:
        job("options", *json.loads(Path("jobs.json").read_text())["options"])
    assert "kept" in job("options", "short.wav")
    assert job("options", "short.wav") == FINISHED.format("options")
    assert outputs("options")["short.json"] == before != outputs("options")["short.wav.json"]
    job("options", "short.wav", "--overwrite")
    assert outputs("options")["short.json"] == outputs("options")["short.wav.json"]


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize("theirs", [None, "mine"])
def test_an_interrupted_job_resumes(theirs):
    path, values = stopped_journal()
    values[1][0] = f"KEPT {values[1][0]}"  # A marked result shows that it is not computed again.
    save(path, values)
    if theirs:
        Path("stopped/long.json").write_text(theirs)
    job("stopped", "long.wav")
    if theirs:
        assert Path("stopped/long.json").read_text() == theirs
        Path("stopped/long.json").unlink()
    assert_is_whole("KEPT ")


@pytest.mark.usefixtures("stored")
@pytest.mark.parametrize(
    ("place", "wrong"),
    [
        ([0], []),
        ([0], {"owner": 1}),
        ([0, "input"], [1]),
        ([0, "settings"], "x"),
        ([0, "settings", 2], "Recipe("),
        ([0, "settings", 2], "Recipe(language=x)"),
        ([0, "settings", 2], "Recipe()"),
        ([1], 7),
        ([1], [1, 2, 3, 4, 5]),
        ([1, 0], "\ud800"),
        ([1, 1], [["do"]]),
        ([2, 1, 0, 1], float("nan")),
        ([2, 2, 0], None),
        ([2, 3], "late"),
    ],
)
def test_a_damaged_journal_is_done_again(place, wrong):
    path, values = stopped_journal()
    container = values
    for key in place[:-1]:
        container = container[key]
    container[place[-1]] = wrong
    save(path, values)
    job("stopped", "long.wav")
    assert_is_whole()
