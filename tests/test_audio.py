import io
import struct

import av
import numpy as np
import pytest
import soundfile
import soxr

from media import Pipe, encoded, wav
from parakeet_cpp import AudioError, AudioWarning, MissingFileError, ParakeetError
from parakeet_cpp.audio import Recording
from parakeet_cpp.audio.links import links
from parakeet_cpp.audio.reader import Reader
from tiny import RATE, babble

AUDIO = babble(9)
LOSSY = {
    "mp3": ("mp3", "libmp3lame", 44100),
    "aac": ("adts", "aac", 22050),
    "m4a": ("ipod", "aac", 44100),
    "opus": ("ogg", "libopus", 48000),
    "webm": ("webm", "libopus", 48000),
    "wma": ("asf", "wmav2", 32000),
}
FILES = {
    **{
        f"wav {subtype}": lambda s=subtype: wav(AUDIO, subtype=s)
        for subtype in ("PCM_U8", "PCM_16", "PCM_24", "DOUBLE", "ULAW")
    },
    **{
        kind: lambda k=kind: wav(AUDIO, subtype="PCM_16", kind=k)
        for kind in ("RF64", "W64", "AIFF", "FLAC", "NIST", "AU")
    },
    **{name: lambda f=form: encoded(AUDIO, *f) for name, form in LOSSY.items()},
    "big-endian wav": lambda: wav(AUDIO, endian="BIG"),
    "64-bit wav": lambda: encoded(AUDIO, "wav", "pcm_s64le"),
    "44.1 kHz stereo": lambda: wav(np.repeat(soxr.resample(AUDIO, RATE, 44100)[:, None], 2, 1), 44100),
    "vorbis": lambda: wav(AUDIO, subtype="VORBIS", kind="OGG"),
    "mp4 video": lambda: encoded(AUDIO, "mp4", "aac", picture=True),
    "mkv video": lambda: encoded(AUDIO, "matroska", "flac", picture=True),
    "avi video": lambda: encoded(AUDIO, "avi", "libmp3lame", picture=True),
    "mpeg-ts": lambda: encoded(AUDIO, "mpegts", "mp2", 48000),
    "tags that are not UTF-8": lambda: encoded(AUDIO, "matroska", "flac").replace(b"Lavf", b"L\xe9\xfff"),
    "joined flac files": lambda: b"".join(wav(half, subtype="PCM_16", kind="FLAC") for half in np.split(AUDIO, 2)),
    "eight planes": lambda: encoded(np.repeat(AUDIO, 8), "mp4", "alac", layout="7.1(wide)"),
}


def read(audio, sample_rate=RATE, channel=None):
    return np.concatenate([np.empty(0, np.float32), *Recording(audio, sample_rate, channel).read(RATE)])


def assert_sounds_like(actual, expected):
    """Codecs add a little delay and padding."""
    assert abs(len(actual) - len(expected)) < 0.15 * RATE
    middle = slice(RATE, len(expected) - RATE)
    delay = np.correlate(actual[RATE - 2000 : 2 * RATE + 2000], expected[RATE : 2 * RATE]).argmax() - 2000
    assert np.std(np.roll(actual, -delay)[middle] - expected[middle]) < 0.4 * np.std(expected)


@pytest.mark.parametrize("name", FILES)
def test_each_format_reads_alike_from_a_misnamed_file_from_bytes_and_from_streams(name, tmp_path):
    data, path = FILES[name](), tmp_path / "Réunion 1: %d.M3U8"
    path.write_bytes(data)
    samples = read(path)
    assert_sounds_like(samples, AUDIO)
    offset = io.BytesIO(b"prefix" + data)
    offset.seek(6)
    with path.open("rb") as file:
        assert all(np.array_equal(read(source), samples) for source in (str(path), data, bytearray(data), file, offset))
    assert_sounds_like(read(Pipe(data)), AUDIO)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, ">i2"])
