"""libparakeet and parakeet-cli. PARAKEET_BUILD names a CMake build folder that holds them."""

import ctypes
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soxr

from families import FAMILIES
from media import wav
from parakeet_cpp import Model
from tiny import RATE, Tiny, babble
from tones import Language, room
from unspaced import KANA, SPEECH

BUILD = Path(os.environ.get("PARAKEET_BUILD", "")).absolute()
pytestmark = pytest.mark.skipif("PARAKEET_BUILD" not in os.environ, reason="PARAKEET_BUILD is not set")
AUDIO = babble(31)
HYBRID = Tiny(heads=("tdt", "ctc"))


class Library:
    """Through dlopen, as LocalAI does."""

    def __init__(self):
        self.native = ctypes.CDLL(str(BUILD / f"libparakeet.{'dylib' if sys.platform == 'darwin' else 'so'}"))

    def call(self, name, *arguments, returns=ctypes.c_void_p):
        function = self.native[f"parakeet_capi_{name}"]
        function.restype = returns
        result = function(*(self.converted(argument) for argument in arguments))
        return ctypes.c_void_p(result) if returns is ctypes.c_void_p else result

    @staticmethod
    def converted(value):
        if isinstance(value, np.ndarray):
            return value.ctypes
        return os.fsencode(value) if isinstance(value, str | Path) else value

    def text(self, name, *arguments):
        pointer = self.call(name, *arguments)
        text = ctypes.string_at(pointer).decode() if pointer else None
        self.call("free_string", pointer)
        return text

    def error(self, context):
        return self.call("last_error", context, returns=ctypes.c_char_p).decode()

    def warning(self, context):
        return self.call("last_warning", context, returns=ctypes.c_char_p).decode()


@pytest.fixture(scope="module")
def c():
    return Library()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "é.wav").write_bytes(wav(AUDIO))
    return tmp_path / "é.wav"


def cli(*arguments, stdin=None, status=0, warning=b""):
    result = subprocess.run([BUILD / "parakeet-cli", *arguments], input=stdin, capture_output=True, check=False)
    assert result.returncode == status, result.stderr
    assert status or result.stderr == warning
    return (result.stderr if status else result.stdout).decode(errors="replace")


def words_of(words):
    return [
        {
            "w": word.text,
            "start": pytest.approx(word.start, abs=6e-4),
            "end": pytest.approx(word.end, abs=6e-4),
            "conf": pytest.approx(word.confidence, abs=1e-4),
        }
        for word in words
    ]


@pytest.mark.parametrize("family", ["hybrid", "eou"])
def test_from_c(gguf_of, path, family):
    gguf = gguf_of(FAMILIES[family])
    result = subprocess.run([BUILD / "tests/native/capi_test", gguf, path], capture_output=True, check=True)
    assert result.stdout.decode() == Model(gguf).transcribe(path).text + "\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF")
def test_only_the_headers_functions_are_exported():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", BUILD / "libparakeet.so"], text=True)  # noqa: S607
    header = (Path(__file__).parents[1] / "csrc/capi/parakeet_capi.h").read_text()
    assert set(listing.split()) == set(re.findall(r"(parakeet_capi_\w+)\(", header))


def test_it_gives_what_python_gives(c, gguf_of, path):
    model, context = Model(gguf_of(HYBRID)), c.call("load", gguf_of(HYBRID))
    for number, decoder in enumerate([None, "ctc", "tdt"]):
        expected = model.transcribe(AUDIO, decoder=decoder)
        assert c.text("transcribe_path", context, path, number) == expected.text
        assert c.text("transcribe_pcm_lang", context, AUDIO, len(AUDIO), RATE, number, "tlh") == expected.text
        document = json.loads(c.text("transcribe_path_json", context, path, number))
        assert (document["text"], document["frame_sec"]) == (expected.text, 0.08)
        assert document["words"] == words_of(expected.words)
        assert [token["id"] for token in document["tokens"]] == [token.id for token in expected.tokens]
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: c.text("transcribe_path", context, path, 2), range(16))) == {expected.text}
    c.call("free", context)


