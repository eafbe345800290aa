"""The `parakeet-cpp` command."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from parakeet_cpp import __version__
from parakeet_cpp.base.console import complain
from parakeet_cpp.cli import align, bench, evaluate, listen, models, serve, transcribe
from parakeet_cpp.cli.common import INTERRUPTED
from parakeet_cpp.errors import ParakeetError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ParakeetError as error:
            complain("error", error)
            ctx.exit(1)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="%(version)s")
def commands() -> None:
    """NVIDIA's Parakeet speech recognition, fast on small machines."""


for _command in (
    transcribe.transcribe,
    listen.listen,
    serve.serve,
    models.list_models,
    models.convert,
    models.quantize,
    models.info,
    models.cache_command,
    align.align,
    evaluate.evaluate,
    bench.bench,
):
    commands.add_command(_command)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line."""
    for name, mode in (("stdin", "r"), ("stdout", "w")):
        if getattr(sys, name) is None:  # Whoever started us closed it.
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    warnings.showwarning = lambda message, *_, **__: complain("warning", message)
    try:
        commands.main(arguments, "parakeet-cpp")
    except OSError as error:
        subject = error.filename or (_drop_unwritable_output() and "stdout")
        complain("error", f"{subject}: {error.strerror}" if subject else error)
        sys.exit(1)
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> bool:
    """Tell whether there was any. Python would try again as it exits, and report the failure a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return True
    return False
