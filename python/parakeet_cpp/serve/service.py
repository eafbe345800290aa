"""What the three protocols share."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, contextmanager
from dataclasses import replace
from functools import lru_cache
from http import HTTPStatus
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

import anyio

from parakeet_cpp import Model, Transcript
from parakeet_cpp.hotwords import parse_hotwords, spelling_warnings
from parakeet_cpp.options import Options
from parakeet_cpp.results import Passage
from parakeet_cpp.serve.limits import Limits, Places, Spool
from parakeet_cpp.serve.refusals import RefusalError, invalid
from parakeet_cpp.serve.scheduler import KEPT_OPTIONS, Scheduler
from parakeet_cpp.transcript import collect

MOST_HOTWORD_CHARACTERS = 1 << 18


class Service:
    """A model under its public name, with the options that requests start from."""

    def __init__(self, model: Model, name: str, defaults: Options, limits: Limits) -> None:
        defaults.transcriber(model.engine)  # Wrong flags fail now, and not in every request.
        self.model, self.name, self.limits = model, name, limits
        self.requests = Places(limits.max_requests, "requests")
        self.streams = Places(limits.max_streams, "streams")
        self.spool = Spool(limits)
        self.scheduler = Scheduler(model.engine, limits)
        self._defaults = defaults
        self._remembered_options = lru_cache(KEPT_OPTIONS)(self._options)  # Clients send one long list again and again.
        # Live audio cannot wait for a batch, so its steps have a thread of their own.
        self._live = ThreadPoolExecutor(1, "parakeet-live")
        self._waits: set[anyio.CancelScope] = set()
        self._is_stopping = False

    async def options(self, language: str | None, lists: Iterable[str] = (), phrases: Iterable[str] = ()) -> Options:
        """Add a client's language and hotwords: lists as the command line takes them, and plain phrases."""
        return await self.scheduler.aside(lambda: self._remembered_options(language, tuple(lists), tuple(phrases)))

    def _options(self, language: str | None, lists: tuple[str, ...], phrases: tuple[str, ...]) -> Options:
        plain = dict.fromkeys(phrases, 1.0)
        if sum(map(len, (*lists, *plain))) > MOST_HOTWORD_CHARACTERS:
            raise invalid(f"the hotwords are longer than {MOST_HOTWORD_CHARACTERS} characters in all", "hotwords")
        hotwords = cast("dict[str, float]", self._defaults.hotwords) | plain
        for listed in lists:
            hotwords |= parse_hotwords(listed)
        return replace(self._defaults, language=language or self._defaults.language, hotwords=hotwords)

    async def transcribe(
        self,
        spool: SpooledTemporaryFile[bytes],
        options: Options,
        tell: Callable[[Passage], Awaitable[None]] | None = None,
    ) -> tuple[Transcript, list[str]]:
        """Return the transcript of an encoded file, and warnings for the client. `tell` gets each passage."""
        transcriber = await self.scheduler.aside(lambda: options.transcriber(self.model.engine))
        recording, heard = options.job(cast("BinaryIO", spool)).recording, []
        async with aclosing(self.scheduler.passages(recording, options, transcriber)) as passages:
            async for passage in passages:
                heard.append(passage)
                if tell:
                    await tell(passage)
        transcript = await self.scheduler.aside(lambda: collect(heard))
        return transcript, [*filter(None, [recording.findings.damage]), *spelling_warnings(transcriber.unspellable)]

    async def step[Result](self, work: Callable[[], Result]) -> Result:
        """Do a step of a live stream, in turn with those of the others."""
        return await asyncio.wrap_future(self._live.submit(work))

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Wrap a wait for the next message of an open connection. Silence and `stop` end it."""
        with anyio.move_on_after(0 if self._is_stopping else self.limits.idle_seconds) as scope:
            self._waits.add(scope)
            try:
                yield
            finally:
                self._waits.remove(scope)
        if scope.cancelled_caught and self._is_stopping:
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "shutting_down", "the server is shutting down")
        if scope.cancelled_caught:
            raise RefusalError(
                HTTPStatus.REQUEST_TIMEOUT, "timeout", f"nothing came for {self.limits.idle_seconds:g} s"
            )

    def stop(self) -> None:
        """Ask open connections to wind up."""
        self._is_stopping = True
        for scope in self._waits:
            scope.cancel()
