"""OpenAI's API through the official client."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import openai
import pytest
from openai.types import ErrorObject
from openai.types import Model as ModelEntry
from openai.types.audio import Transcription, TranscriptionTextDeltaEvent, TranscriptionTextDoneEvent
from openai.types.audio import TranscriptionVerbose as Verbose

from media import encoded, wav
from parakeet_cpp import AudioWarning
from parakeet_cpp.serve import replies
from parakeet_cpp.transcript.records import Result, Token, Word
from parakeet_cpp.transcript.transcript import collect
from serving import serving
from tiny import RATE, Tiny, babble

CLIP, LONG = wav(babble(6)), wav(babble(200, seed=1), subtype="PCM_16")


@pytest.fixture(scope="module")
def server(gguf):
    with serving(gguf, key="secret") as served:
        yield served
        assert "Traceback" not in served.log
        assert "warning" not in served.log.lower()


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="secret", max_retries=0) as opened:
        yield opened


def create(client, audio, **fields):
    return client.audio.transcriptions.create(file=("a.wav", audio), **{"model": "whisper-1", **fields})


def strictly(schema, reply):
    """The client builds its objects without checking them."""
    return schema.model_validate_json(reply.to_json(), strict=True)


def with_nan(seconds):
    return wav(np.append(babble(seconds), np.float32("nan")))


@pytest.mark.parametrize("granularities", [None, ["word"], ["segment"], ["word", "segment"]], ids=str)
@pytest.mark.parametrize("kind", ["json", "text", "srt", "vtt", "verbose_json"])
def test_every_format_with_every_granularity(client, model, kind, granularities):
    expected = model.transcribe(CLIP)
    assert expected.words
    reply = create(client, CLIP, response_format=kind, timestamp_granularities=granularities or openai.omit)
    if kind == "json":
        assert (strictly(Transcription, reply).text, reply.usage.seconds) == (expected.text, 6)
    elif kind == "verbose_json":
        reply = strictly(Verbose, reply)
        assert (reply.task, reply.language, reply.duration, reply.text) == ("transcribe", "unknown", 6, expected.text)
        words = [(word.text, word.start, word.end) for word in expected.words]
        assert [(word.word, word.start, word.end) for word in reply.words or ()] == (
            words if "word" in (granularities or ()) else []
        )
        segments = [(segment.text, segment.start, segment.end) for segment in expected.segments]
        assert [(segment.text, segment.start, segment.end) for segment in reply.segments or ()] == (
            [] if granularities == ["word"] else segments
        )
    else:
        assert reply == {"text": expected.text + "\n", "srt": expected.to_srt(), "vtt": expected.to_vtt()}[kind]


def test_segments_share_out_the_tokens(client, model):
    expected, reply = model.transcribe(LONG), create(client, LONG, response_format="verbose_json")
    assert [segment.id for segment in reply.segments] == list(range(len(expected.segments)))
    assert [token for segment in reply.segments for token in segment.tokens] == [token.id for token in expected.tokens]
    assert all(segment.tokens and segment.avg_logprob < 0 for segment in reply.segments)


def test_a_full_stop_stays_with_its_segment_when_the_next_follows_at_once():
    tokens = [Token(" Yes", 0, 1, 1, 7), Token(".", 1, 1, 1, 8), Token(" No", 1, 2, 1, 9)]
    words = [Word("Yes.", 0, 1, 1), Word("No", 1, 2, 1)]
    transcript = collect([Result(text="Yes. No", words=words, tokens=tokens, done=2, ends_recording=True)])
    reply = json.loads(replies.response(transcript, [], replies.ReplyOptions(response_format="verbose_json")).body)
    assert [segment["tokens"] for segment in reply["segments"]] == [[7, 8], [9]]


def test_logprobs(client, model):
    reply = strictly(Transcription, create(client, CLIP, include=["logprobs"]))
    assert [(entry.token, math.exp(entry.logprob)) for entry in reply.logprobs] == [
        (token.text, pytest.approx(token.confidence)) for token in model.transcribe(CLIP).tokens
    ]


def test_events_add_up_to_the_transcript(client, model):
    expected = model.transcribe(LONG)
    *deltas, done = create(client, LONG, stream=True, include=["subtitles", "logprobs"])
    assert len(deltas) > 3
    assert "".join(strictly(TranscriptionTextDeltaEvent, delta).delta for delta in deltas) == expected.text
    assert [word for delta in deltas for word in delta.words] == [
        {"word": word.text, "start": word.start, "end": word.end} for word in expected.words
    ]
    done = strictly(TranscriptionTextDoneEvent, done)
    assert (done.text, done.srt, done.vtt) == (expected.text, expected.to_srt(), expected.to_vtt())


@pytest.mark.parametrize("seconds", [0, 1, 100])
def test_silence_gives_empty_text(client, seconds):
    silence = wav(np.zeros(seconds * RATE, np.float32))
    assert create(client, silence, response_format="verbose_json").segments == []
    assert [event.text for event in create(client, silence, stream=True)] == [""]


def test_a_failure_in_mid_stream_is_an_event(client):
    events = create(client, with_nan(300), stream=True)
    assert next(events).delta
    with pytest.raises(openai.APIError, match=r"NaN sample at 300\.00 s") as caught:
        list(events)
    assert caught.value.code == "invalid_audio"


def test_language_and_hotwords(client, model):
    code, plain = model.languages[0], model.transcribe(CLIP).text
    for fields in ({"language": code}, {"extra_body": {"languages": [code]}}):
        reply = create(client, CLIP, response_format="verbose_json", **fields)
        assert (reply.language, reply.text) == (code, model.transcribe(CLIP, language=code).text)
    boosted = model.transcribe(CLIP, hotwords={"wolf": 50, "two": 1}).text
    assert boosted != plain
    assert create(client, CLIP, extra_body={"hotwords": "wolf:50, two"}).text == boosted
    assert create(client, CLIP, extra_body={"hotwords": "wolf" + " " * 60000 + ":50", "keywords": ["two"]}).text == (
        boosted
    )
    assert create(client, CLIP, prompt="two", temperature=0.7, language="").text == plain


def test_ten_thousand_hotwords(client, model):
    letters = np.random.default_rng(0).choice(list("twofx"), (10_000, 16))
    phrases = {"".join(row): 1 for row in letters} | {"wolf": 50}
    listed = ",".join(f"{phrase}:{weight}" for phrase, weight in phrases.items())
    expected = model.transcribe(CLIP, hotwords=phrases).text
    assert expected != model.transcribe(CLIP).text
    assert [create(client, CLIP, extra_body={"hotwords": listed}).text for _ in range(2)] == [expected] * 2


def test_no_field_names_a_file(client, model, tmp_path):
    (tmp_path / "words.txt").write_text("wolf:50\n")
    (tmp_path / "a.wav").write_bytes(CLIP)
    path = str(tmp_path / "words.txt")
    assert create(client, CLIP, model=path, extra_body={"hotwords": path}).text == model.transcribe(CLIP).text
    reply = httpx.post(
        f"{client.base_url}audio/transcriptions", data={"file": str(tmp_path / "a.wav")}, headers=client.auth_headers
    )
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "file")


def test_warnings_go_to_the_client(client, model):
    cut = CLIP[: len(CLIP) // 2]
    with pytest.warns(AudioWarning):
        expected = model.transcribe(cut).text
    reply = create(client, cut, extra_body={"hotwords": "東京\r\nX-Evil: 1"})
    assert reply.text == expected
    assert "cut off" in reply.warnings[0]
    assert "'東京'" in reply.warnings[1]
    raw = client.audio.transcriptions.with_raw_response.create(
        file=cut, model="", response_format="srt", extra_body={"hotwords": "東京\r\nX-Evil: 1"}
    )
    assert json.loads(raw.headers["parakeet-warnings"]) == reply.warnings


@pytest.mark.parametrize(
    ("audio", "fields", "message"),
    [
        (b"", {}, "the file is empty"),
        (b"not audio" * 200_000, {}, "not audio"),
        (b"not audio", {"stream": True}, "not audio"),
        (with_nan(2), {}, "NaN"),
        (with_nan(100), {}, "NaN"),
        (CLIP, {"language": "Klingon"}, "no language 'Klingon'"),
        (CLIP, {"response_format": "diarized_json"}, "response_format: .*'verbose_json'"),
        (CLIP, {"timestamp_granularities": ["letter"]}, "timestamp_granularities: "),
        (CLIP, {"extra_body": {"stream": "perhaps"}}, "stream: "),
        (CLIP, {"extra_body": {"hotwords": "fox:1000"}}, "outside 0 to 100"),
        (CLIP, {"extra_body": {"hotwords": "fox," * 70000}}, "maximum size"),
        (CLIP, {"extra_body": {"hotwords": ["fox," * 40000] * 2}}, "characters in all"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_are_explained(client, audio, fields, message):
    with pytest.raises(openai.BadRequestError, match=message) as caught:
        create(client, audio, **fields)
    assert set(caught.value.body) == {"message", "type", "param", "code"}
    assert "/" not in ErrorObject.model_validate(caught.value.body).message


def test_other_failures_have_the_same_shape(client):
    for method, path, kind, status in [
        ("GET", "audio/transcriptions", "text/plain", 405),
        ("POST", "audio/translations", "text/plain", 404),
        ("POST", "audio/transcriptions", "application/json", 400),
        ("POST", "audio/transcriptions", "multipart/form-data", 400),
        ("POST", "audio/transcriptions", "multipart/form-data; boundary=x", 400),
    ]:
        headers = {**client.auth_headers, "Content-Type": kind}
        reply = httpx.request(method, f"{client.base_url}{path}", headers=headers, content="{}")
        assert (reply.status_code, reply.json()["error"]["type"]) == (status, "invalid_request_error")


def test_models(client, model):
    (entry,) = client.models.list()
    assert (strictly(ModelEntry, entry).id, entry.languages) == ("tiny", model.languages)
    assert client.models.retrieve("nvidia/any").id == "tiny"


def test_a_folder_keeps_its_whole_name(tmp_path):
    with serving(Tiny().save_transformers(tmp_path / "parakeet-tdt-0.6b-v3")) as served:
        assert "Serving parakeet-tdt-0.6b-v3 on" in served.log


def test_each_of_many_clients_gets_its_own_answer(client, model):
    files = [wav(babble(0.3 + seed % 9, seed)) for seed in range(40)]
    files += [encoded(babble(40, 1), "mp4", "aac"), LONG, wav(babble(30, 2)), wav(babble(30.01, 3))]
    choices = [{}, {"language": model.languages[0]}, {"hotwords": "two"}]
    cases = [(file, choices[index % 3]) for index, file in enumerate(files)]
    cases = [(case, model.transcribe(case[0], **case[1]).text) for case in cases]
    cases += [((file, {}), "invalid_audio") for file in (b"junk", with_nan(3), with_nan(0.1), with_nan(40))] * 2
    cases = [cases[index] for index in np.random.default_rng(0).permutation(len(cases))]

    def ask(case):
        try:
            return create(client, case[0], extra_body=case[1]).text
        except openai.BadRequestError as error:
            return error.code

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(ask, [case for case, _ in cases])) == [answer for _, answer in cases]
