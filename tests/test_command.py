import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from media import wav
from parakeet_cpp import Model
from parakeet_cpp.cli import commands
from parakeet_cpp.jobs.journal import Journal
from tiny import Tiny, babble

COMMAND = [sys.executable, "-m", "parakeet_cpp"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(gguf):
    def invoke(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(
            commands, ["transcribe", "-m", str(gguf), *arguments], stdin, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    return invoke


def record(name, seed=0, seconds=3):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(wav(babble(seconds, seed), subtype="PCM_16"))
    return name


def outputs(folder="out"):
    return {
        str(path.relative_to(folder)): path.read_text("utf-8") for path in Path(folder).glob("[!.]*") if path.is_file()
    }


def mark_first_words(path):
    """A marked result shows that it is not heard again."""
    journal = Journal(path)
    results = list(journal.results())
    first = next(index for index, result in enumerate(results) if result.text)
    results[first] = replace(results[first], text=f"KEPT {results[first].text}")
    journal.restart(journal.header, results)


def test_results_go_to_stdout_and_nothing_is_written(run, model):
    names = [record("a.wav"), record("b.wav", 1)]
    result = run(*names, "-", "-f", "json", stdin=Path("a.wav").read_bytes())
    assert list(map(json.loads, result.stdout.splitlines())) == [
        {"file": name} | model.transcribe(name.replace("-", "a.wav")).to_dict() for name in [*names, "-"]
    ]
    assert result.stderr == ""
    assert run("a.wav", "--single-pass").stdout == model.transcribe("a.wav", single_pass=True).text + "\n"
    assert sorted(path.name for path in Path().iterdir()) == names


def test_json_rows_name_their_file_whenever_there_may_be_several(run, model):
    def labels(*arguments, status=0):
        rows = map(json.loads, run(*arguments, "-f", "json", status=status).stdout.splitlines())
        return [[row[key] for key in ("file", "channel") if key in row] for row in rows]

    name = str(Path(record("in/é a.wav")))
    Path("bad.wav").write_text("not audio")
    Path("call.wav").write_bytes(wav(list(zip(babble(3), babble(3, 1), strict=True))))
    assert labels("bad.wav", name, status=1) == labels("nowhere.wav", name, status=1) == labels("in") == [[name]]
    assert labels("call.wav", "--channel", "1", "--channel", "0") == [["call.wav", 1], ["call.wav", 0]]
    assert json.loads(run(name, "-f", "json").stdout) == model.transcribe(name).to_dict()


def test_pipes_sockets_and_devices_in_a_folder_are_left_out(gguf, model):
    record("in/a.wav")
    os.mkfifo("in/fifo.wav")
    Path("in/link.wav").symlink_to("fifo.wav")
    Path("in/null.wav").symlink_to(os.devnull)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("in/socket.wav")
    command = [*COMMAND, "transcribe", "-m", gguf, "in"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    assert result.stdout == model.transcribe("in/a.wav").text + "\n"
    assert result.stderr.endswith(": in/fifo.wav, in/link.wav, in/null.wav, in/socket.wav\n")


def test_a_folder_is_mirrored_and_its_bad_file_reported(run, model):
    for seed, name in enumerate(["in/é a.WAV", "in/sub/z.mp3", "in/.hidden.wav", "in/notes.txt"]):
        record(name, seed)
    Path("in/bad\n.wav").write_text("not audio")
    result = run("in", "nowhere.wav", "-o", "out", "-f", "srt", status=1)
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == ["in", "nowhere.wav", "in/bad\\n.wav"]
    assert outputs() == {"é a.srt": model.transcribe("in/é a.WAV").to_srt()}
    assert outputs("out/sub") == {"z.srt": model.transcribe("in/sub/z.mp3").to_srt()}


def test_inputs_with_one_stem_never_overwrite_each_other(run, model):
    names = [record(name, seed) for seed, name in enumerate(["x/a.wav", "x/a.mp3", "y/a.wav", "z/a.wav", "w/a.wav"])]
    for group in (names[:3], names[3:4], names[4:], names[::-1]):
        run(*group, "-o", "out")
    order = ["a.wav.txt", "a.mp3.txt", "a.wav.2.txt", "a.txt", "a.wav.3.txt"]
    assert outputs() == {output: model.transcribe(name).text + "\n" for output, name in zip(order, names, strict=True)}


def test_links_are_inputs_and_a_blocked_output_stops_nothing_else(run):
    record("elsewhere/c.wav")
    Path(record("in/a.wav")).with_name("b.wav").symlink_to("a.wav")
    Path("in/linked").symlink_to("../elsewhere")
    Path("in/loop").symlink_to(".")
    Path("out/a.txt").mkdir(parents=True)
    assert run("in", "-o", "out", status=1).stderr.startswith("error: out/a.txt: ")
    assert (list(outputs()), list(outputs("out/linked"))) == (["b.txt"], ["c.txt"])


def test_a_moved_folder_is_still_finished(run):
    run(str(Path(record("in/a.wav")).parent), "-o", "out")
    Path("in").rename("moved")
    assert "1 of 1 outputs" in run("moved", "-o", "out").stderr


def test_the_same_command_twice_at_once(gguf, model):
    command = [*COMMAND, "transcribe", "-m", gguf, record("a.wav", seconds=600), "-o", "out"]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
    assert outputs() == {"a.txt": model.transcribe("a.wav").text + "\n"}


def test_ctrl_c_stops_a_wait_on_stdin_and_keeps_the_text(gguf):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "transcribe", "-m", gguf, "-"], **pipes) as process:
        process.stdin.write(wav(babble(90), subtype="PCM_16")[:2_000_000])
        process.stdin.flush()
        assert process.stdout.read(10)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")
        assert process.stdout.read().endswith(b"\n")


def test_an_output_never_replaces_an_input(run):
    before = Path(record("a.txt")).read_bytes()
    run("a.txt", "-o", ".")
    assert Path("a.txt").read_bytes() == before
    assert Path("a.txt.txt").exists()


def test_finished_files_are_skipped_until_something_changes(run, gguf_of, model):
    def is_redone(*flags):
        return "already finished" not in run("a.wav", "-o", "out", *flags).stderr

    run(record("a.wav"), "-o", "out")
    assert not is_redone()
    assert not is_redone("--threads", "1")
    for flags in (["--single-pass"], ["--attention-context", "9"], ["-m", str(gguf_of(Tiny()))], []):
        assert is_redone(*flags)
        assert outputs() == {"a.txt": run("a.wav", *flags).stdout}
    Path("out/a.txt").unlink()
    assert is_redone()
    assert outputs() == {"a.txt": model.transcribe("a.wav").text + "\n"}


def test_channels_get_a_transcript_each(run, model):
    left, right = babble(3), babble(3, 1)
    Path("call.wav").write_bytes(wav(list(zip(left, right, strict=True))))
    run("call.wav", "--channel", "0", "--channel", "1", "-o", "out")
    assert outputs() == {
        f"call.channel{n}.txt": model.transcribe(side).text + "\n" for n, side in enumerate([left, right])
    }


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_job_resumes_to_the_same_result(run, gguf, model, stop):
    arguments = [record("long.wav", seconds=1800), "-o", "out", "-f", "json"]
    process = subprocess.Popen([*COMMAND, "transcribe", "-m", gguf, *arguments], stderr=subprocess.PIPE)
    while not (journals := [path for path in Path().glob("out/.*/[!.]*") if path.stat().st_size > 50000]):
        assert process.poll() is None
        time.sleep(0.001)
    process.send_signal(stop)
    assert (process.communicate()[1], process.returncode) == (b"", 130 if stop == signal.SIGINT else -stop)
    assert outputs() == {}
    mark_first_words(journals[0])
    journals[0].write_bytes(journals[0].read_bytes() + b'1234abcd ["a torn li')
    run(*arguments)
    expected = model.transcribe("long.wav").to_dict()
    assert json.loads(outputs()["long.json"]) == expected | {"text": "KEPT " + expected["text"]}


def test_a_closed_stdout_ends_quietly(gguf):
    command = [*COMMAND, "transcribe", "-m", gguf, record("a.wav", seconds=900), "-f", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_cut_off_recording_warns_in_one_line(gguf):
    Path("a.wav").write_bytes(Path(record("a.wav")).read_bytes()[:60000])
    result = subprocess.run([*COMMAND, "transcribe", "-m", gguf, "a.wav"], capture_output=True, text=True, check=True)
    assert result.stderr == "warning: a.wav: the recording is cut off; transcribing what is there\n"
    assert result.stdout.strip()


def test_usage_and_model_errors(run):
    assert "needs -o" in run("a.wav", "--overwrite", status=2).stderr
    assert "No such option" in run("a.wav", "--frobnicate", status=2).stderr
    assert (
        run(record("a.wav"), "-m", "a.wav", status=1).stderr
        == "error: a.wav: neither a GGUF file nor a .nemo archive\n"
    )


def test_the_model_commands(gguf):
    def call(*arguments):
        result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    Tiny().save_nemo("a.nemo")
    call("convert", "a.nemo", "a.gguf", "--quant", "F16")
    call("quantize", "a.gguf", "b.gguf", "q8_0")
    assert (Model("a.gguf").quant, Model("b.gguf").quant) == ("f16", "q8_0")
    assert "2 layers of width 32" in call("info", "a.nemo")
    assert "a.nemo-" in call("info")
    call("cache", "clear")
    assert "a.nemo-" not in call("cache")
    figures = json.loads(call("bench", "-m", shutil.copy(gguf, "c.gguf"), "--runs", "1", "--json"))
    assert sum(figures["percent_by_stage"].values()) == pytest.approx(100, abs=1)


def test_ray_says_which_python_it_needs(run, monkeypatch):
    monkeypatch.setattr("sys.version_info", (3, 15, 0))
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "use Python 3.14" in run(record("a.wav"), "--ray", "auto", status=1).stderr
