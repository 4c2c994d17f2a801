"""What the commands read: the model, and rows by flags that are declared once for all."""

import inspect
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pilzwald.cli.options import Query, TableName, Where
from pilzwald.cli.output import say

if TYPE_CHECKING:
    from pilzwald.api.model import Model

FLAGS = {
    "table": TableName,
    "query": Query,
    "where": Where,
    "decimal": Annotated[str | None, Option(help='"." or ",", where a number such as 1,234 could be read either way.')],
    "date_order": Annotated[str | None, Option(help="dmy, mdy or ymd, where a date such as 03/04/2026 is ambiguous.")],
    "century": Annotated[
        int | None, Option(metavar="YEAR", help="The earliest year that two digits can mean, such as 1930.")
    ],
    "encoding": Annotated[str | None, Option(help="The encoding of a text file that is not UTF-8, such as cp1250.")],
}


def load(path: Path) -> "Model":
    from pilzwald.api import model  # Only now, so that --help starts without NumPy.

    return model.load(path)


def reads_rows(command: Callable[..., None], more: Mapping[str, Any] | None = None) -> Callable[..., None]:
    """Puts the flags, after any `more`, in the place of a command's `**reading`. typer finds them in the signature."""
    *own, _ = inspect.signature(command).parameters.values()
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in {**(more or {}), **FLAGS}.items()
    ]
    command.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    return command


@contextmanager
def passes_shown(wanted: bool = True) -> Iterator[Callable[[str, int], None]]:
    """On a terminal, a line for each step with its count and its time, all gone at the end.

    Elsewhere, as in a log, only training's passes get a line.
    """
    started: list[str] = []

    def is_new(doing: str) -> bool:
        if new := started[-1:] != [doing]:
            started.append(doing)
        return new

    if not wanted or not sys.stderr.isatty():
        yield lambda doing, _: say(f"{doing}.") if is_new(doing) and doing.startswith("Pass ") else None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    lock = threading.Lock()
    columns = SpinnerColumn(finished_text="✓"), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as lines:

        def show(doing: str, count: int) -> None:
            with lock:  # Trees report from several threads.
                if is_new(doing):
                    for earlier in lines.task_ids[-1:]:
                        lines.update(earlier, completed=1)
                    lines.add_task(doing, total=1)
                lines.update(lines.task_ids[-1], description=f"{doing}: {count:,}" if count else doing)

        yield show
