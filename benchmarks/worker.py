"""Holds one runtime in a process of its own: worker.py RUNTIME MODEL THREADS.

Each line of stdin names an .npz of clips and says whether they may be batched. The answer is a line of JSON.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Transcribe = Callable[[list[np.ndarray], bool], list[str]]


def load_ours(path: str, threads: int) -> Transcribe:
    """Load parakeet-cpp, with its default settings."""
    from parakeet_cpp import Model

    model = Model(path, device="cpu", threads=threads)
    return lambda clips, batched: [
        t.text for t in (model.transcribe_many(clips) if batched else map(model.transcribe, clips))
    ]


def load_onnx(path: str, threads: int) -> Transcribe:
    """Load onnx-asr. It is faster with spinning off."""
    import onnx_asr
    from onnxruntime import SessionOptions

    session = SessionOptions()
    session.intra_op_num_threads = threads
    session.inter_op_num_threads = 1
    session.add_session_config_entry("session.intra_op.allow_spinning", "0")
    recognise = onnx_asr.load_model("nemo-conformer-tdt", path, quantization="int8", sess_options=session).recognize

    def transcribe(clips: list[np.ndarray], batched: bool) -> list[str]:  # noqa: FBT001
        size = 8 if batched else 1
        return [text for first in range(0, len(clips), size) for text in recognise(clips[first : first + size])]

    return transcribe


def load_nemo(path: str, threads: int) -> Transcribe:
    """Load NeMo, and call its network directly, without the data loader."""
    import torch
    from nemo.collections.asr.models import ASRModel

    torch.set_num_threads(threads)
    model = ASRModel.restore_from(path, map_location="cpu").eval()

    @torch.inference_mode()
    def text_of(clip: np.ndarray) -> str:
        encoded = model(input_signal=torch.tensor(clip[None]), input_signal_length=torch.tensor([len(clip)]))
        return model.decoding.rnnt_decoder_predictions_tensor(*encoded)[0].text

    return lambda clips, _batched: list(map(text_of, clips))


def peak_megabytes(process: int | str = "self") -> float:
    """Return the largest resident size so far. getrusage would include the parent's, from before the exec."""
    return int(Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def main(runtime: str, path: str, threads: str) -> None:
    """Answer until stdin ends."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # NeMo logs to stdout.
    transcribe = {"ours": load_ours, "onnx": load_onnx, "nemo": load_nemo}[runtime](path, int(threads))
    for file, batched in map(json.loads, sys.stdin):
        clips = list(np.load(file).values())
        start = time.perf_counter()
        texts = transcribe(clips, batched)
        seconds = time.perf_counter() - start
        print(json.dumps({"seconds": seconds, "texts": texts, "megabytes": peak_megabytes()}), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
