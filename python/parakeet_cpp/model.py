"""The public entry point."""

import io
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, Unpack, overload

from parakeet_cpp import _native
from parakeet_cpp.audio import Audio
from parakeet_cpp.audio.samples import Floats
from parakeet_cpp.base.arguments import check_flag, check_type, whole
from parakeet_cpp.errors import OptionError, ParakeetError, error_context, warn
from parakeet_cpp.models import cache
from parakeet_cpp.models.sources import DEFAULT_MODEL, DEFAULT_QUANT, checked_quant, is_gguf, locate
from parakeet_cpp.session import runner
from parakeet_cpp.session.hotwords import Hotwords
from parakeet_cpp.session.options import Options, OptionsDict
from parakeet_cpp.session.stream import Stream
from parakeet_cpp.transcript.records import Result, Segment
from parakeet_cpp.transcript.transcript import Transcript, collect, segments_of


def device_in_force(device: str) -> str:
    """Let `PARAKEET_DEVICE` replace `auto`, and spell the name as the engine does."""
    if device == "auto":
        device = os.environ.get("PARAKEET_DEVICE") or device
    return device.strip().lower()


def _convert(source: Path | str, output: Path, quant: str) -> None:
    from parakeet_cpp.convert import convert  # A cached model starts without it.

    convert(source, output, quant)


