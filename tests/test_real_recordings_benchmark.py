"""The benchmark of real recordings alters audio as it says, splits it cleanly, and counts the right things."""

import json

import numpy as np
import pytest

import alterations
from alterations import seeded
from corpus import RATE
from halves import HALVES, Half
from measures import as_digits, count_loops, longest_run
from parakeet_cpp import _native
from variants import ABLATIONS, parse_policy


def tone(hertz, seconds=1.0):
    return (0.1 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)).astype(np.float32)


def decibels(sound, reference):
    return 20 * np.log10(sound.std() / reference.std())


CLIPS = [tone(440), tone(700, 1.5)]
ALTERATIONS = alterations.alterations([tone(1000, 0.7)])


@pytest.mark.parametrize("name", ALTERATIONS)
def test_an_alteration_changes_every_clip_and_alike_on_each_run(name):
    first, again = (ALTERATIONS[name](CLIPS, seeded(name)) for _ in range(2))
    for clip, altered, repeated in zip(CLIPS, first, again, strict=True):
        assert altered.dtype == np.float32
        assert np.array_equal(altered, repeated)
        assert not np.array_equal(altered, clip)
        assert len(altered) >= len(clip) + RATE if name == "pauses" else len(altered) == len(clip)


@pytest.mark.parametrize("name", ["music", "noise"])
def test_a_bed_is_ten_decibels_down(name):
    speech = np.concatenate(CLIPS)
    assert decibels(np.concatenate(ALTERATIONS[name](CLIPS, seeded())) - speech, speech) == pytest.approx(-10, abs=0.1)


@pytest.mark.parametrize("codec", alterations.TELEPHONE_CODECS)
def test_a_telephone_passes_only_its_band(codec):
    low, high = tone(700), tone(6000)
    assert abs(decibels(alterations.through_codec(low, *codec), low)) < 3
    assert decibels(alterations.through_codec(high, *codec), high) < -20


def test_crosstalk_takes_turns():
    first, second = alterations.crosstalk(CLIPS, seeded())
    assert np.array_equal(first[:, 0], CLIPS[0])
    assert np.array_equal(second[:, 1], CLIPS[1])
    assert -31 < decibels(first[:, 1], first[:, 0]) < -10


def test_the_halves_share_no_speaker_or_piece_and_leave_none_out(tmp_path):
    manifests = {
        "librispeech": [(f"{number}.flac", "en", number % 5) for number in range(17)],
        "fleurs": [(f"{number}.ogg", code, None) for number, code in enumerate(["de", "de", "en", "es", "fr", "fr"])],
        "longform": [("fleurs-en.mp3", "en", None), ("fleurs-de.mp3", "de", None), ("address.wma", "en", None)],
        "film": [("film.flac", "en", None)],
    }
    for name, rows in manifests.items():
        (tmp_path / name).mkdir()
        lines = (json.dumps({"audio_filepath": f, "text": "a", "lang": code, "speaker": s}) for f, code, s in rows)
        (tmp_path / name / "manifest.jsonl").write_text("\n".join(lines))
    files = {
        "digits": [f"{digit}_{speaker}_0.wav" for digit in range(3) for speaker in "abc"],
        "not-speech": ["celesta.ogg", "jazz.ogg", "strings.ogg", "whales.ogg", "busy.wav", "ringing.wav"],
    }
    for folder, names in files.items():
        (tmp_path / folder).mkdir()
        for name in names:
            (tmp_path / folder / name).touch()

    def sources(half):
        fleurs = half.clips("fleurs") + [file for file in half.whole_files() if "fleurs" in file.path.name]
        return [
            {clip.speaker for clip in half.clips("librispeech")},
            {clip.path if clip.language == "fr" else clip.language for clip in fleurs},
            {file.path for file in half.whole_files()},
            {digit.path.stem.split("_")[1] for digit in half.digits()},
            {sound.path for sound in half.not_speech() + half.music()},
        ]

    for tune, report, count in zip(*(sources(Half(tmp_path, name)) for name in HALVES), [5, 5, 4, 3, 6], strict=True):
        assert tune
        assert report
        assert not tune & report
        assert len(tune | report) == count


def test_loops_runs_and_digits_are_counted():
    assert count_loops("So " + "the other thing is that, " * 12 + "we left") == 1
    assert count_loops("No, no, no. I said that that was so.") == 0
    assert longest_run("They have trouvé the moyen", {"they", "have", "the"}) == 2
    assert as_digits("Four-oh 72, five Nein.") == "4 0 7 2 5 nein"


@pytest.mark.parametrize("name", ABLATIONS)
def test_an_ablation_names_values_of_the_policy(name):
    changes = parse_policy(ABLATIONS[name])
    assert changes
    _native.Policy(changes)  # Raises for an unknown name.
