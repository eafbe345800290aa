"""The server beside the library: many clients at once, a clip behind a long file, and the socket."""

import argparse
import io
import json
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import soundfile
from websockets.sync.client import connect

from corpus import CLIP_SETS, RATE, Clip, read_set
from parakeet_cpp import Model, ParakeetError, Transcript
from parakeet_cpp.audio.samples import Floats
from worker import peak_megabytes

CLIENTS = 32
SHORT_SECONDS = 5
OPTIONS = ({}, {"language": "en"}, {"hotwords": "Archy"})
KINDS = ("json", "text", "srt", "vtt", "verbose_json", "stream")


class Server(NamedTuple):
    """A running `serve` command."""

    port: int
    process: int


class Case(NamedTuple):
    """One request."""

    audio: bytes
    options: dict[str, str]
    kind: str


@contextmanager
def started() -> Iterator[Server]:
    """Run the command with its defaults, on two threads."""
    command = [sys.executable, "-m", "parakeet_cpp", "serve", "--port", "0", "--device", "cpu", "--threads", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(int(process.stderr.readline().rpartition(":")[2]), process.pid)
        finally:
            process.terminate()
            sys.stderr.write(process.stderr.read())


def joined(clips: list[Clip], seconds: int) -> Floats:
    """Return so much speech, repeating it if need be."""
    return np.resize(np.concatenate([clip.samples for clip in clips]), seconds * RATE)


def encoded(samples: Floats, kind: str) -> bytes:
    """Return a 16-bit file."""
    file = io.BytesIO()
    soundfile.write(file, samples, RATE, "PCM_16", format=kind)
    return file.getvalue()


def send(server: Server, case: Case) -> HTTPConnection:
    """Upload with the plainest client, since it shares the processors with the server."""
    fields = {"stream": "true"} if case.kind == "stream" else {"response_format": case.kind}
    form = httpx.Request("POST", "http://localhost", data=fields | case.options, files={"file": case.audio})
    connection = HTTPConnection("127.0.0.1", server.port)
    connection.request("POST", "/v1/audio/transcriptions", form.read(), {"Content-Type": form.headers["Content-Type"]})
    return connection


def ask(server: Server, case: Case) -> tuple[int, str]:
    """Return the status and the body."""
    with closing(send(server, case)) as connection:
        reply = connection.getresponse()
        return reply.status, reply.read().decode()


def is_right(kind: str, status: int, body: str, expected: Transcript | ParakeetError) -> bool:
    """Compare a reply with what the library gave."""
    if isinstance(expected, ParakeetError):
        return status == HTTPStatus.BAD_REQUEST and json.loads(body)["error"]["message"] in str(expected)
    if kind in {"text", "srt", "vtt"}:
        return body == {"text": expected.text + "\n", "srt": expected.to_srt(), "vtt": expected.to_vtt()}[kind]
    return json.loads(body.strip().rpartition("\n")[2].removeprefix("data: ")).get("text") == expected.text


def mixture(clips: list[Clip], count: int, seconds: int) -> list[Case]:
    """Draw requests: three long files, a tenth bad ones, and for the rest clips cut to at most `seconds`."""
    cuts = [clip.samples[len(clip.samples) // 5 :][: seconds * RATE] for clip in clips]  # Past the opening silence.
    short = [encoded(cut, kind) for cut in cuts for kind in ("WAV", "FLAC")]
    long = [encoded(joined(clips[first : first + 20], 35), "FLAC") for first in (0, 100, 200)]
    chance = random.Random(0)  # noqa: S311
    bad = [b"", chance.randbytes(50_000), b"<html></html>", long[0][:30]]
    files = long + chance.choices(bad, k=count // 10) + chance.choices(short, k=count - count // 10 - len(long))
    chance.shuffle(files)
    return [Case(file, chance.choices(OPTIONS, (8, 1, 1))[0], chance.choice(KINDS)) for file in files]


def load(model: Model, server: Server, cases: list[Case]) -> None:
    """Send many requests at once. The library gets the same files, in one call for each set of options."""
    count, expected = len(cases), {}
    start = time.perf_counter()
    for options in OPTIONS:
        numbers = [number for number, case in enumerate(cases) if case.options is options]
        results = model.transcribe_many((cases[number].audio for number in numbers), return_exceptions=True, **options)
        expected.update(zip(numbers, results, strict=True))
    library = time.perf_counter() - start
    replies, peaks = [], []
    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        for reply in pool.map(lambda case: ask(server, case), cases):
            replies.append(reply)
            if len(replies) % (count // 5) == 0:
                peaks.append(f"{peak_megabytes(server.process):.0f}")
    served = time.perf_counter() - start
    right = sum(is_right(case.kind, *replies[number], expected[number]) for number, case in enumerate(cases))
    durations = [result.duration for result in expected.values() if isinstance(result, Transcript)]
    seconds = sum(durations)
    print(f"{right} of {count} right, {count - len(durations)} of them refusals; {seconds / 60:.0f} minutes of audio")
    print(f"x real time: {seconds / served:.1f} served, {seconds / library:.1f} direct ({library / served:.0%})")
    print(f"peak MB after each fifth: {', '.join(peaks)}")
    if right < count:
        sys.exit("some answers are wrong")


def wait(server: Server, clips: list[Clip]) -> None:
    """Time a clip alone, behind an hour of speech, and once that hour's client has left."""
    case = Case(encoded(joined(clips[:5], SHORT_SECONDS), "WAV"), {}, "json")
    chance = random.Random(0)  # noqa: S311

    def report(situation: str) -> None:
        times = []
        for _ in range(11):
            time.sleep(chance.random() / 2)  # Or each would come just as a batch begins.
            start = time.perf_counter()
            ask(server, case)
            times.append(time.perf_counter() - start)
        print(f"a clip {situation}: median {statistics.median(times):.2f} s, longest {max(times):.2f} s")

    ask(server, case)
    report("alone")
    with closing(send(server, Case(encoded(joined(clips[:50], 3600), "WAV"), {}, "stream"))) as connection:
        connection.getresponse().readline()
        report("behind an hour")
    report("after its client left")
    print(f"peak MB: {peak_megabytes(server.process):.0f}")


def live(model: Model, server: Server, clips: list[Clip]) -> None:
    """Play 20 s in blocks of 100 ms, as fast as they are taken."""
    blocks = np.split(joined(clips[:20], 20), 200)
    start = time.perf_counter()
    stream = model.stream()
    expected = [word.text for update in (*map(stream.accept, blocks), stream.finish()) for word in update.words]
    library = time.perf_counter() - start
    start = time.perf_counter()
    with connect(f"ws://127.0.0.1:{server.port}/v1/audio/stream?encoding=f32le", max_queue=None, proxy=None) as socket:
        for block in blocks:
            socket.send(block.tobytes())
        socket.send('{"type": "finish"}')
        words = [word["text"] for message in socket for word in json.loads(message).get("words", ())]
    served = time.perf_counter() - start
    print(f"x real time: {20 / served:.1f} through the socket, {20 / library:.1f} direct")
    if words != expected:
        sys.exit("the words differ")


def main() -> None:
    """Measure each part on a new server."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--parts", nargs="+", choices=["load", "wait", "socket"], default=["load", "wait", "socket"])
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--clip-seconds", type=int, default=1, help="shorter clips weigh the overhead more")
    arguments = parser.parse_args()
    model = Model(device="cpu", threads=2)
    clips = [clip for name in CLIP_SETS for clip in read_set(arguments.speech, name)]
    model.transcribe(clips[0].samples)
    for part in arguments.parts:
        with started() as server:
            if part == "load":
                load(model, server, mixture(clips, arguments.requests, arguments.clip_seconds))
            elif part == "wait":
                wait(server, clips)
            else:
                live(model, server, clips)


if __name__ == "__main__":
    main()
