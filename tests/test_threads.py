"""How many threads the engine takes, and how they behave when the processors are wanted elsewhere."""

import os
import subprocess
import sys

import pytest

from parakeet_cpp import Model, _native

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cgroups, affinity and /proc")

# It ends once the engine's one helper is asleep.
PRELUDE = """if True:
    import ctypes, os, pathlib, signal, sys, time, numpy, parakeet_cpp
    model, audio = parakeet_cpp.Model(sys.argv[1], threads=2), numpy.random.rand(160000)
    others = set(os.listdir("/proc/self/task"))
    expected = model.embed(audio)
    while len(helpers := set(os.listdir("/proc/self/task")) - others) > 1:
        time.sleep(0.01)
    (helper,) = helpers
    while "State:\\tS" not in pathlib.Path(f"/proc/self/task/{helper}/status").read_text():
        time.sleep(0.01)
"""


def assert_ends(program, gguf):
    subprocess.run([sys.executable, "-c", program, gguf], check=True, timeout=30)


def test_an_idle_helper_goes_to_sleep(gguf):
    assert_ends(PRELUDE, gguf)


def test_work_is_finished_without_a_helper_that_never_runs(gguf):
    program = """
    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGUSR1, libc.pause)  # A handler that never returns.
    assert libc.tgkill(os.getpid(), int(helper), signal.SIGUSR1) == 0
    os._exit(not numpy.array_equal(model.embed(audio), expected))
    """
    assert_ends(PRELUDE + program, gguf)


@pytest.mark.parametrize(
    ("group", "files", "limit"),
    [
        ("0::/a/b", {"a/b/cpu.max": "250000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "150000 100000"}, 1),
        ("0::/", {"cpu.max": "20000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 10**6),
        ("3:cpu,cpuacct:/x", {"cpu,cpuacct/cpu.cfs_quota_us": "100000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_the_thread_count_follows_the_cgroup(tmp_path, group, files, limit):
    for name, content in {"../../../proc/self/cgroup": group, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content + "\n")
    assert _native.usable_processors(str(tmp_path)) == min(limit, len(os.sched_getaffinity(0)))


def test_the_thread_count_follows_the_affinity(gguf):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert Model(gguf).threads == 1
    finally:
        os.sched_setaffinity(0, allowed)
