"""Tokens, text, times and confidence of a single pass, against NeMo's rules."""

import re
from dataclasses import replace

import numpy as np
import pytest

import reference
from parakeet_cpp import Model, OptionError
from parakeet_cpp.convert import convert
from tiny import PIECES, TOKENIZER, Tiny, babble
from torch_formats import torch_zip

MARKS = ",.-'?¿"
AUDIO = babble(30)


def expected_emissions(tiny, head):
    decode = reference.decode_ctc if head == "ctc" else reference.decode_transducer
    return decode(tiny, reference.encode(tiny, AUDIO))


def expected_frames(emissions, head):
    frames = []
    for index, emission in enumerate(emissions):
        start, end = emission.frame, emission.frame + emission.frames
        text = TOKENIZER.decode([emission.id])
        if head == "ctc":
            start, end = emissions[index - 1].frame if index else max(0, start - 1), start
            end = start if index and text and text[0] in MARKS else end
        elif head == "tdt" and index and text and text in MARKS:
            start = end = frames[-1][1]
        frames.append((start, end))
    return frames


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("head", ["tdt", "rnnt", "ctc"])
def test_greedy_search_equals_the_reference(gguf_of, head, seed):
    tiny = Tiny(heads=(head,), seed=seed)
    emissions = expected_emissions(tiny, head)
    ids = [emission.id for emission in emissions]
    assert len(set(ids)) > 4
    result = Model(gguf_of(tiny)).transcribe(AUDIO, single_pass=True)

    assert [token.id for token in result.tokens] == ids
    assert [token.confidence for token in result.tokens] == pytest.approx([e.confidence for e in emissions], abs=1e-3)
    assert [(round(t.start / 0.08), round(t.end / 0.08)) for t in result.tokens] == expected_frames(emissions, head)
    assert result.text == re.sub(rf"\s([{re.escape(MARKS)}])", r"\1", TOKENIZER.decode(ids))
    assert result.duration == 30

    texts = [TOKENIZER.decode([token]) for token in ids]
    firsts = [i for i, text in enumerate(texts) if i == 0 or (text != PIECES[ids[i]] and not (text and text in MARKS))]
    groups = [result.tokens[first:end] for first, end in zip(firsts, [*firsts[1:], None], strict=True)]
    assert [(word.text, word.start, word.end, word.confidence) for word in result.words] == [
        (TOKENIZER.decode([t.id for t in group]), group[0].start, group[-1].end, min(t.confidence for t in group))
        for group in groups
    ]


def test_a_frame_holds_at_most_ten_tokens(gguf_of):
    result = Model(gguf_of(Tiny(heads=("rnnt",), blank_bias=-50))).transcribe(babble(0.4), single_pass=True)
    assert [round(token.start / 0.08) for token in result.tokens] == np.repeat(range(5), 10).tolist()


def test_durations_come_from_raw_logits(gguf_of, tmp_path):
    weights = {name: values.copy() for name, values in Tiny().weights.items()}
    weights["joint.joint_net.2.bias"][-5:] -= 200
    sunk = convert(Tiny().save_nemo(tmp_path / "a.nemo", weights=torch_zip(weights)), tmp_path / "a.gguf", "f32")
    assert Model(sunk).transcribe(AUDIO).tokens == Model(gguf_of(Tiny())).transcribe(AUDIO).tokens


def test_a_hybrid_offers_both_heads(gguf_of):
    tiny = replace(Tiny(), heads=("tdt", "ctc"))
    model = Model(gguf_of(tiny))
    for decoder, head in [(None, "tdt"), ("tdt", "tdt"), ("CTC", "ctc")]:
        tokens = model.transcribe(AUDIO, decoder=decoder, single_pass=True).tokens
        assert [token.id for token in tokens] == [emission.id for emission in expected_emissions(tiny, head)]
    with pytest.raises(OptionError, match="no 'rnnt' decoder; it has: tdt, ctc"):
        model.transcribe(AUDIO, decoder="rnnt")


def test_a_quantised_joint_gives_the_leading_tokens_their_precise_logits(gguf_of, tmp_path, monkeypatch):
    from parakeet_cpp.convert import writer

    exact = Model(gguf_of(Tiny())).transcribe(AUDIO, single_pass=True)  # Its file is written before the patch.
    plan = writer.plan_entry
    monkeypatch.setattr(
        writer, "plan_entry", lambda name, *rest: plan(name, rest[0], "int8" if "joint_net" in name else "f32")
    )
    rounded = Model(convert(gguf_of(Tiny()), tmp_path / "joint.gguf", "int8")).transcribe(AUDIO, single_pass=True)
    differences = [abs(a.confidence - b.confidence) for a, b in zip(rounded.tokens, exact.tokens, strict=True)]
    assert np.mean(differences) < 4e-4
