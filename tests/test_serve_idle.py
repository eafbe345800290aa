"""Connections that hold a file descriptor and ask for nothing."""

import json
import select
import socket
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest

from media import wav
from parakeet_cpp.serve import replies
from parakeet_cpp.serve.idle import MOST_IDLERS
from serving import FORM, PATH, begin, body_of, running, serving, wait_until
from tiny import babble

BODY = body_of(wav(babble(3)))
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
REFUSED_UPLOAD = b"POST /nowhere HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n"


def connected(port):
    return socket.create_connection(("127.0.0.1", port), 60)


def is_dropped(connection):
    with suppress(ConnectionError):
        return bool(select.select([connection], [], [], 0)[0]) and not connection.recv(1 << 16)
    return True


@pytest.mark.parametrize("start", [b"GET /", HEALTH + b"GET /", REFUSED_UPLOAD], ids=["first", "second", "refused"])
def test_a_trickle_outside_a_request_is_dropped(model, start):
    def trickle():
        with suppress(ConnectionError):
            connection.sendall(b"x")
        return is_dropped(connection)

    with running(model, idle_seconds=0.2) as service, connected(service.port) as connection:
        connection.sendall(start)
        wait_until(trickle)


def test_a_silent_client_is_dropped_and_one_that_waits_for_its_answer_is_not(model, monkeypatch):
    def slow(*given):
        with connected(service.port) as silent:
            wait_until(lambda: is_dropped(silent))
        return response(*given)

    response = replies.response
    monkeypatch.setattr(replies, "response", slow)
    with running(model, idle_seconds=1) as service:
        assert service.http.post(PATH, content=BODY, headers=FORM).json()["text"]


def test_a_connection_that_keeps_asking_outlasts_silent_ones(gguf):
    def is_answered(connection, request):
        connection.sendall(request)
        return connection.recv(1000)

    def ask_both():
        assert is_answered(http, HEALTH.replace(b"GET", b"HEAD"))
        assert is_answered(wyoming, b'{"type": "ping"}\n')
        return True

    with (
        serving(gguf, "--wyoming", "--idle-seconds", 1) as server,
        connected(server.port) as http,
        connected(server.wyoming_port) as wyoming,
    ):
        for _ in range(2):
            with connected(server.port) as silent:
                wait_until(lambda: ask_both() and is_dropped(silent))


def test_an_answer_that_is_never_read_does_not_hold_up_the_shutdown(model, monkeypatch):
    monkeypatch.setattr(replies, "summary", lambda *_: {"text": "word " * 4_000_000})
    with ExitStack() as stack, running(model, idle_seconds=1) as service:
        connection = stack.enter_context(begin(service.port, len(BODY)))
        connection.send(BODY)
        assert connection.getresponse().status == 200


def test_of_too_many_the_oldest_make_way_for_both_protocols(gguf):
    with serving(gguf, "--wyoming", "--idle-seconds", 1000) as server, ExitStack() as stack:
        upload = stack.enter_context(begin(server.port, len(BODY)))
        utterance = stack.enter_context(connected(server.wyoming_port))
        utterance.sendall(b'{"type": "audio-start", "data": {"rate": 16000, "width": 2, "channels": 1}}\n')
        ports = [server.port, server.wyoming_port] * (MOST_IDLERS // 2 + 5)
        crowd = [stack.enter_context(connected(port)) for port in ports]
        wait_until(lambda: sum(map(is_dropped, crowd)) == 10)
        with closing(HTTPConnection("127.0.0.1", server.port)) as newcomer:
            newcomer.connect()
            wait_until(lambda: sum(map(is_dropped, crowd)) == 11)
            newcomer.request("GET", "/health")
            assert newcomer.getresponse().status == 200
        upload.send(BODY)
        assert json.load(upload.getresponse())["text"]
        utterance.sendall(b'{"type": "audio-stop"}\n')
        assert b"transcript" in utterance.recv(1000)
