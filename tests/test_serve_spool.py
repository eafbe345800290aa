"""Where uploads wait, and how much room they may take together."""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from wyoming.audio import AudioChunk
from wyoming.client import AsyncTcpClient
from wyoming.error import Error

from media import wav
from parakeet_cpp.serve.limits import Limits
from serving import FORM, PATH, begin, body_of, running, serving, wait_until
from tiny import RATE, babble

LARGE = body_of(wav(babble(40), subtype="PCM_32"))  # 2.56 MB
SMALL = body_of(wav(babble(15), subtype="PCM_32"))  # 0.96 MB, which stays in memory
BUSY = "the server is at its limit of 3 MB for all uploads; try again soon"
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def post(service, content):
    return service.http.post(PATH, content=content, headers=FORM)


def spool_folders(server):
    folders = []
    for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if (target := descriptor.readlink()).name.endswith("(deleted)") and int(descriptor.name) > 2:
                folders.append(target.parent)
    return folders


async def say_much(client):
    for _ in range(2):
        await client.write_event(AudioChunk(RATE, 2, 1, bytes(1_000_000)).event())


@needs_proc
@pytest.mark.parametrize("is_named", [False, True])
def test_uploads_of_both_protocols_go_to_disk(gguf, tmp_path, is_named):
    async def scenario(server):
        async with AsyncTcpClient("127.0.0.1", server.wyoming_port) as client:
            await say_much(client)
            await asyncio.to_thread(wait_until, lambda: len(spool_folders(server)) == 2)
            return spool_folders(server)

    with (
        serving(gguf, "--wyoming", TMPDIR=str(tmp_path) if is_named else "") as server,
        begin(server.port, len(LARGE)) as connection,
    ):
        connection.send(LARGE[:-100])
        assert asyncio.run(scenario(server)) == [tmp_path if is_named else Path("/var/tmp")] * 2  # noqa: S108


def test_uploads_share_the_room_and_give_it_back(model):
    with running(model, max_spool_mb=3) as service:
        with begin(service.port, len(LARGE)) as first:
            first.send(LARGE[:-100])
            wait_until(lambda: service.spool.size == len(LARGE) - 100)
            with begin(service.port, len(LARGE)) as unsent:
                reply = unsent.getresponse()
                assert (reply.status, json.load(reply)["error"]["message"]) == (429, BUSY)
            chunked = post(service, iter([LARGE]))
            assert (chunked.status_code, chunked.json()["error"]["message"]) == (429, BUSY)
            assert post(service, SMALL).status_code == 200
        for body, status in [(LARGE, 200), (body_of(bytes(2_000_000)), 400), (iter([LARGE, LARGE]), 413), (LARGE, 200)]:
            wait_until(lambda: not service.requests.taken)
            assert service.spool.size == 0
            assert post(service, body).status_code == status


@needs_proc
def test_wyoming_shares_the_room(gguf):
    async def scenario(port):
        async with AsyncTcpClient("127.0.0.1", port) as client:
            await say_much(client)
            return Error.from_event(await asyncio.wait_for(client.read_event(), 60))

    with serving(gguf, "--wyoming", "--max-spool-mb", 3) as server, begin(server.port, len(LARGE)) as connection:
        connection.send(LARGE[:1_100_000])
        wait_until(lambda: spool_folders(server))
        assert asyncio.run(scenario(server.wyoming_port)) == Error(BUSY, "server_busy")
        connection.send(LARGE[1_100_000:])
        assert connection.getresponse().status == 200


@pytest.mark.parametrize(("upload", "room"), [(10, 8000), (4000, 8000), (20000, 20000)])
def test_the_largest_upload_fits_by_default(upload, room):
    assert Limits(upload, 1, 1, 1, 1).spool_mb == room
