"""Sees to it that a conversion that is stopped does not leave its large, hidden partial file behind."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from filelock import FileLock

from parakeet_cpp.base.files import replacing
from parakeet_cpp.errors import error_context

# Narrower than PARTIAL_PATTERN, because the folder is the user's.
_OUR_PARTIALS = f".*.{'[0-9a-f]' * 12}.partial"
_TERMINATING_SIGNALS = [number for number in signal.Signals if number.name in {"SIGTERM", "SIGHUP", "SIGQUIT"}]


@contextmanager
def replacing_model(path: Path) -> Iterator[Path]:
    """Like `replacing`, but a signal removes the partial file, and a lock shows that it is in use."""
    # The guards must last through the sync and the renaming.
    with ExitStack() as guards, replacing(path) as partial:
        guards.enter_context(_removing_on_termination(partial))
        guards.callback(_remove, partial)
        with error_context(path):
            guards.enter_context(FileLock(_lock_of(partial)))
            partial.touch()
        yield partial


def remove_abandoned(folder: Path) -> None:
    """Delete the partial files whose writers were killed, or lost power."""
    for partial in folder.glob(_OUR_PARTIALS):
        with suppress(OSError):  # It is in use, or another user's.
            with FileLock(_lock_of(partial), blocking=False):
                partial.unlink(missing_ok=True)
            _remove(partial)


def _lock_of(partial: Path) -> Path:
    return partial.with_suffix(".lock")


def _remove(partial: Path) -> None:
    for path in (partial, _lock_of(partial)):
        with suppress(OSError):
            path.unlink()


@contextmanager
def _removing_on_termination(partial: Path) -> Iterator[None]:
    """Take over only signals that would end the process at once, and let them end it afterwards."""

    def terminate(number: int, _frame: object) -> NoReturn:
        _remove(partial)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        raise SystemExit(128 + number)  # A container's first process survives that.

    with ExitStack() as handlers:
        for number in _TERMINATING_SIGNALS:
            if threading.current_thread() is threading.main_thread() and signal.getsignal(number) == signal.SIG_DFL:
                handlers.callback(signal.signal, number, signal.signal(number, terminate))
        yield
