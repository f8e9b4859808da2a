"""Messages and progress bars. They go to standard error, and users' text stays text."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

_PLAIN = {"markup": False, "emoji": False, "highlight": False, "soft_wrap": True}
output = Console(**_PLAIN)  # type: ignore[arg-type]
messages = Console(stderr=True, **_PLAIN)  # type: ignore[arg-type]


def show_error(message: str) -> None:
    messages.print(f"Error: {message}", style="red")


class _MessageHandler(logging.Handler):
    """Says each thing once, though a reader's warning is also among the notes of a study."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) in self.said:
            return
        self.said.add(text)
        if record.levelno >= logging.WARNING:
            messages.print(f"Warning: {text}", style="yellow")
        else:
            messages.print(text)


@contextmanager
def showing_messages() -> Iterator[None]:
    """Print what the library logs while a command runs."""
    logger, handler = logging.getLogger("eigendecode"), _MessageHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float, float], None]]:
    """Yield a function of (done, total) that draws a bar with the time left."""
    from rich import progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=messages,
        refresh_per_second=2,
        speed_estimate_period=600,
        redirect_stdout=False,
    ) as bars:
        task = bars.add_task(description, total=None, visible=False)
        yield lambda done, total: bars.update(task, completed=done, total=total, visible=True)
