"""The `listen` command."""

import json
import os
import queue
import shutil
import stat
import sys
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

import click
from numpy.typing import NDArray

from parakeet_cpp import Update, _native
from parakeet_cpp.audio.pcm import ENCODINGS, PcmDecoder
from parakeet_cpp.audio.samples import MOST_CHANNELS
from parakeet_cpp.base.console import complain
from parakeet_cpp.base.extras import require
from parakeet_cpp.cli.common import model_options, stream_options, take_model
from parakeet_cpp.errors import AudioError, error_context

_MOST_BYTES = 1 << 16
_FILE_STARTS = (b"RIFF", b"RF64", b"FORM", b"fLaC", b"OggS", b"ID3", b"\x1aE\xdf\xa3")  # The last is WebM.
_LAGGING_SECONDS = 10
_SILENT_SECONDS = 5


@click.command()
@click.argument("pipe", metavar="[-]", type=click.Choice(["-"]), required=False)
@model_options
@stream_options
@click.option("--microphone", help="Its number, or part of its name.  [default: the system's]")
@click.option("--sample-rate", type=int, default=16000, show_default=True, help="Of stdin.")
@click.option("--channels", type=click.IntRange(1, MOST_CHANNELS), default=1, show_default=True, help="Of stdin.")
@click.option("--encoding", type=click.Choice(list(ENCODINGS)), default="s16le", show_default=True, help="Of stdin.")
@click.option("-f", "--format", "kind", type=click.Choice(["txt", "json"]), default="txt", show_default=True)
def listen(*, pipe: str | None, microphone: str | None, kind: str, **flags: Any) -> None:
    """Show live text from the microphone or stdin.

    Stdin is read, as raw samples, if it is a pipe or a file. Ctrl-C ends the command.
    """
    rate, channels, encoding = (flags.pop(name) for name in ("sample_rate", "channels", "encoding"))
    if pipe or (microphone is None and _stdin_has_audio()):
        blocks = _piped(PcmDecoder(encoding, channels))
    else:
        rate, blocks = _microphone(microphone)
    model = take_model(flags)
    stream = model.stream(rate, **flags)
    display = _Json() if kind == "json" else _Lines()
    with closing(blocks), error_context("stdout"), closing(display):
        try:
            with suppress(KeyboardInterrupt):  # The usual way to stop.
                for block in blocks:
                    with error_context("audio"):
                        update = stream.accept(block)
                    display.show(update)
        finally:
            display.show(stream.finish())


def _stdin_has_audio() -> bool:
    """A service's stdin is the null device, which is neither a terminal nor audio."""
    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)


def _piped(decoder: PcmDecoder) -> Generator[NDArray[Any]]:
    with error_context("stdin"):
        for number, data in enumerate(iter(lambda: os.read(sys.stdin.fileno(), _MOST_BYTES), b"")):
            if not number and (data.startswith(_FILE_STARTS) or data[4:8] == b"ftyp"):
                complain(
                    "warning", "stdin has a file's header, but is read as raw samples; try `transcribe --stream -`"
                )
            yield decoder.decode(data)


def _microphone(name: str | None) -> tuple[int, Generator[NDArray[Any]]]:
    """Find the device at once, and start it when the first block is asked for."""
    try:
        require("mic", "sounddevice")
        import sounddevice
    except OSError as error:
        raise AudioError(f"no microphone can be used: {error} (on Debian, install libportaudio2)") from error
    device = int(name) if name and name.isdecimal() else name
    try:
        rate = round(sounddevice.query_devices(device, "input")["default_samplerate"])
    except (sounddevice.PortAudioError, ValueError) as error:
        found = [
            f"{item['index']}: {item['name']}" for item in sounddevice.query_devices() if item["max_input_channels"]
        ]
        wanted = "no microphone" if name is None else f"no single microphone '{name}'"
        raise AudioError(f"there is {wanted}; found: {', '.join(found) or 'none'}") from error

    def blocks() -> Generator[NDArray[Any]]:
        # A queue, so that nothing is lost while the model works.
        recorded: queue.SimpleQueue[NDArray[Any]] = queue.SimpleQueue()
        has_warned = False
        try:
            with sounddevice.InputStream(
                rate, rate // 10, device, 1, callback=lambda data, *_: recorded.put(data.copy())
            ):
                click.echo("Listening. Ctrl-C stops.", err=True)
                while True:
                    yield recorded.get(timeout=_SILENT_SECONDS)
                    if recorded.qsize() > 10 * _LAGGING_SECONDS and not has_warned:
                        complain("warning", "this machine cannot keep up; try a larger --chunk-ms or a smaller model")
                        has_warned = True
        except (sounddevice.PortAudioError, queue.Empty) as error:
            with error_context("the microphone"):
                raise AudioError(str(error) or "it sends nothing") from error

    return rate, blocks()


class _Json:
    """A line for each change."""

    def __init__(self) -> None:
        self._pending = ""

    def show(self, update: Update) -> None:
        if update.words or update.events or update.pending != self._pending:
            click.echo(json.dumps(update.to_dict(), ensure_ascii=False))
        self._pending = update.pending

    def close(self) -> None:
        pass


class _Lines:
    """A line for each utterance. A terminal also shows the pending text, dimmed, on the row below."""

    def __init__(self) -> None:
        self._column, self._last = 0, ""
        self._is_terminal = sys.stdout.isatty()

    def show(self, update: Update) -> None:
        width = shutil.get_terminal_size().columns - 1
        if self._is_terminal:
            sys.stdout.write("\x1b[J")
        ends = [event.time for event in update.events]
        for word in update.words:
            while ends and ends[0] <= word.start and ends[0] < word.end:
                ends.pop(0)
                self.close()
            if self._is_terminal and self._column + 1 + len(word.text) > width:
                self.close()
            text = word.text if self._column else word.text.lstrip()
            self._column += sys.stdout.write(_native.separator(self._last, word.text) + text)
            self._last = word.text
        if ends:
            self.close()
        if self._is_terminal and update.pending:
            sys.stdout.write(f"\n\x1b[2m{update.pending[-width:]}\x1b[0m\x1b[A\x1b[{self._column + 1}G")
        sys.stdout.flush()

    def close(self) -> None:
        if self._column:
            print(flush=True)  # noqa: T201
        self._column, self._last = 0, ""
