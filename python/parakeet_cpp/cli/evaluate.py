"""The `eval` command."""

import json
import sys
from typing import TYPE_CHECKING, Any

import click

from parakeet_cpp import Model
from parakeet_cpp.base.console import complain, progress_bar
from parakeet_cpp.cli.common import SOURCE_HELP, channel_option, engine_options, search_options
from parakeet_cpp.models.sources import DEFAULT_MODEL
from parakeet_cpp.session.options import Options

if TYPE_CHECKING:
    from parakeet_cpp.evaluation.report import Report


@click.command("eval")
@click.argument("dataset", metavar="MANIFEST|DIR")
@click.option(
    "-m",
    "--model",
    "sources",
    multiple=True,
    default=[DEFAULT_MODEL],
    show_default=True,
    help=f"{SOURCE_HELP} Repeat it to compare models.",
)
@engine_options
@search_options
@channel_option
@click.option("--single-pass", is_flag=True, help="NeMo's computation and nothing else.")
@click.option("--worst", type=click.IntRange(0), default=5, show_default=True, help="How many files to show in full.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each model.")
def evaluate(*, dataset: str, sources: tuple[str, ...], worst: int, as_json: bool, **flags: Any) -> None:
    """Score models on your own recordings.

    They are listed in a NeMo manifest, a file of name|text lines, or a LibriSpeech folder.
    """
    from parakeet_cpp.evaluation import datasets, report

    utterances = datasets.read_dataset(dataset)
    loading = {name: flags.pop(name) for name in ("quant", "device", "threads")}
    options = Options(**flags)
    summaries = []
    try:
        for source in sources:
            model = Model(source, **loading)
            with progress_bar(source) as bar:
                result = report.evaluate(model, utterances, options, bar.update)
            for _, error in result.failures:
                complain("error", error)
            summaries.append({"model": source, "quant": model.quant, **_summary(result, worst)})
            del model  # Two are never in memory together.
            if as_json:
                click.echo(json.dumps(summaries[-1], ensure_ascii=False))
            else:
                _print_worst(summaries[-1])
    finally:
        if summaries and not as_json:
            _print_table(summaries)
    if any(summary["unreadable"] for summary in summaries):
        sys.exit(1)


def _summary(report: Report, worst: int) -> dict[str, Any]:
    from parakeet_cpp.evaluation.scoring import marked

    score = report.score
    return {
        "files": len(report.outcomes),
        "words": score.words,
        "word_errors": score.errors,
        "wer_percent": round(score.percent, 3) if report.outcomes else None,
        "characters": score.characters,
        "character_errors": score.character_errors,
        "cer_percent": round(score.character_percent, 3) if report.outcomes else None,
        "audio_seconds": round(report.audio_seconds, 3),
        "times_real_time": round(report.audio_seconds / report.seconds, 1),
        "worst": [
            {
                "audio": str(outcome.utterance.path),
                "offset": outcome.utterance.offset,
                "words": outcome.score.words,
                "word_errors": outcome.score.errors,
                "differences": marked(outcome.reference, outcome.hypothesis),
            }
            for outcome in report.worst(worst)
        ],
        "unreadable": [{"audio": str(utterance.path), "error": str(error)} for utterance, error in report.failures],
    }


def _print_line(text: str) -> None:
    """Names and texts come from a file, and must not steer the terminal."""
    click.echo("".join(filter(str.isprintable, text)))


def _print_worst(summary: dict[str, Any]) -> None:
    if summary["worst"]:
        _print_line(f"The worst files for {summary['model']}, with [-missed-] and {{+added+}} words:")
        for file in summary["worst"]:
            place = f" from {file['offset']} s" if file["offset"] else ""
            _print_line(f"  {file['audio']}{place}: {file['word_errors']} wrong of {file['words']}")
            _print_line(f"    {file['differences']}")
        click.echo()


def _print_table(summaries: list[dict[str, Any]]) -> None:
    row = "{:>8} {:>8} {:>8} {:>8} {:>6} {:>10}  {}".format
    click.echo(row("WER", "CER", "Speed", "Words", "Files", "Unreadable", "Model"))
    for summary in summaries:
        rates = (f"{summary[key]:.2f}%" if summary["files"] else "-" for key in ("wer_percent", "cer_percent"))
        counts = summary["words"], summary["files"], len(summary["unreadable"])
        _print_line(row(*rates, f"{summary['times_real_time']}x", *counts, f"{summary['model']} ({summary['quant']})"))
