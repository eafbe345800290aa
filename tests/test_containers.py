"""Files that are cut off or joined, and whole files that might seem so."""

import io
import os
import re
from functools import cache

import av
import numpy as np
import pytest
import soundfile
import soxr

from media import Pipe, encoded, film, wav
from parakeet_cpp import AudioError, AudioWarning
from parakeet_cpp.audio import Recording
from tiny import RATE, babble

AUDIO = babble(4)
FRAGMENTED = {"movflags": "empty_moov+default_base_moof", "frag_duration": "1000000"}
FILMS = {
    "mkv": (("matroska", "aac", "mpeg4"), {}),
    "live webm": (("webm", "libopus", "libvpx"), {"live": "1"}),
    "flv": (("flv", "aac", "flv"), {}),
    "live flv": (("flv", "aac", "flv"), {"flvflags": "no_duration_filesize"}),
    "ts": (("mpegts", "mp2", "mpeg4"), {}),
    "m2ts": (("mpegts", "ac3", "mpeg4", 32000), {"mpegts_m2ts_mode": "1"}),
    "fragmented mp4": (("mp4", "aac", "mpeg4"), FRAGMENTED),
    "mp4": (("mp4", "aac", "mpeg4"), {}),
    "wmv": (("asf", "wmav2", "wmv2"), {}),
}
through_files_and_pipes = pytest.mark.parametrize("source", [bytes, Pipe])


@cache
def film_of(name, **timing):
    form, options = FILMS[name]
    return film(AUDIO, *form, **options, **timing)


def read(audio):
    return Recording(audio, RATE, None).read_whole(RATE)


def read_with_warning(audio, match="cut off"):
    with pytest.warns(AudioWarning, match=match):
        return read(audio)


def seconds_before(data, cut):
    """Return the time of the last packet of sound that ends before the cut."""
    with av.open(io.BytesIO(data)) as container:
        packets = [packet for packet in container.demux(audio=0) if packet.size and packet.pos is not None]
        times = [
            (packet.pts - packets[0].pts) * packet.time_base for packet in packets if packet.pos + packet.size < cut
        ]
    return max(times, default=0)


@through_files_and_pipes
@pytest.mark.parametrize("timing", [{}, {"delay": 2}, {"overrun": 3}, {"delay": 8, "overrun": 2}], ids=str)
@pytest.mark.parametrize("name", FILMS)
def test_a_whole_film_gives_no_warning(name, timing, source):
    assert len(read(source(film_of(name, **timing)))) / RATE == pytest.approx(4 + timing.get("delay", 0), abs=0.3)


def test_sound_alone_that_starts_late_gives_no_warning():
    assert len(read(encoded(AUDIO, "matroska", "flac", delay=3))) == len(AUDIO)


