"""Every family against what NeMo itself computed for the same small model. `recorded/record.py` recorded that."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from families import FAMILIES, cache_aware, recorded_audio, sketch, streamed_audio
from parakeet_cpp import Model, OptionError, _native
from parakeet_cpp.convert import convert
from tiny import PIECES, RATE, babble
from torch_formats import torch_zip

HEADS = [(name, head) for name, family in FAMILIES.items() for head in family.heads]
LATENCIES = [(name, right) for name, family in FAMILIES.items() for _, right in family.contexts]
MARKS = set(",.-'?¿")


@cache
def recorded(name):
    return json.loads((Path(__file__).parent / "recorded" / f"{name}.json").read_bytes())


@pytest.fixture(params=["cpu", "reference"])
def load(request, gguf_of):
    return lambda name: Model(gguf_of(FAMILIES[name]), device=request.param, threads=2)


def assert_equals_nemo(result, expected, frame_seconds=0.08):
    assert len(set(expected["ids"])) > 4
    assert [token.id for token in result.tokens] == expected["ids"]
    assert [token.confidence for token in result.tokens] == pytest.approx(expected["confidences"], abs=2e-4)
    assert result.text == expected["text"]
    words = [[word.text, round(word.start / frame_seconds), round(word.end / frame_seconds)] for word in result.words]
    assert words == expected["words"]


@pytest.mark.parametrize("name", FAMILIES)
def test_encoder(load, name):
    actual = sketch(load(name).embed(recorded_audio(name)))
    np.testing.assert_allclose(actual, recorded(name)["encoder"]["sketch"], atol=1e-4)


@pytest.mark.parametrize("kernels", _native.kernel_sets())
@pytest.mark.parametrize("name", ["separate", "streaming", "quartznet"])
def test_encoder_with_each_kernel_set(gguf_of, monkeypatch, name, kernels):
    monkeypatch.setenv("PARAKEET_ISA", kernels)
    actual = sketch(Model(gguf_of(FAMILIES[name]), threads=3).embed(recorded_audio(name)))
    np.testing.assert_allclose(actual, recorded(name)["encoder"]["sketch"], atol=1e-4)


@pytest.mark.parametrize(("name", "head"), HEADS)
def test_tokens_text_and_word_times(load, name, head):
    result = load(name).transcribe(recorded_audio(name), decoder=head, single_pass=True)
    assert_equals_nemo(result, recorded(name)[head], 0.02 if name == "quartznet" else 0.08)


def test_a_language_selects_its_prompt(load):
    assert recorded("prompt")["de-DE"]["ids"] != recorded("prompt")["rnnt"]["ids"]
    result = load("prompt").transcribe(recorded_audio("prompt"), language="de-DE", single_pass=True)
    assert_equals_nemo(result, recorded("prompt")["de-DE"])


def test_a_file_gets_the_widest_context_and_a_stream_the_first(load, gguf_of):
    model, audio = load("prompt"), babble(8)
    widest, first = (
        Model(gguf_of(replace(FAMILIES["prompt"], contexts=(context,))), device=model.device, threads=2)
        for context in [(56, 13), (56, 3)]
    )
    assert model.transcribe(audio).tokens == widest.transcribe(audio).tokens != first.transcribe(audio).tokens
    assert play(model.stream(), audio, RATE) == play(first.stream(), audio, RATE)


NEMOTRON = "nemotron-3.5-asr-streaming-0.6b"
# Part of the published dictionary.
NEMOTRON_PROMPTS = {"auto": 101, "en": 0, "en-US": 0, "enGB": 1, "en-GB": 1, "es-ES": 2, "es-US": 3, "es": 3}
NEMOTRON_PROMPTS |= {"el-GR": 21, "no": 27, "no-NO": 27, "vi-VN": 33, "sw-KE": 48, "nb": 103, "nb-NO": 103}


def prompted(path, prompts):
    config = FAMILIES["prompt"].nemo_config()
    config["model_defaults"]["prompt_dictionary"] = prompts
    return Model(FAMILIES["prompt"].save_nemo(path, config=config))


def chosen(model, *spellings):
    return [model.transcribe(babble(0.2), language=spelling).language for spelling in spellings]


@pytest.mark.parametrize("name", [NEMOTRON, f"{NEMOTRON}.nemo"])
def test_nemotron_offers_only_the_locales_that_work(tmp_path, name):
    model = prompted(tmp_path / name, NEMOTRON_PROMPTS)
    assert list(model.languages) == ["en-US", "en-GB", "es-ES", "es-US", "vi-VN", "nb-NO"]
    assert chosen(model, "no", "NO", "no-NO", "Norwegian", "norsk", "nob", "nb", "nb_no") == ["nb-NO"] * 8
    assert chosen(model, "es", "Spanish", "es-ES", "enGB", "vi") == ["es-US", "es-US", "es-ES", "en-GB", "vi-VN"]
    with pytest.raises(OptionError, match="no language 'Greek'; it has: en-US, en-GB,"):
        chosen(model, "Greek")


def test_other_prompt_models_keep_their_languages(tmp_path):
    tuned = prompted(tmp_path / f"{NEMOTRON}-greek.nemo", NEMOTRON_PROMPTS)
    assert set(tuned.languages) == set(NEMOTRON_PROMPTS) - {"auto"}
    assert chosen(tuned, "Greek", "sw", "no", "no-NO") == ["el-GR", "sw-KE", "nb", "no-NO"]
    assert chosen(prompted(tmp_path / "a.nemo", {"en": 0, "no": 1}), "Norwegian", "no") == ["no", "no"]


@pytest.mark.parametrize("name", FAMILIES)
def test_a_batch_gives_each_clip_its_own_tokens(load, name):
    model = load(name)
    clips = [babble(seconds, seed) for seed, seconds in enumerate([3, 0.3, 12.5, 0.005, 0.011, 1.01, 4])]
    for clip, batched in zip(clips, model.transcribe_many(clips, single_pass=True), strict=True):
        alone = model.transcribe(clip, single_pass=True)
        assert batched.text == alone.text
        confidences = [token.confidence for token in alone.tokens]
        assert [token.confidence for token in batched.tokens] == pytest.approx(confidences, abs=1e-4)


@pytest.mark.parametrize("quant", ["f16", "int8", "int4", "q8_0", "q4_k"])
@pytest.mark.parametrize("name", FAMILIES)
def test_quantize(gguf_of, tmp_path, name, quant):
    path = convert(gguf_of(FAMILIES[name]), tmp_path / "a.gguf", quant)
    assert path.read_bytes() == gguf_of(FAMILIES[name], quant).read_bytes()
    audio = babble(3)
    exact = Model(gguf_of(FAMILIES[name])).embed(audio)
    for device in ("cpu", "reference"):
        model = Model(path, device=device)
        assert np.linalg.norm(model.embed(audio) - exact) / np.linalg.norm(exact) < (0.25 if quant == "int4" else 0.05)
        assert model.transcribe(audio).duration == 3


def play(stream, audio, block):
    updates = [stream.accept(audio[first : first + block]) for first in range(0, len(audio), block)]
    return [*updates, stream.finish()]


@pytest.mark.parametrize("block", [157, 7777, 10**6])
@pytest.mark.parametrize(("name", "right"), LATENCIES)
def test_a_stream_gives_nemos_streaming_tokens(load, name, right, block):
    stream = load(name).stream(chunk_ms=80 * (right + 1), language="de-DE" if name == "prompt" else None)
    updates = play(stream, streamed_audio(right), block)
    pieces, results = FAMILIES[name].pieces, recorded(name)[f"stream {right}"]
    rows = list(zip(results["ids"], results["frames"], results["confidences"], strict=True))

    # A stream leaves out markup, bare spaces and punctuation that follows no word.
    spoken = {index for index, piece in enumerate(pieces) if piece[0] != "<" and set(piece) - MARKS - {"▁"}}
    expected = [row for row in rows if row[0] in spoken]
    tokens = [token for update in updates for token in update.tokens if token.id in spoken]
    assert len(expected) > 10
    assert [token.id for token in tokens] == [row[0] for row in expected]
    assert [token.confidence for token in tokens] == pytest.approx([row[2] for row in expected], abs=2e-4)
    assert [token.start for token in tokens] == pytest.approx([0.08 * row[1] for row in expected], abs=0.081)
    if name == "eou":
        markers = [
            (pieces[token][1:4].lower(), round(0.08 * frame, 2)) for token, frame, _ in rows if token >= len(PIECES)
        ]
        assert [(event.type, round(event.time, 2)) for update in updates for event in update.events] == markers != []


def scripted(tmp_path, script, **settings):
    """A model that hears nothing: after each piece, `script` says which comes next. None is the start or a blank.

    Where a list of pieces follows, each is a little less likely than the one before.
    """
    tiny = cache_aware((70, 1), lstm_layers=1, **settings)
    weights = {name: values * (not name.startswith(("decoder.", "joint."))) for name, values in tiny.weights.items()}
    size, blank, lstm = tiny.prediction, len(tiny.pieces), "decoder.prediction.dec_rnn.lstm."
    weights[lstm + "bias_ih_l0"][:] = np.repeat([20, -20, 0, 20], size)
    weights[lstm + "weight_ih_l0"][2 * size : 3 * size] = weights["joint.pred.weight"][:] = np.eye(size)
    weights["joint.joint_net.2.bias"][[blank, tiny.pieces.index(script[None])]] = 1, 2
    for unit, (piece, following) in enumerate(list(script.items())[1:]):
        weights["decoder.prediction.embed.weight"][tiny.pieces.index(piece), unit] = 20
        for rank, option in enumerate(following if isinstance(following, list) else [following]):
            weights["joint.joint_net.2.weight"][tiny.pieces.index(option) if option else blank, unit] = 20 - rank
    source = tiny.save_nemo(tmp_path / "scripted.nemo", weights=torch_zip(weights))
    return Model(source, "f32")


def test_text_goes_on_when_the_predictor_is_mute_after_an_end_of_utterance(tmp_path):
    model = scripted(tmp_path, {None: "▁yes", "▁yes": "<EOU>", "<EOU>": None}, extra_pieces=("▁yes", "<EOU>"))
    audio = babble(6)
    assert model.transcribe(audio, single_pass=True).text == "yes<EOU>"
    updates = play(model.stream(), audio, RATE // 10)
    words = [word for update in updates for word in update.words]
    events = [event for update in updates for event in update.events]
    assert [word.text for word in words] == ["yes"] * len(events)
    assert len(events) > 4
    assert [event.time for event in events] == sorted({event.time for event in events})
    assert {event.type for event in events} == {"eou"}


def test_a_stream_can_end_between_a_hotword_and_a_longer_one(tmp_path):
    model = scripted(tmp_path, {None: "▁ann", "▁ann": ["a", "."], "a": None, ".": None}, extra_pieces=("▁ann",))
    audio, hotwords = babble(0.8), ["Ann", "Annabel"]
    words = [word.text for update in play(model.stream(hotwords=hotwords), audio, RATE) for word in update.words]
    assert words == [model.transcribe(audio, hotwords=hotwords).text] == ["Ann."]


@pytest.mark.parametrize("tag", ["<de-DE>", "▁<de-DE>"])
def test_a_language_tag_is_reported_and_stays_out_of_the_text(tmp_path, tag):
    script = {None: "▁ja", "▁ja": ".", ".": tag, tag: None}
    model, audio = scripted(tmp_path, script, extra_pieces=("▁ja", tag), prompt=True), babble(2)
    result = model.transcribe(audio)
    assert (result.text, result.language) == ("ja.", "de-DE")
    assert model.transcribe(audio, language="en-US").language == "en-US"
    updates = play(model.stream(), audio, RATE // 10)
    assert [word.text for update in updates for word in update.words] == ["ja."]
    assert updates[-1].language == "de-DE"
    assert not any("<" in update.pending for update in updates)


def test_unknown_and_tag_pieces_stay_out_of_the_text(tmp_path):
    script = {None: "<tag>", "<tag>": "▁ja", "▁ja": "<unk>", "<unk>": "▁nee", "▁nee": None}
    model, audio = scripted(tmp_path, script, extra_pieces=("▁ja", "▁nee")), babble(1)
    assert {"<", "⁇"} <= set(model.transcribe(audio, single_pass=True).text)
    result = model.transcribe(audio)
    assert result.text == "".join(token.text for token in result.tokens).strip() == "ja nee"
    assert [word.text for update in play(model.stream(), audio, RATE) for word in update.words] == ["ja", "nee"]
