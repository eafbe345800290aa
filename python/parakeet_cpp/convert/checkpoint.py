"""What every kind of source is read into."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parakeet_cpp.errors import ModelError, ParakeetError

type Setting = bool | int | float | str | list[int] | list[str]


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


def attention_settings(style: str, contexts: list[list[int]]) -> dict[str, Setting]:
    """Describe limited attention by its pairs of left and right context, of which the first is the default."""
    (left, right), *others = contexts
    settings = section("encoder", att_context_style=style, att_context_left=int(left), att_context_right=int(right))
    presets = [int(side) for pair in contexts for side in pair]
    return settings | (section("encoder", att_context_presets=presets) if others else {})


def prompt_settings(tensors: dict[str, Tensor], dictionary: dict[str, int], default: str) -> dict[str, Setting]:
    """Describe the language prompt."""
    width, hidden = tensors["prompt_kernel.2.weight"].shape
    count = tensors["prompt_kernel.0.weight"].shape[1] - width
    return section("prompt", present=True, num_prompts=count, hidden=hidden, default_lang=default) | section(
        "prompt.dictionary", keys=list(map(str, dictionary)), values=list(map(int, dictionary.values()))
    )


def refuse_unsupported(part: str, config: dict[str, Any], supported: dict[str, list[object]]) -> None:
    """Name a setting whose value the engine does not compute. An absent one has the first of its listed values."""
    for name, values in supported.items():
        if (value := config.get(name, values[0])) not in values:
            raise ModelError(f"models with {part}.{name} = {value} are not supported")


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Report whatever a parser raises on damaged data as a ModelError. NumPy raises too, instead of warning."""
    try:
        with np.errstate(all="raise", under="ignore"):
            yield
    except ParakeetError, MemoryError:
        raise
    except KeyError as error:
        raise ModelError(f"{what} lacks {error}") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ModelError(f"{what} is damaged or truncated: {error}") from error
