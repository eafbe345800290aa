"""Two minutes of Japanese without a pause, for a model of tones."""

import numpy as np

STOPS = "。？！"  # noqa: RUF001
KANA = "あいうえお" + STOPS
_RANDOM = np.random.default_rng(0)
SENTENCES = ["".join(_RANDOM.choice(list(KANA[:5]), 39)) + STOPS[number % 3] for number in range(10)]
SPEECH = "".join(SENTENCES)
