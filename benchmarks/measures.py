"""The parts of real_recordings.py. Each gives one row of its table, and its docstring is that table's caption."""

import math
import re
import statistics
from itertools import groupby

from rapidfuzz.distance import LCSseq

from corpus import CLIP_SETS, RATE, Score, compare, plain, read_set, score
from halves import LACKED_BY_V3
from parakeet_cpp.audio.samples import Floats
from takes import Material, Take
from variants import Variant

type Row = dict[str, str]

LONGEST_CLIP_SECONDS = 30
DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def count_loops(text: str) -> int:
    """Count the places where up to eight words come four times or more in a row."""
    return len(re.findall(r"(?<!\S)((?:\S+ ){1,8}?)\1{3,}", " ".join(plain(text).split()) + " "))


def longest_run(text: str, vocabulary: set[str]) -> int:
    """Count the most words in a row that are in a vocabulary."""
    runs = groupby(plain(text).split(), vocabulary.__contains__)
    return max((len(list(run)) for inside, run in runs if inside), default=0)


def as_digits(text: str) -> str:
    """Write each digit as a numeral of its own, and keep other words."""
    numerals = {name: str(digit) for digit, name in enumerate(DIGIT_NAMES)} | {"oh": "0"}
    return " ".join(numerals.get(word, word) for word in re.findall(r"\d|[^\W\d]+", text.lower()))


def _share(hits: list[bool]) -> str:
    return f"{100 * sum(hits) / len(hits):.1f} ({sum(hits)} of {len(hits)})"


def _total(takes: list[Take], texts: list[str]) -> Score:
    return sum((score(take.clips, text) for take, text in zip(takes, texts, strict=True)), Score())


def clips(material: Material, variant: Variant) -> Row:
    """Clips of up to 30 s: word errors in percent, and in brackets the points more than a single pass."""
    row = {}
    for name, takes in (material.as_recorded | material.altered | {"cuts": material.cuts()}).items():
        pairs = (pair for take in takes for pair in zip(take.clips, take.pieces, strict=True))
        short = [Take([clip], [piece]) for clip, piece in pairs if len(piece) <= LONGEST_CLIP_SECONDS * RATE]
        audio = [take.joined() for take in short]
        ours, single = (_total(short, variant.texts(audio, single_pass=flag)).percent for flag in (False, True))
        row[name] = f"{ours:.2f} ({ours - single:+.2f})"
    return row


def joined(material: Material, variant: Variant) -> Row:
    """Joined clips: word errors in percent, the points more than a single pass on each, and the longest dropped run."""
    row = {}
    for name, takes in (material.as_recorded | material.altered).items():
        ours = _total(takes, variant.texts([take.joined() for take in takes]))
        apart = _total(takes, [" ".join(variant.texts(take.pieces, single_pass=True)) for take in takes])
        row[name] = f"{ours.percent:.2f} ({ours.percent - apart.percent:+.2f}), {ours.longest_drop}"
    files = material.whole_files()
    whole = _total(files, variant.texts([file.joined() for file in files]))
    return row | {"whole files": f"{whole.percent:.2f}, {whole.longest_drop}"}


def not_speech(material: Material, variant: Variant, *, stream: bool = False) -> Row:
    """Pieces of 4 to 13 s of music, animals and tones: the percentage that give words."""
    pieces = material.not_speech()
    hits = {name: [bool(text) for text in variant.texts(audio, stream=stream)] for name, audio in pieces.items()}
    return {name: _share(some) for name, some in ({"all": sum(hits.values(), [])} | hits).items()}  # noqa: RUF017


def found(material: Material, variant: Variant) -> Row:
    """Words found: those inside a conversation's marked turns, and those of the song's lyrics."""
    row = {}
    for recording in material.some(material.half.conversations()):
        lines = map(str.split, recording.path.with_suffix(".rttm").read_text(encoding="utf-8").splitlines())
        turns = [(float(fields[3]), float(fields[3]) + float(fields[4])) for fields in lines]
        words = variant.transcribe([recording.samples])[0].words
        inside = sum(any(start <= word.end and word.start <= end for start, end in turns) for word in words)
        row[recording.path.stem] = str(inside)
    audio, lyrics = material.song()
    sung, heard = plain(lyrics).split(), plain(variant.texts([audio])[0]).split()
    return row | {"song": f"{LCSseq.similarity(sung, heard)} of {len(sung)}"}