def test_batches(c, gguf, model):
    context, clips = c.call("load", gguf), [babble(2), babble(0), AUDIO, babble(1, 1)]
    counts, expected = (
        np.array([len(clip) for clip in clips], np.int32),
        [model.transcribe(clip).text for clip in clips],
    )
    documents = json.loads(c.text("transcribe_pcm_batch_json", context, np.concatenate(clips), counts, 4, RATE, 0))
    assert [document["text"] for document in documents] == expected
    assert c.text("transcribe_pcm_batch_json", context, None, None, 0, RATE, 0) == "[]"

    starts, texts = np.array([clip.ctypes.data for clip in clips]), (ctypes.c_char_p * 4)()
    assert c.call("transcribe_pcm_batch", context, starts, counts, 4, RATE, 0, texts, returns=ctypes.c_int) == 0
    assert [text.decode() for text in texts] == expected
    clips[3][5] = np.nan
    assert c.call("transcribe_pcm_batch", context, starts, counts, 4, RATE, 0, texts, returns=ctypes.c_int) == 1
    assert (list(texts), "NaN" in c.error(context)) == ([None] * 4, True)


def test_failures_have_causes(c, gguf):
    context = c.call("load", gguf)
    for cause, (name, *arguments) in {
        "nothing.wav: No such file": ("transcribe_path", "nothing.wav", 0),
        "no 'ctc' decoder": ("transcribe_pcm", AUDIO, 9, RATE, 1),
        "decoder is 3": ("transcribe_pcm", AUDIO, 9, RATE, 3),
        "sample rate of 0 Hz": ("transcribe_pcm", AUDIO, 9, 0, 0),
        "count is negative": ("transcribe_pcm", AUDIO, -9, RATE, 0),
        "not a cache-aware": ("stream_begin",),
    }.items():
        assert not c.call(name, context, *arguments)
        assert cause in c.error(context)


def test_streams(c, gguf_of):
    gguf = gguf_of(FAMILIES["eou"])
    context, ours = c.call("load", gguf), Model(gguf).stream()
    plain, detailed, bits = (
        c.call("stream_begin", context),
        c.call("stream_begin_lang", context, "auto"),
        ctypes.c_int(),
    )
    text, words, events = "", [], 0
    for block in np.array_split(AUDIO, 50):
        update = ours.accept(block)
        document = json.loads(c.text("stream_feed_json", detailed, block, len(block)))
        assert c.text("stream_feed", plain, block, len(block), ctypes.byref(bits)) == document["text"]
        assert document["words"] == words_of(update.words)
        assert [(e["type"], e["t"]) for e in document["events"]] == [(e.type, round(e.time, 3)) for e in update.events]
        kinds = {event.type for event in update.events}
        assert bits.value == document["eou"] + 2 * document["eob"] == ("eou" in kinds) + 2 * ("eob" in kinds)
        text, words, events = text + document["text"], words + update.words, events + len(kinds)
    tail = c.text("stream_finalize", plain)
    assert json.loads(c.text("stream_finalize_json", detailed))["text"] == tail
    assert text + tail == " ".join(word.text for word in words + ours.finish().words)
    assert events
    assert (c.text("stream_feed", plain, AUDIO, 1, None), c.error(context)) == (
        None,
        "the stream is finished; open a new one",
    )


def test_a_script_without_spaces_gets_none(c, tmp_path):
    japanese = Language(tmp_path, KANA)
    context, audio = c.call("load", japanese.gguf), japanese.say(SPEECH)
    (tmp_path / "a.wav").write_bytes(wav(audio))
    assert c.text("transcribe_pcm", context, audio.astype(np.float32), len(audio), RATE, 0) == SPEECH
    document = json.loads(c.text("transcribe_path_json", context, tmp_path / "a.wav", 0))
    assert document["text"] == "".join(word["w"] for word in document["words"]) == SPEECH
    assert len(document["tokens"]) == 400
    live, final = cli("transcribe", "--model", japanese.gguf, "--input", tmp_path / "a.wav", "--stream").splitlines()
    assert (live, final) == (f"[stream] {SPEECH}", f"[stream:final] {SPEECH}")


