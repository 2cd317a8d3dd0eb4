"""The line on the terminal that shows how far a command has come."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from noisyvote_hw.progress import Phase, listening

_REFRESHES_PER_S = 5


class _Line:
    """The outermost phase as a bar, and the innermost beside it once that has lasted from one refresh to the next."""

    def __init__(self) -> None:
        self._phases: tuple[Phase, ...] = ()
        self._began, self._last_title = monotonic(), ""

    def hear(self, phases: tuple[Phase, ...]) -> None:
        self._phases = phases

    def render(self) -> Table:
        line = Table.grid(padding=(0, 1))
        if phases := self._phases:
            whole, part = phases[0], phases[-1]
            shows_part = len(phases) > 1 and part.title == self._last_title
            self._last_title = part.title
            bar = ProgressBar(total=1, completed=whole.share or 0, width=24, pulse=whole.share is None)
            elapsed = timedelta(seconds=int(monotonic() - self._began))
            words = f"{_percent(whole)} {elapsed}"
            if shows_part:
                words += f"  {part.title} {_percent(part)}"
            line.add_row(Text(whole.title), bar, Text(words, no_wrap=True))
        return line


def _percent(phase: Phase) -> str:
    return "" if phase.share is None else f"{int(100 * phase.share):3}%"


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the phases of the work that is done inside, on a terminal only. The line is erased at the end."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield
        return
    line = _Line()
    with (
        Live(console=console, transient=True, get_renderable=line.render, refresh_per_second=_REFRESHES_PER_S),
        listening(line.hear),
    ):
        yield
