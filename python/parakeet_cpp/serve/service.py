"""What the three protocols share."""

import asyncio
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from http import HTTPStatus
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast, override

import anyio

from parakeet_cpp import Model, ParakeetError, Transcript, _native
from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.samples import Block
from parakeet_cpp.serve.limits import ConcurrencyLimit, Limits, Spool
from parakeet_cpp.serve.refusals import RefusalError, invalid
from parakeet_cpp.session import runner
from parakeet_cpp.session.hotwords import parse_hotwords, spelling_warnings
from parakeet_cpp.session.options import Options
from parakeet_cpp.transcript.records import Result
from parakeet_cpp.transcript.transcript import collect

MOST_HOTWORD_CHARACTERS = 1 << 18
_KEPT_OPTIONS = 8


class _Upload(Recording):
    """Its length is judged as it is decoded, since headers can lie."""

    def __init__(self, file: BinaryIO, options: Options, limits: Limits) -> None:
        super().__init__(file, options.sample_rate, options.channel, options.track)
        self._limits = limits

    @override
    def blocks(self) -> Generator[Block]:
        seconds = 0.0
        with closing(super().blocks()) as blocks:
            for block in blocks:
                seconds += len(block.samples) / block.rate
                self._limits.check_duration(max(seconds, self.info.duration or 0))
                yield block


class Service:
    """A model under its public name, with the options that requests start from."""

    def __init__(self, model: Model, name: str, defaults: Options, limits: Limits) -> None:
        # Wrong flags fail now, and not in every request. While this is open, the engine keeps its worker thread.
        self._idle_session = defaults.session(model.engine)
        self.model, self.name, self.limits = model, name, limits
        self.requests = ConcurrencyLimit(limits.max_requests, "requests")
        self.streams = ConcurrencyLimit(limits.max_streams, "streams")
        self.spool = Spool(limits)
        self._defaults = defaults
        self._remembered_options = lru_cache(_KEPT_OPTIONS)(
            self._options
        )  # Clients send one long list again and again.
        # Each request and stream can have one, so that only the engine decides whose turn it is.
        self._threads = ThreadPoolExecutor(limits.max_requests + limits.max_streams, "parakeet")
        self._waits: set[anyio.CancelScope] = set()
        self._is_stopping = False

    async def options(self, language: str | None, lists: Iterable[str] = (), phrases: Iterable[str] = ()) -> Options:
        """Add a client's language and hotwords: lists as the command line takes them, and plain phrases."""
        return await self.in_thread(lambda: self._remembered_options(language, tuple(lists), tuple(phrases)))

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
        tell: Callable[[Result], Awaitable[None]] | None = None,
    ) -> tuple[Transcript, list[str]]:
        """Return the transcript of an encoded file, and warnings for the client. `tell` gets each result."""
        session = await self.session(options)
        upload = _Upload(cast("BinaryIO", spool), options, self.limits)
        results = runner.run_one(session, runner.Job(upload))
        told = []
        try:
            while tell and (result := await self.in_thread(partial(next, results, None))):
                told.append(result)
                await tell(result)
            transcript = await self.in_thread(lambda: collect(chain(told, results)))
        except ParakeetError as error:
            raise error.__cause__ or error from None  # An upload has no name to put before the cause.
        finally:
            session.cancel()
        return transcript, [*upload.info.warnings(), *spelling_warnings(session.unspellable)]

    async def session(self, options: Options) -> _native.Session:
        """Open a session that leaves room for other clients."""
        return await self.in_thread(lambda: options.session(self.model.engine, expects_company=True))

    async def in_thread[Value](self, work: Callable[[], Value]) -> Value:
        """Do what would hold up the event loop."""
        return await asyncio.wrap_future(self._threads.submit(work))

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
