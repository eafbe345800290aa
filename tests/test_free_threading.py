"""Many threads on one model. `.ci/pythons` runs this without the GIL."""

import os
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from parakeet_cpp import Model

THREADS = 12


def write_inputs(folder):
    from parakeet_cpp.convert import convert
    from tones import save_tone_model, say, sentence

    convert(save_tone_model(folder / "tones.nemo"), folder / "tones.gguf", "f32")
    for index in range(THREADS):
        words = sentence(10 + 10 * index, seed=index)  # The last few are longer than a window.
        np.savez(folder / f"{index}.npz", words=words, audio=say(words))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Another Python can make them, because the converter's safetensors has no free-threaded wheel."""
    folder = tmp_path_factory.mktemp("tones")
    subprocess.run([os.environ.get("PARAKEET_CONVERTING_PYTHON", sys.executable), __file__, folder], check=True)
    saved = [dict(np.load(folder / f"{index}.npz")) for index in range(THREADS)]
    model = Model(folder / "tones.gguf", device="cpu", threads=2)
    return model, [each["words"].tolist() for each in saved], [each["audio"] for each in saved]


def all_at_once(work):
    barrier = threading.Barrier(THREADS)

    def start(index):
        barrier.wait()
        return work(index)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(start, range(THREADS)))


def documents(transcript):
    return transcript.to_srt(), transcript.to_vtt(), transcript.to_tsv(), transcript.to_dict()


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_importing_the_package_leaves_the_gil_off(monkeypatch):
    monkeypatch.delenv("PYTHON_GIL", raising=False)
    program = "import sys, parakeet_cpp; print(sys._is_gil_enabled())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_threads_transcribe_stream_and_write_subtitles_on_one_model(inputs):
    model, sentences, recordings = inputs
    alone = [documents(model.transcribe(audio)) for audio in recordings]

    def work(index):
        def transcribed():
            return model.transcribe(recordings[index], hotwords=["do re"] * (index % 2))

        before, stream = transcribed(), model.stream()
        updates = [*map(stream.accept, np.array_split(recordings[index], 20)), stream.finish()]
        return before.text.split(), "".join(update.text for update in updates).split(), documents(transcribed())

    assert all_at_once(work) == list(zip(sentences, sentences, alone, strict=True))


def test_threads_write_the_subtitles_of_one_transcript(inputs):
    model, sentences, recordings = inputs
    shared, other = (model.transcribe(recordings[-1]) for _ in range(2))
    assert shared.text.split() == sentences[-1]
    assert all_at_once(lambda _: documents(shared)) == [documents(other)] * THREADS


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]))
