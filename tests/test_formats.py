import csv
import io
import itertools
import json
from dataclasses import astuple

import av
import numpy as np
import pytest

from cues import cues_of
from parakeet_cpp.transcript.records import Result, Token, Word
from parakeet_cpp.transcript.rendering import RENDERERS
from parakeet_cpp.transcript.transcript import collect


def spoken(text, start=0.0):
    """Words take 0.3 s each, and an underscore is a pause of 1.5 s."""
    rows = []
    for word in text.split():
        if word != "_":
            rows.append(Word(word, start, start + 0.3, 1.0))
        start += 1.5 if word == "_" else 0.3
    text, tokens = " ".join(row.text for row in rows), [Token(*astuple(row), 7) for row in rows]
    return Result(text=text, words=rows, tokens=tokens, done=start, ends_recording=True)


def test_segments_end_at_sentences_and_pauses_but_not_at_abbreviations():
    result = collect([spoken("Mr. J. Smith left the U.S. Army, etc. and went. Why? So did I. Well _ no")])
    texts = ["Mr. J. Smith left the U.S. Army, etc. and went.", "Why?", "So did I.", "Well", "no"]
    assert [segment.text for segment in result.segments] == texts


def test_speech_without_punctuation_still_has_bounded_segments():
    result = collect([spoken("word " * 500)])
    assert max(segment.end - segment.start for segment in result.segments) <= 30
    assert len(result.words) == 500


def test_the_formats_in_full():
    result = collect([spoken("Hello there. Good _", 3599.9)])
    assert (
        result.to_srt()
        == "1\n00:59:59,900 --> 01:00:00,500\nHello there.\n\n2\n01:00:00,500 --> 01:00:00,800\nGood\n\n"
    )
    assert (
        result.to_vtt()
        == "WEBVTT\n\n00:59:59.900 --> 01:00:00.500\nHello there.\n\n01:00:00.500 --> 01:00:00.800\nGood\n\n"
    )
    assert result.to_tsv() == "start\tend\ttext\n3599.900\t3600.500\tHello there.\n3600.500\t3600.800\tGood\n"
    assert list(result.to_dict()) == ["text", "duration", "language", "segments", "words", "tokens", "alternatives"]
    assert list(result.to_dict()["segments"][0]["words"][0]) == ["text", "start", "end", "confidence"]


def test_markup_stays_text():
    result = collect([spoken('=1+1 <i>R&D</i> {\\an8} --> "x"')])
    assert "&lt;i&gt;R&amp;D&lt;/i&gt; {\\an8} --&gt;" in result.to_vtt()
    line = result.to_srt().splitlines()[2]
    assert line.replace("\N{WORD JOINER}", "") == result.text
    assert not any(markup in line for markup in ("<i", "</", "{\\", "-->"))
    assert list(csv.reader(io.StringIO(result.to_tsv()), "excel-tab"))[1][2] == "'" + result.text


@pytest.mark.parametrize("text", ["x < i> y", "I <3 u> ok", "<> <_x> <1>", "a --> b", "<b>R&D</b> &lt;", "1 < 2"])
@pytest.mark.parametrize(("kind", "container"), [("srt", "srt"), ("vtt", "webvtt")])
def test_a_player_shows_the_text_as_it_is(text, kind, container):
    document = "".join(RENDERERS[kind]([spoken(text)]))
    with av.open(io.BytesIO(document.encode()), format=container) as file:
        (shown,) = next(file.demux()).decode()
    assert shown.ass.decode().split(",", 8)[8].replace("\N{WORD JOINER}", "") == text


def test_a_long_sentence_breaks_at_its_comma():
    text = (
        "When the committee finally met again on the Tuesday after the holidays, nobody could remember what was agreed."
    )
    first, second = cues_of(collect([spoken(text)]).to_srt())
    assert first.lines == ["When the committee finally met again", "on the Tuesday after the holidays,"]
    assert second.lines == ["nobody could remember what was agreed."]


@pytest.mark.parametrize("seed", range(5))
def test_cues_fit_never_overlap_and_lose_nothing(seed):
    random, rows, time = np.random.default_rng(seed), [], 0.0
    for _ in range(400):
        text = "X" * random.choice([1, 3, 5, 9, 30, 100], p=[0.2, 0.3, 0.3, 0.16, 0.03, 0.01])
        rows.append(
            Word(text + random.choice(["", ",", "?"], p=[0.85, 0.1, 0.05]), time, time + random.choice([0, 0.4]), 1)
        )
        time = rows[-1].end + random.choice([0, 0.5, 2], p=[0.8, 0.17, 0.03])
    cues = cues_of(collect([Result(words=rows, done=time, ends_recording=True)]).to_srt())
    assert all(
        1 <= len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 42 and 0 < cue.end - cue.start <= 7000 for cue in cues
    )
    assert all(earlier.end <= later.start for earlier, later in itertools.pairwise(cues))
    assert "".join(line for cue in cues for line in cue.lines).replace(" ", "") == "".join(row.text for row in rows)


@pytest.mark.parametrize("results", [[spoken("")], [spoken('Où? "Ici"'), spoken("", 1.0), spoken("et là.", 9.0)]])
def test_the_commands_streamed_output_equals_the_transcripts(results):
    result = collect(results)
    assert {kind: "".join(render(results)) for kind, render in RENDERERS.items()} == {
        "txt": result.text + "\n",
        "json": json.dumps(result.to_dict(), ensure_ascii=False) + "\n",
        "srt": result.to_srt(),
        "vtt": result.to_vtt(),
        "tsv": result.to_tsv(),
    }
