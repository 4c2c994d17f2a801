"""`train`."""

import glob
import os
import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, Literal

from pilzwald.api.arguments import Names, Reading, listed
from pilzwald.api.model import Model
from pilzwald.errors import PilzwaldError
from pilzwald.model.forest import Origin
from pilzwald.objectives.base import Label
from pilzwald.passwords import without_passwords
from pilzwald.settings import Settings
from pilzwald.version import VERSION

if TYPE_CHECKING:
    from pilzwald.data.table import Labelled


def train(
    data: Any,
    target: Any,
    *,
    id: Any = None,
    time: str | Literal[False] | None = None,
    gap: str | float | timedelta | None = None,
    positive: Label | None = None,
    exposure: str | None = None,
    sample_weight: Any = None,
    validation: Any = None,
    drop: Names = (),
    kinds: Mapping[str, str] | None = None,
    **options: Any,
) -> Model:
    """Train a model.

    Args:
        data: A file, a folder or a glob; a pandas, polars or Spark frame, an Arrow table or a NumPy array;
            or a database, as a URL or a connection, with `table` or `query`.
        target: The name of the column with the classes or the numbers, or one value for each row.
        id: The column, or columns, that say whom or what a row is about, or one id for each row. Rows of one id are
            held back together. By default it is looked for; False holds back random rows.
        time: The column that says when each row was. The summary then also gives the quality on the latest dates.
            By default it is looked for; False says that there is none.
        gap: The time to leave between the latest dates and the rows that predict them, such as "28 days".
        positive: The class that is sought. Of two, by default the yes of a yes/no pair, and else the rarer one.
        exposure: The column that says how long or how much each row was at risk. The target is the total over that.
        sample_weight: The name of a column of weights, or one weight for each row.
        validation: Rows to evaluate the model on, in place of a random share of `data`: a table with the
            same columns, or a tuple of a table, its labels and perhaps its weights. They are never learnt from.
            Beside a database, the name of another of its tables, or a SELECT.
        drop: Columns not to learn from.
        kinds: The kind of a column, where the one found is not wanted: `{"zip": "code"}`.
        **options: Any field of `pilzwald.settings.Settings`, and of `Reading`, which says how to read `data`.
    """
    reading = {name: value for name in Reading.__annotations__ if (value := options.pop(name, None)) is not None}
    settings, progress = Settings.of(options), reading.pop("progress", lambda *_: None)
    if kinds is not None and not isinstance(kinds, Mapping):
        raise PilzwaldError('kinds should map columns to their kinds, as in kinds={"zip": "code"}.')

    from pilzwald.sources import opened
    from pilzwald.training.fitting import fit_forest
    from pilzwald.training.task import Request

    held = (
        None if validation is None else _validation_rows(validation, data, target, sample_weight, kinds or {}, reading)
    )
    request = Request(
        target,
        sample_weight,
        held,
        listed(drop),
        kinds or {},
        settings,
        progress,
        id,
        time,
        gap,
        positive,
        _origin(data, reading),
        exposure,
    )
    with opened(data, **reading) as rows:
        return Model(fit_forest(rows, request), settings.n_jobs)


def _origin(data: Any, reading: dict[str, Any]) -> Origin:
    """A database's URL and a file's folder are left out: they may hold a password, or the name of a person."""
    file = os.path.basename(os.fspath(data).rstrip("/")) if isinstance(data, str | os.PathLike) else ""
    source = reading.get("table") or reading.get("query") or file
    source, condition = (without_passwords(str(text)) for text in (source, reading.get("where", "")))
    return Origin(source, condition, date.today().isoformat(), VERSION)


def _validation_rows(
    given: Any, data: Any, target: Any, weight: Any, kinds: Mapping[str, str], reading: dict[str, Any]
) -> "Labelled":
    from pilzwald.sources import opened
    from pilzwald.training.fitting import whole_labelled

    if not isinstance(given, tuple):
        by_name = isinstance(target, str) and not isinstance(given, list)
        given = (given, target, weight if isinstance(weight, str) else None) if by_name else ()
    if len(given) not in (2, 3):
        raise PilzwaldError("Pass validation rows with their labels, as a tuple: validation=(rows, labels).")
    source, labels, weights = (*given, None)[:3]
    own = {name: value for name, value in reading.items() if name not in ("table", "query", "where", "dialect")}
    if isinstance(source, str) and reading.keys() & {"table", "query"} and not _names_files(source):
        is_query = re.match(r"(?is)\W*(select|with)\s", source)
        source, own = data, {"query" if is_query else "table": source, "dialect": reading.get("dialect")}
    with opened(source, **own) as rows:
        return whole_labelled(rows, labels, weights, kinds)


def _names_files(text: str) -> bool:
    return os.path.exists(text) or bool(glob.glob(text.partition("#")[0]))