def digits(material: Material, variant: Variant) -> Row:
    """Seven digits with pauses of 1 to 4 s, and digits alone: the percentage right. Extra words count against it."""

    def scores(numbers: list[tuple[Floats, str]]) -> list[Score]:
        texts = variant.texts([audio for audio, _ in numbers])
        return [compare(said, as_digits(text)) for (_, said), text in zip(numbers, texts, strict=True)]

    slow = scores(material.slow_digits())
    alone = scores([(digit.samples, digit.path.name[0]) for digit in material.some(material.half.digits())])
    return {
        "digits with pauses": f"{100 - sum(slow, Score()).percent:.1f}",
        "whole numbers": _share([not number.errors for number in slow]),
        "alone": _share([not digit.errors for digit in alone]),
    }


def french(material: Material, variant: Variant) -> Row:
    """French over music: the percentage of recordings with two English words in a row, and the longest such run."""
    references = [clip for name in CLIP_SETS for clip in read_set(material.half.speech, name)]
    english, french = (
        {word for clip in references if clip.language == code for word in plain(clip.text).split()}
        for code in ("en", "fr")
    )
    row = {}
    for decibels in (-20, -10, -5):
        runs = [longest_run(text, english - french) for text in variant.texts(material.french(decibels))]
        row[f"music at {decibels} dB"] = f"{_share([run > 1 for run in runs])}, {max(runs)}"
    return row


def language(material: Material, variant: Variant) -> Row:
    """The percentage of recordings whose language is reported rightly."""
    sentences = [sentence for sentence in material.half.sentences() if sentence.speaker not in LACKED_BY_V3]
    sets = {
        "fleurs": [(clip.samples, clip.language) for take in material.as_recorded["fleurs"] for clip in take.clips],
        "sentences": [(sentence.samples, sentence.speaker) for sentence in material.some(sentences)],
    }
    row = {}
    for name, cases in sets.items():
        codes = [(result.language or "").partition("-")[0] for result in variant.transcribe([a for a, _ in cases])]
        row[name] = _share([code == spoken for code, (_, spoken) in zip(codes, cases, strict=True)])
    return row


def not_speech_streams(material: Material, variant: Variant) -> Row:
    """Streams of 4 to 13 s of music, animals and tones: the percentage that give words."""
    return not_speech(material, variant, stream=True)


def streams(material: Material, variant: Variant) -> Row:
    """Streams: word errors in percent, the points more than the same audio as a file, and the number of loops."""
    altered = {name: material.altered[name] for name in ("music", "reverberation")}
    row = {}
    for name, takes in ({"as recorded": material.passages("streams")} | altered).items():
        audio = [take.joined() for take in takes]
        texts = variant.texts(audio, stream=True)
        live, file = _total(takes, texts).percent, _total(takes, variant.texts(audio)).percent
        row[name] = f"{live:.2f} ({live - file:+.2f}), {sum(map(count_loops, texts))}"
    return row


def turns(material: Material, variant: Variant) -> Row:
    """From a turn's last word to its `eou`: the median in seconds of audio, and the turns that got none."""
    row = {}
    for name, decibels in (("quiet", None), ("music at -20 dB", -20)):
        delays = [
            next((time - word["end"] for time in variant.ends_of_turns(audio) if time > word["start"]), math.inf)
            for audio, word in material.turns(decibels)
        ]
        row[name] = f"{statistics.median(delays):.2f}, {delays.count(math.inf)} of {len(delays)}"
    return row


FILE_PARTS = (clips, joined, not_speech, found, digits, french, language)
STREAM_PARTS = (not_speech_streams, streams, turns)
