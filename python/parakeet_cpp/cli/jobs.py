"""What `transcribe` has to do, on this machine or on others."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self, cast

from parakeet_cpp import Model, pipeline
from parakeet_cpp.audio import Recording
from parakeet_cpp.cli.common import complain
from parakeet_cpp.cli.inputs import Input
from parakeet_cpp.cli.journal import Settings
from parakeet_cpp.cli.outputs import Output, OutputFolder
from parakeet_cpp.errors import blaming
from parakeet_cpp.files import identity
from parakeet_cpp.options import Options
from parakeet_cpp.results import Passage
from parakeet_cpp.stream import play


@dataclass(eq=False, kw_only=True)
class Job(pipeline.Job):
    """One channel of an input, or their mix. Without an `output` it goes to stdout."""

    source: Input
    channel: int | None
    output: Output | None

    def resume(self) -> Self:
        """Skip what an earlier run did. Call this once, when the job's turn has come."""
        if self.output:
            self.skip = self.output.resume()
        return self


class Recipe(NamedTuple):
    """How every job is recognised: by the pipeline, or if `is_live` by a stream with steps of `chunk_ms`."""

    options: Options
    is_live: bool
    chunk_ms: int | None

    def run[AnyJob: pipeline.Job](
        self, model: Model, jobs: Iterable[AnyJob]
    ) -> Generator[tuple[AnyJob, Iterator[Passage]]]:
        """Recognise jobs in this process."""
        if self.is_live:
            return play(model.engine, partial(self.options.stream, model.engine, self.chunk_ms), jobs)
        return pipeline.run(self.options.transcriber(model.engine), jobs)

    def check(self, model: Model) -> None:
        """Give the errors and warnings that the options would give in a run."""
        if self.is_live:
            self.options.stream(model.engine, self.chunk_ms)
        else:
            self.options.transcriber(model.engine)

    def settings(self, model: Model) -> Settings:
        """Return what a journal keeps of this."""
        options = self.options
        return Settings(
            model=identity(model.path),
            channel=options.channel,
            language=options.language,
            hotwords=cast("dict[str, float]", options.hotwords),
            beam_size=options.beam_size,
            decoder=options.decoder,
            single_pass=options.single_pass,
            attention_context=options.context(),
            stream=self.is_live,
            chunk_ms=self.chunk_ms,
        )

    def for_channel(self, channel: int) -> Recipe:
        """Take one channel instead of the mix."""
        return self._replace(options=replace(self.options, channel=channel))


def plan(
    model: Model, variants: list[Recipe], inputs: list[Input], folder: OutputFolder | None, kind: str
) -> list[Job]:
    """List a job for each input and variant, less what earlier runs left in `folder`."""

    def job(source: Input, options: Options, output: Output | None = None) -> Job:
        recording = Recording(source.audio(), options.sample_rate, options.channel)
        return Job(recording, source=source, channel=options.channel, output=output)

    if folder is None:
        return [job(source, recipe.options) for source in inputs for recipe in variants]
    inputs = list({source.key(): source for source in inputs}.values())
    jobs = []
    with blaming(folder.path):
        for recipe in variants:
            options = recipe.options
            suffix = f".channel{options.channel}.{kind}" if len(variants) > 1 else f".{kind}"
            for source, output in zip(inputs, folder.assign(inputs, suffix, recipe.settings(model)), strict=True):
                if not output.is_finished:
                    jobs.append(job(source, options, output))
    if skipped := len(inputs) * len(variants) - len(jobs):
        complain("note", f"{skipped} of {skipped + len(jobs)} outputs in {folder.path} are already finished")
    return jobs
