"""Who may use the server, its limits, and how it starts and stops."""

import asyncio
import errno
import json
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from tempfile import SpooledTemporaryFile

import pytest
from click.testing import CliRunner

from media import wav
from parakeet_cpp import Model, _native
from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.samples import Block
from parakeet_cpp.cli import commands
from parakeet_cpp.serve.addresses import Address
from parakeet_cpp.serve.limits import Limits
from parakeet_cpp.serve.service import Service
from parakeet_cpp.session.options import Options
from serving import FORM, PATH, begin, body_of, running, serving, wait_until
from tiny import RATE, babble

CLIP = wav(babble(3))


def post(service, audio, **headers):
    return service.http.post(PATH, content=body_of(audio), headers=FORM | headers)


def spooled(audio):
    spool = SpooledTemporaryFile()  # noqa: SIM115
    spool.write(audio)
    spool.seek(0)
    return spool


def refusal(connection):
    reply = connection.getresponse()
    return reply.status, json.load(reply)["error"]["code"]


def test_the_key_is_checked_before_the_body(model):
    with running(model, key="secret") as service:
        for given in ("", "Bearer", "Bearer secre", "Bearer secret2", "Basic secret", "Bearer s\xe9cret"):
            with begin(service.port, 1000, Authorization=given) as connection:
                assert refusal(connection) == (401, "invalid_api_key")
        for path in ("/v1/models", "/v1/models?key=secret", "/health/", "/page"):
            assert service.http.get(path).status_code == 401
        assert service.http.get("/health").json() == {"status": "ok"}
        assert post(service, CLIP, Authorization="bearer secret", Host="proxy.example").status_code == 200


def test_the_page_needs_no_key_and_nothing_else_is_served(model):
    with running(model, key="secret") as service:
        page = service.http.get("/")
        assert page.headers["content-type"].startswith("text/html")
        assert "default-src 'self'" in page.headers["content-security-policy"]
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
        assert service.http.get("/page/page.js").headers["content-type"].startswith("text/javascript")
        for path in ("/page/..%2Fapp.py", "/page/..%2F..%2Fv1%2Fmodels", "/page/%00", "/page/*", "/docs", "/redoc"):
            assert service.http.get(path, headers={"Authorization": "Bearer secret"}).status_code == 404


def test_other_origins_and_rebound_names_are_refused(model):
    with running(model, hosts=["Box.lan"]) as service:
        own = f"127.0.0.1:{service.port}"
        for origin in ("http://other.example", "null", "http://127.0.0.1:1", f"http://{own}.other.example"):
            with begin(service.port, 1000, Origin=origin) as connection:
                assert refusal(connection) == (403, "foreign_origin")
        for host in ("other.example", "localhost.other.example:80", "127.0.0.1.other.example"):
            with begin(service.port, 1000, Host=host, Origin=f"http://{host}") as connection:
                assert refusal(connection) == (403, "unknown_host")
        for host in (own, "localhost:8000", "[::1]:8000", "box.lan"):
            reply = post(service, CLIP, Host=host, Origin=f"http://{host}")
            assert reply.status_code == 200
            assert "access-control-allow-origin" not in reply.headers


