"""Hotwords, language and beam search on tiny models."""

import itertools
import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import reference
from media import wav
from parakeet_cpp import HotwordWarning, Model, OptionError, TextError
from parakeet_cpp.cli import commands
from parakeet_cpp.convert import convert
from parakeet_cpp.session.hotwords import read_hotwords
from test_model_files import rewritten
from tiny import PIECES, Tiny, babble, torch_zip
from tones import Language

AUDIO = babble(8)
HEADS = ["tdt", "rnnt", "ctc"]


@pytest.fixture(params=HEADS)
def each(gguf_of, request):
    return Model(gguf_of(Tiny(heads=(request.param,))))


@pytest.fixture
def scripted(tmp_path):
    """Make a CTC model whose frames have the given probabilities, and its audio."""

    def make(frames):
        tiny, audio = Tiny(heads=("ctc",)), babble(0.08 * len(frames))
        logits = np.full((len(frames), len(PIECES) + 1), -30.0)
        for row, frame in zip(logits, frames, strict=True):
            for piece, probability in frame.items():
                row[PIECES.index(piece) if piece else -1] = np.log(probability)
        encoded = np.c_[reference.encode(tiny, audio), np.ones(len(frames))]
        solution = np.linalg.lstsq(encoded, logits, rcond=None)[0].astype(np.float32)
        head = {f"{tiny.ctc_name}.weight": solution[:-1].T[:, :, None].copy(), f"{tiny.ctc_name}.bias": solution[-1]}
        archive = tiny.save_nemo(tmp_path / "a.nemo", weights=torch_zip(tiny.weights | head))
        model = Model(convert(archive, tmp_path / "a.gguf", "f32"))
        return lambda **options: model.transcribe(audio, single_pass=True, **options)

    return make


def spoken(text, doubts=()):
    """A frame for each character. `doubts` maps a place to a less likely character."""
    frames = [{character.replace(" ", "▁"): 1} for character in text]
    for place, (other, probability) in dict(doubts).items():
        frames[place] = {text[place].replace(" ", "▁"): 1 - probability, other: probability}
    return frames


def test_a_hotword_wins_a_near_miss_and_keeps_its_spelling(scripted):
    hear = scripted(spoken("a brawn fox.", {4: ("o", 0.05)}))
    assert hear().text == hear(hotwords=[]).text == hear(hotwords={"brown": 0}).text == "a brawn fox."
    for beam_size in (1, 4):
        result = hear(hotwords=["BROWN", "Fox"], beam_size=beam_size)
        assert [word.text for word in result.words] == result.text.split() == ["a", "BROWN", "Fox."]


def test_half_a_hotword_earns_nothing(scripted):
    hear = scripted(spoken("a brawn fox", {4: ("o", 0.3)}))
    assert hear(hotwords=["brownie", "brow", "rown", "brown dog"]).text == "a brawn fox"


@pytest.mark.parametrize("noise", ["ok", "ok▁ok"])
def test_a_hotword_makes_no_words_of_noise(scripted, noise):
    hear = scripted([{"": 0.6, piece: 0.4} for piece in noise])
    assert hear(hotwords=["ok"]).text == hear(hotwords=["ok"], beam_size=4).text == ""


def test_a_pause_ends_a_match(scripted):
    start, end = spoken("a big "), spoken("dag", {1: ("o", 0.05)})
    assert scripted([*start, *[{"": 1}] * 5, *end])(hotwords=["big dog"]).text == "a big dog"
    assert scripted([*start, *[{"": 1}] * 20, *end])(hotwords=["big dog"]).text == "a big dag"


def test_a_weight_buys_a_less_likely_hypothesis(scripted):
    hear = scripted(spoken("a brawn", {4: ("o", 1e-4)}))
    assert hear(hotwords=["brown"]).text == "a brawn"
    assert hear(hotwords={"brown": 4}).text == "a brown"


@pytest.mark.parametrize(
    ("heard", "hotwords", "written"),
    [
        ("a b a b c.", ["A B C"], "a b A B C."),
        ("new york city", ["New York", "NEW YORK CITY", "York"], "NEW YORK CITY"),
        ("a b c", ["A B", "B C"], "A B c"),
        ("ana maria's", ["Ana-Maria"], "Ana-Maria's"),
        ("don don't don's", ["Don", "T", "S"], "Don don't Don's"),
        ("l'italie", ["Italie"], "l'Italie"),
        ("x-ray-x", ["X", "RAY"], "X-RAY-X"),
        ("the u.s.", ["U.S."], "the U.S."),
        ("qué más", ["QUE\u0301\u00a0 Ma\u0301s\u200b"], "QUÉ Más"),
    ],
)
def test_hits_are_written_as_the_user_wrote_them(scripted, heard, hotwords, written):
    assert scripted(spoken(heard))(hotwords=hotwords).text == written


