"""Arguments of the wrong type, and integer samples in types that are wider than their values."""

import io

import numpy as np
import pytest

from parakeet_cpp import AudioWarning, Model, OptionError
from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.scaling import LiveScaler
from tiny import RATE, babble

PCM = (babble(3) * 20000).astype(np.int16)
WRONG = {
    "sample_rate": ["16000", None, [16000]],
    "channel": ["0", 0.5, True, [0]],
    "language": [5, ["en"], b"en"],
    "decoder": [1, ["tdt"]],
    "hotwords": [5],
    "beam_size": ["4", None],
    "single_pass": ["no"],
    "attention_context": ["32", 1.5],
    "progress": [True, "bar"],
    "chunk_ms": ["160"],
    "return_exceptions": ["no"],
}
OPTIONS = [name for name in WRONG if name not in {"chunk_ms", "return_exceptions"}]
METHODS = {
    "transcribe": ([PCM], OPTIONS),
    "iter_segments": ([PCM], OPTIONS),
    "transcribe_many": ([[PCM]], [*OPTIONS, "return_exceptions"]),
    "stream": ([], ["sample_rate", "language", "hotwords", "chunk_ms", "decoder"]),
    "align": ([PCM, "a b"], ["sample_rate", "channel", "language", "decoder", "progress"]),
    "embed": ([PCM], ["sample_rate", "channel", "attention_context"]),
}


@pytest.mark.parametrize(("method", "name"), [(method, name) for method in METHODS for name in METHODS[method][1]])
def test_a_keyword_of_the_wrong_type_is_named_at_the_call(model, method, name):
    for value in WRONG[name]:
        with pytest.raises(OptionError, match=f"^{name} "):
            getattr(model, method)(*METHODS[method][0], **{name: value})


@pytest.mark.parametrize(
    ("name", "value"), [("source", None), ("source", b"a.gguf"), ("quant", 8), ("device", None), ("device", 0)]
)
def test_a_models_argument_of_the_wrong_type_is_named(gguf, name, value):
    with pytest.raises(OptionError, match=f"^{name} is {value!r}, but must be"):
        Model(**{"source": gguf, name: value})


@pytest.mark.parametrize("items", [None, 3, io.BytesIO(b"a\nb"), bytearray(b"ab")])
def test_items_that_are_not_several_recordings(model, items):
    with pytest.raises(OptionError, match="items"):
        model.transcribe_many(items)


@pytest.mark.parametrize("method", METHODS)
def test_an_unknown_keyword_names_the_method(model, method):
    with pytest.raises(TypeError, match=rf"^Model\.{method}\(\) got an unexpected keyword argument 'samplerate'\. Did"):
        getattr(model, method)(*METHODS[method][0], samplerate=8000)


def test_numbers_may_be_floats_or_numpys(model):
    result = model.transcribe(PCM, 16000.0, channel=0.0, beam_size=np.int64(1), single_pass=np.False_)
    assert result.words == model.transcribe(PCM).words


@pytest.mark.parametrize(
    "wide",
    [PCM.tolist(), PCM.astype(np.int64), PCM.astype(np.int32), *(PCM.astype(np.int64) << bits for bits in (8, 16, 48))],
    ids=["list", "int64", "int32", "24 in 64", "32 in 64", "64"],
)
def test_wide_integers_give_the_text_of_their_values(model, wide):
    assert np.array_equal(Recording(wide, RATE, None).read_whole(RATE), PCM / 32768)
    assert model.transcribe(wide).words == model.transcribe(PCM).words != []


def test_an_overshoot_or_a_quiet_part_does_not_change_the_scale():
    for samples, scale in [(np.int64([1, 70000]), 2**15), (np.int32([1] * 3 * RATE + [2**20]), 2**31)]:
        assert np.array_equal(Recording(samples, RATE, None).read_whole(RATE), samples / scale)


def streamed(model, samples, size):
    stream = model.stream()
    updates = [stream.accept(samples[first : first + size]) for first in range(0, len(samples), size)]
    return [word for update in [*updates, stream.finish()] for word in update.words]


@pytest.mark.parametrize("size", [777, len(PCM)])
def test_a_stream_takes_16_bit_values_as_a_list_or_as_int64(model, size):
    expected = streamed(model, PCM, 1600)
    assert streamed(model, PCM.tolist(), size) == streamed(model, PCM.astype(np.int64), size) == expected != []


def test_a_streams_scale_does_not_depend_on_its_blocks():
    samples = np.int64([[0, 1], [-32768, 5], [3, 2**22], [7, 7], [-(2**31), 0], [9, 9]])
    expected = samples / 2.0 ** np.array([[15], [15], [23], [23], [31], [31]])
    for cut in range(len(samples)):
        scaler = LiveScaler()
        assert np.array_equal(np.concatenate([scaler.scale(samples[:cut]), scaler.scale(samples[cut:])]), expected)


def test_a_stream_keeps_the_scale_of_int32_and_warns_of_16_bit_values(model):
    assert streamed(model, PCM.astype(np.int32) << 16, 777) == streamed(model, PCM, 777)
    with pytest.warns(AudioWarning, match="pass 16-bit values as int16"):
        streamed(model, PCM.astype(np.int32), 777)
