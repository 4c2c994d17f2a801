"""Edge values as rows that a SELECT makes up, so that no table has to be created."""

import datetime
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pilzwald.model.features import Feature, Kind
from pilzwald.sql.builder import numbers_sql
from pilzwald.sql.dialect import Dialect

ROWS = 1000  # Of a batch.
MOST_VALUES = 400  # Of one column in a batch.
_PRIME = 10_007
_EPOCH = datetime.datetime(1970, 1, 1)


class EdgeBatch(NamedTuple):
    source: str  # Can stand after FROM.
    row_column: str
    columns: list[list[Any]]  # What each feature holds, by the number in `row_column`.


def edge_batches(
    features: Sequence[Feature], edges: list[list[Any]], dialect: Dialect, room: int
) -> Iterator[EdgeBatch]:
    """Together they hold every value that the engine can. Each takes about `room` bytes at most."""
    written = [
        [(value, sql) for value in values if (sql := _literal(value, feature.kind, dialect))]
        for feature, values in zip(features, edges, strict=True)
    ]
    size = sum(len(sql.encode()) + 16 for column in written for _, sql in column)
    count = max(-(-size // room), -(-max(map(len, written)) // MOST_VALUES))
    row_column = "pilz_row"
    while any(feature.name.casefold() == row_column for feature in features):
        row_column += "_"
    numbers = f"{numbers_sql(ROWS, dialect)} n"
    for batch in range(count):
        selected, columns = [f"n.i AS {dialect.name(row_column)}"], []
        for place, (feature, column) in enumerate(zip(features, written, strict=True)):
            # With the last value in every batch, no column is all NULL and without a type.
            values, literals = zip(*column[:-1][batch::count], column[-1], strict=True)
            index, picks = _shuffle(len(values), place, dialect)
            arms = " ".join(f"WHEN {pick} THEN {sql}" for pick, sql in enumerate(literals[:-1]))
            chosen = f"CASE {index} {arms} ELSE {literals[-1]} END" if arms else literals[-1]
            selected.append(f"{chosen} AS {dialect.name(feature.name)}")
            columns.append([values[pick] for pick in picks])
        yield EdgeBatch(f"(SELECT {', '.join(selected)} FROM {numbers} {dialect.fence})", row_column, columns)


def _shuffle(size: int, place: int, dialect: Dialect) -> tuple[str, list[int]]:
    """Which value each row takes, as SQL and as a list: each once, then in an order that differs for each column."""
    factor = pow(5, 17 + 3 * place, _PRIME)
    mixed = dialect.modulo.format(dialect.modulo.format(f"n.i*{factor}", _PRIME), size)
    picks = [row if row < size else row * factor % _PRIME % size for row in range(ROWS)]
    return f"(CASE WHEN n.i<{size} THEN n.i ELSE {mixed} END)", picks


def _literal(value: Any, kind: Kind, dialect: Dialect) -> str | None:
    """None for what the engine cannot hold."""
    literals = dialect.literals
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return dialect.string(value)
    if not math.isfinite(value):
        word = "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        return literals.special and literals.special.format(word=word)
    if not kind.temporal:
        return dialect.typed_double(value)
    template: str = getattr(literals, kind.value)
    if "{seconds}" in template and not 0 < value < 2**31 - 1:
        return None
    time = _EPOCH + datetime.timedelta(seconds=value)
    return template.format(day=time.date().isoformat(), time=time.isoformat(" "), seconds=value)