@pytest.mark.parametrize("beam_size", [1, 4])
@pytest.mark.parametrize(
    ("hotword", "plain", "said"),
    [
        (".NET", "net", "dot net"),
        ("A*", "a", "a star"),
        ("@home", "home", "at home"),
        (".com", "com", "dot com"),
        ("ADO.NET", "net", "ado dot net"),
        ("R&D", "r", "r and d"),
    ],
)
def test_a_symbol_is_written_only_where_it_is_said(scripted, hotword, plain, said, beam_size):
    hear = scripted(spoken(f"{plain} is {said}, {plain}."))
    assert hear(hotwords=[hotword], beam_size=beam_size).text == f"{plain} is {hotword}, {plain}."


@pytest.mark.parametrize(
    ("heard", "written"), [("go dot net.", "go .NET."), ("go.net", "go.NET"), ("go. net", "go. net")]
)
def test_a_full_stop_is_not_a_hotwords_dot(scripted, heard, written):
    assert scripted(spoken(heard))(hotwords=[".NET"]).text == written


def test_symbols_in_files_and_streams(tmp_path):
    language = Language(tmp_path, ["▁c", "▁sharp", "▁plus", "▁dot", "▁net"])
    audio = language.say(["▁" + word for word in ["c", "net", "c", "sharp", "c", "plus", "plus", "dot", "net", "c"]])
    model, hotwords = Model(language.gguf), ["C#", "C++", ".NET"]
    stream = model.stream(hotwords=hotwords)
    updates = [*map(stream.accept, np.array_split(audio, 30)), stream.finish()]
    assert model.transcribe(audio, hotwords=hotwords).text == "c net C# C++ .NET c"
    assert "".join(update.text for update in updates) == "c net C# C++ .NET c"


def test_the_plain_word_under_a_symbol_earns_no_bonus(scripted):
    assert scripted(spoken("a nut", {3: ("e", 0.3)}))(hotwords=[".NET"]).text == "a nut"


def test_a_hotword_appears_in_every_view(each):
    hotword = Counter(re.findall("[a-z]+(?:'[a-z]+)*", each.transcribe(AUDIO).text)).most_common(1)[0][0].upper()
    options = {"hotwords": {hotword: 3}}
    whole = each.transcribe(AUDIO, **options)
    assert hotword in whole.text
    assert next(each.transcribe_many([AUDIO, AUDIO], **options)) == whole
    assert list(each.iter_segments(AUDIO, **options)) == whole.segments
    stream = each.stream(**options)
    assert any(hotword in word.text for word in stream.accept(AUDIO).words + stream.finish().words)
    assert each.transcribe(np.zeros(32000), **options).text == ""


def test_absent_hotwords_change_nothing(each):
    absent = [f"{first}{second}zoxquickbrown" for first, second in itertools.product("abcdefghik", repeat=2)]
    assert each.transcribe(AUDIO, hotwords=absent) == each.transcribe(AUDIO)


def test_what_cannot_be_spelt_is_named(model):
    with pytest.warns(HotwordWarning, match="cannot spell the hotwords '東京', '...'$"):
        assert model.transcribe(AUDIO, hotwords=["東京", "...", " "]) == model.transcribe(AUDIO)


def test_hotwords_in_any_container(model):
    expected = model.transcribe(AUDIO, hotwords=["The", "A"])
    assert expected != model.transcribe(AUDIO) == model.transcribe(AUDIO, hotwords=None)
    for hotwords in (np.array(["The", "A"]), iter(["The", "A"])):
        assert model.transcribe(AUDIO, hotwords=hotwords) == expected


@pytest.mark.parametrize("hotwords", [3, [3], {"a": "b"}, {"a": -1}, {"a": float("nan")}, ["a" * 201]])
def test_bad_hotwords(model, hotwords):
    with pytest.raises(OptionError, match="hotword"):
        model.transcribe(AUDIO, hotwords=hotwords)


def test_a_file_of_hotwords_as_people_save_it(tmp_path):
    path = tmp_path / "names"
    path.write_bytes("\ufeff# People\r\n  Jean  Luc \r\n\r\nfox:2\rdog | 1,5\nmás\t3\n9:30\nRe: Zero\nEC2:3".encode())
    assert read_hotwords(path) == {"Jean Luc": 1, "fox": 2, "dog": 1.5, "más": 3, "9:30": 1, "Re: Zero": 1, "EC2": 3}
    for line, cause in [
        (b"dog|much", "not a number"),
        (b"dog:900", "outside"),
        (b"m\xe1s", "not UTF-8"),
        (b":2", "no hot"),
    ]:
        path.write_bytes(b"fox\n\n" + line)
        with pytest.raises(TextError, match=f"names: line 3.*{cause}"):
            read_hotwords(path)


def test_a_beam_adds_up_the_paths_of_a_text(scripted):
    hear = scripted([{"a": 1}, {"": 0.6, "b": 0.4}, {"": 0.6, "b": 0.4}])
    assert (hear().text, hear().alternatives) == ("a", [])
    hypotheses = hear(beam_size=2).alternatives
    assert [(hypothesis.text, np.exp(hypothesis.score)) for hypothesis in hypotheses] == [
        ("ab", pytest.approx(0.64, abs=0.01)),
        ("a", pytest.approx(0.36, abs=0.01)),
    ]


