"""Many threads on one model. `.ci/pythons` runs this without the GIL."""

import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from parakeet_cpp import Model
from parakeet_cpp.convert import convert
from tones import save_listener, say, sentence

THREADS = 12


@pytest.fixture(scope="module")
def tone_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tones")
    return Model(convert(save_listener(folder / "tones.nemo"), folder / "tones.gguf", "f32"), device="cpu", threads=2)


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


def test_threads_transcribe_stream_and_write_subtitles_on_one_model(tone_model):
    # The last few are longer than a window.
    sentences = [sentence(10 + 10 * index, seed=index) for index in range(THREADS)]
    recordings = [say(words) for words in sentences]
    alone = [documents(tone_model.transcribe(audio)) for audio in recordings]

    def work(index):
        def transcribed():
            return tone_model.transcribe(recordings[index], hotwords=["do re"] * (index % 2))

        before, stream = transcribed(), tone_model.stream()
        updates = [*map(stream.accept, np.array_split(recordings[index], 20)), stream.finish()]
        return before.text.split(), "".join(update.text for update in updates).split(), documents(transcribed())

    assert all_at_once(work) == list(zip(sentences, sentences, alone, strict=True))


def test_threads_write_the_subtitles_of_one_transcript(tone_model):
    words = sentence(60)
    shared, other = (tone_model.transcribe(say(words)) for _ in range(2))
    assert shared.text.split() == words
    assert all_at_once(lambda _: documents(shared)) == [documents(other)] * THREADS
