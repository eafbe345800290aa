"""What every kind of source is read into."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

from parakeet_cpp.errors import ModelError, ParakeetError

Setting: TypeAlias = bool | int | float | str | list[int] | list[str]


@dataclass(frozen=True)
class Tensor:
    """Weights that are read only when asked for."""

    shape: tuple[int, ...]
    read: Callable[[], NDArray[Any]]


@dataclass(frozen=True)
class Checkpoint:
    """Settings under their GGUF keys, and tensors under NeMo's names."""

    settings: dict[str, Setting]
    tensors: dict[str, Tensor]


def section(name: str, **settings: Setting) -> dict[str, Setting]:
    """Put settings under `parakeet.<name>.`."""
    return {f"parakeet.{name}.{key}": value for key, value in settings.items()}


def head_settings(
    tensors: dict[str, Tensor], pieces: list[str], durations: list[int], symbols: int
) -> dict[str, Setting]:
    """Describe the vocabulary and the heads. Configs name heads that have no weights, so the tensors decide."""
    settings: dict[str, Setting] = {
        "parakeet.arch": "ctc",
        "parakeet.vocab_size": len(pieces),
        "parakeet.blank_id": len(pieces),
        "parakeet.tokenizer.pieces": pieces,
    }
    if "joint.pred.weight" not in tensors:
        return settings
    kind = "tdt" if durations else "rnnt"
    joint_width, prediction_width = tensors["joint.pred.weight"].shape
    layers = sum(".lstm.weight_ih_l" in name for name in tensors)
    settings["parakeet.arch"] = f"hybrid_{kind}_ctc" if "ctc_decoder.decoder_layers.0.weight" in tensors else kind
    settings |= section("decoder", pred_hidden=prediction_width, pred_rnn_layers=layers)
    settings |= section("joint", joint_hidden=joint_width) | section("decoding", max_symbols=symbols)
    return settings | (section("tdt", durations=durations) if durations else {})


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Report whatever a parser raises on damaged data as a ModelError."""
    try:
        yield
    except (ParakeetError, MemoryError):
        raise
    except KeyError as error:
        raise ModelError(f"{what} lacks {error}") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ModelError(f"{what} is damaged or truncated: {error}") from error