@through_files_and_pipes
@pytest.mark.parametrize("name", [name for name in FILMS if name not in {"mp4", "wmv"}])
def test_a_film_that_is_cut_anywhere_gives_what_is_there_and_a_warning(name, source):
    data = film_of(name)
    for cut in range(len(data) // 3 | 1, len(data), 2 * (len(data) // 40)):
        assert len(read_with_warning(source(data[:cut]))) / RATE > seconds_before(data, cut) - 0.4


@through_files_and_pipes
@pytest.mark.parametrize("name", ["mkv", "flv"])
def test_a_cut_between_two_units_shows_in_the_stated_size(name, source):
    data = film_of(name)
    # Before the last cluster, or the last tag, which ends with its size.
    cut = data.rindex(b"\x1f\x43\xb6\x75") if name == "mkv" else len(data) - 4 - int.from_bytes(data[-4:])
    assert len(read_with_warning(source(data[:cut]))) > 2 * RATE


def test_a_download_that_left_zeros_for_the_rest():
    data = film_of("mkv")
    assert RATE < len(read_with_warning(data[: len(data) // 2].ljust(len(data), b"\0"))) < 3 * RATE


@through_files_and_pipes
def test_a_transport_stream_that_is_cut_between_the_packets_of_a_frame(source):
    data = encoded(AUDIO, "mpegts", "ac3", 32000)
    starts = [offset for offset in range(0, len(data), 188) if data[offset + 1 : offset + 3] == b"\x41\x00"]
    for start in starts[-5:]:
        assert len(read_with_warning(source(data[: start + 188]))) > 3 * RATE


@through_files_and_pipes
@pytest.mark.parametrize("make", [lambda: film_of("wmv"), lambda: wav(AUDIO, subtype="PCM_16")], ids=["wmv", "wav"])
def test_a_file_that_is_a_little_shorter_than_it_states(make, source):
    assert len(read_with_warning(source(make()[:-3000]))) > 3 * RATE


def test_a_fragmented_mp4_that_is_cut_within_a_header():
    data = film_of("fragmented mp4")
    start = [match.start() - 4 for match in re.finditer(b"moof", data)][2]
    expected = read(data[:start])
    assert len(expected) > 1.5 * RATE
    end = data.index(b"mdat", start) + 4
    for cut in [*range(start + 1, start + 10), *range(start + 10, end - 9, 13), *range(end - 9, end + 1)]:
        assert np.array_equal(read_with_warning(data[:cut]), expected)


@pytest.mark.parametrize("trailer", [b"\n", bytes(3000), b"A camera's own data. " * 400], ids=len)
@pytest.mark.parametrize("name", ["mkv", "flv", "ts", "fragmented mp4", "mp4"])
def test_bytes_after_a_whole_film_are_no_cut(name, trailer):
    assert np.array_equal(read(film_of(name) + trailer), read(film_of(name)))


def unfinished_wav(rate):
    data = wav(soxr.resample(AUDIO, RATE, rate), rate, "PCM_16")
    return data[:4] + b"\xff" * 4 + data[8:40] + b"\xff" * 4 + data[44:]


JOINED = {
    "fragmented mp4": lambda rate: encoded(AUDIO, "mp4", "aac", rate, **FRAGMENTED),
    "m4a": lambda rate: encoded(AUDIO, "ipod", "aac", rate),
    "wav": lambda rate: wav(soxr.resample(AUDIO, RATE, rate), rate, "PCM_16"),
    "wav with a tag": lambda rate: wav(soxr.resample(AUDIO, RATE, rate), rate) + b"TAG" + bytes(125),
    "unfinished wav": unfinished_wav,
    "rf64": lambda rate: wav(soxr.resample(AUDIO, RATE, rate), rate, kind="RF64"),
    "aiff": lambda rate: wav(soxr.resample(AUDIO, RATE, rate), rate, "PCM_16", "AIFF"),
    "flac": lambda rate: wav(soxr.resample(AUDIO, RATE, rate), rate, "PCM_16", "FLAC"),
    "ogg": lambda rate: encoded(AUDIO, "ogg", "flac", rate),
    "mka": lambda rate: encoded(AUDIO, "matroska", "aac", rate),
    "live mka": lambda rate: encoded(AUDIO, "matroska", "aac", rate, live="1"),
    "flv": lambda rate: encoded(AUDIO, "flv", "aac", rate),
}


@through_files_and_pipes
@pytest.mark.parametrize("name", JOINED)
def test_joined_files_read_as_each_does_alone(name, source):
    parts = [JOINED[name](rate) for rate in (44100, RATE, RATE)]
    assert np.array_equal(read(source(b"".join(parts))), np.concatenate([read(source(part)) for part in parts]))


@pytest.mark.parametrize("name", ["wav", "fragmented mp4"])
def test_a_file_that_is_joined_to_a_cut_one(name):
    first, second = JOINED[name](16000), JOINED[name](44100)
    samples, expected = read_with_warning(first[: len(first) // 2] + second), read(second)
    assert len(samples) > len(expected) + 1.5 * RATE
    assert np.array_equal(samples[-len(expected) :], expected)


@through_files_and_pipes
def test_a_transport_stream_that_starts_with_a_programme_without_sound(source):
    silent = encoded(AUDIO, "mpegts", None, picture=True, sound=False)
    sound = encoded(AUDIO, "mpegts", "ac3", 32000)
    samples = read_with_warning(source(silent + sound), "bytes were not read .it has no audio stream")
    assert len(samples) / RATE == pytest.approx(4, abs=0.2)


def test_a_joined_file_that_cannot_be_read_is_counted():
    whole = JOINED["m4a"](16000)
    samples = read_with_warning(whole + whole[:5000], f"5,000 of its {len(whole) + 5000:,} bytes")
    assert np.array_equal(samples, read(whole))


@pytest.mark.parametrize(("codec", "options"), [("aac", {}), ("ac3", {"mpegts_start_pid": "300"})])
def test_a_piped_transport_stream_whose_sound_moves_to_another_stream(codec, options):
    usual, other = encoded(AUDIO, "mpegts", "ac3", 32000), encoded(AUDIO, "mpegts", codec, 32000, **options)
    samples = read(Pipe(usual + other + usual))
    assert len(samples) / RATE == pytest.approx(12, abs=0.3)
    assert np.array_equal(samples, read(usual + other + usual))


def id3(size):
    picture = np.random.default_rng(size).bytes(size)
    frame = b"APIC" + (size + 14).to_bytes(4) + bytes(3) + b"image/jpeg\0\3\0" + picture
    return b"ID3\3\0\0" + bytes(len(frame) >> shift & 127 for shift in (21, 14, 7, 0)) + frame


@through_files_and_pipes
@pytest.mark.parametrize("after", [b"", b"TAG" + bytes(125)], ids=len)
@pytest.mark.parametrize("picture", [10, 200_000])
def test_the_tags_between_joined_mp3_files_are_no_damage(picture, after, source):
    data = id3(picture) + encoded(AUDIO, "mp3", "libmp3lame", 44100, id3v2_version="0") + after
    assert len(read(source(3 * data))) / RATE == pytest.approx(12, abs=0.25)


@through_files_and_pipes
def test_a_cut_in_the_second_of_two_mp3_files(source):
    data = encoded(AUDIO, "mp3", "libmp3lame", 44100)
    samples = read_with_warning(source(data + data[: len(data) // 2]), "recording is cut off")
    assert len(samples) / RATE == pytest.approx(6, abs=0.2)


def test_joined_mp3_files_of_two_bit_rates_are_not_cut_off():
    low, high = (
        wav(AUDIO, subtype="MPEG_LAYER_III", kind="MP3", bitrate_mode="CONSTANT", compression_level=level)
        for level in (0.9, 0)
    )
    assert len(read(low + high)) / RATE == pytest.approx(8, abs=0.3)


FORMATS = {
    **{name: JOINED[name](RATE) for name in ("m4a", "aiff", "flac", "ogg", "mka", "live mka", "flv")},
    **{kind.lower(): wav(AUDIO, kind=kind) for kind in ("WAV", "W64", "CAF", "AU")},
    "sphere": wav(AUDIO, RATE, "PCM_16", "NIST"),
    "alac caf": encoded(AUDIO, "caf", "alac"),
    "wma": encoded(AUDIO, "asf", "wmav2"),
    "wmv": film_of("wmv"),
    "avi": encoded(AUDIO, "avi", "libmp3lame"),
    "nut": encoded(AUDIO, "nut", "flac"),
    "wavpack": encoded(AUDIO, "wv", "wavpack", 44100),
    "mp3": encoded(AUDIO, "mp3", "libmp3lame"),
    "bare mp3": encoded(AUDIO, "mp3", "libmp3lame", 44100, id3v2_version="0", write_xing="0"),
    "aac": encoded(AUDIO, "adts", "aac"),
    "ac3": encoded(AUDIO, "ac3", "ac3", 44100),
    "eac3": encoded(AUDIO, "eac3", "eac3", 48000),
    "mpeg": encoded(AUDIO, "mpeg", "mp2"),
    "vob": encoded(AUDIO, "vob", "mp2"),
    "ts": encoded(AUDIO, "mpegts", "mp2"),
    "m2ts": film_of("m2ts"),
}


@through_files_and_pipes
@pytest.mark.parametrize("second", ["itself", "flac", "m4a", "mp3", "bare mp3"])
@pytest.mark.parametrize("first", FORMATS)
def test_any_format_may_be_followed_by_another(first, second, source):
    data = FORMATS[first] + FORMATS.get(second, FORMATS[first])
    assert len(read(source(data))) / RATE == pytest.approx(8, abs=0.3)


@through_files_and_pipes
@pytest.mark.parametrize("tags", [b"", b"TAG" + bytes(125) + id3(9000)], ids=len)
@pytest.mark.parametrize("second", FORMATS)
def test_any_format_may_follow_float_samples(second, tags, source):
    samples = read(source(FORMATS["wav"] + tags + FORMATS[second]))
    assert np.array_equal(samples, np.concatenate([AUDIO, read(source(FORMATS[second]))]))


@through_files_and_pipes
@pytest.mark.parametrize("name", ["wav", "w64", "caf", "au", "sphere", "wma", "wavpack", "ogg", "live mka", "ac3"])
def test_a_tag_at_the_end_is_not_sound(name, source):
    assert np.array_equal(read(source(FORMATS[name] + id3(9000))), read(source(FORMATS[name])))


@through_files_and_pipes
@pytest.mark.parametrize("name", ["w64", "caf", "au", "sphere", "wavpack", "mpeg", "vob", "ac3", "eac3"])
@pytest.mark.parametrize("share", [0.55, 0.95])
def test_a_cut_shows_in_a_header_or_a_frame(name, share, source):
    data = FORMATS[name]
    assert len(read_with_warning(source(data[: int(share * len(data)) | 1]))) / RATE > 4 * share - 1.3


def test_the_wav_header_that_a_flac_keeps_starts_no_recording():
    data, kept = FORMATS["flac"], b"riff" + FORMATS["wav"][:12]
    assert np.array_equal(read(data[:42] + b"\2" + len(kept).to_bytes(3) + kept + data[42:]), read(data))


def test_a_pipe_that_is_not_audio_is_refused_before_its_end():
    pipe = Pipe(b"Dear diary, " * 1_000_000)
    with pytest.raises(AudioError, match="not audio"):
        read(pipe)
    assert pipe.source.read(1)


def test_ffmpeg_reads_on_after_libsndfile_closed_its_descriptor(tmp_path, monkeypatch):
    def fail_as_in_1_2_0(descriptor, **_):
        os.close(descriptor)
        raise soundfile.SoundFileError

    (tmp_path / "a.wav").write_bytes(wav(AUDIO))
    monkeypatch.setattr(soundfile, "SoundFile", fail_as_in_1_2_0)
    assert np.array_equal(read(tmp_path / "a.wav"), AUDIO)


@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_s64le"], ids=["opened", "refused"])
def test_the_descriptor_that_libsndfile_gets_is_closed(tmp_path, monkeypatch, codec):
    lent, usual = [], soundfile.SoundFile
    (tmp_path / "a.wav").write_bytes(encoded(AUDIO, "wav", codec))
    monkeypatch.setattr(soundfile, "SoundFile", lambda file, **options: lent.append(file) or usual(file, **options))
    with (tmp_path / "a.wav").open("rb", buffering=0) as file:
        assert len(read(file)) == len(AUDIO)
        with pytest.raises(OSError, match=r"Bad file descriptor|handle is invalid"):
            os.fstat(*lent)
