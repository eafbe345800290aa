import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from media import wav
from parakeet_cpp import ParakeetError, TextError
from parakeet_cpp.audio import recording
from parakeet_cpp.audio.encoded import decode
from parakeet_cpp.base.extras import require
from parakeet_cpp.cli import commands
from parakeet_cpp.evaluation.datasets import read_dataset
from parakeet_cpp.evaluation.report import evaluate
from parakeet_cpp.evaluation.scoring import Score, compare, marked, normalise
from parakeet_cpp.session.options import Options
from tiny import RATE, babble


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, content=b""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def manifest(*rows):
    return write("set.jsonl", "\n".join(map(json.dumps, rows)))


def test_errors_are_counted_and_marked():
    assert compare("a b c d", "a d") + compare("cat", "cut up") == Score(4, 5, 2, 8, 10)
    assert compare("", "a b").errors == 2
    assert marked("the cat sat", "a cat sat down") == "[-the-] {+a+} cat sat {+down+}"
    assert marked("a b c d", "a d") == "a [-b c-] d"


def test_the_language_chooses_the_normaliser():
    for language in (None, "en", "EN-us", "English"):
        assert normalise("Mr. Hale's twenty colours!", language) == "mister hale is 20 colors"
    assert normalise("Żółć, ten dom.", "pl") == "żółć ten dom"


def test_typography_is_no_error():
    typeset = "Don\u2019t co\xadoperate,\xa0it\u02bcs\u200b \u2018late\u2019\0"
    assert normalise(typeset, "en") == normalise("Don't cooperate, it's 'late'", "en")
    assert normalise("Zusam\xadmen", "de") == "zusammen"


def test_hidden_files_in_a_librispeech_folder_are_left_out():
    write("d/1.trans.txt", "1-2 ONE")
    write("d/._1.trans.txt", b"\0\5\x16\7")
    assert [row.text for row in read_dataset("d")] == ["ONE"]


@pytest.mark.parametrize(
    ("name", "lines", "source"),
    [
        ("d/m.json", ['{"audio_filepath": "wavs/1-2.wav", "text": "One, 2", "duration": 1}'], "d/m.json"),
        ("d/list.txt", ["wavs/1-2.wav | One, 2"], "d/list.txt"),
        ("d/metadata.csv", ["1-2|1, 2|One, 2", "1-2|One, 2|"], "d/metadata.csv"),
        ("d/wavs/1.trans.txt", ["1-2\tOne, 2"], "d"),
    ],
)
@pytest.mark.parametrize("layout", ["{}\n", "\ufeff\r\n  {} \r\n\r\n"])
def test_datasets_as_people_save_them(name, lines, source, layout):
    audio = Path(write("d/wavs/1-2.wav"))
    write(name, "".join(map(layout.format, lines)))
    assert [(row.path, row.text, row.duration) for row in read_dataset(source)] == [(audio, "One, 2", None)] * len(
        lines
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a|b\n\nno bar", "line 3: expected name|text"),
        ("a|b|c|d", "line 1: expected name|text"),
        ('{"audio_filepath": "a", "text": ""}\n{oops', "line 2: not JSON"),
        ('{"audio_filepath": "a", "text": ""}\n[1]', 'line 2: expected an object with a string under "audio_filepath"'),
        ('{"audio_filepath": "a"}', 'line 1: expected an object with a string under "text"'),
        ('{"audio_filepath": "a", "text": "", "offset": -1}', 'line 1: "offset" is -1'),
        ('{"audio_filepath": "a", "text": "", "offset": 1e308}', 'line 1: "offset" is 1e+308'),
        ('{"audio_filepath": "a", "text": "", "offset": true}', 'line 1: "offset" is True'),
        (r'{"audio_filepath": "a\ud800", "text": ""}', r"line 1: a file's name cannot hold '\ud800'"),
        (r'{"audio_filepath": "a\u0000", "text": ""}', r"line 1: a file's name cannot hold '\x00'"),
        (b"a|b\nc|\xe9", "line 2 is not UTF-8"),
        ("\n", "no recordings"),
    ],
)
def test_a_bad_line_is_named(content, message):
    with pytest.raises(TextError) as raised:
        read_dataset(write("list", content))
    assert str(raised.value).startswith(f"list: {message}")


def test_offsets_select_a_part(model):
    audio = babble(25)
    row = {"audio_filepath": write("a.wav", wav(audio, subtype="FLOAT")), "text": ""}
    rows = read_dataset(manifest(row | {"offset": 8, "duration": 4}, row | {"offset": 22}, row | {"offset": 30}))
    report = evaluate(model, rows, Options())
    parts = audio[8 * RATE : 12 * RATE], audio[22 * RATE :]
    assert [outcome.hypothesis for outcome in report.outcomes] == [
        normalise(model.transcribe(part).text, "en") for part in parts
    ]
    assert report.audio_seconds == 7
    assert [str(error) for _, error in report.failures] == ["a.wav: the offset is 30 s, but the audio ends at 25.00 s"]


def test_a_file_is_decoded_once_for_all_its_parts(model, monkeypatch):
    audio, opened = babble(40), []
    monkeypatch.setattr(recording, "decode", lambda file, *rest: opened.append(file.name) or decode(file, *rest))
    write("a.wav", wav(audio, subtype="FLOAT"))
    write("bad.wav", b"not audio")
    spans = [(31, 2), (0, 25), (3, 1), (3, 0.5), (9.5, 1), (24, 16), (38, 9)]
    rows = [
        {"audio_filepath": name, "text": "", "offset": offset, "duration": duration}
        for offset, duration in spans
        for name in ("a.wav", "bad.wav")
    ]
    report = evaluate(model, read_dataset(manifest(*rows)), Options())
    assert opened == ["a.wav", "bad.wav"]
    assert {(item.utterance.offset, item.utterance.duration): item.hypothesis for item in report.outcomes} == {
        (offset, duration): normalise(model.transcribe(audio[int(offset * RATE) :][: int(duration * RATE)]).text, "en")
        for offset, duration in spans
    }
    assert [str(error).startswith("bad.wav: not audio") for _, error in report.failures] == [True] * len(spans)


def test_the_command_scores_each_model_and_reports_unreadable_audio(gguf, model):
    said = normalise(model.transcribe(write("a.wav", wav(babble(3)))).text, "de")
    rows = [("a.wav", said), ("gone.wav", "lost"), ("a.wav", f"{said} zebra")]
    name = manifest(*({"audio_filepath": audio, "text": text, "lang": "de"} for audio, text in rows))
    command = ["eval", name, "-m", str(gguf), "-m", str(gguf)]
    result = CliRunner().invoke(commands, [*command, "--json"], catch_exceptions=False)
    assert result.exit_code == 1
    assert "gone.wav" in result.stderr
    summaries = list(map(json.loads, result.stdout.splitlines()))
    assert len(summaries) == 2
    words = 2 * len(said.split()) + 1
    for summary in summaries:
        assert [summary[key] for key in ("files", "words", "word_errors", "character_errors")] == [2, words, 1, 6]
        assert [file["differences"] for file in summary["worst"]] == [f"{said} [-zebra-]"]
        assert [file["audio"] for file in summary["unreadable"]] == ["gone.wav"]
    table = CliRunner().invoke(commands, command).stdout
    assert "[-zebra-]" in table
    assert table.splitlines()[-1].split()[0] == f"{100 / words:.2f}%"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "jiwer", None)
    with pytest.raises(ImportError, match=r"pip install 'parakeet-cpp\[eval\]'") as raised:
        require("eval", "json", "jiwer")
    assert isinstance(raised.value, ParakeetError)
