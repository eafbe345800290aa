import sys
import unicodedata
from random import Random
from urllib.parse import urlencode

import click
import pytest
from click.testing import CliRunner
from websockets.sync.client import connect

from media import wav
from parakeet_cpp import HotwordWarning, OptionError, TextError, _native
from parakeet_cpp.cli.common import search_options
from parakeet_cpp.session.hotwords import read_hotwords
from parakeet_cpp.session.options import Options
from serving import PATH, running
from tiny import babble

CALLS = {
    "transcribe": lambda model, **options: model.transcribe(babble(1), **options),
    "iter_segments": lambda model, **options: list(model.iter_segments(babble(1), **options)),
    "transcribe_many": lambda model, **options: list(model.transcribe_many([babble(1)], **options)),
    "stream": lambda model, **options: model.stream(**options),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_warning_points_at_the_callers_line(model, name):
    with pytest.warns(HotwordWarning) as caught:
        CALLS[name](model, hotwords=["東京"])
    assert [(item.filename, item.lineno) for item in caught] == [(__file__, CALLS[name].__code__.co_firstlineno)]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "names").write_text(text, encoding)
    return read_hotwords(tmp_path / "names")


@pytest.mark.parametrize(
    ("line", "phrase", "weight"),
    [
        ('"Acme, Inc."', "Acme, Inc.", 1),
        ('"São Paulo"\t"1,5"', "São Paulo", 1.5),
        ('"the ""Boss"""\t2', 'the "Boss"', 2),
        ('"Weird Al" Yankovic', '"Weird Al" Yankovic', 1),
        ("Acme, Inc.", "Acme, Inc.", 1),
        ("May 5, 2024", "May 5, 2024", 1),
        ("1,000,000", "1,000,000", 1),
        ('"Crosby, Stills, Nash"', "Crosby, Stills, Nash", 1),
        ("Crosby, Stills, Nash:2", "Crosby, Stills, Nash", 2),
    ],
)
def test_quotes_and_commas(tmp_path, line, phrase, weight):
    assert read(tmp_path, line) == {phrase: weight}


@pytest.mark.parametrize(
    "line",
    [
        "etcd,2",
        "etcd, 1.5",
        "EC2;1,5",
        '"Acme, Inc.",2',
        "etcd, Helm, Argo",
        "a;b;c",
        "etcd,Helm",
        "etcd,2,",
        "etcd\tnote\t2",
    ],
)
def test_columns_are_not_taken_for_one_phrase(tmp_path, line):
    with pytest.raises(TextError, match=r"names: line 2: .* looks like several columns"):
        read(tmp_path, f"Kubernetes\n{line}")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_not_misread(tmp_path, encoding):
    with pytest.raises(TextError, match=r"names: line 1 .*UTF-8"):
        read(tmp_path, "Kubernetes\netcd\n", encoding)


@pytest.fixture(scope="module")
def service(model):
    with running(model, max_streams=8) as service:
        yield service


@pytest.fixture
def interfaces(service, tmp_path, monkeypatch):
    """Each way to give a list, as a function from its text to the phrases that the engine gets."""
    seen, options = [], service.options

    async def spy(*arguments):
        seen.append((result := await options(*arguments)).hotwords)
        return result

    monkeypatch.setattr(service, "options", spy)

    def saved(text):
        (path := tmp_path / "names.csv").write_bytes(text.encode())
        return path

    def flag(*flags):
        command = click.command()(search_options(lambda hotwords, **_: seen.append(hotwords)))
        CliRunner().invoke(command, flags, catch_exceptions=False)
        return seen.pop()

    def field(text):
        service.http.post(PATH, files={"file": wav(babble(0.2))}, data={"hotwords": text}).raise_for_status()
        return seen.pop()

    def query(text):
        with connect(
            f"ws://127.0.0.1:{service.port}/v1/audio/stream?{urlencode({'hotwords': text})}", proxy=None
        ) as socket:
            socket.send('{"type": "finish"}')
            list(socket)
        return seen.pop()

    return {
        "string": lambda text: Options(hotwords=text).hotwords,
        "flag": lambda text: flag("--hotwords", text),
        "field": field,
        "query": query,
        "path": lambda text: Options(hotwords=saved(text)).hotwords,
        "file flag": lambda text: flag("--hotwords-file", str(saved(text))),
    }


