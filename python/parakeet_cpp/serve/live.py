"""The socket for live audio."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any, Literal

import anyio
from pydantic import BaseModel, Field
from starlette import status
from starlette.websockets import WebSocket, WebSocketDisconnect

from parakeet_cpp import AudioError, Stream, Update, Word
from parakeet_cpp.audio.pcm import ENCODINGS, PcmDecoder
from parakeet_cpp.audio.samples import HIGHEST_RATE, LOWEST_RATE, MOST_CHANNELS
from parakeet_cpp.serve import replies
from parakeet_cpp.serve.refusals import RefusalError, invalid, refusal_of
from parakeet_cpp.serve.service import Service
from parakeet_cpp.session.hotwords import spelling_warnings
from parakeet_cpp.transcript.records import Result
from parakeet_cpp.transcript.text import joined
from parakeet_cpp.transcript.transcript import collect

_PROTOCOL = "parakeet"
_CLOSE_CODES = {
    HTTPStatus.TOO_MANY_REQUESTS: status.WS_1013_TRY_AGAIN_LATER,
    HTTPStatus.SERVICE_UNAVAILABLE: status.WS_1012_SERVICE_RESTART,
    HTTPStatus.INTERNAL_SERVER_ERROR: status.WS_1011_INTERNAL_ERROR,
}


class _Query(BaseModel, extra="forbid"):
    sample_rate: int = Field(16000, ge=LOWEST_RATE, le=HIGHEST_RATE)
    encoding: str = "s16le"
    channels: int = Field(1, ge=1, le=MOST_CHANNELS)
    language: str | None = None
    hotwords: str = ""
    chunk_ms: int | None = None
    include: Literal["subtitles"] | None = None


async def converse(service: Service, socket: WebSocket) -> None:
    """Serve one socket. It is accepted even to be refused, since a browser cannot read a failed handshake."""
    with suppress(WebSocketDisconnect, TimeoutError):
        await socket.accept(_PROTOCOL if _PROTOCOL in socket.scope["subprotocols"] else None)
        try:
            with service.streams.take():
                query = _Query.model_validate({name: value for name, value in socket.query_params.items() if value})
                last, code = await _Connection(service, socket, query).run(), status.WS_1000_NORMAL_CLOSURE
        except WebSocketDisconnect, TimeoutError:
            raise
        except Exception as error:  # noqa: BLE001
            refusal = refusal_of(error)
            last, code = refusal.event(), _CLOSE_CODES.get(refusal.status, status.WS_1008_POLICY_VIOLATION)
        with anyio.fail_after(service.limits.idle_seconds):
            await socket.send_json(last)
            await socket.close(code)


class _Connection:
    def __init__(self, service: Service, socket: WebSocket, query: _Query) -> None:
        if query.encoding not in ENCODINGS:
            raise invalid(f"encoding: it must be one of {', '.join(ENCODINGS)}", "encoding")
        self._service, self._socket, self._query = service, socket, query
        self._pending = ""
        self._words: list[Word] = []

    async def run(self) -> dict[str, Any]:
        """Send updates until the client finishes, and return the last message."""
        service, query = self._service, self._query
        options = await service.options(query.language, [query.hotwords])
        session = await service.session(replace(options, beam_size=1, stream=True, chunk_ms=query.chunk_ms))
        stream = Stream(session, query.sample_rate)
        try:
            await self._listen(stream)
        except RefusalError, AudioError:  # The words so far are not lost.
            await self._tell(await service.in_thread(stream.finish))
            raise
        await self._tell(await service.in_thread(stream.finish))
        warnings = spelling_warnings(session.unspellable)
        if not query.include:
            return {"type": "done"} | ({"warnings": warnings} if warnings else {})
        return {"type": "done", **await service.in_thread(partial(self._summary, warnings))}

    async def _listen(self, stream: Stream) -> None:
        """Read a message only when the last is dealt with, so that a fast client is held back."""
        query, frames = self._query, 0
        decoder = PcmDecoder(query.encoding, query.channels)
        while (data := await self._receive()) is not None:
            samples = decoder.decode(data)
            frames += len(samples)
            if query.include:
                self._service.limits.check_duration(frames / query.sample_rate)
            # A second at a time, so that words go out as they come.
            for first in range(0, len(samples), query.sample_rate):
                piece = samples[first : first + query.sample_rate]
                await self._tell(await self._service.in_thread(partial(stream.accept, piece)))

    async def _receive(self) -> bytes | None:
        with self._service.waiting():
            message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        if message.get("bytes") is not None:
            return bytes(message["bytes"])
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            if json.loads(message["text"])["type"] == "finish":
                return None
        raise invalid('audio goes in binary messages, and the only text message is {"type": "finish"}')

    async def _tell(self, update: Update) -> None:
        if self._query.include:
            self._words += update.words
        if update.words or update.events or update.pending != self._pending:
            with anyio.fail_after(self._service.limits.idle_seconds):
                await self._socket.send_json({"type": "update", **update.to_dict()})
        self._pending = update.pending

    def _summary(self, warnings: list[str]) -> dict[str, Any]:
        result = Result(text=joined(word.text for word in self._words), words=self._words)
        return replies.summary(collect([result]), warnings, ["subtitles"])
