"""Each way in, beside the time that the engine itself spends on the same audio. serving.py has the servers. Linux only.

With `--model tiny` the engine costs next to nothing, which shows what the rest costs on very large jobs.
"""

import argparse
import contextlib
import ctypes
import random
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from corpus import RATE, read_set
from media import encoded
from parakeet_cpp import Model
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.cli.bench import measure
from parakeet_cpp.convert import convert
from parakeet_cpp.models.sources import DEFAULT_MODEL
from parakeet_cpp.transcript.rendering import RENDERERS
from tiny import Tiny
from worker import peak_megabytes

Case = Callable[[], object]


def process(*command: str | Path) -> str:
    """Run a command, and return its peak memory."""
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with contextlib.suppress(IndexError):  # It has just ended.
                peak = peak_megabytes(child.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(0.1)
    if child.returncode:
        raise SystemExit(f"{command[0]} failed")
    return f"{peak:.0f}"


def phrases(count: int) -> list[str]:
    """Make up words."""
    draw = random.Random(count)  # noqa: S311
    return ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(5, 12))) for _ in range(count)]


def compare(title: str, model: Model, calls: list[list[Floats]], cases: dict[str, Case]) -> None:
    """Time the engine before and after the cases, because speeds drift."""
    before = measure(model, calls)[1].total()
    results = {}
    for name, case in cases.items():
        start = time.perf_counter()
        results[name] = case(), time.perf_counter() - start
    bare = (before + measure(model, calls)[1].total()) / 2
    print(f"\n| {title} | Seconds | Beyond the engine's {bare:.2f} | Peak MB |\n|---|---|---|---|")
    for name, (peak, seconds) in results.items():
        print(f"| {name} | {seconds:.2f} | {seconds / bare - 1:.0%} | {peak if isinstance(peak, str) else ''} |")


def library_calls(model: Model, build: Path, clips: list[Floats]) -> Case:
    """Call the C library on each clip."""
    library = ctypes.CDLL(str(build / "libparakeet.so"))
    library.parakeet_capi_load.restype = library.parakeet_capi_transcribe_pcm.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.parakeet_capi_load(bytes(model.path)))

    def transcribe(clip: Floats) -> None:
        text = library.parakeet_capi_transcribe_pcm(context, clip.ctypes, len(clip), RATE, 0)
        library.parakeet_capi_free_string(ctypes.c_void_p(text))

    transcribe(clips[0])
    return lambda: list(map(transcribe, clips))


def half_seconds(model: Model, speech: Floats, build: Path) -> None:
    """Time many small calls."""
    clips = np.split(speech[: 20 * RATE], 40)

    def each(**options: object) -> Case:
        model.transcribe(clips[0], **options)
        return lambda: [model.transcribe(clip, **options) for clip in clips]

    cases = {"Python": each(), "With a language": each(language="en")}
    cases |= {f"With {count} hotwords": each(hotwords=phrases(count)) for count in (10, 10_000)}
    cases["The C library"] = library_calls(model, build, clips)
    compare("40 calls on half a second", model, [[clip] for clip in clips], cases)


def one_recording(model: Model, speech: Floats, build: Path, folder: Path) -> None:
    """Time each kind of input and output."""
    soundfile.write(folder / "16k.wav", speech, RATE)
    soundfile.write(folder / "8k.wav", soxr.resample(speech, RATE, 8000), 8000, "ULAW")
    (folder / "hotwords.txt").write_text("\n".join(phrases(10_000)))
    (folder / "48k.mp4").write_bytes(encoded(np.repeat(speech, 2), "mp4", "aac", 48000, layout="stereo", picture=True))
    command = partial(process, sys.executable, "-m", "parakeet_cpp", "transcribe", "-m", model.path)
    native = partial(process, build / "parakeet-cli", "transcribe", "--model", model.path, "--input")
    cases: dict[str, Case] = {"Python": lambda: model.transcribe(folder / "16k.wav").to_dict()}
    cases |= {f"The command, `{kind}`": partial(command, folder / "16k.wav", "-f", kind) for kind in RENDERERS}
    cases |= {
        "The command, 8 kHz": partial(command, folder / "8k.wav"),
        "The command, 48 kHz video": partial(command, folder / "48k.mp4"),
        "The command, 10,000 hotwords": partial(command, folder / "16k.wav", "--hotwords", folder / "hotwords.txt"),
        "`parakeet-cli --json`": partial(native, folder / "16k.wav", "--json"),
        "`parakeet-cli`, 8 kHz": partial(native, folder / "8k.wav"),
    }
    compare(f"{len(speech) / RATE / 60:g} minutes", model, [[speech]], cases)


def many_files(model: Model, speech: Floats, count: int, folder: Path) -> None:
    """Time a folder of clips of 2 s."""
    starts = np.linspace(0, len(speech) - 2 * RATE, count, dtype=int)
    clips = [speech[start : start + 2 * RATE] for start in starts]
    (folder / "many").mkdir()
    paths = [folder / f"many/{number}.flac" for number in range(count)]
    for path, clip in zip(paths, clips, strict=True):
        soundfile.write(path, clip, RATE)
    command = partial(process, sys.executable, "-m", "parakeet_cpp", "transcribe", "-m", model.path, folder / "many")
    cases = {
        "`transcribe_many`": lambda: list(model.transcribe_many(paths)),
        "The command": command,
        "The command with `-o`": partial(command, "-f", "srt", "-o", folder / "out"),
    }
    compare(f"{count} files of 2 s", model, [clips], cases)


def main() -> None:
    """Print a table for each kind of job."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("build", type=Path, help="a CMake build folder that holds the C library")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--minutes", type=float, default=2, help="0 leaves the table out")
    parser.add_argument("--files", type=int, default=100, help="0 leaves the table out")
    arguments = parser.parse_args()
    speech = np.concatenate([clip.samples for clip in read_set(arguments.speech, "earnings22")])
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), arguments.model
        if source == "tiny":
            source = convert(Tiny().save_nemo(folder / "tiny.nemo"), folder / "tiny.gguf")
        model = Model(source)
        half_seconds(model, speech, arguments.build.absolute())
        if arguments.minutes:
            one_recording(model, np.resize(speech, round(arguments.minutes * 60 * RATE)), arguments.build, folder)
        if arguments.files:
            many_files(model, speech, arguments.files, folder)


if __name__ == "__main__":
    main()