def plain(*phrases):
    return dict.fromkeys(phrases, 1)


@pytest.mark.filterwarnings("ignore::parakeet_cpp.HotwordWarning")
@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("etcd,\r\nHelm:2,\r\n,\r\nArgo,,\r\n", {"etcd": 1, "Helm": 2, "Argo": 1}),
        ('\ufeffsep=;\n;etcd;\n;;\n;"Earth, Wind & Fire";\n', plain("etcd", "Earth, Wind & Fire")),
        ("\ufeff# Tools, old and new\retcd\t\t1,5\t\rHelm\t", {"etcd": 1.5, "Helm": 1}),
        ("etcd\nHelm\nEarth, Wind & Fire,", plain("etcd", "Helm", "Earth, Wind & Fire")),
        ("Acme, Inc.\n1,000,000\nMay 5, 2024", plain("Acme, Inc.", "1,000,000", "May 5, 2024")),
        ("```\n- etcd\n• Helm:2\n```", {"etcd": 1, "Helm": 2}),
        ("16:9\n2.39:1\n9:30\n12:30:45", plain("16:9", "2.39:1", "9:30", "12:30:45")),
        ("Psalm 23:1,\nPsalm 119:105\n1 John 4:8", plain("Psalm 23:1", "Psalm 119:105", "1 John 4:8")),
        ("ISO 9001:2015\nISO 639-1:2002|3", {"ISO 9001:2015": 1, "ISO 639-1:2002": 3}),
        ("IEC 62304:2006,\nEN 71-3:2019", plain("IEC 62304:2006", "EN 71-3:2019")),
        ("16:9:2\nPsalm 23:1|3\n4:3\t4", {"16:9": 2, "Psalm 23:1": 3, "4:3": 4}),
        ("Kubernetes:2\nGPT-4:10\nBoeing 747:3", {"Kubernetes": 2, "GPT-4": 10, "Boeing 747": 3}),
        (
            'Windows 11: 2\n"iOS 18":3\nPython 3.14:4\nF 1:1.5',
            {"Windows 11": 2, "iOS 18": 3, "Python 3.14": 4, "F 1": 1.5},
        ),
    ],
)
def test_a_list_means_the_same_in_every_interface(interfaces, text, phrases):
    assert {name: give(text) for name, give in interfaces.items()} == dict.fromkeys(interfaces, phrases)


@pytest.mark.filterwarnings("ignore::parakeet_cpp.HotwordWarning")
@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("a, b", plain("a", "b")),
        ("a; b;", plain("a", "b")),
        ("a, b\nc", plain("a", "b", "c")),
        ("東京、大阪", plain("東京", "大阪")),
        ("#metoo, 911, 16:9, etcd:2", plain("#metoo", "911", "16:9") | {"etcd": 2}),
        ('Acme, Inc., "Earth, Wind & Fire":2,a:1,5', {"Acme, Inc.": 1, "Earth, Wind & Fire": 2, "a": 1.5}),
        (" ", {}),
    ],
)
def test_commas_separate_the_phrases_of_a_string(interfaces, text, phrases):
    for name in ("string", "flag", "field", "query"):
        assert interfaces[name](text) == phrases, name


def test_repeated_fields_are_lists_of_their_own(interfaces):
    assert interfaces["field"](["a, b", "c", "d"]) == plain("a", "b", "c", "d")


