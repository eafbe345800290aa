"""The commands that make, describe and delete model files."""

from pathlib import Path

import click

from parakeet_cpp import Model, __version__, _native
from parakeet_cpp.cli.common import QUANT, megabytes
from parakeet_cpp.errors import ModelError
from parakeet_cpp.models import cache
from parakeet_cpp.models.catalogue import CATALOGUE
from parakeet_cpp.models.sources import DEFAULT_QUANT, QUANTS, is_gguf, locate

_OUTPUT = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.argument("source")
@click.argument("output", type=_OUTPUT)
@click.option("--quant", type=QUANT, default=DEFAULT_QUANT, show_default=True, help="The weight type.")
def convert(source: str, output: Path, quant: str) -> None:
    """Convert a checkpoint to a GGUF file.

    SOURCE is a short name, a hub id, a .nemo archive or a transformers folder.
    """
    _write(source, output, quant)


@click.command(epilog=f"TYPE is one of: {', '.join(QUANTS)}.")
@click.argument("source")
@click.argument("output", type=_OUTPUT)
@click.argument("quant", type=QUANT, metavar="TYPE")
def quantize(source: str, output: Path, quant: str) -> None:
    """Give a GGUF file another weight type. Rounding adds up, so start from f32 or f16 if you can."""
    found = locate(source)
    if not (isinstance(found, Path) and is_gguf(found)):
        raise ModelError(f"{source}: not a GGUF file; `parakeet-cpp convert` takes checkpoints")
    _write(source, output, quant)


def _write(source: str, output: Path, quant: str) -> None:
    from parakeet_cpp.convert import convert as write

    write(source, output, quant)
    click.echo(f"Wrote {output} ({quant}, {megabytes(output.stat().st_size)})", err=True)


@click.command()
@click.argument("model", required=False)
def info(model: str | None) -> None:
    """Describe a model, or else this installation and its cache."""
    rows = _installation() if model is None else _model(Model(model, device="cpu"))
    for name, value in rows.items():
        click.echo(f"{name + ':':<13}{value}")
    if model is None:
        _list_cache()


def _installation() -> dict[str, object]:
    return {
        "version": __version__,
        "kernels": f"{_native.selected_kernels()} (of {', '.join(_native.kernel_sets())})",
        "processors": _native.usable_processors(),
        "devices": ", ".join(["cpu", *(f"{name} ({description})" for name, description in _native.gpus())]),
    }


def _model(model: Model) -> dict[str, object]:
    engine = model.engine
    chunks = ", ".join(map(str, engine.chunk_sizes))
    return {
        "file": f"{model.path} ({megabytes(model.path.stat().st_size)})",
        "weights": model.quant,
        "encoder": f"{engine.encoder}, {engine.layers} layers of width {engine.width}",
        "decoders": ", ".join(engine.decoders),
        "languages": ", ".join(engine.languages),
        "streams": f"cache-aware, in chunks of {chunks} ms" if chunks else "over a moving window",
        "vocabulary": f"{engine.vocabulary_size} pieces",
        "sample rate": f"{engine.sample_rate} Hz",
    }


@click.command("models")
def list_models() -> None:
    """List the published models. --model takes their short names."""
    rows = [
        ("Name", "Hub id", "Size", "Languages", "Licence", "Kind"),
        *((name, *row) for name, row in CATALOGUE.items()),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


@click.command("cache")
@click.argument("action", type=click.Choice(["list", "prune", "clear"]), default="list")
def cache_command(action: str) -> None:
    """List or free the cache.

    prune deletes the downloads, which converted models do not need. clear deletes the converted models too.
    """
    if action == "list":
        _list_cache()
    else:
        click.echo(f"Freed {megabytes(cache.free(models_too=action == 'clear'))}")


def _list_cache() -> None:
    click.echo(f"{'cache:':<13}{cache.folder()}")
    for model in cache.models():
        click.echo(f"{megabytes(cache.size_of(model)):>11}  {model.relative_to(cache.folder())}")
    if downloads := cache.size_of(cache.downloads_folder()):
        click.echo(f"{megabytes(downloads):>11}  downloads, which `parakeet-cpp cache prune` frees")
