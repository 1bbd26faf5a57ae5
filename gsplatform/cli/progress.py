"""A progress bar on a terminal, and a line for each cycle in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from gsplatform.cli.output import printable
from gsplatform.programme import retraining


@contextmanager
def progress_bar() -> Iterator[retraining.Progress]:
    """Lend a function that shows a run's progress on standard error."""
    console = Console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task, stages = bar.add_task("", total=1), set[str]()

        def show(doing: str, done: float) -> None:
            bar.update(task, description=printable(doing), completed=done)
            if not console.is_terminal and (stage := doing.rpartition(":")[0] or doing) not in stages:
                stages.add(stage)
                console.out(f"[{done:4.0%}] {printable(stage)}", highlight=False)

        yield show
