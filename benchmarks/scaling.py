"""Time and peak memory of the command as the audio grows. Linux only."""

import argparse
import contextlib
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from corpus import RATE, read_set
from parakeet_cpp import Model
from worker import peak_megabytes

COMMAND = [Path(sys.executable).with_name("parakeet-cpp"), "transcribe", "--device", "cpu", "--threads", "2"]


def write_speech(speech: Path, path: Path, minutes: float) -> None:
    """Repeat the read speech to the given length."""
    samples = np.concatenate([clip.samples for clip in read_set(speech, "librispeech")])
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for left in range(round(minutes * 60 * RATE), 0, -len(samples)):
            file.write(samples[:left])


def watch(arguments: list[str | Path]) -> tuple[float, float, float]:
    """Return the seconds to the first output and to the end, and the peak memory."""
    start, first, peak = time.perf_counter(), 0.0, 0.0
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE) as process:
        while process.stdout.read1():
            first = first or time.perf_counter() - start
            with contextlib.suppress(IndexError):  # The process has just ended.
                peak = peak_megabytes(process.pid)
    if process.returncode:
        raise SystemExit("the command failed")
    return first, time.perf_counter() - start, peak


def seconds_to_stop(arguments: list[str | Path]) -> float:
    """Press Ctrl-C after three seconds."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would pass on ignoring it.
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL) as process:
        time.sleep(3)
        process.send_signal(signal.SIGINT)
        start = time.perf_counter()
    return time.perf_counter() - start


def main() -> None:
    """Print a row for each length."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--minutes", nargs="+", type=float, default=[10, 60, 600])
    arguments = parser.parse_args()
    weights = Model(quant="f32", device="cpu").path.stat().st_size / 1e6
    Model(device="cpu")
    print("| Minutes | First subtitle, s | All, s | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        for minutes in arguments.minutes:
            write_speech(arguments.speech, path, minutes)
            print("| {:g} | {:.2f} | {:.1f} | {:.0f} |".format(minutes, *watch([path, "-f", "srt"])), flush=True)
        write_speech(arguments.speech, path, 17)
        single_pass = [path, "--single-pass", "--quant", "f32"]
        _, seconds, peak = watch([*single_pass, "-f", "json"])
        print(f"\n17 minutes in a single f32 pass: {seconds:.0f} s, {peak - weights:.0f} MB beyond the weights")
        print(f"Ctrl-C: {seconds_to_stop([path]):.2f} s, and {seconds_to_stop(single_pass):.2f} s in that single pass")


if __name__ == "__main__":
    main()
