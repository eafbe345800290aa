"""`POST /v1/audio/transcriptions`."""

import asyncio
import json
from collections.abc import Coroutine
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any, cast

import anyio
from pydantic import NonNegativeInt
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope, Send

from parakeet_cpp import _native
from parakeet_cpp.serve import replies
from parakeet_cpp.serve.refusals import invalid, refusal_of
from parakeet_cpp.serve.service import MOST_HOTWORD_CHARACTERS, Service
from parakeet_cpp.transcript.records import Result

_MOST_FIELDS = 256
_LISTS = {"hotwords", "include", "keywords", "languages", "timestamp_granularities"}


class _Fields(replies.ReplyOptions):
    """Those that are not named here, such as `model`, `prompt` and `temperature`, have no effect."""

    stream: bool = False
    track: NonNegativeInt | None = None
    language: str | None = None
    languages: list[str] = []  # noqa: RUF012
    hotwords: list[str] = []  # noqa: RUF012
    keywords: list[str] = []  # noqa: RUF012


def _fields_of(form: FormData) -> _Fields:
    values: dict[str, Any] = {}
    for key, value in form.multi_items():
        name = key.removesuffix("[]")
        if value != "":  # A form's way to leave a field out.
            values[name] = [*values.get(name, ()), value] if name in _LISTS else value
    return _Fields.model_validate(values)


class Transcriptions:
    """An application of its own, because it must refuse before the upload, and hold its place until the last event."""

    def __init__(self, service: Service) -> None:
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request."""
        service = self._service
        meter, events = service.spool.meter(), _Events(send, service.limits.idle_seconds)

        async def metered() -> Message:
            with meter.waiting():
                message = await receive()
            meter.count(len(message.get("body", b"")))
            return message

        request = Request(scope, metered)
        with suppress(ClientDisconnect):
            try:
                meter.expect(int(request.headers.get("content-length", 0)))
                with service.requests.take(), closing(meter):
                    async with request.form(
                        max_files=1, max_fields=_MOST_FIELDS, max_part_size=MOST_HOTWORD_CHARACTERS
                    ) as form:
                        await _while_connected(receive, self._answer(request, form, events, send))
            except ClientDisconnect:
                raise
            except Exception as error:  # noqa: BLE001
                if events.has_begun:
                    await events.end(refusal_of(error).event())
                else:
                    await refusal_of(error).response()(scope, receive, send)

    async def _answer(self, request: Request, form: FormData, events: _Events, send: Send) -> None:
        service, upload, fields = self._service, form.get("file"), _fields_of(form)
        if not isinstance(upload, UploadFile):
            raise invalid("file: send the audio itself, as a file in a multipart/form-data body", "file")
        language = fields.language or (fields.languages[0] if len(fields.languages) == 1 else None)
        options = await service.options(language, fields.hotwords, fields.keywords)
        if fields.track is not None:
            options = await service.in_thread(partial(replace, options, track=fields.track))
        spool = cast("SpooledTemporaryFile[bytes]", upload.file)
        if not fields.stream:
            result = await service.transcribe(spool, options)
            response = await service.in_thread(lambda: replies.response(*result, fields))
            await response(request.scope, request.receive, send)
            return
        joiner = _native.TextJoiner()

        async def tell(result: Result) -> None:
            if not result.text:
                await events.keep_alive()
                return
            delta = {"delta": joiner.add(result.text), "words": replies.timed(result.words)}
            extra = {"logprobs": replies.logprobs(result.tokens)} if "logprobs" in fields.include else {}
            await events.add({"type": "transcript.text.delta", **delta, **extra})

        result = await service.transcribe(spool, options, tell)
        summary = await service.in_thread(lambda: replies.summary(*result, fields.include))
        await events.end({"type": "transcript.text.done", **summary})


class _Events:
    """Server-sent events. The headers wait for the first, so that a bad file still gets its status code."""

    def __init__(self, send: Send, patience: float) -> None:
        self._send, self._patience = send, patience
        self.has_begun = False

    async def add(self, event: dict[str, Any]) -> None:
        await self._write(f"data: {json.dumps(event)}\n\n")

    async def keep_alive(self) -> None:
        await self._write(":\n\n")

    async def end(self, event: dict[str, Any]) -> None:
        await self.add(event)
        await self._write("")

    async def _write(self, text: str) -> None:
        if not self.has_begun:
            self.has_begun = True
            # The second keeps nginx from holding events back.
            headers = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]
            await self._send({"type": "http.response.start", "status": 200, "headers": headers})
        with anyio.move_on_after(self._patience) as scope:
            await self._send({"type": "http.response.body", "body": text.encode(), "more_body": bool(text)})
        if scope.cancelled_caught:  # A client that reads nothing has as good as left.
            raise ClientDisconnect


async def _while_connected(receive: Receive, work: Coroutine[Any, Any, None]) -> None:
    """Do the work, unless the client leaves first. The body has been read, so the next message says just that."""

    async def leaving() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    tasks = asyncio.create_task(work), asyncio.create_task(leaving())
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    if not tasks[0].cancelled():
        tasks[0].result()
