"""Files with several audio tracks."""

import io
import json
from fractions import Fraction

import av
import numpy as np
import pytest
from click.testing import CliRunner

from media import Pipe, wav
from parakeet_cpp import AudioError, AudioWarning, Model, OptionError
from parakeet_cpp.cli import commands
from parakeet_cpp.convert import convert
from serving import running
from tiny import RATE
from tones import save_tone_model, say, sentence

SAID = [sentence(8, seed) for seed in range(3)]
TEXTS = [" ".join(words) for words in SAID]


def with_tracks(*tags, default=0, layout="stereo"):
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as output:
        streams = [output.add_stream("pcm_f32le", RATE, layout=layout) for _ in tags]
        for track, stream in enumerate(streams):
            stream.metadata.update(tags[track])
            stream.disposition = av.stream.Disposition.default if track == default else av.stream.Disposition(0)
        for stream, words in zip(streams, SAID, strict=False):
            samples = say(words).astype(np.float32).repeat(2 if layout == "stereo" else 1)
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", layout)
            frame.rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


FILM = with_tracks({"language": "fra"}, {"language": "eng"}, {"title": "Commentary\nby someone"}, default=1)


@pytest.fixture(scope="module")
def tones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tones")
    return Model(convert(save_tone_model(folder / "a.nemo"), folder / "a.gguf", "f32"), device="cpu", threads=1)


@pytest.mark.parametrize("opened", [bytes, Pipe])
def test_the_default_track_is_taken_and_the_others_are_named(tones, opened):
    with pytest.warns(AudioWarning, match=r"others: 0 \('fra'\), 2 \('Commentary\\nby someone'\)$"):
        assert tones.transcribe(opened(FILM)).text == TEXTS[1]


@pytest.mark.parametrize("track", range(3))
def test_a_chosen_track_in_every_method(tones, track):
    assert tones.transcribe(Pipe(FILM), track=track).text == TEXTS[track]
    assert [segment.text for segment in tones.iter_segments(FILM, track=track)] == [TEXTS[track]]
    assert [result.text for result in tones.transcribe_many([FILM], track=track)] == [TEXTS[track]]


def test_one_of_a_cameras_mono_tracks(tones):
    assert tones.transcribe(with_tracks({}, {}, layout="mono"), track=1).text == TEXTS[1]


def test_a_track_that_is_not_there(tones):
    for audio, count in ((FILM, 3), (wav(say(SAID[0])), 1), (say(SAID[0]), 1)):
        assert tones.transcribe(audio, track=0).text == TEXTS[0]
        with pytest.raises(AudioError, match=f"no track {count}: it has {count}, counted from 0"):
            tones.transcribe(audio, track=count)
    for track in (-1, "0", 0.5):
        with pytest.raises(OptionError, match="track is"):
            tones.transcribe(FILM, track=track)


def test_a_job_does_another_track_again(tones, tmp_path):
    (tmp_path / "film.mkv").write_bytes(FILM)
    for track in (0, 2):
        flags = ["-m", str(tones.path), "--track", str(track), "-o", str(tmp_path / "out")]
        assert CliRunner().invoke(commands, ["transcribe", *flags, str(tmp_path / "film.mkv")]).exit_code == 0
        assert (tmp_path / "out/film.txt").read_text() == TEXTS[track] + "\n"


@pytest.mark.filterwarnings("ignore::parakeet_cpp.AudioWarning")
def test_the_servers_field(tones):
    with running(tones) as service:
        plain, chosen, missing, wrong = (
            service.http.post("/v1/audio/transcriptions", files={"file": FILM}, data={"track": track})
            for track in ("", "2", "3", "-1")
        )
    assert plain.json()["text"] == TEXTS[1]
    assert "others: 0 ('fra')" in json.loads(plain.headers["parakeet-warnings"])[0]
    assert (chosen.json()["text"], "warnings" in chosen.json()) == (TEXTS[2], False)
    assert (missing.json()["error"]["code"], wrong.json()["error"]["param"]) == ("invalid_audio", "track")
