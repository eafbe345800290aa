import pytest

from parakeet_cpp import HotwordWarning, TextError
from parakeet_cpp.hotwords import read_hotwords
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


@pytest.mark.parametrize("line", ["etcd,2", "etcd, 1.5", "EC2;1,5", '"Acme, Inc.",2', "etcd, Helm, Argo", "a;b;c"])
def test_columns_are_not_taken_for_one_phrase(tmp_path, line):
    with pytest.raises(TextError, match=r"names: line 2: .* looks like several columns"):
        read(tmp_path, f"Kubernetes\n{line}")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_not_misread(tmp_path, encoding):
    with pytest.raises(TextError, match=r"names: line 1 .*UTF-8"):
        read(tmp_path, "Kubernetes\netcd\n", encoding)
