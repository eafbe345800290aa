"""What `-o` may replace, and what it does with a damaged journal."""

import os
import shutil
from itertools import islice
from pathlib import Path

import pytest

from parakeet_cpp.jobs.journal import Journal
from parakeet_cpp.jobs.outputs import Output
from test_command import in_scratch, outputs, record, run  # noqa: F401

BEAM = ("--beam-size", "3")


@pytest.fixture
def job(run):  # noqa: F811
    return lambda *arguments, **options: run(*arguments, "-o", "out", **options).stderr


@pytest.fixture
def text(run):  # noqa: F811
    return lambda *arguments: run(*arguments).stdout


@pytest.fixture
def meanwhile(monkeypatch):
    """Call a function once, when the next job has journalled two results."""

    def arrange(action):
        original = Output.record

        def record_in_two_parts(output, results):
            monkeypatch.setattr(Output, "record", original)
            original(output, islice(results, 2))
            action()
            original(output, results)

        monkeypatch.setattr(Output, "record", record_in_two_parts)

    return arrange


def interrupt():
    raise KeyboardInterrupt


def write(name, text="mine"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def journal():
    (path,) = Path("out/.parakeet-cpp").glob("[0-9a-f]*")
    return path


def test_the_users_own_file_is_kept_until_overwrite(job, text):
    write("out/a.txt")
    assert job(record("a.wav")) == (
        "note: kept out/a.txt, which may be your own work (--overwrite replaces it); "
        "the new transcript is out/a.wav.txt\n"
    )
    assert "already finished" in job("a.wav")
    job("a.wav", *BEAM)
    assert outputs() == {"a.txt": "mine", "a.wav.txt": text("a.wav", *BEAM)}
    assert job("a.wav", "--overwrite") == ""
    assert outputs()["a.txt"] == text("a.wav")
    assert "already finished" in job("a.wav", "--overwrite")


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("nowhere")])
def test_a_pipe_or_a_broken_link_under_the_name_is_kept(job, text, make):
    Path("out").mkdir()
    make(Path("out/a.txt"))
    job(record("a.wav"))
    assert outputs() == {"a.wav.txt": text("a.wav")}


@pytest.mark.parametrize("flag", ["--hotwords", "--hotwords-file"])
@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_a_list_of_hotwords_is_an_input(job, flag, overwrite):
    write("out/a.txt", "fox")
    assert "kept out/a.txt, which is an input;" in job(record("a.wav"), flag, "out/a.txt", *overwrite)
    assert (outputs()["a.txt"], len(outputs())) == ("fox", 2)