def test_playlists_open_nothing(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.wav").write_bytes(CLIP)
    with running(model) as service, socket.create_server(("127.0.0.1", 0)) as trap:
        for target in ("private.wav", tmp_path / "private.wav", f"http://127.0.0.1:{trap.getsockname()[1]}/a.wav"):
            for script in (
                f"ffconcat version 1.0\nfile '{target}'\n",
                f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n",
            ):
                reply = service.http.post(PATH, files={"file": ("a.m3u8", script.encode())})
                assert (reply.status_code, reply.json()["error"]["code"]) == (400, "invalid_audio")
        assert select.select([trap], [], [], 0)[0] == []


def test_size_and_length_are_limited(model):
    with running(model, max_upload_mb=1, max_hours=40 / 3600) as service:
        with begin(service.port, 1_000_001) as connection:
            assert refusal(connection) == (413, "upload_too_large")
        chunked = service.http.post(PATH, content=iter([body_of(bytes(2_000_000))]), headers=FORM)
        assert "content-length" not in chunked.request.headers
        assert (chunked.status_code, chunked.json()["error"]["code"]) == (413, "upload_too_large")
        assert service.http.post(PATH, content=iter([body_of(CLIP)]), headers=FORM).status_code == 200
        stated = wav(babble(41), subtype="PCM_U8")
        unstated = stated[:4] + b"\xff" * 4 + stated[8:40] + bytes(4) + stated[44:]
        for audio in (stated, unstated):
            reply = post(service, audio)
            assert (reply.status_code, reply.json()["error"]["code"]) == (413, "audio_too_long")
        assert post(service, wav(babble(40), subtype="PCM_U8")).status_code == 200


def test_a_full_queue_refuses_at_once_and_recovers(model):
    with running(model, max_requests=1) as service:
        with begin(service.port, 1000):
            wait_until(lambda: service.requests.taken)
            with begin(service.port, 1000) as connection:
                assert refusal(connection) == (429, "server_busy")
            assert post(service, CLIP).headers["retry-after"] == "1"
            assert service.http.get("/health").status_code == 200
        wait_until(lambda: not service.requests.taken)
        assert post(service, CLIP).status_code == 200


def test_a_trickle_loses_its_place(model):
    with running(model, idle_seconds=0.3) as service, begin(service.port, 10**6) as connection:
        body = iter(body_of(bytes(1000)))
        while not select.select([connection.sock], [], [], 0.05)[0]:
            connection.send(bytes([next(body)]))
        wait_until(lambda: not service.requests.taken)
        with suppress(ConnectionResetError):  # Our last byte may cross the server's closing.
            assert refusal(connection) == (408, "timeout")


@pytest.mark.parametrize("stream", [False, True])
def test_an_endless_recording_holds_nobody_up_and_ends_with_its_client(model, monkeypatch, stream):
    started, ended, blocks = threading.Event(), threading.Event(), Recording.blocks
    block = Block(babble(2)[:, None], RATE)
    medium = wav(babble(100))
    expected = [model.transcribe(audio).text for audio in (CLIP, medium)]

    def endless_at_first(recording):
        if started.is_set():
            yield from blocks(recording)
            return
        started.set()
        try:
            while True:
                yield block
        finally:
            ended.set()

    monkeypatch.setattr(Recording, "blocks", endless_at_first)
    with running(model) as service:
        with begin(service.port, len(body := body_of(b"endless", stream=stream))) as connection:
            connection.send(body)
            assert started.wait(60)
            assert [post(service, audio).json()["text"] for audio in (CLIP, medium)] == expected
            assert not ended.is_set()
        wait_until(lambda: not service.requests.taken)
    assert ended.wait(60)


def test_waiting_clips_share_a_batch_and_those_that_left_are_dropped(model, monkeypatch):
    sessions, waiting, all_wait = [], set(), threading.Event()
    open_session, end_recording = Options.session, _native.Session.end_recording

    def without_worker(options, engine, **keywords):
        sessions.append(session := open_session(options, engine, use_worker=False, **keywords))
        return session

    def end_and_wait(session):
        end_recording(session)
        waiting.add(session)
        all_wait.wait(60)

    async def scenario():
        tasks = []
        for count in range(1, 6):
            tasks.append(asyncio.create_task(service.transcribe(spooled(CLIP), Options())))
            await asyncio.to_thread(wait_until, lambda count=count: len(waiting) == count)
        tasks[0].cancel()
        await asyncio.wait(tasks[:1])
        all_wait.set()
        return [transcript for transcript, _ in await asyncio.gather(*tasks[1:])]

    expected = model.transcribe(CLIP)
    service = Service(Model(model.path), "tiny", Options(), Limits(1, 1, 5, 5, 1))
    monkeypatch.setattr(Options, "session", without_worker)
    monkeypatch.setattr(_native.Session, "end_recording", end_and_wait)
    assert asyncio.run(scenario()) == [expected] * 4
    # A batch's time is put down to its first session.
    assert [session.stage_seconds()["matmul"] > 0 for session in sessions] == [False, True, False, False, False]


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (MemoryError(), 503),
        (OSError(errno.ENOSPC, "full", "/a/b"), 507),
        (OSError(errno.EDQUOT, "full", "/a/b"), 507),
        (KeyError("/a/b"), 500),
    ],
)
def test_the_servers_own_failures_tell_nothing_and_pass(model, monkeypatch, error, status):
    def fail(*_, **__):
        raise error

    with running(model) as service:
        with monkeypatch.context() as patch:
            patch.setattr(_native.Session, "poll", fail)
            reply = post(service, CLIP)
        assert (reply.status_code, reply.json()["error"]["type"]) == (status, "server_error")
        assert "/a/b" not in reply.text
        assert post(service, CLIP).status_code == 200


def is_closed(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) != 0


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGTERM")
def test_sigterm_lets_a_request_finish(gguf, model):
    body = body_of(CLIP)
    with serving(gguf) as server, begin(server.port, len(body), Expect="100-continue") as connection:
        assert select.select([connection.sock], [], [], 60)[0]  # The server has asked for the body.
        server.process.terminate()
        wait_until(lambda: is_closed(server))
        connection.send(body)
        assert json.load(connection.getresponse())["text"] == model.transcribe(CLIP).text
        assert server.process.wait(60) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent")
def test_a_second_interrupt_stops_the_waiting_quietly(gguf):
    with serving(gguf, "--idle-seconds", 1000) as server, begin(server.port, 1000, Expect="100-continue") as connection:
        assert select.select([connection.sock], [], [], 60)[0]
        server.process.send_signal(signal.SIGINT)
        wait_until(lambda: is_closed(server))
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 130
        assert "Traceback" not in server.log


def start(*flags):
    result = CliRunner().invoke(commands, ["serve", "--port", "0", *map(str, flags)], env={"PARAKEET_API_KEY": ""})
    assert result.exit_code == 1
    return result.output


def test_an_open_address_needs_a_key_or_a_waiver(monkeypatch):
    def stop(address):
        sys.exit(f"would listen on {address}")

    monkeypatch.setattr(Address, "listen", stop)
    for host in ("0.0.0.0", "::", "192.0.2.1"):  # noqa: S104
        assert "set PARAKEET_API_KEY, or pass --allow-no-key" in start("--host", host)
        assert "would listen" in start("--host", host, "--allow-no-key")
        assert "would listen" in start("--host", host, "--api-key", "secret")
        assert "not empty" in start("--host", host, "--api-key", "")
    assert "would listen on 127.0.0.1:0" in start()


def test_wrong_flags_stop_the_start(gguf):
    assert "no language 'Klingon'" in start("-m", gguf, "--language", "Klingon")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}" in start("--port", port)
        assert f"cannot listen on 127.0.0.1:{port}" in start("--wyoming", "--wyoming-port", port)


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert "pip install 'parakeet-cpp[serve]'" in start()
