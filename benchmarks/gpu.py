"""Checks a GPU against the CPU, and times it beside transformers in bf16, on random weights of the 0.6B shape.

It needs torch and transformers, and no network. `gpu.sh` builds the package and runs it.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from transformers import ParakeetForTDT, ParakeetTDTConfig

from parakeet_cpp import Model
from parakeet_cpp.cli.bench import measure
from parakeet_cpp.convert import convert
from tiny import RATE, babble

VOCABULARY = 8192
MELS = 128
HOUR = 3600
CHUNK_SECONDS = 25
ERROR_LIMITS = {"f32": 0.005, "int8": 0.04}


def save_random_model(folder: Path) -> None:
    """Write v3's shape, rigged to give a token every second frame: about the decoder's work on real speech."""
    torch.manual_seed(0)
    encoder = {"num_mel_bins": MELS, "attention_bias": False, "convolution_bias": False, "scale_input": False}
    model = ParakeetForTDT(
        ParakeetTDTConfig(encoder_config=encoder, vocab_size=VOCABULARY + 1, blank_token_id=VOCABULARY)
    )
    with torch.no_grad():
        for weights in model.parameters():
            if weights.ndim > 1:
                weights.normal_(0, weights[0].numel() ** -0.5)
        model.joint.head.bias[VOCABULARY] = -50
        model.joint.head.bias[VOCABULARY + 3] = 50
    model.generation_config.decoder_start_token_id = VOCABULARY
    model.generation_config.suppress_tokens = list(range(VOCABULARY + 1, VOCABULARY + 6))
    model.save_pretrained(folder)
    front_end = {"sampling_rate": RATE, "feature_size": MELS, "n_fft": 512, "win_length": 400, "hop_length": 160}
    (folder / "preprocessor_config.json").write_text(json.dumps(front_end | {"preemphasis": 0.97}))
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": {f"▁w{i}": i for i in range(VOCABULARY)}}}))


def median_seconds(work: Callable[[], object], runs: int = 3) -> float:
    """Time some work after one warm-up."""
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def check(path: Path, device: str) -> None:
    """Stop unless the device's encoder output is close to the CPU's."""
    gpu, cpu = Model(path, device=device), Model(path, device="cpu")
    for seconds, context in [(0.1, None), (7, None), (100, None), (200, 128)]:
        actual, expected = (model.embed(babble(seconds), attention_context=context) for model in (gpu, cpu))
        error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
        print(f"{gpu.quant} on {gpu.device}, {seconds} s, context {context}: relative error {error:.4f}", flush=True)
        if not error < ERROR_LIMITS[gpu.quant]:
            raise SystemExit("the device disagrees with the CPU")


def time_ours(path: Path, device: str) -> None:
    """Time everything from samples to text."""
    model, audio = Model(path, device=device), babble(HOUR)
    for seconds in (5, 600, HOUR):
        taken = median_seconds(lambda seconds=seconds: model.transcribe(audio[: seconds * RATE]))
        free, total = torch.cuda.mem_get_info()
        print(
            f"parakeet-cpp, {seconds} s: {seconds / taken:.0f} x real time, {(total - free) / 1e6:.0f} MB on the device"
        )
    print("seconds by stage:", {stage: round(taken, 3) for stage, taken in measure(model, [[audio]])[1].items()})


def time_transformers(folder: Path) -> None:
    """Time it from features that are already on the device, which favours it."""
    model = ParakeetForTDT.from_pretrained(folder, dtype=torch.bfloat16).cuda().eval()
    chunks = HOUR // CHUNK_SECONDS
    for count, seconds, batch in [(1, 5, 1), *((chunks, CHUNK_SECONDS, batch) for batch in (16, 48, chunks))]:
        features = torch.randn(count, seconds * 100, MELS, dtype=torch.bfloat16, device="cuda")

        def transcribe(batches: tuple[torch.Tensor, ...] = features.split(batch)) -> None:
            for some in batches:
                model.generate(input_features=some, attention_mask=torch.ones_like(some[..., 0], dtype=torch.long))

        torch.cuda.reset_peak_memory_stats()
        speed = count * seconds / median_seconds(transcribe)
        memory = torch.cuda.max_memory_allocated() / 1e6
        print(
            f"transformers bf16, {count * seconds} s, batch {batch}: {speed:.0f} x real time, {memory:.0f} MB",
            flush=True,
        )


def main() -> None:
    """Run the checks and then the timings."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder for 6 GB of models")
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    folder = arguments.scratch / "random"
    if not (folder / "tokenizer.json").exists():
        save_random_model(folder)
    for quant in ERROR_LIMITS:
        check(convert(folder, arguments.scratch / f"{quant}.gguf", quant), arguments.device)
    time_ours(arguments.scratch / "int8.gguf", arguments.device)
    time_transformers(folder)


if __name__ == "__main__":
    main()
