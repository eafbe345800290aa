"""Scripts without spaces between words, in each Python interface."""

import json
import subprocess
import sys

import httpx
import numpy as np
import pytest

from cues import cues_of
from families import FAMILIES
from media import wav
from parakeet_cpp import Model
from serving import PATH, serving
from test_model_files import rewritten
from tiny import babble
from tones import Language, room
from unspaced import KANA, SENTENCES, SPEECH


@pytest.fixture(scope="module")
def japanese(tmp_path_factory):
    return Language(tmp_path_factory.mktemp("kana"), KANA)


@pytest.fixture(scope="module")
def thai(tmp_path_factory):
    return Language(tmp_path_factory.mktemp("thai"), ["ก", "ข", "ค", "▁ง", "▁จ", "\N{THAI CHARACTER SARA I}", "▁ok"])


def streamed(language, audio, **options):
    stream = Model(language.gguf, threads=1).stream(**options)
    return [*map(stream.accept, np.array_split(audio, len(audio) // 4000)), stream.finish()]


def test_a_file_has_each_token_once_and_segments_that_are_its_sentences(japanese):
    result = Model(japanese.gguf, threads=1).transcribe(japanese.say(SPEECH))
    assert len(result.tokens) == 400
    assert result.text == "".join(token.text for token in result.tokens) == SPEECH
    assert [segment.text for segment in result.segments] == SENTENCES
    cues = cues_of(result.to_srt())
    assert max(cue.end - cue.start for cue in cues) <= 7000
    assert "".join(line for cue in cues for line in cue.lines) == SPEECH


@pytest.mark.parametrize("options", [{}, {"beam_size": 3}], ids=str)
def test_speech_without_stops_has_bounded_segments(japanese, options):
    text = "".join(filter(str.isalpha, SPEECH))
    result = Model(japanese.gguf, threads=1).transcribe(japanese.say(text), **options)
    assert result.text == "".join(segment.text for segment in result.segments) == text
    assert max(segment.end - segment.start for segment in result.segments) <= 30
    assert not any(" " in alternative.text for alternative in result.alternatives)


def test_a_stream(japanese):
    updates = streamed(japanese, japanese.say(SPEECH))
    assert sum(len(update.tokens) for update in updates) == 400
    assert "".join(update.text for update in updates) == SPEECH
    assert not any(" " in update.pending for update in updates)


def test_listen(japanese):
    samples = japanese.say(SPEECH).astype("<f4").tobytes()
    command = [sys.executable, "-m", "parakeet_cpp", "listen", "-m", japanese.gguf, "--encoding", "f32le", "-"]
    assert subprocess.check_output(command, input=samples).decode().splitlines() == [SPEECH]


def test_the_server(japanese):
    files = {"file": wav(japanese.say(SPEECH))}
    with serving(japanese.gguf) as served, httpx.Client(base_url=served.url, timeout=60, trust_env=False) as http:
        lines = http.post(PATH, files=files, data={"stream": "true"}).text.splitlines()
        body = http.post(PATH, files=files, data={"response_format": "verbose_json"}).json()
    *deltas, done = [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: {")]
    assert "".join(delta["delta"] for delta in deltas) == done["text"] == body["text"] == SPEECH
    assert [(part["text"], len(part["tokens"])) for part in body["segments"]] == [(text, 40) for text in SENTENCES]


def test_thai_keeps_the_spaces_that_the_model_writes(thai):
    random = np.random.default_rng(0)
    syllables = [["ก"], ["ข", "\N{THAI CHARACTER SARA I}"], ["ค"], ["▁ง"], ["▁จ"], ["▁ok", "▁ง"]]
    pieces = [piece for index in random.integers(len(syllables), size=300) for piece in syllables[index]]
    audio, text = thai.say(pieces), "".join(pieces).replace("▁", " ").strip()
    result = Model(thai.gguf, threads=1).transcribe(audio)
    assert result.text == "".join(token.text for token in result.tokens).strip() == text
    assert all(segment.text in text and segment.text == segment.text.strip() for segment in result.segments)
    lines = [line for cue in cues_of(result.to_srt()) for line in cue.lines]
    assert all(line in text and line[0] not in " \N{THAI CHARACTER SARA I}" for line in lines)
    assert "".join(update.text for update in streamed(thai, audio)) == text


def test_thai_keeps_a_space_after_a_pause_and_starts_with_none(thai):
    audio = np.concatenate([room(40), thai.say(["▁จ", "ข", "ค"]), room(40), thai.say(["▁ง", "ก"])])
    result = Model(thai.gguf, threads=1).transcribe(audio, beam_size=2)
    assert result.text == result.alternatives[0].text == "จขค งก"
    assert [segment.text for segment in result.segments] == ["จขค", "งก"]
    assert "".join(update.text for update in streamed(thai, audio)) == "จขค งก"


def test_a_cache_aware_stream_keeps_the_spaces_of_thai(gguf_of, tmp_path):
    tiny = FAMILIES["eou"]
    pieces = ["▁" * (index % 2) + chr(ord("ก") + index % 40) for index in range(len(tiny.pieces))]
    stream = Model(rewritten(gguf_of(tiny), tmp_path / "thai.gguf", {"parakeet.tokenizer.pieces": pieces})).stream()
    updates = [*map(stream.accept, np.array_split(babble(20), 50)), stream.finish()]
    text = "".join(pieces[token.id] for update in updates for token in update.tokens).replace("▁", " ").strip()
    assert "".join(update.text for update in updates) == text
    assert text.count(" ") > 5


def test_a_hotword_is_respelt_inside_such_text(japanese):
    audio, hotwords, text = japanese.say("あいうえおあ。いうお"), ["いう・えお"], "あいう・えおあ。いうお"
    assert Model(japanese.gguf, threads=1).transcribe(audio, hotwords=hotwords).text == text
    assert "".join(update.text for update in streamed(japanese, audio, hotwords=hotwords)) == text


def test_a_hotword_leaves_the_spaces_of_thai(thai):
    audio = thai.say(["ก", "▁ง", "ข", "▁จ", "ค", "ก", "▁ok", "▁ง"])
    result = Model(thai.gguf, threads=1).transcribe(audio, hotwords=["งข", "จค", "OK"])
    assert result.text == "ก งข จคก OK ง"
    assert all(word.text.strip() for word in result.words)
    assert Model(thai.gguf, threads=1).transcribe(audio, hotwords=["ก ง"]).text == "ก งข จคก ok ง"


def test_a_hotword_wins_a_near_miss_inside_such_text(japanese):
    audio = japanese.say("あいうえおあ") + 0.98 * japanese.say("あいおえおあ")
    model = Model(japanese.gguf, threads=1)
    assert model.transcribe(audio).text == "あいうえおあ"
    assert model.transcribe(audio, hotwords=["いおえ"]).text == "あいおえおあ"
