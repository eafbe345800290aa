"""Speed and memory beside the peers. Runs are interleaved, and each figure is a median. Linux only."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile

from corpus import RATE, read_set
from parakeet_cpp import Model
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.cli.bench import measure
from parakeet_cpp.convert import convert, writer

THREADS = 2
PEER = "ONNX Runtime int8"
Answer = dict[str, float | list[str]]
Trial = Callable[[], Answer]


class Bench:
    """The audio, the models and the peers' environment, all in one folder."""

    def __init__(self, speech: Path, folder: Path, runs: int, thin: int) -> None:
        self.folder, self.runs = folder, runs
        clips = [clip.samples for clip in read_set(speech, "librispeech")]
        self.utterances = clips[:: 6 * thin]
        self.short = [clip[: RATE + index * 2311 % (2 * RATE)] for index, clip in enumerate(clips[1 :: 3 * thin])]
        self.long = np.concatenate(clips)[: 600 // thin * RATE]
        self.processes = ExitStack()

    def worker(self, runtime: str, model: Path, threads: int = THREADS, isa: str = "") -> subprocess.Popen[str]:
        """Start a runtime."""
        python = sys.executable if runtime == "ours" else self.folder / "peers/bin/python"
        command = [python, Path(__file__).with_name("worker.py"), runtime, model, str(threads)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return self.processes.enter_context(
            subprocess.Popen(command, **pipes, text=True, env=os.environ | {"PARAKEET_ISA": isa})
        )

    def ours(self, quant: str = "int8", threads: int = THREADS, isa: str = "") -> subprocess.Popen[str]:
        """Start parakeet-cpp."""
        return self.worker("ours", Model(quant=quant, device="cpu").path, threads, isa)

    def peer(self) -> subprocess.Popen[str]:
        """Start the fastest peer."""
        return self.worker("onnx", self.folder / "onnx")

    def trial(self, worker: subprocess.Popen[str], clips: list[Floats], *, batched: bool = False) -> Trial:
        """Make a function that has a worker transcribe the clips."""
        file = self.folder / f"clips-{len(clips)}.npz"
        np.savez(file, *clips)

        def run() -> Answer:
            print(json.dumps([str(file), batched]), file=worker.stdin, flush=True)
            answer = json.loads(worker.stdout.readline())
            return answer | {"speed": sum(map(len, clips)) / RATE / answer["seconds"]}

        return run

    def compare(self, title: str, trials: dict[str, Trial]) -> dict[str, float]:
        """Print each trial's speed, and its ratio to the first's. One round comes first, to warm up."""
        with self.processes:
            rounds = [{name: trial() for name, trial in trials.items()} for _ in range(self.runs + 1)][1:]
        speeds = {name: statistics.median(answers[name]["speed"] for answers in rounds) for name in trials}
        print(f"\n| {title} | x real time | Range | Ratio | Peak MB |\n|---|---|---|---|---|")
        for name, speed in speeds.items():
            seen, memory = [answers[name]["speed"] for answers in rounds], rounds[-1][name].get("megabytes")
            ratio, peak = speed / next(iter(speeds.values())), f"{memory:.0f}" if memory else ""
            print(f"| {name} | {speed:.1f} | {min(seen):.1f} to {max(seen):.1f} | {ratio:.2f} | {peak} |", flush=True)
        return speeds


def timed(command: list[str | Path], audio_seconds: float, stdin: str = "") -> Trial:
    """Time a whole process."""

    def run() -> Answer:
        start = time.perf_counter()
        subprocess.run(command, input=stdin, text=True, capture_output=True, check=True)
        return {"speed": audio_seconds / (time.perf_counter() - start)}

    return run


def our_command(audio: Path) -> list[str | Path]:
    """Spell what a user types."""
    return [
        Path(sys.executable).with_name("parakeet-cpp"),
        "transcribe",
        audio,
        "--threads",
        str(THREADS),
        "--device",
        "cpu",
    ]


def utterances(bench: Bench) -> None:
    """Time the headline, and draw it."""
    workers = {PEER: bench.peer(), "NeMo f32": bench.worker("nemo", bench.folder / "v3.nemo")}
    workers |= {f"parakeet-cpp {quant}": bench.ours(quant) for quant in ("int8", "int4", "f16", "f32")}
    speeds = bench.compare(
        "Utterances", {name: bench.trial(worker, bench.utterances) for name, worker in workers.items()}
    )
    draw(speeds, bench.folder / "speed.svg")
    stages = measure(Model(device="cpu", threads=THREADS), [[clip] for clip in bench.utterances * 3])[1]
    print(
        "\nShare of int8's time:",
        ", ".join(f"{name} {part / stages.total():.1%}" for name, part in stages.most_common()),
    )


def block_types(bench: Bench) -> None:
    """Time ggml's types, as we store them and as parakeet.cpp does."""
    workers = {PEER: bench.peer()} | {
        quant: bench.ours(quant) for quant in ("q8_0", "q6_k", "q5_k", "q4_k", "q5_0", "q4_0")
    }
    for quant in ("q8_0", "q6_k", "q4_k"):
        workers[f"{quant} in parakeet.cpp's layout"] = bench.worker("ours", in_their_layout(bench.folder, quant))
    bench.compare("Block types", {name: bench.trial(worker, bench.utterances[::3]) for name, worker in workers.items()})


def in_their_layout(folder: Path, quant: str) -> Path:
    """Quantise only the tensors that parakeet.cpp's converter does."""
    path, plan = folder / f"their-{quant}.gguf", writer.plan_entry

    def their_plan(name: str, tensor: writer.Tensor, _quant: str) -> writer.Entry:
        entry = plan(name, tensor, "f32")
        quantised = ".linear" in name or name.startswith(("encoder.pre_encode.out", "joint.enc", "joint.pred"))
        return entry._replace(kind=quant) if quantised and entry.shape[1:] and entry.shape[1] % 256 == 0 else entry

    with mock.patch.object(writer, "plan_entry", their_plan):
        return path if path.exists() else convert(folder / "f32.gguf", path, "f32")


def instruction_sets(bench: Bench) -> None:
    """Time each kernel set by forcing it. The peer keeps its best."""
    from parakeet_cpp import _native

    workers = {PEER: bench.peer()} | {isa: bench.ours(isa=isa) for isa in _native.kernel_sets()}
    bench.compare("Kernel sets", {name: bench.trial(worker, bench.utterances[::3]) for name, worker in workers.items()})


def short_clips(bench: Bench) -> None:
    """Time clips of 1 to 3 s."""
    peer, ours = bench.peer(), bench.ours()
    trials = {
        f"{PEER}, batches of 8": bench.trial(peer, sorted(bench.short, key=len), batched=True),
        f"{PEER}, one at a time": bench.trial(bench.peer(), bench.short),
        "transcribe_many": bench.trial(ours, bench.short, batched=True),
        "transcribe": bench.trial(ours, bench.short),
    }
    if trials["transcribe_many"]()["texts"] != trials["transcribe"]()["texts"]:
        raise SystemExit("batching changed the text")
    bench.compare("Short clips", trials)


def long_file(bench: Bench) -> None:
    """Time the command on ten minutes of 44.1 kHz stereo MP3."""
    import soxr

    path = bench.folder / "long.mp3"
    with soundfile.SoundFile(path, "w", 44100, 2) as file:
        for block in np.array_split(soxr.resample(bench.long, RATE, 44100), 600):
            file.write(np.stack([block, block], 1))
    trials = {"utterances": bench.trial(bench.ours(), bench.utterances)}
    bench.compare("Long file", trials | {"the command on an MP3": timed(our_command(path), len(bench.long) / RATE)})


def start_up(bench: Bench) -> None:
    """Time a new process on a clip of 5 s."""
    clip = bench.long[: 5 * RATE]
    soundfile.write(bench.folder / "5s.wav", clip, RATE)
    np.savez(bench.folder / "5s.npz", clip)
    peer = [
        bench.folder / "peers/bin/python",
        Path(__file__).with_name("worker.py"),
        "onnx",
        bench.folder / "onnx",
        str(THREADS),
    ]
    trials = {PEER: timed(peer, 5, json.dumps([str(bench.folder / "5s.npz"), False]))}
    speeds = bench.compare("Start-up", trials | {"parakeet-cpp": timed(our_command(bench.folder / "5s.wav"), 5)})
    print("\nSeconds:", ", ".join(f"{name} {5 / speed:.2f}" for name, speed in speeds.items()))


@contextmanager
def busy_process() -> Iterator[None]:
    """Keep one processor busy."""
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def threads(bench: Bench) -> None:
    """Time other thread counts, and a busy neighbour."""
    trials = {f"{count} threads": bench.trial(bench.ours(threads=count), bench.utterances) for count in (2, 1, 8)}
    if trials["1 threads"]()["texts"] != trials["2 threads"]()["texts"]:
        raise SystemExit("the thread count changed the text")
    bench.compare("Threads", trials | {"2 threads beside a busy process": busy_process()(trials["2 threads"])})


def draw(speeds: dict[str, float], path: Path) -> None:
    """Write a bar chart that reads on light and dark pages."""
    rows = [
        f'<text x="165" y="{30 * row + 20}" text-anchor="end">{name}</text>'
        f'<rect x="175" y="{30 * row + 5}" width="{width:.0f}" height="21" fill="{colour}"/>'
        f'<text x="{183 + width:.0f}" y="{30 * row + 20}">{speed:.0f}x</text>'
        for row, (name, speed) in enumerate(sorted(speeds.items(), key=lambda item: -item[1]))
        for width, colour in [(400 * speed / max(speeds.values()), "#2a9d5c" if "parakeet" in name else "#999")]
    ]
    size = f'width="640" height="{30 * len(rows)}" font-family="sans-serif" font-size="14" fill="#777"'
    path.write_text("\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *rows, "</svg>\n"]))


def main() -> None:
    """Run the chosen comparisons."""
    parts = {
        part.__name__: part
        for part in (utterances, block_types, instruction_sets, short_clips, long_file, start_up, threads)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("folder", type=Path, help="as run.sh prepares it")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--thin", type=int, default=1, help="divides the amount of audio, for a slow machine")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    bench = Bench(arguments.speech, arguments.folder.absolute(), arguments.runs, arguments.thin)
    for name in arguments.only:
        parts[name](bench)


if __name__ == "__main__":
    main()
