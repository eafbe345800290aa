"""The `transcribe` command."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from parakeet_cpp import Model, __version__, pipeline
from parakeet_cpp.audio import Recording
from parakeet_cpp.cli.common import chunk_option, complain, model_options, search_options, take_model
from parakeet_cpp.cli.inputs import Input, find_inputs
from parakeet_cpp.cli.outputs import Output, assign_outputs, holding
from parakeet_cpp.cli.rendering import RENDERERS
from parakeet_cpp.errors import OptionError, ParakeetError, StorageError, blaming
from parakeet_cpp.files import identity
from parakeet_cpp.options import Options
from parakeet_cpp.progress import progress_bar
from parakeet_cpp.results import Passage
from parakeet_cpp.stream import play


@dataclass(eq=False)
class _Job(pipeline.Job):
    output: Output | None = None


@click.command()
@click.argument("arguments", metavar="FILE|DIR|-...", nargs=-1, required=True)
@model_options
@click.option(
    "-f", "--format", "kind", type=click.Choice(list(RENDERERS), case_sensitive=False), default="txt", show_default=True
)
@click.option(
    "-o",
    "--output-dir",
    "folder",
    type=click.Path(path_type=Path, file_okay=False),
    help="Write a file for each input here. The same command then skips what is finished and resumes the rest.",
)
@click.option(
    "--channel",
    "channels",
    type=click.IntRange(0),
    multiple=True,
    help="One channel, counted from 0, instead of their mix. Repeat it for a transcript of each.",
)
@search_options
@click.option("--stream", "is_live", is_flag=True, help="Play each input through a live stream.")
@chunk_option
@click.option(
    "--single-pass", is_flag=True, help="NeMo's computation and nothing else. It can skip speech in long audio."
)
@click.option("--attention-context", type=click.IntRange(1), help="Encoder frames that attention sees on each side.")
@click.option("--progress/--no-progress", "show_progress", default=True, help="Show a bar if stderr is a terminal.")
def transcribe(
    *,
    arguments: tuple[str, ...],
    kind: str,
    folder: Path | None,
    channels: tuple[int, ...],
    show_progress: bool,
    **flags: Any,
) -> None:
    """Transcribe audio or video files, folders of them, or stdin."""
    failures: list[ParakeetError] = []

    def report(error: ParakeetError) -> None:
        failures.append(error)
        complain("error", error)

    inputs: list[Input] = []
    for argument in arguments:
        try:
            inputs += find_inputs(argument)
        except ParakeetError as error:
            report(error)
    if len(channels) > 1 and "-" in arguments:
        raise OptionError("stdin can be read only once, so it takes one --channel")
    playback = _playback(flags)
    if inputs:
        model = take_model(flags)
        options = Options(**flags)
        variants = [replace(options, channel=channel) for channel in dict.fromkeys(channels)] or [options]
        # On a terminal the text itself shows the progress, and a bar would tear it.
        wanted = show_progress and (folder is not None or kind == "json" or not sys.stdout.isatty())
        with holding(folder) if folder else nullcontext():
            jobs = _plan(model, variants, inputs, folder, kind, playback)
            results = (
                play(model.engine, partial(options.stream, model.engine, *playback), jobs)
                if playback
                else pipeline.run(options.transcriber(model.engine), jobs)
            )
            with progress_bar("", wanted=wanted) as bar, closing(results):
                for number, (job, passages) in enumerate(results, 1):
                    bar.restart(f"{number}/{len(jobs)} {Path(job.recording.name).name}")
                    job.progress = bar.update
                    try:
                        _deliver(job, passages, RENDERERS[kind])
                    except ParakeetError as error:
                        if error is not job.error and not (job.output and isinstance(error, StorageError)):
                            raise
                        report(error)
    if failures:
        sys.exit(1)


def _playback(flags: dict[str, Any]) -> tuple[int | None, ...]:
    """Take out the stream's flags. Return its chunk size, or nothing if there is to be no stream."""
    is_live, chunk_ms = flags.pop("is_live"), flags.pop("chunk_ms")
    if chunk_ms is not None and not is_live:
        raise click.UsageError("--chunk-ms needs --stream")
    if is_live and (flags["single_pass"] or flags["beam_size"] > 1 or flags["attention_context"]):
        raise click.UsageError("--stream cannot be combined with --single-pass, --beam-size or --attention-context")
    return (chunk_ms,) if is_live else ()


def _plan(  # noqa: PLR0913, PLR0917
    model: Model, variants: list[Options], inputs: list[Input], folder: Path | None, kind: str, playback: object
) -> list[_Job]:
    def job(source: Input, options: Options, output: Output | None = None) -> _Job:
        recording = Recording(source.audio(), options.sample_rate, options.channel)
        return _Job(recording, output.passages_done if output else 0, output=output)

    if folder is None:
        return [job(source, options) for source in inputs for options in variants]
    inputs = list({source.key(): source for source in inputs}.values())
    jobs = []
    with blaming(folder):
        for options in variants:
            suffix = f".channel{options.channel}.{kind}" if len(variants) > 1 else f".{kind}"
            settings = [__version__, identity(model.path), repr(options), options.context(), playback]
            for source, output in zip(inputs, assign_outputs(folder, inputs, suffix), strict=True):
                output.resume(source, settings)
                if not output.is_finished:
                    jobs.append(job(source, options, output))
    if skipped := len(inputs) * len(variants) - len(jobs):
        complain("note", f"{skipped} of {skipped + len(jobs)} outputs in {folder} are already finished")
    return jobs


def _deliver(job: _Job, passages: Iterator[Passage], render: Callable[[Iterable[Passage]], Iterator[str]]) -> None:
    if job.output:
        job.output.write(passages, render)
        return
    first = next(passages)
    stops: list[BaseException] = []

    def until_stopped() -> Iterator[Passage]:
        """End quietly, so that what is finished still comes out as a whole document."""
        try:
            yield first
            yield from passages
        except (KeyboardInterrupt, ParakeetError) as stop:
            stops.append(stop)

    with blaming("stdout"):
        for piece in render(until_stopped()):
            sys.stdout.write(piece)
            sys.stdout.flush()
    for stop in stops:
        raise stop
