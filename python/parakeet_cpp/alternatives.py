"""Whole readings of a recording, from the readings of its windows."""

import heapq
from collections.abc import Iterable
from itertools import product

from parakeet_cpp.results import Alternative, Passage


def best_readings(passages: Iterable[Passage]) -> list[Alternative]:
    """Return the best combinations, as many as the longest list of any window. The transcript's own text is first."""
    choices = [passage.alternatives for passage in passages if passage.alternatives]
    count = max(map(len, choices), default=0)
    # Each is a score, and the windows in which it leaves the first reading.
    best: list[tuple[float, dict[int, int]]] = [(0.0, {})]
    for window, readings in enumerate(choices):
        combined = (
            (total + score, changes | {window: index} if index else changes)
            for (total, changes), (index, (_, score)) in product(best, enumerate(readings))
        )
        best = heapq.nlargest(count, combined, key=lambda combination: combination[0])
    scores: dict[str, float] = {}
    for score, changes in best[:count]:
        texts = (readings[changes.get(window, 0)][0] for window, readings in enumerate(choices))
        scores.setdefault(" ".join(filter(None, texts)), score)
    return [Alternative(text, score) for text, score in scores.items()]
