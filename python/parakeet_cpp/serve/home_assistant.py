"""Wyoming, the protocol of Home Assistant's voice pipelines."""

import asyncio
import wave
from contextlib import closing, suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Literal, cast

import anyio
from pydantic import BaseModel, Field
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info
from wyoming.ping import Ping, Pong

from parakeet_cpp import __version__
from parakeet_cpp.audio.samples import HIGHEST_RATE, LOWEST_RATE, MOST_CHANNELS
from parakeet_cpp.serve.limits import LARGEST_IN_MEMORY, LARGEST_MESSAGE, Meter
from parakeet_cpp.serve.refusals import RefusalError, invalid, refusal_of
from parakeet_cpp.serve.service import Service
from parakeet_cpp.transcript.records import Result

_LINGER_SECONDS = 2


class _TranscribeFields(BaseModel):
    language: str | None = None
    transcript_names: list[str] | None = None
    transcript_terms: list[str] | None = None


class _Format(BaseModel):
    rate: int = Field(ge=LOWEST_RATE, le=HIGHEST_RATE)
    width: Literal[2, 3, 4]
    channels: int = Field(ge=1, le=MOST_CHANNELS)


class _BoundedReader:
    """The library would buffer whatever length an event announces."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader
        self.readline = reader.readline

    async def readexactly(self, size: int) -> bytes:
        if size > LARGEST_MESSAGE:
            raise invalid(f"an event is larger than {LARGEST_MESSAGE} bytes")
        return await self._reader.readexactly(size)


def _info(service: Service) -> Info:
    shared: dict[str, Any] = {"installed": True, "attribution": Attribution("NVIDIA", "https://www.nvidia.com")}
    model = AsrModel(service.name, description=service.name, version=None, languages=service.model.languages, **shared)
    return Info([AsrProgram("parakeet-cpp", description="Parakeet", version=__version__, models=[model], **shared)])


class Connection:
    """One client. Its audio is spooled, and transcribed like an upload when it stops."""

    def __init__(self, service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._service, self._reader, self._writer = service, reader, writer
        self.transport = writer.transport
        self.request_count = 0
        self.is_busy = False

    async def serve(self) -> None:
        """Answer until the client leaves or fails. Home Assistant notices a failure only by the closing."""
        with closing(self._writer), suppress(ConnectionError, EOFError, TimeoutError):
            try:
                await self._converse()
            except ConnectionError, EOFError, TimeoutError:
                raise
            except Exception as error:  # noqa: BLE001
                refusal = refusal_of(error)
                await self._write(Error(str(refusal), refusal.code).event())
                self._writer.write_eof()
                with anyio.fail_after(_LINGER_SECONDS):  # Closing on unread audio would destroy the message.
                    while await self._reader.read(LARGEST_MESSAGE):
                        pass
        self.is_busy = False
        with suppress(OSError):
            await self._writer.wait_closed()

    async def _converse(self) -> None:
        fields = _TranscribeFields()
        while event := await self._next_request():
            self.request_count += 1
            self.is_busy = True
            if Describe.is_type(event.type):
                await self._write(_info(self._service).event())
            elif Ping.is_type(event.type):
                await self._write(Pong(Ping.from_event(event).text).event())
            elif Transcribe.is_type(event.type):
                fields = _TranscribeFields.model_validate(event.data)
            elif AudioStart.is_type(event.type) or AudioChunk.is_type(event.type):
                await self._write(await self._transcribe(event, fields))
                fields = _TranscribeFields()
            elif AudioStop.is_type(event.type):
                await self._write(Transcript("").event())

    async def _next_request(self) -> Event | None:
        self.is_busy = False
        try:
            with self._service.waiting():
                return await self._read()
        except RefusalError as refusal:
            if refusal.code in {"timeout", "shutting_down"}:  # Nothing was asked, so nothing has failed.
                return None
            raise

    async def _transcribe(self, first: Event, fields: _TranscribeFields) -> Event:
        phrases = [*(fields.transcript_names or ()), *(fields.transcript_terms or ())]
        options = await self._service.options(fields.language, phrases=phrases)
        with (
            self._service.requests.take(),
            closing(self._service.spool.meter()) as meter,
            SpooledTemporaryFile(LARGEST_IN_MEMORY) as spool,
        ):
            await self._record(first, spool, meter)
            spool.seek(0)
            transcript, _ = await self._service.transcribe(spool, options, self._check_presence)
        return Transcript(transcript.text, language=transcript.language).event()

    async def _record(self, event: Event, file: IO[bytes], meter: Meter) -> None:
        layout = _Format.model_validate(event.data)
        with wave.open(file, "wb") as recording:
            recording.setparams((layout.channels, layout.width, layout.rate, 0, "NONE", ""))
            while not AudioStop.is_type(event.type):
                if AudioChunk.is_type(event.type):
                    if _Format.model_validate(event.data) != layout:
                        raise invalid("the audio changes its rate, width or channels")
                    meter.count(len(event.payload or b""))
                    recording.writeframesraw(event.payload or b"")
                elif Ping.is_type(event.type):
                    await self._write(Pong(Ping.from_event(event).text).event())
                with meter.waiting():
                    event = await self._read()

    async def _check_presence(self, result: Result) -> None:
        if not result.ends_recording and (self._reader.at_eof() or self._writer.is_closing()):
            raise EOFError

    async def _read(self) -> Event:
        """Anything but an event ends the connection, so a web page's request gets nowhere."""
        try:
            event = await async_read_event(cast("asyncio.StreamReader", _BoundedReader(self._reader)))
        except AttributeError, KeyError, TypeError, RecursionError:
            event = None
        if event is None or not isinstance(event.data, dict):
            raise EOFError
        return event

    async def _write(self, event: Event) -> None:
        with anyio.fail_after(self._service.limits.idle_seconds):
            await async_write_event(event, self._writer)
