"""What several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from parakeet_cpp import Model, _native
from parakeet_cpp.models.sources import DEFAULT_MODEL, QUANTS
from parakeet_cpp.session.hotwords import parse_hotwords, read_hotwords

INTERRUPTED = 130
SOURCE_HELP = "A short name, a hub id, a .gguf, a .nemo or a transformers folder."
QUANT = click.Choice(QUANTS, case_sensitive=False)
chunk_option = click.option("--chunk-ms", type=int, help="The audio of one step of a stream.  [default: the model's]")
channel_option = click.option(
    "--channel", type=click.IntRange(0), help="One channel, counted from 0, instead of their mix."
)
decoder_option = click.option(
    "--decoder",
    type=click.Choice(["tdt", "rnnt", "ctc"], case_sensitive=False),
    help="The head of a model that has two.",
)
language_option = click.option("--language", help="A code, a locale or a name.  [default: the model chooses]")


def engine_options[Command: Callable[..., None]](command: Command) -> Command:
    """Add the flags for `Model`'s arguments, apart from its source."""
    for option in (
        click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda[:N], vulkan[:N] or metal."),
        click.option("--threads", type=click.IntRange(1), help="[default: as many as the process may use]"),
        click.option("--quant", type=QUANT, help="The weight type.  [default: int8, or a GGUF as it is]"),
    ):
        command = option(command)
    return command


def model_options[Command: Callable[..., None]](command: Command) -> Command:
    """Add those and the source."""
    source = click.option("-m", "--model", "source", default=DEFAULT_MODEL, show_default=True, help=SOURCE_HELP)
    return source(engine_options(command))


def take_model(flags: dict[str, Any]) -> Model:
    """Load the model that those flags describe, and take them out."""
    return Model(*(flags.pop(name) for name in ("source", "quant", "device", "threads")))


def _wording_options(command: Callable[..., None]) -> Callable[..., None]:
    @language_option
    @click.option("--hotwords", multiple=True, help="Phrases as TEXT[:WEIGHT] with commas between, or a text file.")
    @click.option("--hotwords-file", multiple=True, help="A file of any name, with a phrase on each line.")
    @decoder_option
    @functools.wraps(command)
    def with_hotwords(*, hotwords: tuple[str, ...], hotwords_file: tuple[str, ...], **flags: Any) -> None:
        phrases: dict[str, float] = {}
        for path in hotwords_file:
            phrases |= read_hotwords(path)
        for listed in hotwords:
            phrases |= read_hotwords(listed) if _native.names_hotword_file(listed) else parse_hotwords(listed)
        command(hotwords=phrases, **flags)

    return with_hotwords


def search_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags for `language`, `hotwords`, `decoder` and `beam_size`."""
    sizes = click.IntRange(1, _native.WIDEST_BEAM)
    return _wording_options(click.option("--beam-size", type=sizes, default=1, help="Hypotheses to keep.")(command))


def stream_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags for `language`, `hotwords`, `decoder` and `chunk_ms`."""
    return _wording_options(chunk_option(command))


def megabytes(size: int) -> str:
    """Format a count of bytes."""
    return f"{size / 1e6:.0f} MB"
