"""What holds for any audio, on seeded random cases."""

from itertools import pairwise

import numpy as np
import pytest

import reference
from families import FAMILIES
from parakeet_cpp import Model, _native
from tiny import RATE, babble

OFFLINE = ["tdt", "rnnt", "ctc", "local", "quartznet"]
CACHE_AWARE = ["eou", "streaming", "prompt"]
PHRASES = ["The", "A", "a dog", "Fox", "yes, no"]


@pytest.fixture
def random(request):
    return np.random.default_rng(list(request.node.name.encode()))


@pytest.fixture(params=OFFLINE + CACHE_AWARE)
def any_model(request, gguf_of, random):
    return Model(gguf_of(FAMILIES[request.param], str(random.choice(["f32", "int8"]))), threads=1)


def scene(random, seconds):
    """Speech at any level, between pauses of room noise or zeros. It ends anywhere."""
    parts = []
    while sum(map(len, parts)) < seconds * RATE:
        parts.append(babble(random.uniform(0.3, seconds), random.integers(99)) * 10 ** random.uniform(-1.5, 0.5))
        parts.append(random.normal(0, random.choice([0, 0.002]), round(random.choice([0.1, 1, 3]) * RATE)))
    return np.concatenate(parts, dtype=np.float32)[: round(seconds * RATE * random.uniform(0.8, 1))]


def hotwords(random):
    return {str(phrase): random.uniform(0, 3) for phrase in random.permutation(PHRASES)[: random.choice([0, 3])]}


def split(random, audio):
    """Blocks of none, one, a few and many samples."""
    ends = np.cumsum((2 ** random.uniform(-1, 16, 1000)).astype(int))
    return np.split(audio, ends[ends < len(audio)])


def play(stream, blocks):
    updates = [*map(stream.accept, blocks), stream.finish()]
    return [[item for update in updates for item in getattr(update, part)] for part in ("words", "tokens", "events")]


def assert_ordered(parts, duration):
    times = [0, *(time for part in parts for time in (part.start, part.end)), duration]
    assert times == sorted(times)


def test_any_split_of_a_stream_gives_the_same_words(any_model, random):
    audio = scene(random, 20)
    options = {"sample_rate": random.choice([RATE, 11025]), "hotwords": hotwords(random)}
    options["chunk_ms"] = int(random.choice(any_model.engine.chunk_sizes or [320, 720, 3000]))
    whole = play(any_model.stream(**options), [audio])
    assert whole[0]
    assert play(any_model.stream(**options), split(random, audio)) == whole


def test_a_batch_equals_its_clips(any_model, random):
    clips = [scene(random, seconds) for seconds in random.permutation([0.4, 1, 2, 5, 35])]
    clips.insert(random.integers(len(clips)), np.zeros(random.integers(200)))
    options = {"hotwords": hotwords(random), "beam_size": int(random.choice([1, 3]))}
    alone = [any_model.transcribe(clip, **options) for clip in clips]
    assert any(result.words for result in alone)
    assert list(any_model.transcribe_many(clips, **options)) == alone


def test_times_are_ordered_and_inside_the_audio(any_model, random):
    audio = scene(random, 45)
    result = any_model.transcribe(audio, hotwords=hotwords(random), beam_size=int(random.choice([1, 3])))
    assert result.words
    for parts in (result.words, result.segments):
        assert_ordered(parts, len(audio) / RATE)
    assert all(a.start <= b.start for a, b in pairwise(result.tokens))
    assert all(0 <= token.start <= token.end <= result.duration for token in result.tokens)


def test_so_are_a_streams_and_no_word_starts_with_punctuation(any_model, random):
    audio = scene(random, 20)
    words, _, events = play(any_model.stream(hotwords=hotwords(random)), [audio])
    assert words
    assert_ordered(words, len(audio) / RATE)
    times = [0, *(event.time for event in events), len(audio) / RATE]
    assert times == sorted(times)
    assert not [word for word in words if word.text[0] in ",.?"]


@pytest.mark.parametrize("kernels", _native.kernel_sets())
@pytest.mark.parametrize("head", ["tdt", "rnnt", "ctc"])
def test_every_kernel_set_gives_the_references_tokens_and_one_beam(gguf_of, monkeypatch, random, head, kernels):
    tiny, audio = FAMILIES[head], babble(random.uniform(3, 6), random.integers(99))
    decode = reference.decode_ctc if head == "ctc" else reference.decode_transducer
    expected = decode(tiny, reference.encode(tiny, audio))
    beam = Model(gguf_of(tiny)).transcribe(audio, beam_size=4).alternatives
    monkeypatch.setenv("PARAKEET_ISA", kernels)
    model = Model(gguf_of(tiny))
    tokens = model.transcribe(audio, single_pass=True).tokens
    assert [token.id for token in tokens] == [emission.id for emission in expected] != []
    assert [token.confidence for token in tokens] == pytest.approx([e.confidence for e in expected], abs=1e-3)
    assert [hypothesis.text for hypothesis in model.transcribe(audio, beam_size=4).alternatives] == [
        r.text for r in beam
    ]
