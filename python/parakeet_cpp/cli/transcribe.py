"""The `transcribe` command."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import click

from parakeet_cpp.base.console import complain, progress_bar
from parakeet_cpp.cli.common import chunk_option, model_options, search_options, take_model
from parakeet_cpp.errors import OptionError, ParakeetError, StorageError, error_context
from parakeet_cpp.jobs.inputs import Input, find_inputs
from parakeet_cpp.jobs.outputs import OutputFolder, holding
from parakeet_cpp.jobs.planning import Job, plan
from parakeet_cpp.session import runner
from parakeet_cpp.session.options import Options
from parakeet_cpp.transcript.records import Result
from parakeet_cpp.transcript.rendering import RENDERERS, Renderer, json_row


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
    "--overwrite", is_flag=True, help="With -o, also replace files that are yours, edited or of an earlier recording."
)
@click.option(
    "--channel",
    "channels",
    type=click.IntRange(0),
    multiple=True,
    help="One channel, counted from 0, instead of their mix. Repeat it for a transcript of each.",
)
@click.option("--track", type=click.IntRange(0), help="One audio track, counted from 0, instead of the default one.")
@search_options
@click.option("--stream", is_flag=True, help="Play each input through a live stream.")
@chunk_option
@click.option(
    "--single-pass", is_flag=True, help="NeMo's computation and nothing else. It can skip speech in long audio."
)
@click.option("--attention-context", type=click.IntRange(1), help="Encoder frames that attention sees on each side.")
@click.option(
    "--ray",
    "address",
    metavar="ADDRESS",
    help="Spread the files over the Ray cluster at HOST:PORT, or auto. --threads is then the CPUs of each worker.",
)
@click.option("--progress/--no-progress", "show_progress", default=True, help="Show a bar if stderr is a terminal.")
def transcribe(  # noqa: PLR0913
    *,
    arguments: tuple[str, ...],
    kind: str,
    folder: Path | None,
    overwrite: bool,
    channels: tuple[int, ...],
    address: str | None,
    show_progress: bool,
    **flags: Any,
) -> None:
    """Transcribe audio or video files, folders of them, or stdin."""
    inputs, failures = _find_all(arguments)
    if len(channels) > 1 and "-" in arguments:
        raise OptionError("stdin can be read only once, so it takes one --channel")
    _check_combinations(flags, folder, overwrite=overwrite)
    if not inputs:
        sys.exit(1)
    # On a terminal the text itself shows the progress, and a bar would tear it.
    wanted = show_progress and (folder is not None or kind == "json" or not sys.stdout.isatty())
    with ExitStack() as stack:
        stdout, cluster = sys.stdout, None
        if address is not None:
            from parakeet_cpp.cluster.connection import connect

            stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints its notices to stdout.
            cluster = stack.enter_context(connect(address, flags["quant"], flags["device"], flags["threads"]))
            flags["device"] = "cpu"  # This machine need not have the workers' GPU.
        model = take_model(flags)
        options = Options(**flags)
        variants = [replace(options, channel=channel) for channel in dict.fromkeys(channels)] or [options]
        outputs = None
        if folder:
            stack.enter_context(holding(folder))
            outputs = OutputFolder(folder, _files_read(inputs), overwrite=overwrite)
        jobs = plan(model, variants, inputs, outputs, kind)
        names_rows = kind == "json" and not folder and _may_be_several(arguments, variants)
        recordings = (
            cluster.run(model, options, jobs)
            if cluster
            else runner.run(options.session(model.engine), map(Job.resume, jobs))
        )
        with progress_bar("files", wanted=wanted) as bar, closing(recordings):
            for number, (job, results) in enumerate(recordings, 1):
                if cluster:
                    bar.update(number - 1, len(jobs))
                else:
                    bar.restart(f"{number}/{len(jobs)} {Path(job.recording.name).name}")
                    job.progress = bar.update
                try:
                    _deliver(job, results, _named_row(job) if names_rows else RENDERERS[kind], stdout)
                except ParakeetError as error:
                    if error is not job.error and not (job.output and isinstance(error, StorageError)):
                        raise
                    complain("error", error)
                    failures += 1
    if failures:
        sys.exit(1)


def _find_all(arguments: tuple[str, ...]) -> tuple[list[Input], int]:
    """Return the inputs, and how many arguments had to be reported."""
    inputs, failures = [], 0
    for argument in arguments:
        try:
            inputs += find_inputs(argument)
        except ParakeetError as error:
            complain("error", error)
            failures += 1
    return inputs, failures


def _files_read(inputs: list[Input]) -> list[Path]:
    """List the recordings, and whatever may name a list of hotwords."""
    given = click.get_current_context().params
    lists = map(Path, given["hotwords"] + given["hotwords_file"])
    return [source.path for source in inputs if source.path] + list(filter(Path.exists, lists))


def _may_be_several(arguments: tuple[str, ...], variants: list[Options]) -> bool:
    """Go by the command, so that a row's keys do not depend on what a folder holds or on which inputs fail."""
    return len(arguments) > 1 or len(variants) > 1 or (arguments[0] != "-" and Path(arguments[0]).is_dir())


def _named_row(job: Job) -> Renderer:
    channel = {} if job.recording.channel is None else {"channel": job.recording.channel}
    return partial(json_row, file=str(job.source.path or "-"), **channel)


def _check_combinations(flags: dict[str, Any], folder: Path | None, *, overwrite: bool) -> None:
    if overwrite and not folder:
        raise click.UsageError("--overwrite needs -o")
    if flags["chunk_ms"] is not None and not flags["stream"]:
        raise click.UsageError("--chunk-ms needs --stream")
    if flags["stream"] and (flags["single_pass"] or flags["beam_size"] > 1 or flags["attention_context"]):
        raise click.UsageError("--stream cannot be combined with --single-pass, --beam-size or --attention-context")


def _deliver(job: Job, results: Iterator[Result], render: Renderer, stdout: TextIO) -> None:
    if job.output:
        job.output.write(results, render)
        return
    first = next(results)
    stops: list[BaseException] = []

    def until_stopped() -> Iterator[Result]:
        """End quietly, so that what is finished still comes out as a whole document."""
        try:
            yield first
            yield from results
        except (KeyboardInterrupt, ParakeetError) as stop:
            stops.append(stop)

    with error_context("stdout"):
        for piece in render(until_stopped()):
            stdout.write(piece)
            stdout.flush()
    for stop in stops:
        raise stop
