"""The socket and Wyoming, through their usual clients."""

import asyncio
import json
import socket
import sys
from base64 import urlsafe_b64encode
from contextlib import suppress
from importlib.resources import files

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong

from parakeet_cpp.audio import Recording
from serving import serving
from tiny import RATE, babble

KEY = "s3cr?t/+>>k"
SAMPLES = (babble(8) * 32767).astype("<i2")
FINISH = json.dumps({"type": "finish"})


@pytest.fixture(scope="module")
def server(gguf):
    with serving(gguf, "--wyoming", "--max-streams", 2, "--max-hours", 60 / 3600, key=KEY) as served:
        yield served
        assert served.log.splitlines()[2:] == []


def opened(server, query="", **options):
    options = {"additional_headers": {"Authorization": f"Bearer {KEY}"}, "max_queue": None, "proxy": None} | options
    return connect(f"{server.socket_url}?{query}", **options)


def rest(connection):
    messages = []
    with suppress(ConnectionClosed):
        while True:
            messages.append(json.loads(connection.recv(60)))
    return messages


def talk(server, query, *messages):
    with opened(server, query) as connection:
        with suppress(ConnectionClosed):
            for message in messages:
                connection.send(message)
        return rest(connection), connection.close_code


def pieces(samples, size):
    data = samples.tobytes()
    return [data[first : first + size] for first in range(0, len(data), size)]


def heard(messages, part="words"):
    return [item for message in messages if message["type"] == "update" for item in message[part]]


def streamed(model, samples, *options, **keywords):
    stream = model.stream(*options, **keywords)
    return [{"type": "update", **update.to_dict()} for update in (stream.accept(samples), stream.finish())]


@pytest.mark.parametrize("size", [333, 3200, 1 << 20])
def test_words_and_events_are_the_streams_however_the_bytes_are_split(server, model, size):
    samples = np.concatenate([SAMPLES, np.zeros(2 * RATE, "<i2"), SAMPLES[:RATE]])
    expected = streamed(model, samples)
    messages, code = talk(server, "", b"", *pieces(samples, size), FINISH)
    assert heard(messages) == heard(expected) != []
    assert heard(messages, "events") == heard(expected, "events") != []
    assert any(message.get("pending") for message in messages)
    assert (messages[-1], code) == ({"type": "done"}, 1000)


def test_the_query_describes_the_audio_and_asks_for_subtitles(server, model):
    samples, code = np.stack([babble(8), babble(8, seed=1)], axis=1), model.languages[0]
    expected = heard(streamed(model, samples, 22050, code, {"two": 30}, 1000))
    query = f"sample_rate=22050&encoding=f32le&channels=2&language={code}&hotwords=two:30&chunk_ms=1000"
    messages, _ = talk(server, query + "&include=subtitles", *pieces(samples, 7777), FINISH)
    assert heard(messages) == expected
    done = messages[-1]
    assert done["text"] == " ".join(word["text"] for word in expected)
    assert done["srt"].startswith("1\n00:00:0")
    assert done["vtt"].startswith("WEBVTT")
    assert all(word["text"] in done["srt"] for word in expected)


