"""`pilzwald train`."""

import contextlib
import inspect
import os
import shlex
import warnings
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pilzwald.cli.options import Data
from pilzwald.cli.output import check_output, say
from pilzwald.cli.reading import FLAGS, load, passes_shown, reads_rows
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Kind
from pilzwald.settings import METHOD_DEFAULTS, Settings, read_settings

_SETTINGS = {setting.name: setting for setting in fields(Settings)}


def train(
    data: Data,
    target: Annotated[str, Option("--target", "-t", help="The column that holds the classes or the numbers.")],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")] = Path("model.json"),
    id: Annotated[
        list[str] | None,
        Option(
            help="The column that says whom a row is about. Rows of one id are held back together.  [default: found]"
        ),
    ] = None,
    time: Annotated[
        str | None,
        Option(help="The column that says when a row was, to measure on the latest dates.  [default: found]"),
    ] = None,
    gap: Annotated[
        str | None, Option(help='The time between the latest dates and the rows that predict them, such as "28 days".')
    ] = None,
    no_id: Annotated[bool, Option("--no-id", help="Look for no id or copies, and hold back random rows.")] = False,
    no_time: Annotated[bool, Option("--no-time", help="Look for no time.")] = False,
    positive: Annotated[
        str | None, Option(help="The class that is sought.  [default: the yes of a yes/no pair, else the rarer of two]")
    ] = None,
    exposure: Annotated[
        str | None, Option(help="A column such as years insured. The target is the total over that many units.")
    ] = None,
    weight: Annotated[str | None, Option(help="A column of row weights.")] = None,
    validation: Annotated[
        str | None, Option(help="Rows to evaluate on and not learn from: a file, or a table or SELECT of the database.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option(help="Columns not to learn from, such as a or a,b. May be repeated.")
    ] = None,
    kind: Annotated[
        list[str] | None, Option(metavar="COLUMN=KIND", help=f"Read a column as {', '.join(Kind)}. May be repeated.")
    ] = None,
    monotone: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=1|-1", help=f"{_SETTINGS['monotone'].metadata['help']} May be repeated."),
    ] = None,
    settings: Annotated[Path | None, Option(help="A TOML or JSON file of settings. Flags overrule it.")] = None,
    **flags: Any,
) -> None:
    """Train a model on a table, and save it."""
    if "://" in data:  # Drivers use the system's allocator. With its own beside that, Arrow holds 100 MB more.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from pilzwald.api.train import train as train_model

    check_output(output, data, settings, validation)
    if (id and no_id) or (time and no_time):
        raise PilzwaldError("Give either --id or --no-id, and either --time or --no-time.")
    reading = {name: flags.pop(name) for name in FLAGS}
    if monotone:
        pairs = _pairs(monotone, "--monotone takes COLUMN=1 or COLUMN=-1")
        flags["monotone"] = {column: {"1": 1, "+1": 1, "-1": -1}.get(way, way) for column, way in pairs.items()}
    chosen = (read_settings(settings) if settings else {}) | {k: v for k, v in flags.items() if v is not None}
    Settings.of(chosen)  # So that no key of the file can pass for another argument.
    with passes_shown() as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Left out|Likely leak|Capped|Against the data")  # The summary says it.
        model = train_model(
            data,
            target,
            id=False if no_id else id or None,
            time=False if no_time else time,
            gap=gap,
            positive=positive,
            exposure=exposure,
            sample_weight=weight,
            validation=validation,
            drop=drop or (),
            kinds=_pairs(kind or [], "--kind takes COLUMN=KIND, such as zip=code"),
            progress=progress,
            **reading,
            **chosen,
        )
    lost = _cutoff_in(output)
    model.save(output)
    say(f"{model.summary()}\nSaved {output}.")
    if lost:
        say(
            f"The model that it replaces had a cut-off, chosen for {lost}. The new one has none, and so gives no "
            f'column "flagged". Choose it again with: pilzwald cutoff {shlex.quote(str(output))} DATA ...'
        )


def _cutoff_in(path: Path) -> str | None:
    with contextlib.suppress(PilzwaldError):
        if path.is_file() and (cutoff := load(path).cutoff):
            return cutoff.chosen_by
    return None


def _pairs(texts: list[str], usage: str) -> dict[str, str]:
    for text in texts:
        if not text.rpartition("=")[0]:
            raise PilzwaldError(f'{usage}, not "{text}".')
    return {column: value for column, _, value in (text.rpartition("=") for text in texts)}


def _setting_flags() -> Iterator[tuple[str, Any]]:
    for name, field in _SETTINGS.items():
        if name in inspect.signature(train).parameters:
            continue
        defaults = [f"{method}: {own[name]}" for method, own in METHOD_DEFAULTS.items() if name in own]
        shown = ", ".join(defaults) if field.default is None else str(field.default)
        shown = f"{Settings.memory / 1e9:g}GB" if name == "memory" else shown
        option = Option(help=field.metadata["help"] + (f"  [default: {shown}]" if shown else ""), show_default=False)
        type_: Any = str if name == "memory" else field.type
        yield name, Annotated[type_ | None, option]


train = reads_rows(train, dict(_setting_flags()))
