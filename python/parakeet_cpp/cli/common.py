"""What several commands share."""

from collections.abc import Callable
from typing import TypeVar

import click

from parakeet_cpp.sources import DEFAULT_MODEL, QUANTS

INTERRUPTED = 130
QUANT = click.Choice(QUANTS, case_sensitive=False)

Command = TypeVar("Command", bound=Callable[..., None])


def complain(kind: str, message: object) -> None:
    """Print one line on stderr. Names of files may hold anything, so control characters are spelt out."""
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(message))
    click.echo(f"{kind}: {text}", err=True)


def model_options(command: Command) -> Command:
    """Add the flags for `Model`'s arguments."""
    for option in (
        click.option("--device", default="auto", show_default=True, help="auto, cpu or cuda[:N]."),
        click.option("--threads", type=click.IntRange(1), help="[default: as many as the process may use]"),
        click.option("--quant", type=QUANT, help="The weight type.  [default: int8, or a GGUF as it is]"),
        click.option(
            "-m",
            "--model",
            "source",
            default=DEFAULT_MODEL,
            show_default=True,
            help="A hub id, a .gguf, a .nemo or a transformers folder.",
        ),
    ):
        command = option(command)
    return command


def megabytes(size: int) -> str:
    """Format a count of bytes."""
    return f"{size / 1e6:.0f} MB"
