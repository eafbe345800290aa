"""`transcribe --ray` beside a local run, on a cluster of two CPUs. It runs if PARAKEET_RAY=1."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from media import encoded, wav
from parakeet_cpp.jobs.journal import Journal
from test_command import COMMAND, in_scratch, mark_first_words, outputs, record  # noqa: F401
from tiny import Tiny, babble

pytestmark = pytest.mark.skipif(os.environ.get("PARAKEET_RAY") != "1", reason="PARAKEET_RAY is not 1")

# Without the first, Ray looks for its address by opening a socket towards a public name server.
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "disabled"}
HEAD = """
import ray, sys
context = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=100_000_000,
                   log_to_driver=False, _temp_dir=sys.argv[1])
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""
# Each worker imports this. It logs models and orders, and dies on poison.
SPY = """
import json, os, sys

def spy(event, arguments):
    if event == "open" and str(arguments[0]).endswith("poison.wav"):
        os.kill(os.getpid(), 9)

if any("default_worker" in argument for argument in sys.orig_argv):
    from parakeet_cpp import Model
    from parakeet_cpp.session import runner

    def logging(kind, function, describe):
        def wrapper(self, *arguments):
            function(self, *arguments)
            with open(os.environ["WORKER_LOG"], "a") as log:
                print(json.dumps([kind, os.getpid(), describe(self)]), file=log)
        return wrapper

    Model.__init__ = logging("model", Model.__init__, lambda model: model.threads)
    runner.Job.__init__ = logging("job", runner.Job.__init__, lambda job: [job.recording.name, job.start.results])
    sys.addaudithook(spy)
"""


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # Without this file, Ray asks cloud metadata servers where it is, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (home / "sitecustomize.py").write_text(SPY)
    log = home / "log"
    env = os.environ | ON_LOOPBACK | {"HOME": str(home), "WORKER_LOG": str(log), "PARAKEET_CACHE": str(home / "cache")}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(home), env.get("PYTHONPATH")]))
    env["PARAKEET_ATT_CONTEXT"] = "3"  # The workers' own setting must not count.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,  # A socket's path must be short.
        subprocess.Popen([sys.executable, "-c", HEAD, folder], env=env, cwd=home, **pipes) as process,
    ):
        address = process.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield SimpleNamespace(address=address, log=log, cache=home / "cache")


@pytest.fixture
def ray(head):
    head.log.write_text("")
    return ["--ray", head.address]


@pytest.fixture
def logged(head):
    def read(kind):
        entries = map(json.loads, head.log.read_text().splitlines())
        return [(pid, value) for name, pid, value in entries if name == kind]

    return read