def test_thai_keeps_its_spaces_and_starts_with_none(c, tmp_path):
    thai, path = Language(tmp_path, ["ก", "▁ง"]), tmp_path / "a.wav"
    path.write_bytes(wav(np.concatenate([thai.say(["▁ง", "ก"]), room(40), thai.say(["▁ง", "▁ง"])])))
    start = ["transcribe", "--model", thai.gguf, "--input", path]
    assert c.text("transcribe_path", c.call("load", thai.gguf), path, 0) + "\n" == cli(*start) == "งก ง ง\n"
    assert cli(*start, "--stream").endswith("[stream:final] งก ง ง\n")


@pytest.mark.parametrize("silence", [0.3, 70])
@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("▁do ▁re <EOU>", "do re<EOU>"),
        ("▁do <EOU> ▁re <EOB>", "do re<EOB>"),
        ("▁do <EOU> ▁re", "do re"),
        ("▁do <EOB> ▁re " * 70, " ".join(["do re"] * 70)),
        ("▁do ▁re <EOU> " * 70, " ".join(["do re"] * 70) + "<EOU>"),
    ],
    ids=range(5),
)
def test_the_json_text_ends_with_a_marker_only_if_the_decoding_did(c, tmp_path, said, text, silence):
    language = Language(tmp_path, ["▁do", "▁re", "<EOU>", "<EOB>"])
    (tmp_path / "a.wav").write_bytes(wav(np.concatenate([language.say(said.split()), room(silence)])))
    context, plain = c.call("load", language.gguf), text.partition("<")[0]
    document = json.loads(c.text("transcribe_path_json", context, tmp_path / "a.wav", 0))
    assert document["text"] == text
    assert [word["w"] for word in document["words"]] == plain.split()
    assert c.text("transcribe_path", context, tmp_path / "a.wav", 0) == plain


def test_a_language_prompt(c, gguf_of, path):
    gguf = gguf_of(FAMILIES["prompt"])
    context, german = c.call("load", gguf), Model(gguf).transcribe(AUDIO, language="de-DE").text
    assert (
        c.text("transcribe_path_lang", context, path, 0, "de") == german != c.text("transcribe_path", context, path, 0)
    )
    assert cli("transcribe", "--model", gguf, "--input", path, "--lang", "de") == german + "\n"
    assert not c.call("stream_begin_lang", context, "tlh")
    assert "no language 'tlh'" in c.error(context)


def test_the_commands_output(gguf_of, path):
    gguf = gguf_of(HYBRID)
    expected, start = Model(gguf).transcribe(AUDIO, decoder="ctc"), ["transcribe", "--model", gguf, "--decoder", "ctc"]
    assert cli(*start, "--input", "-", "--threads", "3", stdin=wav(AUDIO)) == expected.text + "\n"
    assert json.loads(cli(*start, "--input", path, "--json"))["words"] == words_of(expected.words)
    lines = [f"{word.start:.2f}-{word.end:.2f}  {word.text}  ({word.confidence:.2f})" for word in expected.words]
    assert cli(*start, "--input", path, "--timestamps").splitlines() == lines
    assert "  arch            : hybrid_tdt_ctc\n  d_model/layers/heads: 32 / 2 / 2\n" in cli("info", gguf)
    assert "mel/n_fft/win/hop: 64 / 512 / 320 / 160" in cli("info", gguf_of(FAMILIES["quartznet"]))

    live, final = cli("transcribe", "--model", gguf_of(FAMILIES["eou"]), "--input", path, "--stream").splitlines()
    text, marks = re.subn(r" \[EO[UB] @ \d+\.\d\ds\]", "", live.removeprefix("[stream] "))
    assert (f"[stream:final] {text}", marks > 0) == (final, True)


def test_the_commands_errors(gguf, path):
    assert "there is no flag '--modle'" in cli("transcribe", "--modle", gguf, status=2)
    assert "--input is missing" in cli("transcribe", "--model", gguf, status=2)
    assert "é.wav: not a GGUF file" in cli("info", path, status=1)
    assert "not a little-endian WAV" in cli("transcribe", "--model", gguf, "--input", gguf, status=1)