def test_an_edited_output_is_kept(job, text):
    job(record("a.wav"))
    before = Path("out/a.txt").stat()
    write("out/a.txt", edited := text("a.wav").swapcase())
    os.utime("out/a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "already finished" in job("a.wav")
    assert "has been edited" in job("a.wav", *BEAM)
    for flags in ([], BEAM, ["--single-pass"], BEAM):
        job("a.wav", *flags)
    assert outputs() == {"a.txt": edited, "a.wav.txt": text("a.wav", *BEAM)}
    job("a.wav", "--overwrite")
    assert outputs()["a.txt"] == text("a.wav")


@pytest.mark.parametrize(
    "handle",
    [
        lambda path: path.chmod(0o600) or path,
        lambda path: os.utime(path, (1, 1)) or path,
        lambda path: path.copy_into("elsewhere"),
        lambda path: path.move_into("elsewhere"),
    ],
    ids=["chmod", "touch", "copy", "move"],
)
def test_only_its_contents_make_a_recording(job, text, handle):
    Path("elsewhere").mkdir()
    job(record("a.wav"))
    name = str(handle(Path("a.wav")))
    assert "already finished" in job(name)
    assert job(name, *BEAM) == ""
    assert outputs() == {"a.txt": text(name, *BEAM)}


def test_a_new_recording_under_an_old_path_keeps_both(job, text):
    job(record("a.wav"))
    first, before = text("a.wav"), Path("a.wav").stat()
    os.utime(record("a.wav", 1), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "is of another recording" in job("a.wav")
    both = {"a.txt": first, "a.wav.txt": text("a.wav")}
    for seed in (1, 0):
        assert "already finished" in job(record("a.wav", seed))
        assert outputs() == both
    job(record("a.wav", 2), "--overwrite")
    assert outputs() == both | {"a.txt": text("a.wav")}


def test_overwrite_spares_the_transcript_of_another_input(job, text):
    job(record("x/a.wav"))
    job(record("y/a.wav", 1), "--overwrite")
    assert outputs() == {"a.txt": text("x/a.wav"), "a.wav.txt": text("y/a.wav")}


def test_each_piped_recording_is_kept_once(job, text):
    names = [record("a.wav"), record("b.wav", 1)]
    for name in names * 2:
        job("-", stdin=Path(name).read_bytes())
    assert outputs() == {"stdin.txt": text("a.wav"), "stdin.2.txt": text("b.wav")}
    job("-", "--overwrite", stdin=Path("b.wav").read_bytes())
    assert outputs()["stdin.txt"] == text("b.wav")


def test_without_the_records_nothing_is_lost_or_doubled(job, text):
    for name in [record("x/a.wav"), record("y/a.wav", 1)] * 2:
        job(name)
        shutil.rmtree("out/.parakeet-cpp")
    assert outputs() == {"a.txt": text("x/a.wav"), "a.wav.txt": text("y/a.wav")}


@pytest.mark.parametrize("is_redo", [False, True])
def test_a_file_that_is_written_during_the_job_is_kept(job, text, meanwhile, is_redo):
    record("a.wav", seconds=120)
    if is_redo:
        job("a.wav", *BEAM)
    meanwhile(lambda: write("out/a.txt"))
    assert "kept out/a.txt" in job("a.wav")
    assert "already finished" in job("a.wav")
    assert outputs() == {"a.txt": "mine", "a.wav.txt": text("a.wav")}


def test_a_recording_that_changes_during_the_run_replaces_nothing(job, text, meanwhile):
    job(record("a.wav", seconds=120))
    first = text("a.wav")
    meanwhile(lambda: Path(record("new.wav", 1)).replace("a.wav"))
    job("a.wav", "--attention-context", "2")
    assert outputs()["a.txt"] == first
    job("a.wav", "--attention-context", "2")
    assert text("a.wav", "--attention-context", "2") in outputs().values()


def test_a_stopped_redo_still_replaces_our_own_output(job, text, meanwhile):
    job(record("a.wav", seconds=120))
    meanwhile(interrupt)
    job("a.wav", *BEAM, status=130)
    assert outputs() == {"a.txt": text("a.wav")}
    os.utime("a.wav", (1, 1))
    job("a.wav", *BEAM)
    assert outputs() == {"a.txt": text("a.wav", *BEAM)}


def test_a_stop_between_the_output_and_its_record_doubles_nothing(job, text, monkeypatch):
    restart = Journal.restart
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "restart", lambda *given: interrupt() if given[1].is_finished else restart(*given))
        job(record("a.wav"), status=130)
    assert outputs() == {"a.txt": text("a.wav")}
    assert (job("a.wav"), outputs()) == ("", {"a.txt": text("a.wav")})


def test_another_spelling_of_the_settings_redoes_nothing(job, monkeypatch):
    job(record("a.wav"), "--hotwords", "fox,dog", "--attention-context", "9")
    monkeypatch.setenv("PARAKEET_ATT_CONTEXT", "9")
    monkeypatch.setattr("parakeet_cpp.session.options.Options.__repr__", lambda _: "Renamed()")
    assert "already finished" in job("a.wav", "--hotwords", "dog", "--hotwords", "fox")


WRONG_LINES = [b"\xff\0", b"null", b"7", b"[]", b"{}", b'{"owner": 1}', b'"finished"', b"[1, 2, 3, 4, 5]", b"[" * 99999]


def damaged(data):
    lines = data.splitlines(keepends=True)
    for index, line in enumerate(lines):
        before, after = b"".join(lines[:index]), b"".join(lines[index + 1 :])
        for wrong in [*WRONG_LINES, line[:-1].replace(b"1", b"2"), line + line[:-1]]:
            yield before + wrong + b"\n" + after
        yield before + after
        yield before + line[: len(line) // 2]


@pytest.mark.parametrize("is_finished", [False, True])
def test_a_damaged_journal_costs_only_the_work(job, text, meanwhile, is_finished):
    expected = {"a.tsv": text(record("a.wav", seconds=70), "-f", "tsv")}
    if not is_finished:
        meanwhile(interrupt)
    job("a.wav", "-f", "tsv", status=0 if is_finished else 130)
    for data in damaged(journal().read_bytes()):
        journal().write_bytes(data)
        job("a.wav", "-f", "tsv")
        assert outputs() == expected
        if not is_finished:
            Path("out/a.tsv").unlink()


@pytest.mark.parametrize("make", [os.mkfifo, Path.mkdir])
def test_a_journal_that_is_no_file_is_made_again(job, text, make):
    job(record("a.wav"))
    (path := journal()).unlink()
    make(path)
    job("a.wav")
    assert (outputs(), path.is_file()) == ({"a.txt": text("a.wav")}, True)


def test_a_journal_damaged_during_the_job_gives_no_partial_output(job, text, meanwhile):
    meanwhile(lambda: journal().write_text(""))
    assert "journal was damaged" in job(record("a.wav", seconds=120), status=1)
    assert outputs() == {}
    job("a.wav")
    assert outputs() == {"a.txt": text("a.wav")}