@pytest.fixture
def start(gguf, monkeypatch):
    for name, value in ON_LOOPBACK.items():
        monkeypatch.setenv(name, value)

    @contextmanager
    def launch(*arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen([*COMMAND, "transcribe", "-m", gguf, *arguments], **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    return launch


@pytest.fixture
def run(start):
    def invoke(*arguments, stdin=b""):
        with start(*arguments) as process:
            stdout, stderr = process.communicate(stdin, timeout=120)
        return process.returncode, stdout, sorted(stderr.decode().splitlines())

    return invoke


def archive():
    for seed, (name, seconds) in enumerate([("a.wav", 200), ("a.flac", 3), ("é\udcff b.wav", 40), ("c.wav", 0)]):
        record(f"in/{name}", seed, seconds) if seconds else Path("in", name).touch()
    Path("in/d.m4a").write_bytes(encoded(babble(5), "mp4", "aac"))
    Path("in/bad.wav").write_text("not audio")
    Path("in/cut.wav").write_bytes(Path("in/a.wav").read_bytes()[:60000])
    Path("in/dangling.wav").symlink_to("nowhere")
    Path("in/stereo.wav").write_bytes(wav(np.stack([babble(3), babble(3, 1)], axis=1)))
    return "in"


def is_any_finished():
    """An output appears a moment before its journal says so."""
    headers = (Journal(path).header for path in Path().glob("out/.*/[0-9a-f]*"))
    return any(header and header.is_finished for header in headers)


def journals_over(size, process, count=1):
    def large():
        with suppress(FileNotFoundError):
            return [path for path in Path().glob("out/.*/[!.]*") if path.stat().st_size > size]
        return []

    while len(found := large()) < count:
        assert process.poll() is None
        time.sleep(0.002)
    return found


@pytest.mark.parametrize(
    "flags",
    [
        "-f txt --single-pass --attention-context 9",
        "-f json --beam-size 3 --hotwords abc:3,☃",
        "-f srt --stream --hotwords ☃",
        "-f vtt --threads 2",
        "-f tsv --channel 1 --channel 0",
    ],
)
def test_stdout_and_outputs_are_those_of_a_local_run(run, ray, flags):
    arguments = [archive(), *flags.split()]
    local = run(*arguments)
    assert (local[0], len(local[1]) > 100) == (1, True)
    assert run(*arguments, *ray) == local
    assert run(*arguments, *ray, "-o", "out") == run(*arguments, "-o", "local")
    assert outputs() == outputs("local") != {}


def test_files_that_workers_cannot_see_are_sent_and_pipes_stay_here(run, ray, logged, monkeypatch):
    monkeypatch.setenv("PARAKEET_ATT_CONTEXT", "7")
    record("in/large.wav", seconds=600)
    arguments = [f"/proc/self/cwd/{archive()}", "-", record("seen.wav"), "-f", "json"]  # Each process has its own.
    stdin = encoded(babble(5), "ogg", "libopus", 48000)
    result = run(*arguments, *ray, stdin=stdin)
    assert result == run(*arguments, stdin=stdin)
    assert [json.loads(row)["file"] for row in result[1].decode().splitlines()[-2:]] == ["-", "seen.wav"]
    assert sorted(Path(name).name for _, (name, _) in logged("job")) == ["audio"] * 9 + ["seen.wav"]


@pytest.mark.parametrize(("files", "flags", "threads"), [(8, [], 1), (1, [], 2), (8, ["--threads", "2"], 2)])
def test_each_worker_loads_one_model_with_the_threads_that_it_was_given(run, ray, logged, files, flags, threads):
    assert run(*[record(f"{number}.wav") for number in range(files)], *flags, *ray)[0] == 0
    assert sorted(logged("model")) == sorted({(pid, threads) for pid, _ in logged("job")})


def test_a_checkpoint_is_converted_in_the_workers_cache(run, ray, head):
    arguments = [record("a.wav"), "-m", Tiny().save_nemo("a.nemo"), "--quant", "f16"]
    assert run(*arguments, *ray) == run(*arguments)
    assert len(list(head.cache.glob("*/a.nemo-*.f16.gguf"))) == 1


@pytest.mark.parametrize("folder", [[], ["-o", "out"]])
def test_after_a_worker_is_killed_every_file_is_done_once(start, run, ray, logged, folder):
    names = [record("long.wav", seconds=1800)] + [record(f"{seed}.wav", seed) for seed in range(6)]
    with start(*names, "-f", "tsv", *folder, *ray) as process:
        printed = b""
        if folder:
            journals_over(100000, process)
        while not folder and len(printed) < 2000:
            printed += os.read(process.stdout.fileno(), 2000)
        os.kill(next(pid for pid, (name, _) in logged("job") if name.endswith("long.wav")), signal.SIGKILL)
        stdout, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    jobs = sorted((Path(name).name, skip > 0) for _, (name, skip) in logged("job"))
    assert jobs == sorted([(name, False) for name in names] + [("long.wav", True)])
    assert printed + stdout == run(*names, "-f", "tsv", *(folder and ["-o", "local"]))[1]
    assert outputs() == outputs("local")


def test_a_file_that_kills_every_worker_is_given_up(run, ray, model):
    status, stdout, lines = run(record("a.wav"), record("poison.wav"), record("b.wav", 1), "-o", "out", *ray)
    (error,) = [line for line in lines if line.startswith("error")]
    assert (status, stdout) == (1, b"")
    assert error.startswith("error: poison.wav: 3 workers in a row died on it")
    assert outputs() == {f"{name}.txt": model.transcribe(f"{name}.wav").text + "\n" for name in "ab"}


@pytest.mark.parametrize("begun_on_ray", [False, True])
def test_a_job_stopped_on_one_side_resumes_on_the_other(start, run, ray, model, begun_on_ray):
    names = [record("short.wav"), record("long.wav", seconds=1800)]
    with start(*names, "-o", "out", *(ray if begun_on_ray else [])) as process:
        (journal,) = journals_over(50000, process)
        while not is_any_finished():
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60), process.returncode) == ((b"", b""), 130)
    assert list(outputs()) == ["short.txt"]
    mark_first_words(journal)
    result = run(*names, "-o", "out", *([] if begun_on_ray else ray))
    assert result == (0, b"", ["note: 1 of 2 outputs in out are already finished"])
    assert outputs()["long.txt"] == f"KEPT {model.transcribe('long.wav').text}\n"


def test_what_would_stop_every_file_is_said_once(run, ray, gguf):
    names = [record("a.wav"), record("b.wav")]
    assert run(*names, "--language", "klingon", *ray) == run(*names, "--language", "klingon")
    message = "error: --threads is 3, but the cluster's largest machine has 2 CPUs"
    assert run(*names, "--threads", "3", *ray) == (1, b"", [message])
    Path("mine.gguf").symlink_to(gguf)
    status, _, (error,) = run(*names, "-m", "/proc/self/cwd/mine.gguf", *ray)
    assert status == 1
    assert re.match(r"error: the Ray worker on \S+: /proc/self/cwd/mine.gguf: no such file", error)


def test_a_bad_address_is_named(run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        status, _, (error,) = run(record("a.wav"), "--ray", address)
    assert status == 1
    assert error.startswith(f"error: cannot join a Ray cluster at {address}: Connection refused")
    for address in ["", "a.wav", "127.0.0.1:port", "ray://127.0.0.1:10001"]:
        assert "takes the HOST:PORT" in run("a.wav", "--ray", address)[2][0]


def test_a_missing_extra_gives_its_command(run):
    Path("ray.py").write_text("raise ImportError('no ray')")
    assert run(record("a.wav"), "--ray", "auto") == (1, b"", ["error: no ray; run: pip install 'parakeet-cpp[ray]'"])