class Model:
    """A loaded model. Several threads may use it at once, and so may the child of a fork.

    It pickles by reference: as its arguments, with `source` as a hub id or an absolute path.

    Args:
        source: A short name, a hub id, a `.gguf`, a `.nemo` or a transformers folder. Checkpoints are converted
            once and cached.
        quant: The weight type. None is `int8`, or a GGUF as it is.
        device: `auto`, `cpu`, `cuda[:N]`, `vulkan[:N]` or `metal`. `PARAKEET_DEVICE` replaces `auto`.
        threads: None is as many as the process may use.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] = DEFAULT_MODEL,
        quant: str | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        check_type("device", device, str, "a string, such as 'auto' or 'cpu'")
        threads = None if threads is None else whole("threads", threads)
        if threads is not None and not 1 <= threads <= _native.MOST_THREADS:
            raise OptionError(f"threads is {threads}, outside 1 to {_native.MOST_THREADS}")
        self._arguments = quant, device, threads  # As given, so that another machine makes its own choices.
        quant = quant and checked_quant(quant)
        found = locate(source)
        self.source = found.absolute() if isinstance(found, Path) else found
        if isinstance(found, Path) and is_gguf(found):
            self.path = found
        else:
            self.path = cache.converted(found, quant or DEFAULT_QUANT, _convert)
        with error_context(self.path):
            self._engine = _native.Engine(os.fsencode(self.path), device_in_force(device), threads or 0)
        if self._engine.warning:
            warn(RuntimeWarning(self._engine.warning))
        if quant and quant != self.quant:
            raise OptionError(
                f"{self.path} holds {self.quant}, not {quant}; `parakeet-cpp quantize` makes another type"
            )

    def __reduce__(self) -> tuple[type[Model], tuple[object, ...]]:
        return type(self), (self.source, *self._arguments)

    def __repr__(self) -> str:
        return f"Model({str(self.path)!r}, quant={self.quant!r}, device={self.device!r}, threads={self.threads})"

    @property
    def quant(self) -> str:
        """The type of the encoder's weights."""
        return self._engine.quant

    @property
    def device(self) -> str:
        """Where the encoder runs."""
        return self._engine.device

    @property
    def threads(self) -> int:
        """How many threads the calls share."""
        return self._engine.threads

    @property
    def languages(self) -> list[str]:
        """The codes that `language` can name."""
        return self._engine.languages

    @property
    def engine(self) -> _native.Engine:
        """The C++ engine, for this package's own commands and benchmarks."""
        return self._engine

    def transcribe(self, audio: Audio, sample_rate: int = 16000, **options: Unpack[OptionsDict]) -> Transcript:
        """Transcribe a path, an encoded file as bytes or a stream, or an array `[n]` or `[n, channels]`.

        `sample_rate` describes an array. `Options` lists the keywords. After Ctrl-C, the KeyboardInterrupt's
        `transcript` attribute holds what was finished.
        """
        settings = Options.from_keywords("Model.transcribe", sample_rate, options)
        with closing(self._results(audio, settings)) as results:
            return collect(results)

    def iter_segments(
        self, audio: Audio, sample_rate: int = 16000, **options: Unpack[OptionsDict]
    ) -> Iterator[Segment]:
        """Yield segments as they are recognised, keeping none of them."""
        return self._segments(audio, Options.from_keywords("Model.iter_segments", sample_rate, options))

    @overload
    def transcribe_many(
        self,
        items: Iterable[Audio],
        sample_rate: int = ...,
        *,
        return_exceptions: Literal[False] = ...,
        **options: Unpack[OptionsDict],
    ) -> Iterator[Transcript]: ...

    @overload
    def transcribe_many(
        self,
        items: Iterable[Audio],
        sample_rate: int = ...,
        *,
        return_exceptions: bool,
        **options: Unpack[OptionsDict],
    ) -> Iterator[Transcript | ParakeetError]: ...

    def transcribe_many(
        self,
        items: Iterable[Audio],
        sample_rate: int = 16000,
        *,
        return_exceptions: bool = False,
        **options: Unpack[OptionsDict],
    ) -> Iterator[Transcript | ParakeetError]:
        """Yield a transcript for each item, in order. Items are read ahead and recognised in batches.

        With `return_exceptions`, an item that cannot be read yields its error instead of raising it.
        """
        if isinstance(items, str | bytes | bytearray | memoryview | os.PathLike | io.IOBase):
            raise OptionError("transcribe_many takes several recordings as its items; for one, use transcribe")
        if not hasattr(items, "__getitem__"):  # A data set may be iterable by its indices alone.
            check_type("items", items, Iterable, "a list or another iterable of recordings")
        check_flag("return_exceptions", return_exceptions)
        settings = Options.from_keywords("Model.transcribe_many", sample_rate, options)
        return self._transcripts(items, settings, return_exceptions=return_exceptions)

    def stream(
        self,
        sample_rate: int = 16000,
        language: str | None = None,
        hotwords: Hotwords = (),
        chunk_ms: int | None = None,
        *,
        decoder: str | None = None,
    ) -> Stream:
        """Open a live stream. `chunk_ms` is the audio of one step: less is sooner, and more is cheaper."""
        options = Options(
            sample_rate, language=language, hotwords=hotwords, decoder=decoder, stream=True, chunk_ms=chunk_ms
        )
        return Stream(options.session(self._engine), sample_rate)

    def align(  # noqa: PLR0913
        self,
        audio: Audio,
        text: str,
        sample_rate: int = 16000,
        *,
        channel: int | None = None,
        language: str | None = None,
        decoder: str | None = None,
        progress: runner.Progress | None = None,
    ) -> Transcript:
        """Time the words of a known text, as they are spelt there. Words that do not fit have low confidence."""
        from parakeet_cpp.transcript.alignment import align, words_to_align

        words = words_to_align(text)
        recognised = self.transcribe(
            audio, sample_rate, channel=channel, language=language, decoder=decoder, progress=progress
        )
        return align(words, recognised)

    def embed(
        self,
        audio: Audio,
        sample_rate: int = 16000,
        *,
        channel: int | None = None,
        attention_context: int | None = None,
    ) -> Floats:
        """Return the encoder's output for the whole audio in a single pass, as float32 `[frames, d_model]`."""
        options = Options(sample_rate, channel, attention_context=attention_context)
        session, job = options.session(self._engine, _native.Mode.EMBEDDING), options.job(audio)
        try:
            deque(runner.push(session, job), maxlen=0)
            if job.error:
                raise job.error
            with error_context(job.recording.name):
                return session.poll_embedding()
        finally:
            session.cancel()

    def _segments(self, audio: Audio, options: Options) -> Generator[Segment]:
        with closing(self._results(audio, options)) as results:
            yield from segments_of(results)

    def _transcripts(
        self, items: Iterable[Audio], options: Options, *, return_exceptions: bool
    ) -> Generator[Transcript | ParakeetError]:
        with closing(runner.run(options.session(self._engine), map(options.job, items))) as recordings:
            for job, results in recordings:
                try:
                    yield collect(results)
                except ParakeetError as error:
                    if not return_exceptions or error is not job.error:
                        raise
                    yield error

    def _results(self, audio: Audio, options: Options) -> Generator[Result]:
        return runner.run_one(options.session(self._engine), options.job(audio))
