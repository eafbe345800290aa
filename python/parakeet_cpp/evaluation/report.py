"""Runs one model over a dataset."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from parakeet_cpp import Model
from parakeet_cpp.errors import ParakeetError
from parakeet_cpp.evaluation.datasets import Utterance
from parakeet_cpp.evaluation.excerpts import excerpts
from parakeet_cpp.evaluation.scoring import Score, compare, normalise
from parakeet_cpp.session import runner
from parakeet_cpp.session.options import Options
from parakeet_cpp.transcript.transcript import summarise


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


def evaluate(
    model: Model, utterances: Sequence[Utterance], options: Options, progress: runner.Progress | None = None
) -> Report:
    """Transcribe in batches, and score. The time covers reading and recognition. `progress` counts utterances."""
    session = options.session(model.engine)
    model.embed(np.zeros(options.sample_rate, np.float32))  # Pages the weights in, which is part of loading.
    report = Report()
    texts = []
    start = time.perf_counter()
    utterances = sorted(utterances, key=lambda utterance: (utterance.path, utterance.offset))
    recordings = excerpts(utterances, model.engine.sample_rate, options.channel)
    with closing(recordings), closing(runner.run(session, map(runner.Job, recordings))) as jobs:
        for done, (utterance, (job, results)) in enumerate(zip(utterances, jobs, strict=True), 1):
            try:
                result = summarise(results)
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
