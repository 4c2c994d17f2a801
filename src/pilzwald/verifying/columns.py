"""Whether a table's columns are of the types that the model was trained on."""

import datetime
import decimal
import re
import warnings
from collections.abc import Sequence
from typing import Any

from pilzwald.errors import PilzwaldError, PilzwaldWarning, closest
from pilzwald.model.schema import Feature, Kind
from pilzwald.sources.database import Database
from pilzwald.sql.layers import column_sql

SAMPLE_ROWS = 10_000
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d:\d\d)?)?")
_NUMBERS = (int, float, decimal.Decimal)
_EXPECTED = {Kind.NUMBER: "numbers", Kind.CODE: "numbers", Kind.TEXT: "text", Kind.FLAG: "yes or no"}


def check_columns(database: Database, source: str, features: Sequence[Feature]) -> None:
    """Judged by what the driver returns, since SQLite's declared types promise nothing."""
    dialect = database.dialect
    names = database.ask(dialect.first_rows.format(f"{source} t", 1)).names
    folded = {name.casefold() for name in names}
    for feature in features:
        if feature.name.casefold() not in folded:
            raise PilzwaldError(f'Column "{feature.name}" is missing from the table. {closest(feature.name, names)}')
    if not features:
        return
    columns = ", ".join(f"{column_sql(feature.name, dialect)} AS v{place}" for place, feature in enumerate(features))
    all_rows = f"SELECT {columns} FROM {source} t"
    # In SQLite each value has a type of its own, so no sample will do.
    sample = database.ask(
        all_rows if dialect.title == "SQLite" else dialect.first_rows.format(f"({all_rows}) s", SAMPLE_ROWS)
    )
    faults = []
    for feature, alias, values in zip(features, sample.names, sample.columns, strict=True):
        whole_names = all(re.fullmatch(r"0|-?[1-9]\d*", str(name)) for name in feature.categories)
        misfit = next((v for v in values if v is not None and not _fits(v, feature.kind, whole_names, database)), None)
        if misfit is not None:
            found = "text" if isinstance(misfit, str) else type(misfit).__name__
            expected = _EXPECTED.get(feature.kind, "dates or times")
            faults.append(f'  "{feature.name}" holds {found} such as {misfit!r:.60}, where {expected} should be')
        elif (
            dialect.zoned_seconds and feature.kind.temporal and (alias in sample.zoned) != (feature.kind is Kind.ZONED)
        ):
            warnings.warn(
                f'Column "{feature.name}" has a time zone in the table or in the model, but not in both, '
                "so its scores depend on the connection's time zone.",
                PilzwaldWarning,
                stacklevel=4,
            )
    if faults:
        remedy = "Change these types, or cast the columns in a query of your own and score that."
        raise PilzwaldError("\n".join(["Columns differ in type from those of training:", *faults, remedy]))


def _fits(value: Any, kind: Kind, whole_names: bool, database: Database) -> bool:
    if kind is Kind.FLAG:
        return isinstance(value, (str, *_NUMBERS))
    if kind is Kind.TEXT:
        return isinstance(value, str) or (type(value) is int and whole_names)
    if not kind.temporal:
        return isinstance(value, _NUMBERS)
    if database.dialect.title == "SQLite":  # It has no type for times.
        return isinstance(value, str) and bool(_ISO_TIME.fullmatch(value))
    return isinstance(value, datetime.date)
