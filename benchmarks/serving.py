"""The server beside the engine and the library: each way in, growing jobs, many clients, a clip behind a long file.

With `--model tiny` the engine costs next to nothing, which shows what the server itself costs. Linux only.
"""

import argparse
import io
import json
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
import soundfile
from websockets.sync.client import connect
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import read_event, write_event

from corpus import CLIP_SETS, RATE, Clip, read_set
from interfaces import compare, phrases
from parakeet_cpp import Model, ParakeetError, Transcript
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.convert import convert
from parakeet_cpp.models.sources import DEFAULT_MODEL
from tiny import Tiny
from worker import peak_megabytes

CLIENTS = 32
SHORT_SECONDS = 5
STREAM_WORK = 6  # A stream is about so many times the work of a file, so it gets less audio.
OPTIONS = ({}, {"language": "en"}, {"hotwords": "Archy"})
KINDS = ("json", "text", "srt", "vtt", "verbose_json", "stream")
PARTS = ("calls", "file", "socket", "growth", "load", "wait")


class Server(NamedTuple):
    """A running `serve` command."""

    port: int
    wyoming_port: int
    process: int


class Case(NamedTuple):
    """One request."""

    audio: bytes
    options: dict[str, str]
    kind: str


@contextmanager
def started(model: Model) -> Iterator[Server]:
    """Run the command with its defaults, on two threads."""
    command = [sys.executable, "-m", "parakeet_cpp", "serve", "--port", "0", "--device", "cpu", "--threads", "2"]
    command += ["-m", str(model.path), "--wyoming", "--wyoming-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wyoming_port, port = (int(process.stderr.readline().rpartition(":")[2]) for _ in range(2))
            yield Server(port, wyoming_port, process.pid)
        finally:
            process.terminate()
            sys.stderr.write(process.stderr.read())


def joined(clips: list[Clip], seconds: float) -> Floats:
    """Return so much speech, repeating it if need be."""
    return np.resize(np.concatenate([clip.samples for clip in clips]), round(seconds * RATE))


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


def answered(server: Server, case: Case) -> None:
    """Ask, and stop at a refusal, which would look fast."""
    status, body = ask(server, case)
    if status != HTTPStatus.OK:
        sys.exit(body)


def pcm_blocks(samples: Floats, seconds: float) -> list[np.ndarray]:
    """Cut audio into blocks of 16-bit samples."""
    size = round(seconds * RATE)
    return np.split((samples.clip(-1, 1) * 32767).astype("<i2"), range(size, len(samples), size))


def through_wyoming(server: Server, blocks: list[np.ndarray]) -> None:
    """Send one utterance on a new connection, as Home Assistant does."""
    with socket.create_connection(("127.0.0.1", server.wyoming_port)) as connection, connection.makefile("rwb") as file:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        write_event(AudioStart(RATE, 2, 1).event(), file)
        for block in blocks:
            write_event(AudioChunk(RATE, 2, 1, block.tobytes()).event(), file)
        write_event(AudioStop().event(), file)
        if (answer := read_event(file)).type != "transcript":
            sys.exit(str(answer))


def through_socket(server: Server, blocks: list[np.ndarray]) -> list[str]:
    """Play blocks as fast as they are taken, and return the words."""
    url = f"ws://127.0.0.1:{server.port}/v1/audio/stream"
    with connect(url, max_queue=None, ping_interval=None, proxy=None) as connection:
        for block in blocks:
            connection.send(block.tobytes())
        connection.send('{"type": "finish"}')
        return [word["text"] for message in connection for word in json.loads(message).get("words", ())]


def through_stream(model: Model, blocks: list[np.ndarray]) -> list[str]:
    """Do the same in this process."""
    stream = model.stream()
    return [word.text for update in (*map(stream.accept, blocks), stream.finish()) for word in update.words]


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


def ways(title: str, model: Model, server: Server, recordings: list[Floats]) -> None:
    """Time one request after another, in each format, with hotwords and through Wyoming."""
    files = [encoded(samples, "WAV") for samples in recordings]
    utterances = [pcm_blocks(samples, 0.02) for samples in recordings]

    def each(kind: str, **options: str) -> Callable[[], object]:
        answered(server, Case(encoded(recordings[0][:RATE], "WAV"), options, kind))
        return lambda: [answered(server, Case(file, options, kind)) for file in files]

    cases = {f"`{kind}`": each(kind) for kind in KINDS}
    cases |= {f"With {count} hotwords": each("json", hotwords=",".join(phrases(count))) for count in (10, 10_000)}
    cases["Wyoming, in blocks of 20 ms"] = lambda: [through_wyoming(server, blocks) for blocks in utterances]
    compare(title, model, [[samples] for samples in recordings], cases)


def live(model: Model, server: Server, speech: Floats) -> None:
    """Time the socket, with `Model.stream` before and after it because speeds drift."""
    print(f"\n| {len(speech) / RATE:g} s in blocks of | Socket, s | `Model.stream`, s | Beyond it |\n|---|---|---|---|")
    through_socket(server, pcm_blocks(speech[:RATE], 1))
    for seconds in (0.02, 10):
        blocks, words, times = pcm_blocks(speech, seconds), [], []
        direct = partial(through_stream, model)
        for play in (direct, partial(through_socket, server), direct):
            start = time.perf_counter()
            words.append(play(blocks))
            times.append(time.perf_counter() - start)
        if words[1] != words[0]:
            sys.exit("the words differ")
        library = (times[0] + times[2]) / 2
        print(f"| {seconds:g} s | {times[1]:.2f} | {library:.2f} | {times[1] / library - 1:.0%} |")


def growth(model: Model, clips: list[Clip], minutes: float) -> None:
    """Time a recording and the same ten times over, each on a new server."""
    print("\n| Through | Minutes | Seconds | Peak MB |\n|---|---|---|---|")
    jobs = {
        kind: lambda speech, kind=kind: partial(answered, case=Case(encoded(speech, "WAV"), {}, kind))
        for kind in ("json", "verbose_json", "stream")
    }
    jobs["Wyoming"] = lambda speech: partial(through_wyoming, blocks=pcm_blocks(speech, 1))
    jobs["The socket"] = lambda speech: partial(through_socket, blocks=pcm_blocks(speech, 1))
    for name, prepare in jobs.items():
        length = minutes / STREAM_WORK if name == "The socket" else minutes
        for repeats in (1, 10):
            job = prepare(np.tile(joined(clips, length * 60), repeats))
            with started(model) as server:
                prepare(joined(clips, 1))(server)
                start = time.perf_counter()
                job(server)
                seconds = time.perf_counter() - start
                print(f"| {name} | {repeats * length:.3g} | {seconds:.2f} | {peak_megabytes(server.process):.0f} |")


def measure(part: str, model: Model, clips: list[Clip], arguments: argparse.Namespace) -> None:
    """Measure one part on a new server."""
    seconds = arguments.minutes * 60
    if part == "growth":
        growth(model, clips, arguments.minutes)
        return
    with started(model) as server:
        if part == "calls":
            halves = np.split(joined(clips, arguments.calls / 2), arguments.calls)
            ways(f"{arguments.calls} requests of half a second", model, server, halves)
        elif part == "file":
            ways(f"{arguments.minutes:g} minutes", model, server, [joined(clips, seconds)])
        elif part == "socket":
            live(model, server, joined(clips, seconds / STREAM_WORK))
        elif part == "load":
            load(model, server, mixture(clips, arguments.requests, arguments.clip_seconds))
        else:
            wait(server, clips)


def main() -> None:
    """Print the figures of each part."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[part for part in PARTS if part != "growth"])
    parser.add_argument("--calls", type=int, default=40)
    parser.add_argument("--minutes", type=float, default=2, help="of the file, and the shorter length of `growth`")
    parser.add_argument("--requests", type=int, default=1000, help="of the load")
    parser.add_argument("--clip-seconds", type=int, default=1, help="shorter clips weigh the overhead more")
    arguments = parser.parse_args()
    clips = [clip for name in CLIP_SETS for clip in read_set(arguments.speech, name)]
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), arguments.model
        if source == "tiny":
            source = convert(Tiny().save_nemo(folder / "tiny.nemo"), folder / "tiny.gguf")
        model = Model(source, device="cpu", threads=2)
        model.transcribe(clips[0].samples)
        for part in arguments.parts:
            measure(part, model, clips, arguments)


if __name__ == "__main__":
    main()
