"""Shows a run as it goes: a live panel on a terminal, plain lines in a pipe. Both go to stderr."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from evolve.cli.common import cell, note
from evolve.core.text import one_line, printable
from evolve.reports.wording import PHASES, count

if TYPE_CHECKING:
    from evolve.loop.progress import Progress

_LINE = 300


class _Lines(logging.Handler):
    def __init__(self, write: Callable[[str], None]) -> None:
        super().__init__()
        self._write = write

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        warning = record.levelno >= logging.WARNING
        # A terminal that has gone away must not take the run with it.
        with suppress(OSError):
            self._write(f"Warning: {printable(message)}" if warning else one_line(message, _LINE))


@contextmanager
def display() -> Iterator[Callable[["Progress"], None]]:
    """Yields the function that takes the run's progress.

    Whatever else is printed meanwhile, by Ray or a user's proxy, goes to stderr too: stdout is for the result.
    """
    if not sys.stderr.isatty():
        with redirect_stdout(sys.stderr), _logging_to(note):
            yield _Milestones()
        return
    console = Console(stderr=True)
    with (
        Live(console=console, transient=True, auto_refresh=False) as live,
        redirect_stdout(sys.stderr),
        _logging_to(lambda line: console.print(Text(line, style="yellow" if line.startswith("Warning") else "dim"))),
    ):
        yield lambda progress: live.update(_panel(progress), refresh=True)


@contextmanager
def _logging_to(write: Callable[[str], None]) -> Iterator[None]:
    logger, handler = logging.getLogger("evolve"), _Lines(write)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _Milestones:
    """A line whenever the phase or the best candidate changes."""

    def __init__(self) -> None:
        self._best: dict[str, str] = {}
        self._phase = "baseline"

    def __call__(self, progress: "Progress") -> None:
        if progress.phase != self._phase:
            self._phase = progress.phase
            logging.getLogger("evolve").info(f"Phase: {progress.phase}, {PHASES[progress.phase]}.")
        if progress.best != self._best:
            news = [f"+ {title}" for idea, title in progress.best.items() if title != self._best.get(idea)]
            news += [f"- {title}" for idea, title in self._best.items() if idea not in progress.best]
            self._best = progress.best
            logging.getLogger("evolve").info(f"[{progress.executions}/{progress.budget}] {_best(progress, news)}")


def _best(progress: "Progress", ideas: list[str]) -> str:
    what = f"{progress.candidate} with {count(len(progress.best), 'idea')}" if progress.best else "the baseline"
    line = f"Best so far: {what}, estimated {progress.metric} {cell(progress.estimate)}. {'; '.join(ideas)}"
    return one_line(line, _LINE)


def _panel(progress: "Progress") -> Group:
    used = f"{progress.run}: {progress.executions} of {progress.budget} executions, {progress.busy} running"
    running = (f"  {one_line(line)}" for line in progress.running)
    latest = (f"  {idea.id:<5}{idea.status:<14}{one_line(idea.title)}" for idea in progress.latest)
    return Group(
        Text(),
        Text(used + (f", {progress.tokens:,} tokens" if progress.tokens else ""), style="bold"),
        ProgressBar(total=progress.budget, completed=progress.executions, width=60),
        Text(f"\nPhase: {progress.phase}, {PHASES[progress.phase]}."),
        *(Text(line, no_wrap=True, overflow="ellipsis") for line in running),
        Text(_best(progress, list(progress.best.values())[::-1])),
        *(Text(line, no_wrap=True, overflow="ellipsis") for line in latest),
    )
