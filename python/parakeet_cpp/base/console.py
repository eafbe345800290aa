"""Messages and progress bars on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def complain(kind: str, message: object) -> None:
    """Print one line on stderr. Names of files may hold anything, so control characters are spelt out."""
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(message))
    import click  # The library starts without it.

    click.echo(f"{kind}: {text}", err=True)


class Bar:
    """Does nothing where there is no terminal to draw on."""

    def __init__(self, display: Progress | None, title: str) -> None:
        self._display = display
        if display:
            self._task = display.add_task(title, total=None)

    def restart(self, title: str) -> None:
        """Begin another piece of work."""
        if self._display:
            self._display.remove_task(self._task)
            self._task = self._display.add_task("".join(filter(str.isprintable, title)), total=None)

    def update(self, done: float, total: float | None) -> None:
        """Show the work done. The total is None while unknown."""
        if self._display:
            self._display.update(self._task, completed=done, total=total)


@contextmanager
def progress_bar(title: str, *, wanted: bool = True) -> Iterator[Bar]:
    """Show a bar with the time left, and clear it afterwards."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield Bar(None, title)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        yield Bar(display, title)
