"""Hypotheses for a whole recording, from those of its windows."""

import heapq
from collections.abc import Iterable
from itertools import product

from parakeet_cpp.transcript.records import Alternative, Result
from parakeet_cpp.transcript.text import joined


def best_alternatives(results: Iterable[Result]) -> list[Alternative]:
    """Return the best combinations, as many as the longest list of any window. The transcript's own text is first."""
    choices = [result.alternatives for result in results if result.alternatives]
    count = max(map(len, choices), default=0)
    # Each is a score, and the windows in which it leaves the first hypothesis.
    best: list[tuple[float, dict[int, int]]] = [(0.0, {})]
    for window, hypotheses in enumerate(choices):
        combined = (
            (total + hypothesis.score, changes | {window: index} if index else changes)
            for (total, changes), (index, hypothesis) in product(best, enumerate(hypotheses))
        )
        best = heapq.nlargest(count, combined, key=lambda combination: combination[0])
    scores: dict[str, float] = {}
    for score, changes in best[:count]:
        texts = (hypotheses[changes.get(window, 0)].text for window, hypotheses in enumerate(choices))
        scores.setdefault(joined(texts), score)
    return [Alternative(text, score) for text, score in scores.items()]