@pytest.mark.parametrize("text", ["etcd,2\nHelm,3", "etcd;1,5\nHelm;2", "etcd,2\nHelm,\nArgo,"])
def test_a_pasted_column_of_weights_is_not_taken_for_phrases(text):
    with pytest.raises(OptionError, match="looks like several columns"):
        Options(hotwords=text)


def test_a_cell_of_two_lines_is_not_taken_for_two_phrases(tmp_path):
    with pytest.raises(TextError, match=r"line 2: .* no closing quote"):
        read(tmp_path, 'etcd\n"São\nPaulo"')


def test_the_items_of_a_list_are_not_parsed():
    assert Options(hotwords=["a, b", "etcd:2"]).hotwords == plain("a, b", "etcd:2")


def test_a_weight_is_kept_exactly_and_a_repeated_phrase_keeps_its_place(tmp_path):
    text = "a:5\nb:0.3333333333\na\u200b:1.1"
    for phrases in (Options(hotwords=text).hotwords, read(tmp_path, text)):
        assert list(phrases.items()) == [("a", 1.1), ("b", 0.3333333333)]


def engines_characters():
    """Its tables come from the Python that built it, whose Unicode may be older than this one's."""
    return [c for c in map(chr, range(sys.maxunicode + 1)) if c.isprintable() and _native.tidied(c)]


def test_weights_in_the_digits_of_any_script():
    weights = {digit: unicodedata.decimal(digit) for digit in engines_characters() if digit.isdecimal()}
    assert len(weights) >= 760  # In Unicode 16.
    assert Options(hotwords=",".join(f"x{digit}x:{digit}" for digit in weights)).hotwords == {
        f"x{digit}x": weight for digit, weight in weights.items()
    }


@pytest.mark.parametrize("hotwords", ["Vi\u00ea\u0323t", ["Vi\u00ea\u0323t"]])
def test_accents_are_composed_in_any_order(hotwords):
    assert Options(hotwords=hotwords).hotwords == plain("Vi\u1ec7t")


def test_composing_is_all_of_nfc():
    known = engines_characters()
    whole = [c for c in known if unicodedata.normalize("NFD", c) != c]
    accents = [c for c in known if unicodedata.combining(c)]
    random = Random(0)  # noqa: S311
    for character in whole:
        parts = [*unicodedata.normalize("NFD", character), *random.choices(accents, k=random.randrange(3))]
        for text in (character, "".join(parts), "".join(random.sample(parts, len(parts))), character + parts[-1]):
            assert _native.tidied(text) == unicodedata.normalize("NFC", text), ascii(text)


def test_an_invisible_character_keeps_no_accent_from_its_letter():
    assert Options(hotwords="e\u200b\u0301, \u00e9:2").hotwords == {"\u00e9": 2}


def test_a_long_file_is_read_whole_and_a_recording_is_refused(tmp_path):
    phrases = [f"n\u00e9e{number}" for number in range(30000)]
    assert read(tmp_path, "\n".join(phrases)) == plain(*phrases)
    (tmp_path / "names").write_bytes(wav(babble(9)))
    with pytest.raises(TextError, match="names: it is not UTF-8 text"):
        read_hotwords(tmp_path / "names")


@pytest.mark.parametrize("character", ["\udce9", "\0"])
def test_what_is_no_text_is_dropped_and_cuts_no_message_short(character):
    assert (
        Options(hotwords=f"a{character}b:2").hotwords == Options(hotwords={f"a{character}b": 2}).hotwords == {"ab": 2}
    )
    with pytest.raises(OptionError, match="hotword 'a\ufffdb' is 'much', not a number"):
        Options(hotwords=f"a{character}b|much")


@pytest.mark.parametrize("text", ['"' + "a" * 256_000 + '"', "1" * 256_000, "1" + ",000" * 64_000], ids=len)
def test_a_huge_phrase_is_refused(text):
    with pytest.raises(OptionError, match="longer than 200 characters"):
        Options(hotwords=text)