def unfinished(data, size):
    start = data.index(b"data") + 4
    riff = min(start + size - 4, 2**32 - 1)
    return b"RIFF" + riff.to_bytes(4, "little") + data[8:start] + size.to_bytes(4, "little") + data[start + 4 :]


@pytest.mark.parametrize(
    "data",
    [
        *(
            wav(babble(3), subtype=subtype)
            for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "DOUBLE", "ULAW", "ALAW")
        ),
        wav(babble(3), kind="RF64"),
        wav(np.stack([babble(3)] * 4, 1), kind="WAVEX"),
        wav(np.stack([babble(3), -babble(3)], 1)),
        wav(babble(3)) + b"TAG" + b"\xff" * 125,
        *(unfinished(wav(babble(3), subtype="PCM_16"), size) for size in (0, 8000, 2**32 - 1)),
    ],
    ids=len,
)
def test_wav_files_read_as_in_python(gguf_of, data):
    gguf = gguf_of(Tiny())
    document = json.loads(cli("transcribe", "--model", gguf, "--input", "-", "--json", stdin=data))
    assert document["words"] == words_of(Model(gguf).transcribe(data).words) != []


def test_a_cut_off_wav_gives_what_is_there_and_a_warning(gguf):
    arguments, data = ("transcribe", "--model", gguf, "--input", "-"), wav(babble(4))
    whole = cli(*arguments, stdin=wav(babble(4)[: 3 * RATE]))
    assert cli(*arguments, stdin=data[: -4 * RATE], warning=b"warning: - is cut off\n") == whole != "\n"


@pytest.fixture
def read(c, gguf, tmp_path, monkeypatch):
    """Gives the library's document and warning for a file's bytes."""
    monkeypatch.chdir(tmp_path)
    context = c.call("load", gguf)

    def read(data):
        Path("a.wav").write_bytes(data)
        return c.text("transcribe_path_json", context, "a.wav", 0) or pytest.fail(c.error(context)), c.warning(context)

    yield read
    c.call("free", context)


def chunk(name, body):
    return name + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)


def with_chunk(data, extra):
    return chunk(b"RIFF", data[8:] + extra)


def pcm(samples, rate=RATE):
    return wav(samples, rate, "PCM_16")


FIRST, SECOND = babble(3), babble(2, 1)
NOISE = np.random.default_rng(0).integers(1, 256, 40000, np.uint8).tobytes()
TAGS = {
    "ID3v1": b"TAG" + NOISE[:125],
    "ID3v2": b"ID3\x03\0\0\0\x02\0\0" + NOISE[: 2 << 14],
    "APE": b"APETAGEX\xd0\x07\0\0" + (500).to_bytes(4, "little") + NOISE[:516],
    "LIST and ID3v1": chunk(b"LIST", NOISE[:301]) + b"TAG" + NOISE[:125],
}
TRAILERS = TAGS | {"chunk": chunk(b"smpl", NOISE), "padding": bytes(3000)}


def test_the_library_warns_of_a_cut_off_wav_until_the_next_call(c, read):
    document, warning = read(wav(babble(4))[: -4 * RATE])
    assert warning == "a.wav is cut off"
    assert read(wav(babble(4)[: 3 * RATE])) == (document, "")
    assert c.warning(None) == ""


@pytest.mark.parametrize("kind", ["WAV", "RF64"])
@pytest.mark.parametrize("frames", [700, 4000, 8191, 8192, 9000])
def test_samples_past_the_stated_end_are_read(read, frames, kind):
    whole = wav(FIRST, subtype="PCM_16", kind=kind)
    assert read(wav(FIRST[:-frames], subtype="PCM_16", kind=kind) + whole[-2 * frames :]) == (read(whole)[0], "")


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "FLOAT"])
@pytest.mark.parametrize("trailer", TRAILERS)
def test_a_trailer_is_not_sound(read, trailer, subtype):
    data = wav(FIRST[:-1], subtype=subtype)
    assert read(data + TRAILERS[trailer]) == (read(data)[0], "")


@pytest.mark.parametrize("size", [0, 90000, 2**32 - 1])
@pytest.mark.parametrize("tag", TAGS)
def test_a_tag_after_uncounted_samples_is_not_sound(read, tag, size):
    assert read(unfinished(pcm(FIRST), size) + TAGS[tag]) == (read(pcm(FIRST))[0], "")


