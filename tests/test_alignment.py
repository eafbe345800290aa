import json
import random
from importlib import resources
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner

from media import wav
from parakeet_cpp import Model, TextError, Token, Transcript
from parakeet_cpp.cli import commands
from parakeet_cpp.transcript.alignment import align
from tiny import Tiny, babble

EXAMPLE = resources.files("parakeet_cpp").joinpath("example.ogg").read_bytes()


def heard(words):
    """Word n lasts from second n to n + 0.5."""
    words = words.split() if isinstance(words, str) else words
    return Transcript(duration=len(words), tokens=[Token(f" {w}", n, n + 0.5, 1.0, 0) for n, w in enumerate(words)])


def prose(count, seed):
    """Words whose frequencies fall off as a language's do."""
    maker = random.Random(0)  # noqa: S311
    vocabulary = ["".join(maker.choices("etaoinshrdlu", k=maker.randint(2, 8))) for _ in range(2000)]
    maker.seed(seed)
    return maker.choices(vocabulary, [1 / rank for rank in range(1, 2001)], k=count)


def starts(result):
    return [word.start for word in result.words]


def fit(result):
    return np.mean([word.confidence for word in result.words])


def check(result, words):
    assert [word.text for word in result.words] == words
    assert result.text == " ".join(segment.text for segment in result.segments) == " ".join(words)
    assert all(0 <= w.start <= w.end <= result.duration and 0 <= w.confidence <= 1 for w in result.words)
    assert all(first.start <= second.start for first, second in pairwise(result.words))


@pytest.mark.parametrize(
    ("said", "text", "word", "times"),
    [
        ("we run cooper netties at home", "We run Kubernetes, at home.", "Kubernetes,", (2, 3.5)),
        ("it was nineteen ninety or so", "It was 1990 or so", "1990", (2, 3.5)),
        ("nineteen ninety was a good year", "1990 was a good year", "1990", (0, 1.5)),
        ("it was in nineteen ninety", "It was in 1990.", "1990.", (3, 4.5)),
        ("said Mr. Hale, as he left", "SAID MISTER HALE AS HE LEFT", "MISTER", (1, 1.5)),
        ("he was a shop boy once", "he was a shop-boy once", "shop-boy", (3, 4.5)),
        ("so we went um uh home again", "So we went home again", "home", (5, 5.5)),
        ("le cafe est pret", "Le «café» est prêt", "«café»", (1, 1.5)),
        ("one two hello three", "Hello!", "Hello!", (2, 2.5)),
    ],
)
def test_other_spellings_get_the_times_of_their_sounds(said, text, word, times):
    result = align(text.split(), heard(said))
    check(result, text.split())
    assert [(found.start, found.end) for found in result.words if found.text == word] == [times]


def test_words_that_were_not_heard_lie_between_their_neighbours():
    result = align(["we", "all", "went", "[loud]", "[music]", "back", "to", "bed"], heard("we all went back to bed"))
    assert [word.confidence for word in result.words] == [1, 1, 1, 0, 0, 1, 1, 1]
    assert 2.5 == result.words[3].start < result.words[4].start < result.words[4].end <= 3


@pytest.mark.parametrize("first", [0, 700, 2980])
@pytest.mark.parametrize("length", [4, 20])
def test_an_excerpt_is_found(first, length):
    words = prose(3000, 1)
    assert starts(align(words[first : first + length], heard(words))) == list(range(first, first + length))


def test_long_stretches_that_only_one_side_has():
    common = prose(300, 1)
    result = align(prose(2000, 2) + common, heard(common + prose(2000, 3)))
    assert starts(result)[2000:] == list(range(300))
    assert max(word.confidence for word in result.words[:2000]) == 0


def test_an_hour_of_repeats_with_errors():
    words = prose(50, 1) * 200
    text = ["xyz" if index % 11 == 5 else word for index, word in enumerate(words)]
    assert starts(align(text, heard(words))) == list(range(len(words)))


def test_unrelated_text_has_low_confidence():
    assert fit(align(prose(3000, 1), heard(prose(3000, 2)))) < 0.3


def test_any_text_gets_ordered_times():
    maker = random.Random(0)  # noqa: S311
    pool = ["a", "an", "the", "then", "—", "%", "1990", "ß", "ﬁn", "日本語", "x" * 60, "it's", *prose(5, 1)]
    for _ in range(1000):
        text, said = (maker.choices(pool, k=maker.choice([1, 2, 5, 30])) for _ in range(2))
        check(align(text, heard(said)), text)


@pytest.mark.parametrize("head", ["tdt", "rnnt", "ctc"])
def test_a_models_own_transcript_keeps_its_times(gguf_of, head):
    model, audio = Model(gguf_of(Tiny(head))), babble(30)
    own = model.transcribe(audio)
    assert own.words
    result = model.align(audio, own.text)
    check(result, [word.text for word in own.words])
    assert [(word.start, word.end) for word in result.words] == [(word.start, word.end) for word in own.words]


@pytest.mark.parametrize(("text", "cause"), [(" \n", "empty"), (b"bytes", "must be a string"), ("word", "no speech")])
def test_nothing_to_align(model, text, cause):
    with pytest.raises(TextError, match=cause):
        model.align(np.zeros(16000, np.float32), text)


def test_real_speech(real):
    own = real.transcribe(EXAMPLE)
    result = real.align(EXAMPLE, own.text.upper().replace("SMALL", "TINY"))
    assert starts(result) == starts(own)
    assert [word.text for word in result.words if word.confidence < 0.3] == ["TINY"]
    assert fit(real.align(EXAMPLE, "Four score and seven years ago our fathers brought forth a new nation")) < 0.3


def test_the_command(gguf, model, tmp_path):
    audio, text = tmp_path / "a.wav", tmp_path / "a.txt"
    audio.write_bytes(wav(babble(3)))

    def run(*flags):
        return CliRunner().invoke(commands, ["align", "-m", str(gguf), str(audio), str(text), *flags])

    text.write_bytes("\ufeff Żółć,  <i>\r\n\r\nnothing. \r\n".encode())
    expected = model.align(audio, "Żółć, <i> nothing.")
    assert json.loads(run("-f", "json").stdout) == expected.to_dict()
    assert run("-f", "vtt").stdout == expected.to_vtt()
    assert [line.split() for line in run().stdout.splitlines()] == [
        [f"{word.start:.2f}", f"{word.end:.2f}", f"{word.confidence:.2f}", word.text] for word in expected.words
    ]
    assert "poorly" in run().stderr
    text.write_text("\n")
    assert (run().exit_code, run().stderr) == (1, f"error: {text}: the text to align is empty\n")


def test_spaces_in_a_script_without_any_are_kept(model):
    assert model.align(babble(2), "日本語 日本語").to_srt().splitlines()[2] == "日本語 日本語"
