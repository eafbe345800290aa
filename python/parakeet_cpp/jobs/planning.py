"""What `transcribe` has to do, on this machine or on others."""

from dataclasses import dataclass
from typing import Self, cast

from parakeet_cpp import Model
from parakeet_cpp.audio import Recording
from parakeet_cpp.base.console import complain
from parakeet_cpp.base.files import identity
from parakeet_cpp.errors import error_context
from parakeet_cpp.jobs.inputs import Input
from parakeet_cpp.jobs.journal import Settings
from parakeet_cpp.jobs.outputs import Output, OutputFolder
from parakeet_cpp.session import runner
from parakeet_cpp.session.options import Options


@dataclass(eq=False, kw_only=True)
class Job(runner.Job):
    """One channel of an input, or their mix. Without an `output` it goes to stdout."""

    source: Input
    output: Output | None

    def resume(self) -> Self:
        """Skip what an earlier run did. Call this once, when the job's turn has come."""
        if self.output:
            self.start = self.output.resume()
        return self


def _settings(model: Model, options: Options) -> Settings:
    return Settings(
        model=identity(model.path),
        channel=options.channel,
        track=options.track,
        language=options.language,
        hotwords=cast("dict[str, float]", options.hotwords),
        beam_size=options.beam_size,
        decoder=options.decoder,
        single_pass=options.single_pass,
        attention_context=options.context(),
        stream=options.stream,
        chunk_ms=options.chunk_ms,
    )


def plan(
    model: Model, variants: list[Options], inputs: list[Input], folder: OutputFolder | None, kind: str
) -> list[Job]:
    """List a job for each input and variant, less what earlier runs left in `folder`."""

    def job(source: Input, options: Options, output: Output | None = None) -> Job:
        recording = Recording(source.audio(), options.sample_rate, options.channel, options.track)
        return Job(recording, source=source, output=output)

    if folder is None:
        return [job(source, options) for source in inputs for options in variants]
    inputs = list({source.key(): source for source in inputs}.values())
    jobs = []
    with error_context(folder.path):
        for options in variants:
            suffix = f".channel{options.channel}.{kind}" if len(variants) > 1 else f".{kind}"
            for source, output in zip(inputs, folder.assign(inputs, suffix, _settings(model, options)), strict=True):
                if not output.is_finished:
                    jobs.append(job(source, options, output))
    if skipped := len(inputs) * len(variants) - len(jobs):
        complain("note", f"{skipped} of {skipped + len(jobs)} outputs in {folder.path} are already finished")
    return jobs
