"""Features and encoder against the NumPy reference: each kernel set, weight type and lowering."""

import numpy as np
import pytest

import reference
from parakeet_cpp import Model, _native
from parakeet_cpp.convert.checkpoint import Tensor
from parakeet_cpp.convert.gguf_source import open_gguf
from parakeet_cpp.convert.writer import plan_entry
from tiny import Tiny, babble

BACK_ENDS = [*_native.kernel_sets(), "reference", *(name for name, _ in _native.gpus())]
SHAPES = {
    "usual": Tiny(),
    "no biases": Tiny(biases=False, xscaling=True, mels=128),
    "indivisible": Tiny(width=42, hidden=105, attention_heads=2, mels=23, channels=5, taps=5, factor=4),
    "deep rows": Tiny(width=136, hidden=1224, attention_heads=1, layers=1, channels=68, factor=16),
}
BLOCKED = Tiny(width=256, hidden=1280, attention_heads=4, channels=32, mels=64)


@pytest.fixture(params=BACK_ENDS)
def load(request, monkeypatch):
    is_kernel_set = request.param in _native.kernel_sets()
    if is_kernel_set:
        monkeypatch.setenv("PARAKEET_ISA", request.param)

    def load_on_back_end(path):
        model = Model(path, device="cpu" if is_kernel_set else request.param, threads=3)
        assert (model.engine.kernels if is_kernel_set else model.device) == request.param
        return model

    return load_on_back_end


def error(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def tolerance(model):
    """GPUs multiply floats with ten bits of mantissa."""
    return 4e-3 if ":" in model.device else 2e-5


@pytest.mark.parametrize("shape", SHAPES)
def test_f32_equals_the_reference(load, gguf_of, shape):
    model, audio = load(gguf_of(SHAPES[shape])), babble(3.21)
    assert error(model.embed(audio), reference.encode(SHAPES[shape], audio)) < tolerance(model)


def test_every_short_length_and_a_growing_position_cache(load, gguf_of):
    model = load(gguf_of(Tiny()))
    assert model.embed(babble(1)[:159]).shape == (0, 32)
    for samples in (160, 1279, 1280, 1440, 12 * 1280, 16 * 1280, 17 * 1280, 50 * 1280, 9 * 1280):
        audio = babble(4)[:samples]
        assert error(model.embed(audio), reference.encode(Tiny(), audio)) < tolerance(model), samples


@pytest.mark.parametrize("context", [None, 1, 21, 128, 600])
def test_global_and_banded_attention_beyond_one_block(load, gguf_of, context):
    model, audio = load(gguf_of(Tiny())), babble(85)
    actual = model.embed(audio, attention_context=context)
    assert error(actual, reference.encode(Tiny(), audio, context)) < tolerance(model)


@pytest.mark.parametrize("quant", _native.weight_types()[1:])
def test_each_type_computes_with_the_weights_that_it_stores(load, gguf_of, quant):
    path, audio = gguf_of(BLOCKED, quant), babble(2.5)
    stored = {name: tensor.read() for name, tensor in open_gguf(path).tensors.items()}
    model = load(path)
    assert model.quant == quant
    # What remains is the rounding of inputs to 8 bits, or of positions to 16.
    limit = 1e-3 if quant == "f16" and model.device == "cpu" else 0.012
    assert error(model.embed(audio), reference.encode(BLOCKED, audio, weights=stored)) < limit


@pytest.mark.parametrize("shape", SHAPES)
def test_int8_stays_close_to_the_original_weights(load, gguf_of, shape):
    audio = babble(2)
    assert error(load(gguf_of(SHAPES[shape], "int8")).embed(audio), reference.encode(SHAPES[shape], audio)) < 0.025


@pytest.mark.parametrize("quant", ["int8", "int4"])
def test_the_matrices_that_rounding_harms_most_stay_more_precise(quant):
    kinds = {
        "encoder.layers.0.feed_forward1.linear1": quant,
        "encoder.layers.0.self_attn.linear_out": "int8",
        "encoder.layers.0.conv.pointwise_conv2": "int8",
        "encoder.pre_encode.out": "q8_0",
        "encoder.pre_encode.conv.3": "f16",
        "decoder.prediction.embed": "f16",
        "joint.enc": "f16",
    }
    tensors = {name: BLOCKED.weights[name + ".weight"] for name in kinds}
    assert {
        name: plan_entry(name + ".weight", Tensor(v.shape, v.copy), quant).kind for name, v in tensors.items()
    } == kinds


def test_a_batch_gives_each_clip_its_own_tokens(load, gguf_of):
    model = load(gguf_of(Tiny(heads=("ctc",))))
    clips = [babble(seconds, seed) for seed, seconds in enumerate([5, 0.3, 2.5, 0.005, 1.01, 9])]
    for clip, batched in zip(clips, model.transcribe_many(clips, single_pass=True), strict=True):
        alone = model.transcribe(clip, single_pass=True)
        assert batched.text == alone.text
        confidences = [token.confidence for token in alone.tokens]
        assert [token.confidence for token in batched.tokens] == pytest.approx(confidences, abs=5 * tolerance(model))


@pytest.mark.parametrize("quant", ["f32", "int8", "q4_k"])
def test_the_thread_count_changes_no_bit(gguf_of, quant):
    audio = babble(11)
    first, *others = (Model(gguf_of(BLOCKED, quant), threads=threads).embed(audio) for threads in (1, 2, 7, 40))
    assert all(np.array_equal(first, other) for other in others)


def test_attention_turns_banded_above_8192_frames(gguf_of):
    model, audio = Model(gguf_of(Tiny(layers=1))), babble(8193 * 0.08)
    assert np.array_equal(model.embed(audio), model.embed(audio, attention_context=128))
    assert np.array_equal(model.embed(audio[:-1280]), model.embed(audio[:-1280], attention_context=10**12))


def test_the_environment_can_force_a_band(model, monkeypatch):
    audio = babble(3)
    unbanded, banded = model.embed(audio), model.embed(audio, attention_context=4)
    monkeypatch.setenv("PARAKEET_ATT_CONTEXT", "4")
    assert np.array_equal(model.embed(audio), banded)
    assert not np.array_equal(unbanded, banded)
