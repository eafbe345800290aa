"""The `bench` command."""

import json
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from importlib import resources
from typing import Any

import click
import numpy as np

from parakeet_cpp import Model
from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.base.console import complain
from parakeet_cpp.cli.common import model_options
from parakeet_cpp.errors import error_context
from parakeet_cpp.session import runner
from parakeet_cpp.session.options import Options
from parakeet_cpp.transcript.transcript import collect

_LONG_SECONDS = 120
_SHORT_SECONDS = 2
_SHORT_CLIPS = 32


def measure(model: Model, calls: Sequence[Sequence[Floats]]) -> tuple[float, Counter[str]]:
    """Make one call for each group of clips. Return the multiple of real time, and the seconds of each stage."""
    options = Options(model.engine.sample_rate)
    stages: Counter[str] = Counter()
    start = time.perf_counter()
    for clips in calls:
        session = options.session(model.engine)
        for _, results in runner.run(session, map(options.job, clips)):
            collect(results)
        stages.update(session.stage_seconds())
    seconds = sum(len(clip) for clips in calls for clip in clips) / options.sample_rate
    return seconds / (time.perf_counter() - start), stages


@click.command()
@click.argument("audio", required=False)
@model_options
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="The median of this many is shown.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def bench(*, audio: str | None, runs: int, as_json: bool, **flags: Any) -> None:
    """Time this machine. AUDIO is by default a bundled synthetic recording. Decoding the file is not timed."""
    model = Model(**flags)
    rate = model.engine.sample_rate
    recording = Recording(audio or resources.files("parakeet_cpp").joinpath("example.ogg").read_bytes(), rate, None)
    with error_context(recording.name):
        clip = recording.read_whole(rate)
    works = {
        f"the recording ({len(clip) / rate:.0f} s)": [clip],
        f"{_SHORT_CLIPS} clips of {_SHORT_SECONDS} s, batched": np.split(
            np.resize(clip, _SHORT_CLIPS * _SHORT_SECONDS * rate), _SHORT_CLIPS
        ),
        f"{_LONG_SECONDS} s in one piece": [np.resize(clip, _LONG_SECONDS * rate)],
    }
    if not model.transcribe(clip, rate).words:  # This also pages the weights in.
        complain("warning", f"{recording.name}: no words were recognised; silence is skipped, so speech may be slower")
    results = {name: [measure(model, [clips]) for _ in range(runs)] for name, clips in works.items()}
    speeds = {name: round(statistics.median(speed for speed, _ in runs_), 1) for name, runs_ in results.items()}
    stages = sum((seconds for _, seconds in next(iter(results.values()))), Counter[str]())
    shares = {stage: round(100 * seconds / stages.total(), 1) for stage, seconds in stages.most_common()}
    setup = {"quant": model.quant, "device": model.device, "kernels": model.engine.kernels, "threads": model.threads}
    if as_json:
        click.echo(json.dumps({**setup, "times_real_time": speeds, "percent_by_stage": shares}))
        return
    click.echo(", ".join(f"{name} {value}" for name, value in setup.items()))
    for name, speed in speeds.items():
        click.echo(f"{speed:8.1f} x real time  {name}")
    click.echo("The recording's time: " + ", ".join(f"{stage} {share}%" for stage, share in shares.items()))