def test_samples_that_spell_a_tags_name_are_sound(read):
    data = pcm(FIRST)
    data = data[:5000] + b"TAG ID3\x03LIST\x10\0\0\0RIFF" + data[5020:]
    assert read(unfinished(data, 100)) == (read(data)[0], "")


@pytest.mark.parametrize(
    "first",
    [
        pcm(FIRST),
        pcm(FIRST) + TAGS["ID3v2"],
        with_chunk(pcm(FIRST), chunk(b"bext", NOISE[:999])),
        unfinished(pcm(FIRST), 2**32 - 1),
        unfinished(pcm(FIRST), 0),
        wav(FIRST, subtype="PCM_16", kind="RF64"),
    ],
    ids=["plain", "tagged", "with a chunk", "piped", "unfinished", "RF64"],
)
def test_joined_wavs_are_read_whole(read, first):
    second = wav(np.stack([SECOND, SECOND], 1), subtype="PCM_16", kind="WAVEX")
    assert read(first + second + first) == (read(pcm(np.concatenate([FIRST, SECOND, FIRST])))[0], "")


def test_each_joined_wav_has_its_own_rate(read):
    document, warning = read(pcm(FIRST, 48000) + pcm(babble(5), 8000))
    assert (json.loads(document)["words"][-1]["end"], warning) == (pytest.approx(1 + 10, abs=1), "")


def test_a_cut_off_wav_does_not_swallow_the_next(read):
    expected = read(pcm(np.concatenate([FIRST[:RATE], SECOND])))[0]
    assert read(pcm(FIRST)[: 1 - 4 * RATE] + pcm(SECOND)) == (expected, "a.wav is cut off")


@pytest.mark.parametrize(
    "other",
    [wav(SECOND, subtype="IMA_ADPCM"), wav(SECOND, subtype="PCM_16", kind="FLAC"), b"\xff" * 999],
    ids=["ADPCM", "FLAC", "no numbers"],
)
def test_a_part_that_cannot_be_read_is_counted(read, other):
    data = wav(FIRST) + other + wav(SECOND)
    warning = f"a.wav has {len(other)} of its {len(data)} bytes in a form that was not read"
    assert read(data) == (read(wav(np.concatenate([FIRST, SECOND])))[0], warning)


@pytest.mark.parametrize("rate", [22050, 44100, 48000, 47999])
def test_other_rates_give_the_same_words(real, rate):
    from parakeet_cpp.audio import Recording

    example = Path(sys.modules["parakeet_cpp"].__file__).with_name("example.ogg")
    samples = np.concatenate(list(Recording(example, RATE, None).read(RATE)))
    other = soxr.resample(samples, RATE, rate)
    other += np.sin(2 * np.pi * 10000 / rate * np.arange(len(other))).astype(np.float32)  # It must not fold down.
    document = json.loads(cli("transcribe", "--model", real.path, "--input", "-", "--json", stdin=wav(other, rate)))
    expected = real.transcribe(samples)
    assert document["text"] == expected.text
    assert document["words"][-1]["start"] == pytest.approx(expected.words[-1].start, abs=0.17)


def test_damaged_wav_files_never_crash(c, gguf, tmp_path):
    context, random, survivors = c.call("load", gguf), np.random.default_rng(0), 0
    seeds = [
        wav(babble(0.1), subtype=subtype, kind=kind)
        for subtype, kind in [("PCM_16", "WAV"), ("FLOAT", "RF64"), ("DOUBLE", "WAVEX")]
    ]
    for trial in range(3000):
        damaged = np.frombuffer(seeds[trial % 3], np.uint8).copy()
        damaged[random.integers(0, 110, 2)] = random.choice([0, 1, 3, 7, 127, 128, 255], 2)
        damaged[: random.integers(0, 120) if trial % 10 == 0 else None].tofile(tmp_path / "a.wav")
        survivors += c.text("transcribe_path", context, tmp_path / "a.wav", 0) is not None
    assert 300 < survivors < 2700
