"""parakeet-cli writes what the Python command writes."""

import subprocess

import numpy as np
import pytest
import soxr
from click.testing import CliRunner

from families import FAMILIES
from media import wav
from parakeet_cpp.cli import commands
from test_c_library import BUILD, cli, pytestmark  # noqa: F401
from tiny import RATE, babble
from tones import Language
from unspaced import KANA, SPEECH

MONO = wav(babble(70), subtype="PCM_16")
STEREO = wav(soxr.resample(np.stack([babble(40), babble(40, 1) / 3 - babble(40)], 1) / 2, RATE, 44100), 44100, "PCM_16")


@pytest.fixture
def both(gguf, tmp_path, monkeypatch):
    """Gives the document on which the two commands agree."""
    monkeypatch.chdir(tmp_path)

    def run(data, *flags, kind="srt", model=gguf, status=0):
        (tmp_path / "a.wav").write_bytes(data)
        flags = ["--model", str(model), "--format", kind, "--threads", "1", *flags]
        expected = CliRunner().invoke(commands, ["transcribe", *flags, "a.wav"], catch_exceptions=False)
        assert expected.exit_code == status, expected.stderr
        command = [BUILD / "parakeet-cli", "transcribe", *flags, "--input", "a.wav"]
        written = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        assert (written.returncode, written.stdout) == (status, expected.stdout_bytes)
        return written.stdout.decode()

    return run


@pytest.mark.parametrize("kind", ["txt", "srt", "vtt", "tsv"])
@pytest.mark.parametrize("data", [MONO, STEREO], ids=["mono", "stereo"])
def test_formats(both, kind, data):
    assert len(both(data, kind=kind)) > 100


@pytest.mark.parametrize("kind", ["txt", "srt", "vtt", "tsv"])
def test_silence(both, kind):
    assert len(both(wav(np.zeros(RATE)), kind=kind).splitlines()) <= 2


@pytest.mark.parametrize(("family", "kind"), [("tdt", "srt"), ("eou", "txt"), ("eou", "vtt"), ("eou", "tsv")])
def test_streams(both, gguf_of, family, kind):
    assert len(both(STEREO, "--stream", "--hotwords", "A:5", kind=kind, model=gguf_of(FAMILIES[family]))) > 100


@pytest.mark.parametrize("seconds", [10, 64])
def test_the_words_before_a_pause_outlive_a_bad_sample_after_it(both, seconds):
    samples = np.concatenate([babble(seconds), np.zeros(3 * RATE), babble(5), [np.nan]])
    last_row = both(wav(samples), status=1, kind="tsv").splitlines()[-1]
    assert float(last_row.split()[1]) == pytest.approx(seconds, abs=2)


def test_a_script_without_spaces(both, tmp_path):
    japanese = Language(tmp_path, KANA)
    assert both(wav(japanese.say(SPEECH)), model=japanese.gguf).count("-->") >= 20


def test_hotwords_and_beams(both, tmp_path):
    (tmp_path / "names.TXT").write_text("\ufeff# Animals\r\nDOG:30\r\nQue\u0301|9,5\r\n", "utf-8")
    choices = [[], ["--beam-size", "3"], ["--hotwords", "Fox:20, The"], ["--hotwords", "names.TXT"]]
    choices.append([flag for flags in choices for flag in flags])
    assert len({both(MONO, *flags) for flags in choices}) == len(choices)


def test_a_repeated_hotword_has_its_last_weight(both):
    weak, strong = ["--hotwords", "Fox:0"], ["--hotwords", "Fox:40"]
    assert both(MONO, *strong, *weak) == both(MONO, *weak) != both(MONO, *weak, *strong)


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--format doc", 2, "'doc'"),
        ("--format", 2, "--format needs a value"),
        ("--format srt --json", 2, "--format cannot be combined with --json"),
        ("--beam-size 0", 2, "--beam-size is '0', not a number from 1 to 64"),
        ("--beam-size 65", 2, "--beam-size is '65'"),
        ("--beam-size 2x", 2, "--beam-size is '2x'"),
        ("--beam-size 2 --stream", 2, "--beam-size cannot be combined with --stream"),
        ("--hotwords a:900", 1, "the weight of the hotword 'a' is 900, outside 0 to 100"),
        ("--hotwords absent.txt", 1, "absent.txt: No such file"),
        ("--hotwords folder.txt", 1, "folder.txt: Is a directory"),
        ("--hotwords latin.txt", 1, "latin.txt: line 2 is not UTF-8"),
        ("--hotwords recording.txt", 1, "recording.txt: it is not UTF-8 text"),
    ],
)
def test_wrong_flags(gguf, tmp_path, monkeypatch, flags, status, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder.txt").mkdir()
    (tmp_path / "latin.txt").write_bytes(b"fox\nm\xe1s")
    (tmp_path / "recording.txt").write_bytes(MONO)
    assert cause in cli("transcribe", "--model", gguf, "--input", "-", *flags.split(), stdin=b"", status=status)


def test_channels_that_cancel_are_mixed_as_in_python(both):
    audio = babble(20)
    assert both(wav(np.stack([audio, -audio], 1))) == both(wav(audio)) != ""