def test_a_beam_is_never_empty_where_greedy_is_not(scripted):
    hear = scripted([{"a": 0.36, "b": 0.3, "": 0.34}, {"": 0.97, "c": 0.03}])
    assert all(hypothesis.text for hypothesis in hear(beam_size=4).alternatives)
    assert scripted([{"": 0.9, "a": 0.1}])(beam_size=4).text == ""


@pytest.mark.parametrize("head", ["tdt", "rnnt"])
def test_nor_is_a_transducers_beam_that_finds_silence_likelier(gguf_of, head):
    model = Model(gguf_of(Tiny(heads=(head,), blank_bias=4)), threads=1)
    clips = [babble(1.5, seed) for seed in range(100)]
    spoken = [clip for clip in clips if model.transcribe(clip).text]
    assert len(spoken) > 10
    assert all(result.text for result in model.transcribe_many(spoken, beam_size=2))


@pytest.mark.parametrize("seconds", [3, 90])
@pytest.mark.parametrize("single_pass", [False, True])
def test_the_n_best_list(each, seconds, single_pass):
    audio = babble(seconds)
    result = each.transcribe(audio, beam_size=4, single_pass=single_pass)
    texts, scores = zip(*((hypothesis.text, hypothesis.score) for hypothesis in result.alternatives), strict=True)
    assert texts[0] == result.text
    assert 1 < len(set(texts)) == len(texts) <= 4
    assert list(scores) == sorted(scores, reverse=True)
    assert scores[0] < 0
    assert list(each.transcribe_many([AUDIO, audio], beam_size=4, single_pass=single_pass))[1] == result


@pytest.mark.parametrize("beam_size", [0, 65, 1.5, "4"])
def test_a_bad_beam_size(model, beam_size):
    with pytest.raises(OptionError, match="beam_size is"):
        model.transcribe(AUDIO, beam_size=beam_size)


@pytest.fixture(params=HEADS)
def bilingual(gguf_of, tmp_path, request):
    pieces = [*"abcdefghijklmnopąćęłńóśźż", *"абвгдежзийклмъыэ", "▁a", "▁b", "▁б", "▁д", "▁Ж", "▁Ż", "▁ö", *"0123,.?€"]  # noqa: RUF001
    keys = {"parakeet.tokenizer.pieces": list(np.random.default_rng(0).permutation(np.array(pieces, object)))}
    return Model(rewritten(gguf_of(replace(Tiny(), heads=(request.param,))), tmp_path / "two.gguf", keys))


@pytest.mark.parametrize("beam_size", [1, 3])
def test_a_language_keeps_to_its_alphabet(bilingual, beam_size):
    cyrillic, audio = re.compile("[\u0400-\u04ff]"), babble(40)
    free = bilingual.transcribe(audio, beam_size=beam_size)
    assert (free.language, bool(cyrillic.search(free.text))) == (None, True)
    polish = bilingual.transcribe(audio, language="pl", beam_size=beam_size)
    assert (polish.language, cyrillic.search(polish.text), "ö" in polish.text) == ("pl", None, False)
    assert re.search(r"\d", polish.text)
    assert re.search("[,.?]", polish.text)
    assert not re.search("[a-zż]", bilingual.transcribe(audio, language="ru", beam_size=beam_size).text.lower())
    assert not cyrillic.search(str(bilingual.stream(language="pl").accept(audio[:99999])))


def test_the_spellings_of_a_language(bilingual):
    for spelling in ("PL", "pl-PL", "pl_PL.UTF-8", "Polish", " polski ", "pol"):
        assert bilingual.transcribe(AUDIO[:9999], language=spelling).language == "pl"
    assert bilingual.transcribe(AUDIO, language="auto") == bilingual.transcribe(AUDIO)
    for spelling in ("de", "Klingon", "-"):
        with pytest.raises(OptionError, match=f"no language '{spelling}'; it has: bg, en, pl, ru$"):
            bilingual.transcribe(AUDIO, language=spelling)


def test_the_flags(gguf, model, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(babble(60)))
    (tmp_path / "NAMES.TXT").write_text("DOG:30\n")
    flags = [
        "--hotwords",
        "Fox:20,Qué",
        "--hotwords",
        str(tmp_path / "NAMES.TXT"),
        "--beam-size",
        "3",
        "--language",
        "en",
    ]
    result = CliRunner().invoke(
        commands, ["transcribe", "-m", str(gguf), "-f", "json", *flags, str(tmp_path / "a.wav")]
    )
    expected = model.transcribe(babble(60), hotwords={"Fox": 20, "Qué": 1, "DOG": 30}, beam_size=3, language="en")
    assert json.loads(result.stdout) == expected.to_dict()
