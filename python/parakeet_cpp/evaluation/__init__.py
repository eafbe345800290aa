"""Scores models against reference texts. Needs the `eval` extra."""

from parakeet_cpp.base.extras import require

require("eval", "jiwer", "whisper_normalizer")