@pytest.mark.parametrize(
    ("query", "message", "cause"),
    [
        ("sample_rate=44.1", b"", "sample_rate"),
        ("samplerate=8000", b"", "samplerate"),
        ("channels=0", b"", "channels"),
        ("encoding=mp3", b"", "s16le"),
        ("language=Klingon", b"", "Klingon"),
        ("chunk_ms=1", b"", "chunk_ms"),
        ("encoding=f32le", np.float32("nan").tobytes(), "NaN"),
        ("include=subtitles&sample_rate=1000", bytes(122_000), "longer than"),
        ("", "hello", "binary"),
        ("", "[" * 100_000, "binary"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_mistakes_are_explained(server, query, message, cause):
    messages, code = talk(server, query, message)
    assert (messages[-1]["type"], code) == ("error", 1008)
    assert cause in messages[-1]["error"]["message"]


def test_a_bad_sample_costs_none_of_the_words_before_it(server, model):
    messages, _ = talk(server, "encoding=f32le", babble(3).tobytes(), np.float32("nan").tobytes())
    assert heard(messages) == heard(streamed(model, babble(3))) != []
    assert messages[-1]["error"]["code"] == "invalid_audio"


def test_a_message_has_a_largest_size(server):
    messages, code = talk(server, "", bytes((1 << 20) + 2))
    assert messages == []
    assert code in {1009, 1006}  # The closing may overtake its reason.


def test_the_key_and_the_origin(server):
    protocol = "key." + urlsafe_b64encode(KEY.encode()).decode().rstrip("=")
    with opened(server, additional_headers={}, subprotocols=["parakeet", protocol], origin=server.url) as connection:
        connection.send(FINISH)
        assert (connection.subprotocol, rest(connection)) == ("parakeet", [{"type": "done"}])
    for query, options, status in [
        (f"key={KEY}", {"additional_headers": {}}, 401),
        ("", {"additional_headers": {}, "subprotocols": ["parakeet", protocol[:-1]]}, 401),
        ("", {"origin": "http://other.example"}, 403),
    ]:
        with pytest.raises(InvalidStatus) as caught, opened(server, query, **options):
            pass
        assert caught.value.response.status_code == status


def test_streams_are_counted(server):
    with opened(server), opened(server):
        messages, code = talk(server, "")
        assert (messages[0]["error"]["code"], code) == ("server_busy", 1013)
    assert talk(server, "", FINISH) == ([{"type": "done"}], 1000)


def test_the_beam_is_for_files_only(gguf, model):
    with serving(gguf, "--beam-size", 4) as server:
        assert heard(talk(server, "", SAMPLES.tobytes(), FINISH)[0]) == heard(streamed(model, SAMPLES))


def test_idle_clients_are_let_go(gguf):
    with serving(gguf, "--wyoming", "--idle-seconds", 0.2) as server:
        assert talk(server, "")[0][-1]["error"]["code"] == "timeout"
        assert ask(server) == [None]
        assert Error.from_event(ask(server, AudioStart(RATE, 2, 1))[0]).code == "timeout"


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGTERM")
def test_sigterm_loses_no_words(gguf, model):
    async def scenario(server, connection):
        async with AsyncTcpClient("127.0.0.1", server.wyoming_port) as client:
            *speech, stop = utterance(SAMPLES)
            for event in (*speech, Ping()):
                await client.write_event(event.event())
            assert Pong.is_type((await client.read_event()).type)
            server.process.terminate()
            messages = rest(connection)
            await client.write_event(stop.event())
            return messages, Transcript.from_event(await client.read_event()).text

    with serving(gguf, "--wyoming") as server, opened(server) as connection:
        connection.send(SAMPLES.tobytes())
        first = json.loads(connection.recv(60))
        messages, text = asyncio.run(scenario(server, connection))
        assert heard([first, *messages]) == heard(streamed(model, SAMPLES))
        assert (messages[-1]["error"]["code"], connection.close_code) == ("shutting_down", 1012)
        assert text == model.transcribe(SAMPLES).text
        assert server.process.wait(60) == 0


def ask(server, *events, answers=1):
    async def exchange():
        async with AsyncTcpClient("127.0.0.1", server.wyoming_port) as client:
            for event in events:
                await client.write_event(event if isinstance(event, Event) else event.event())
            return [await asyncio.wait_for(client.read_event(), 60) for _ in range(answers)]

    return asyncio.run(exchange())


def utterance(samples, rate=RATE):
    layout = rate, samples.itemsize, samples[0].size
    return [AudioStart(*layout), *(AudioChunk(*layout, piece) for piece in pieces(samples, 2047)), AudioStop()]


def test_describe_gives_the_models_languages(server, model):
    (program,) = Info.from_event(ask(server, Event("unheard-of"), Describe())[0]).asr
    assert (program.installed, program.supports_transcript_streaming) == (True, False)
    assert [(entry.name, entry.installed, entry.languages) for entry in program.models] == [
        ("tiny", True, model.languages)
    ]


def test_utterances_follow_each_other_with_their_own_options(server, model):
    code = model.languages[0]
    stereo = (np.stack([babble(5), babble(5, seed=1)], axis=1) * 2**30).astype("<i4")
    wishes = Event("transcribe", {"language": f"{code}-US", "transcript_names": ["two"]})
    events = [wishes, *utterance(SAMPLES), *utterance(stereo, 22050), AudioStart(RATE, 2, 1), AudioStop()]
    assert list(map(Transcript.from_event, ask(server, *events, answers=3))) == [
        Transcript(model.transcribe(SAMPLES, language=code, hotwords="two").text, language=code),
        Transcript(model.transcribe(stereo, 22050).text),
        Transcript(""),
    ]


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([Transcribe(language="Klingon"), *utterance(SAMPLES)], "Klingon"),
        ([Event("transcribe", {"language": 7})], "language"),
        ([AudioStart(RATE, 7, 1)], "width"),
        ([Event("audio-start")], "rate"),
        ([AudioStart(RATE, 2, 1), AudioChunk(8000, 2, 1, b"ab")], "changes"),
        ([AudioChunk(RATE, 2, 1, bytes(2 << 20))], "larger than"),
        (utterance(SAMPLES, 1000), "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wyoming_explains_a_failure_and_closes(server, events, cause):
    error, end = ask(server, *events, answers=2)
    assert cause in Error.from_event(error).text
    assert end is None


@pytest.mark.parametrize("start", [b"POST / HTTP/1.1\r\n\r\n", b"[]\n", b"{}\n", b'{"type": "ping", "data": 1}\n'])
def test_wyoming_hangs_up_on_other_protocols(server, start):
    with socket.create_connection(("127.0.0.1", server.wyoming_port), 60) as connection:
        connection.sendall(start + b'{"type": "describe"}\n')
        assert connection.recv(100) == b""


def test_real_v3_names_its_languages_and_hears_a_command(real):
    example = Recording(files("parakeet_cpp") / "example.ogg", RATE, None)
    samples = (np.concatenate(list(example.read(RATE))) * 32767).astype("<i2")
    with serving(real.path, "--wyoming") as server:
        info, answer = ask(server, Describe(), Transcribe(language="en"), *utterance(samples), answers=2)
    codes = "bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk"
    assert sorted(Info.from_event(info).asr[0].models[0].languages) == codes.split()
    assert Transcript.from_event(answer).text == real.transcribe(samples, language="en").text != ""
