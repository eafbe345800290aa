"""Checks of an argument's type, with errors that name it."""

import reprlib
from numbers import Real
from types import UnionType

import numpy as np

from parakeet_cpp.errors import OptionError

LARGEST_NUMBER = 2**30


def check_type(name: str, value: object, kind: type | UnionType, expected: str) -> None:
    """Refuse a value of another type. `expected` says `kind` in words."""
    if not isinstance(value, kind):
        raise _refusal(name, value, expected)


def check_flag(name: str, value: object) -> None:
    """Refuse what only seems true or false, such as the string "no"."""
    check_type(name, value, int | np.bool, "True or False")


def whole(name: str, value: float) -> int:
    """Return what C++ can take, which checks the range."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and abs(value) < LARGEST_NUMBER and value == int(value)):
        raise _refusal(name, value, "a small whole number")
    return int(value)


def _refusal(name: str, value: object, expected: str) -> OptionError:
    return OptionError(f"{name} is {' '.join(reprlib.repr(value).split())}, but must be {expected}")
