"""The `align` command."""

import json
import sys
from collections.abc import Callable
from statistics import fmean
from typing import Any

import click

from parakeet_cpp import Transcript
from parakeet_cpp.base.console import complain, progress_bar
from parakeet_cpp.base.textfiles import read_lines
from parakeet_cpp.cli.common import channel_option, decoder_option, language_option, model_options, take_model
from parakeet_cpp.errors import TextError, error_context

_POOR_FIT = 0.5


def _word_lines(result: Transcript) -> str:
    return "".join(f"{word.start:9.2f} {word.end:9.2f}  {word.confidence:.2f}  {word.text}\n" for word in result.words)


_RENDERERS: dict[str, Callable[[Transcript], str]] = {
    "txt": _word_lines,
    "json": lambda result: json.dumps(result.to_dict(), ensure_ascii=False) + "\n",
    "srt": Transcript.to_srt,
    "vtt": Transcript.to_vtt,
    "tsv": Transcript.to_tsv,
}


@click.command()
@click.argument("audio")
@click.argument("textfile")
@model_options
@click.option(
    "-f",
    "--format",
    "kind",
    type=click.Choice(list(_RENDERERS), case_sensitive=False),
    default="txt",
    show_default=True,
    help="txt has a line for each word: start, end, confidence and text.",
)
@channel_option
@language_option
@decoder_option
def align(*, audio: str, textfile: str, kind: str, **flags: Any) -> None:
    """Time the words of a known text in a recording. AUDIO may be - for stdin."""
    text = " ".join(line for _, line in read_lines(textfile))
    if not text:
        raise TextError(f"{textfile}: the text to align is empty")
    model = take_model(flags)
    with progress_bar("aligning") as bar:
        result = model.align(sys.stdin.buffer if audio == "-" else audio, text, progress=bar.update, **flags)
    with error_context("stdout"):
        click.echo(_RENDERERS[kind](result), nl=False)
    if (fit := fmean(word.confidence for word in result.words)) < _POOR_FIT:
        complain("warning", f"{textfile} fits {audio} poorly: the mean confidence is {fit:.2f}")
