"""Compares each published shape, with random weights, with NeMo; or writes one as a GGUF that is fit for timing.

`compare` needs NeMo 3.0, about 20 GB of memory and 15 GB of disk. It also takes `.nemo` archives.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import soundfile
import soxr
from gguf import GGUFReader

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from families import Block, Quartz, cache_aware, whole_chunks
from parakeet_cpp import Model, Token
from parakeet_cpp.convert import convert
from tiny import RATE, Tiny
from torch_formats import torch_zip

TOKENS_PER_SECOND = 5  # As in speech.


def sized(tiny: Tiny, width: int, layers: int, vocabulary: int = 1024) -> Tiny:
    """Give a small model the published dimensions."""
    count = vocabulary - len(tiny.pieces)
    fillers = tuple("\u2581" * (index % 2) + f"w{index}" for index in range(count))
    sizes = {"width": width, "hidden": 4 * width, "layers": layers, "attention_heads": 8, "channels": 256}
    blank_bias = 0 if tiny.durations else 11 if tiny.prompt else 4  # Some tokens, but not ten on every frame.
    return replace(tiny, **sizes, prediction=640, extra_pieces=fillers + tiny.extra_pieces, blank_bias=blank_bias)


_RESIDUAL = [Block(*size, 5) for size in [(256, 33), (256, 39), (512, 51), (512, 63), (512, 75)] for _ in range(3)]
SHAPES = {
    "tdt_ctc-110m": sized(Tiny(heads=("tdt", "ctc"), lstm_layers=1), 512, 17),
    "rnnt-0.6b": sized(Tiny(heads=("rnnt",), xscaling=True), 1024, 24),
    "tdt_ctc-1.1b": sized(Tiny(heads=("tdt", "ctc"), local=128, global_tokens=1), 1024, 42),
    "realtime-eou-120m": sized(cache_aware((70, 1), lstm_layers=1, extra_pieces=("<EOU>", "<EOB>")), 512, 17, 1026),
    "nemotron-en": sized(cache_aware((70, 13), (70, 6), (70, 1), (70, 0)), 1024, 24),
    "nemotron-3.5": sized(cache_aware((56, 3), (56, 0), (56, 6), (56, 13), prompt=True), 1024, 24, 13087),
    "quartznet15x5": Quartz((Block(256, 33), *_RESIDUAL, Block(512, 87, 1, 2), Block(1024, 1)), blank_bias=0),
}


def speech() -> np.ndarray:
    """Return 12 s of the package's example, which is more than the reach of local attention."""
    samples, rate = soundfile.read(str(files("parakeet_cpp") / "example.ogg"), dtype="float32")
    return np.resize(soxr.resample(samples, rate, RATE), 12 * RATE)


def save(name: str, folder: str) -> Path:
    """Write a shape as a `.nemo` archive."""
    shape = replace(SHAPES[name])  # A copy, whose weights are freed afterwards.
    return shape.save_nemo(Path(folder, "random.nemo"), weights=torch_zip(shape.weights, shared=False))


def agreement(tokens: list[Token], theirs: list[tuple[int, float]]) -> str:
    """Count the tokens up to the first that differs, and give their largest difference in confidence."""
    differences = []
    for token, (number, confidence) in zip(tokens, theirs, strict=False):
        if token.id != number:
            break
        differences.append(abs(token.confidence - confidence))
    return f"{len(differences)}/{max(len(tokens), len(theirs))} tokens, confidence {max(differences, default=0):.0e}"


def compare(archive: Path, folder: str, audio: np.ndarray) -> None:
    """Print how far the encoder, each head and each latency setting are from NeMo's."""
    from recorded.oracle import Oracle

    oracle = Oracle(archive)
    encoded, language = oracle.encode(audio), "de-DE" if oracle.has_prompt else None
    path = convert(archive, Path(folder, "random.gguf"), "f32")
    for device in ("reference", "cpu"):
        model = Model(path, device=device)
        error = np.linalg.norm(model.embed(audio) - encoded.numpy()) / (np.linalg.norm(encoded) or 1)
        print(f"  encoder on {device}: relative error {error:.1e}")
    for head in model.engine.decoders:
        theirs = oracle.transcribe(encoded, head, language)
        ours = model.transcribe(audio, decoder=head, language=language, single_pass=True)
        step = oracle.model.encoder.subsampling_factor / 100
        words = [[word.text, round(word.start / step), round(word.end / step)] for word in ours.words]
        tokens = agreement(ours.tokens, list(zip(theirs["ids"], theirs["confidences"], strict=True)))
        print(f"  {head}: {tokens}, same text: {ours.text == theirs['text']}, same words: {words == theirs['words']}")
    if getattr(oracle.model.encoder, "att_context_style", None) != "chunked_limited":
        return
    for left, right in oracle.model.encoder.att_context_size_all:
        clip, stream = (
            whole_chunks(audio[: 7 * RATE], right),
            model.stream(language=language, chunk_ms=80 * (right + 1)),
        )
        theirs = oracle.stream(clip, (left, right), language)
        pieces = oracle.model.tokenizer.ids_to_tokens(theirs["ids"])
        rows = zip(theirs["ids"], theirs["confidences"], pieces, strict=True)
        tokens = [token for token in stream.accept(clip).tokens + stream.finish().tokens if _is_spoken(token.text)]
        print(f"  stream, {80 * (right + 1)} ms: {agreement(tokens, [row[:2] for row in rows if _is_spoken(row[2])])}")


def _is_spoken(piece: str) -> bool:
    return not piece.startswith("<") and any(map(str.isalnum, piece))


def tune_blank(path: Path, audio: np.ndarray) -> float:
    """Set a transducer's blank bias for the token rate of speech, by bisection, and return the rate."""
    reader = GGUFReader(path, "r+")
    blank = reader.fields["parakeet.blank_id"].contents()
    (bias,) = (tensor.data for tensor in reader.tensors if tensor.name == "joint.joint_net.2.bias")
    low, high = -10.0, 30.0
    for _ in range(16):
        bias[blank] = (low + high) / 2
        reader.data.flush()
        rate = len(Model(path, device="cpu").transcribe(audio, single_pass=True).tokens) * RATE / len(audio)
        if abs(rate - TOKENS_PER_SECOND) < 1:
            break
        low, high = (bias[blank], high) if rate > TOKENS_PER_SECOND else (low, bias[blank])
    return rate


def main() -> None:
    """Run one of the two commands."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("compare").add_argument("models", nargs="*", default=SHAPES, help="shapes or archives")
    writer = commands.add_parser("write")
    writer.add_argument("shape", choices=SHAPES)
    writer.add_argument("output", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.command == "write":
            convert(save(arguments.shape, folder), arguments.output, "int8")
            if SHAPES[arguments.shape].heads != ("ctc",):
                print(f"{tune_blank(arguments.output, speech()):.1f} tokens a second")
            return
        for name in arguments.models:
            print(name, flush=True)
            compare(save(name, folder) if name in SHAPES else Path(name), folder, speech())


if __name__ == "__main__":
    main()
