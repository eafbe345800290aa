"""Runs one model over a dataset."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from parakeet_cpp import Model, pipeline
from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.errors import AudioError, ParakeetError
from parakeet_cpp.evaluation.datasets import Utterance
from parakeet_cpp.evaluation.scoring import Score, compare, normalise
from parakeet_cpp.options import Options
from parakeet_cpp.transcript import summarise


@dataclass(frozen=True)
class Outcome:
    """One utterance's normalised texts, and their score."""

    utterance: Utterance
    reference: str
    hypothesis: str
    score: Score


@dataclass
class Report:
    """What a model made of a dataset. Utterances that could not be read are in `failures`, and in no figure."""

    outcomes: list[Outcome] = field(default_factory=list)
    failures: list[tuple[Utterance, ParakeetError]] = field(default_factory=list)
    audio_seconds: float = 0.0
    seconds: float = 0.0

    @property
    def score(self) -> Score:
        """The errors of all utterances together."""
        return sum((outcome.score for outcome in self.outcomes), Score())

    def worst(self, count: int) -> list[Outcome]:
        """List the utterances with the most word errors."""
        wrong = [outcome for outcome in self.outcomes if outcome.score.errors]
        return sorted(wrong, key=lambda outcome: (-outcome.score.errors, -outcome.score.percent))[:count]


class _Excerpt(Recording):
    def __init__(self, utterance: Utterance, options: Options) -> None:
        super().__init__(utterance.path, options.sample_rate, options.channel)
        self._offset, self._duration = utterance.offset, utterance.duration

    def read(self, rate: int) -> Generator[Floats]:
        first = round(self._offset * rate)
        end = None if self._duration is None else first + round(self._duration * rate)
        done = 0
        with closing(super().read(rate)) as blocks:
            for block in blocks:
                yield block[max(first - done, 0) : None if end is None else end - done]
                done += len(block)
                if end is not None and done >= end:
                    return
        if first and first >= done:
            raise AudioError(f"the offset is {self._offset} s, but the audio ends at {done / rate:.2f} s")


def evaluate(
    model: Model, utterances: Sequence[Utterance], options: Options, progress: pipeline.Progress | None = None
) -> Report:
    """Transcribe in batches, and score. The time covers reading and recognition. `progress` counts utterances."""
    transcriber = options.transcriber(model.engine)
    model.embed(np.zeros(options.sample_rate, np.float32))  # Pages the weights in, which is part of loading.
    report = Report()
    texts = []
    start = time.perf_counter()
    jobs = (pipeline.Job(_Excerpt(utterance, options)) for utterance in utterances)
    with closing(pipeline.run(transcriber, jobs)) as results:
        for done, (utterance, (job, passages)) in enumerate(zip(utterances, results, strict=True), 1):
            try:
                result = summarise(passages)
            except ParakeetError as error:
                if error is not job.error:
                    raise
                report.failures.append((utterance, error))
            else:
                texts.append((utterance, result.text))
                report.audio_seconds += result.duration
            if progress:
                progress(done, len(utterances))
    report.seconds = time.perf_counter() - start
    for utterance, text in texts:
        reference, hypothesis = (
            normalise(side, utterance.language or options.language) for side in (utterance.text, text)
        )
        report.outcomes.append(Outcome(utterance, reference, hypothesis, compare(reference, hypothesis)))
    return report
