"""Joining text by the engine's rule: with spaces, except in scripts that have none."""

from collections.abc import Iterable

from parakeet_cpp import _native


def joined(texts: Iterable[str]) -> str:
    """Join words, or longer pieces."""
    return "".join(map(_native.TextJoiner().add, texts))