def test_integers_are_scaled_by_their_range(dtype):
    limits = np.iinfo(dtype)
    half = (limits.max - limits.min + 1) // 2
    samples = np.array([limits.min, limits.min + half // 2, limits.min + half], dtype)
    assert read(samples).tolist() == [-1, -0.5, 0]


def test_channels_are_mixed_or_chosen_and_the_callers_array_is_untouched():
    stereo = np.stack([AUDIO, babble(9, 1)], 1)
    original = stereo.copy()
    np.testing.assert_allclose(read(stereo), stereo.mean(1), atol=1e-7)
    assert np.array_equal(read(wav(stereo), channel=1), stereo[:, 1])
    assert np.array_equal(stereo, original)


def test_opposite_phases_and_a_silent_channel_keep_the_sound():
    assert np.array_equal(read(np.stack([AUDIO, -AUDIO], 1)), AUDIO)
    assert np.array_equal(read(np.stack([0 * AUDIO, AUDIO], 1)), AUDIO / 2)


def test_resampling_keeps_time_over_ten_minutes():
    samples = np.zeros(600 * 44100, np.float32)
    samples[round(599.037 * 44100)] = 1
    resampled = read(samples, 44100)
    assert (len(resampled), resampled.argmax()) == (600 * RATE, round(599.037 * RATE))


@pytest.mark.parametrize("stated", [0, 1000, 0x7FFFF000, 0xFFFFFFFF - 36])
def test_a_wav_header_that_was_never_finished(stated):
    data = bytearray(wav(AUDIO, subtype="PCM_16"))
    whole = read(bytes(data))
    data[4:8], data[40:44] = struct.pack("<I", stated + 36), struct.pack("<I", stated)
    assert np.array_equal(read(data), whole)
    assert np.array_equal(read(Pipe(data)), whole)


@pytest.mark.parametrize("kind", ["WAV", "RF64", "AIFF", "W64", "CAF"])
def test_a_recorder_that_was_killed(kind):
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", RATE, 1, "PCM_16", format=kind) as recorder:
        recorder.write(AUDIO)
        unfinished = file.getvalue()
    assert np.array_equal(read(unfinished), read(file.getvalue()))


@pytest.mark.parametrize(
    "parts",
    [
        [("ogg", "libopus", 48000), ("ogg", "flac", 16000), ("ogg", "libopus", 24000)],
        [("adts", "aac", 16000), ("adts", "aac", 44100)],
    ],
)
def test_a_format_that_changes_midway(parts):
    assert len(read(b"".join(encoded(AUDIO, *part) for part in parts))) / RATE == pytest.approx(9 * len(parts), abs=0.3)


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("ac3", {}),
        ("aac", {}),
        ("ac3", {"mpegts_start_pid": "300"}),
        ("mp2", {"mpegts_pmt_start_pid": "400"}),
        ("mp2", {"mpegts_transport_stream_id": "2", "mpegts_service_id": "2", "mpegts_start_pid": "300"}),
        ("mp2", {"mpegts_m2ts_mode": "1"}),
    ],
)
def test_a_transport_stream_whose_sound_moves_to_another_stream_and_back(codec, options):
    usual = encoded(AUDIO, "mpegts", "ac3", 32000, mpegts_m2ts_mode=options.get("mpegts_m2ts_mode", "0"))
    other = encoded(AUDIO, "mpegts", codec, 32000, **options)
    samples = read(usual + other + usual)
    assert len(samples) / RATE == pytest.approx(27, abs=0.3)
    assert min(part.std() for part in np.array_split(samples, 3)) > 0.8 * AUDIO.std()


@pytest.mark.filterwarnings("ignore::parakeet_cpp.AudioWarning")
def test_transport_streams_that_begin_in_mid_packet_are_split_but_a_damaged_table_splits_none():
    first, second = (encoded(AUDIO, "mpegts", "ac3", 32000, mpegts_start_pid=pid) for pid in ("200", "300"))
    assert len(read((first + second)[100:])) / RATE == pytest.approx(18, abs=0.3)
    damaged = bytearray(first)
    damaged[first.rindex(b"\x81\xe0\xc8")] ^= 1  # The codec, before the stream's packet id.
    assert [link.size for link in links(Reader(io.BytesIO(damaged)))] == [len(first)]


def test_a_layout_that_changes_midway():
    parts = [encoded(np.repeat(AUDIO, 4), "ac3", "ac3", 32000, layout=layout) for layout in ("4.0", "quad(side)")]
    assert len(read(b"".join(parts))) / RATE == pytest.approx(18, abs=0.3)


def test_a_cameras_mono_tracks_are_its_channels():
    file = io.BytesIO()
    with av.open(file, "w", "mov") as output:
        streams = [output.add_stream("pcm_f32le", RATE, layout="mono") for _ in range(2)]
        for stream, samples in zip(streams, [0 * AUDIO[:RATE], AUDIO], strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.rate, frame.pts = RATE, 0
            output.mux(stream.encode(frame))
    assert np.array_equal(read(file.getvalue()), AUDIO / 2)
    assert np.array_equal(read(file.getvalue(), channel=1), AUDIO)


@pytest.mark.parametrize("name", ["FLAC", "mp3"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_while_a_decoder_reads_is_not_taken_for_the_end(name, failure):
    class Failing(io.BytesIO):
        def read(self, size):
            if 20000 < self.tell() < 50000:
                raise failure
            return super().read(size)

    with pytest.raises(failure):
        read(Failing(FILES[name]()))


@pytest.mark.parametrize("name", ["mp3", "vorbis", "opus", "aac"])
def test_files_joined_end_to_end_are_read_to_the_end(name):
    assert len(read(FILES[name]() + FILES[name]())) / RATE == pytest.approx(18, abs=0.4)


@pytest.mark.parametrize("name", ["wav PCM_16", "RF64", "AIFF", "FLAC", "mp3", "opus", "vorbis", "webm", "wma"])
def test_a_cut_off_file_gives_what_is_there_and_a_warning(name, tmp_path):
    data = FILES[name]()
    (tmp_path / "cut").write_bytes(data[: len(data) * 2 // 3])
    with pytest.warns(AudioWarning, match=r"cut: the recording is .*cut off") as caught:
        assert 4.5 < len(read(tmp_path / "cut")) / RATE < 6.5
    assert caught[0].filename == __file__


def test_damage_in_the_middle_loses_only_that_part():
    data = bytearray(FILES["FLAC"]())
    data[len(data) // 3 : len(data) // 3 + 500] = bytes(500)
    with pytest.warns(AudioWarning, match="damaged"):
        samples = read(data)
    assert len(samples) > 8.4 * RATE
    np.testing.assert_allclose(samples[-RATE:], AUDIO[-RATE:], atol=1e-4)


def test_sound_that_starts_after_the_picture_keeps_its_times():
    samples = read(encoded(AUDIO, "matroska", "flac", picture=True, delay=3))
    assert_sounds_like(samples[3 * RATE :], AUDIO)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp3").write_bytes(FILES["mp3"]())
    (tmp_path / "list.m3u8").write_text(playlist)
    with pytest.raises(AudioError, match="not audio in a known format"):
        read("list.m3u8")


@pytest.mark.parametrize("name", ["file:other.mp3", "concat:other.mp3|other.mp3"])
def test_a_name_is_never_a_url(model, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp3").write_bytes(FILES["mp3"]())
    with pytest.raises(MissingFileError, match=r"other\.mp3: No such file"):
        model.transcribe(name)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"Dear diary, " * 500, "not audio in a known format"),
        (b"RIFF" + bytes(100), "not audio in a known format"),
        (encoded(AUDIO, "mp4", None, picture=True, sound=False), "it has no audio stream"),
        (wav(np.where(np.arange(len(AUDIO)) == 5 * RATE, np.nan, AUDIO)), r"a NaN sample at 5\.00 s"),
        (wav(AUDIO * np.float32(1e30)), "an infinite or absurdly large sample"),
    ],
    ids=range(6),
)
def test_an_unusable_file_is_named_with_its_cause(model, tmp_path, content, cause):
    (tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(AudioError, match=rf"^\S*bad\.wav: {cause}.*$"):
        model.transcribe(tmp_path / "bad.wav")


@pytest.mark.parametrize(
    ("audio", "options", "cause"),
    [
        (np.zeros((2, RATE)), {}, r"shape is \(2, 16000\), not \[samples\] or \[samples, channels\]"),
        (np.zeros(9, complex), {}, "not an array of complex128"),
        (None, {}, "not NoneType"),
        (io.StringIO("x"), {}, "text mode"),
        (AUDIO, {"sample_rate": 44.1}, "sample rate of 44.1 Hz"),
        (AUDIO, {"channel": 1}, "no channel 1: it has 1"),
        (AUDIO, {"channel": -1}, "counted from 0"),
        (AUDIO, {"attention_context": 0}, "attention_context is 0"),
    ],
)
def test_unusable_arguments(model, audio, options, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        model.transcribe(audio, **options)
    assert isinstance(caught.value, ParakeetError)
