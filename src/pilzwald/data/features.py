"""From the columns of a table to features and their codes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.arrays import Array
from pilzwald.data.dates import SECONDS_A_DAY, century_around
from pilzwald.data.encoding import Encoder, count_codes
from pilzwald.data.grid import make_grid
from pilzwald.data.kinds import FLAG_SPELLING, asked_kind, cast_if_numbers, category_spelling, infer_kind
from pilzwald.data.parsing import settled
from pilzwald.data.table import Column, Table, plain
from pilzwald.data.values import is_text, read_categories, read_ordered
from pilzwald.limits import MAX_CATEGORIES
from pilzwald.model.features import FLAG_SPELLINGS, Feature, Kind, Spelling
from pilzwald.threads import Threads

ID_MIN_ROWS = 100
ID_SHARE = 0.9
IS_ID = "an id or free text: nearly every value is different"
ROW_NUMBERS = "row numbers without a name"
NUMBERED = "an id: each row has another whole number"
# What pilzwald and DuckDB, pandas, R and Spark call a first column without a name.
_NO_NAME = re.compile(r"column0+|Unnamed: 0(\.\d+)?|\.\.\.1|_c0")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|rowid|uid)|id[\W_].*|row[\W_]?(number|num|no))|.*[a-z](Id|ID)")

EMPTY, CONSTANT = "no values", "the same value in every row"


def encode_features(
    table: Table,
    names: Sequence[str],
    kinds: Mapping[str, Kind],
    rows: Array | None,
    weights: Array | None,
    n_ranges: int,
    threads: Threads,
) -> tuple[tuple[Feature, ...], Array, dict[str, str]]:
    """The features, their codes in the chosen rows (None for all), and why other columns were left out."""
    codes = np.empty((len(names), table.n_rows if rows is None else len(rows)), np.uint16)

    def learn(index: int) -> Feature | str:
        column = table.column(names[index])
        column = column if column.name in kinds else cast_if_numbers(column)
        kind = infer_kind(column) if column.name not in kinds else asked_kind(column, kinds[column.name])
        if kind is None:
            return unfit_type(column.values.type)
        if kind.categorical:
            feature = _learn_categories(column, kind, rows, codes[index], insist=column.name in kinds)
        elif kind is Kind.NUMBER and column.name not in kinds and (reason := numbering(column)):
            return reason
        else:
            feature = _learn_ordered(column, kind, rows, weights, n_ranges, codes[index])
        if feature is None:
            return IS_ID
        counts = count_codes(codes[index], feature.n_codes)
        if np.count_nonzero(counts) < 2:
            return EMPTY if counts[0] else CONSTANT
        return replace(feature, counts=tuple(counts.tolist()))

    def learn_and_free(index: int) -> Feature | str:
        outcome = learn(index)
        release_arrow(table)
        return outcome

    release_arrow(table)
    outcomes = threads.map(learn_and_free, range(len(names)), worth=table.n_rows > 10_000)
    features: list[Feature] = []
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, Feature):
            if index != len(features):
                codes[len(features)] = codes[index]
            features.append(outcome)
    left_out = {name: outcome for name, outcome in zip(names, outcomes, strict=True) if isinstance(outcome, str)}
    return tuple(features), codes[: len(features)], left_out


def release_arrow(table: Table) -> None:
    """Arrow keeps what a thread has freed, and NumPy could not use it."""
    if table.n_rows > 500_000:
        pa.default_memory_pool().release_unused()
        pa.system_memory_pool().release_unused()  # Where drivers had their batches.


def numbering(column: Column) -> str | None:
    """If a column of numbers only names the rows, the reason to leave it out. Its name and its values must agree."""
    unnamed = _NO_NAME.fullmatch(column.name)
    if not unnamed and not (_ID_NAME.fullmatch(column.name) and len(column.values) >= ID_MIN_ROWS):
        return None
    values = read_ordered(column, Kind.NUMBER)
    if (values != np.floor(values)).any():
        return None
    if unnamed and 2 * np.count_nonzero(np.diff(values) == 1) > len(values):  # Each file may count anew.
        return ROW_NUMBERS
    return (ROW_NUMBERS if unnamed else NUMBERED) if len(np.unique(values)) == len(values) else None


def ordered_spelling(column: Column, kind: Kind, cuts: Sequence[float]) -> Spelling:
    """Of a column that has been read. Dates in any form show the century of two-digit years to come."""
    found = settled(column)
    if not kind.temporal:
        table, text = column.table, plain(column.values)
        mark = found.decimal or (None if column.typed else table.spelling.decimal)
        if mark == "." and (column.typed or table.points):  # Plain numbers settle nothing.
            mark = mark if is_text(text.type) and pc.any(pc.match_substring(text, ",")).as_py() else None
        return Spelling(decimal=mark, unit=found.unit)
    first, last = (1970 + int(cut // (365.2425 * SECONDS_A_DAY)) for cut in ((cuts[0], cuts[-1]) if cuts else (0, 0)))
    return Spelling(date_order=found.date_order, century=found.century or century_around(first, min(last, first + 99)))


def unfit_type(type_: object) -> str:
    return f"its type, {type_}, cannot be learnt from"


def _learn_ordered(
    column: Column, kind: Kind, rows: Array | None, weights: Array | None, n_ranges: int, out: Array
) -> Feature:
    values = read_ordered(column, kind)
    values = values if rows is None else values[rows]
    cuts = make_grid(values, weights, n_ranges, SECONDS_A_DAY if kind is Kind.DATE else 1)
    feature = Feature(column.name, kind, tuple(cuts.tolist()), spelling=ordered_spelling(column, kind, cuts.tolist()))
    Encoder(feature).encode_ordered(values, out)
    return feature


def _learn_categories(column: Column, kind: Kind, rows: Array | None, out: Array, insist: bool) -> Feature | None:
    """None for an id, unless the user insists on the column."""
    spelling = FLAG_SPELLING
    places, listed = read_categories(column._replace(learnt=spelling) if kind is Kind.FLAG else column, kind)
    found = np.bincount(places if rows is None else places[rows], minlength=len(listed))

    def is_id(n_values: int, filled: int) -> bool:
        return not insist and found.sum() >= ID_MIN_ROWS and n_values >= max(ID_SHARE * filled, ID_MIN_ROWS / 2)

    if is_id(int(np.count_nonzero(found[:-1])), found[:-1].sum()):  # Before each of its values is trimmed.
        return None
    if kind is Kind.CODE:
        spelling = ordered_spelling(column, kind, ())
    elif kind is Kind.TEXT:
        spelling = category_spelling(column, listed)
        listed = list(map(spelling.category, listed))
    places = places if rows is None else places[rows]
    counts: dict[Any, int] = {}
    for count, value in zip(found.tolist(), listed, strict=True):
        counts[value] = counts.get(value, 0) + count
    # An infinite code cannot be written to a file, and counts as "other".
    seen = [(count, value) for value, count in counts.items() if count and value not in (None, np.inf, -np.inf)]
    if is_id(len(seen), sum(count for count, _ in seen)):
        return None
    if len(seen) > MAX_CATEGORIES:
        seen = sorted(seen, reverse=True)[:MAX_CATEGORIES]
    categories = FLAG_SPELLINGS if kind is Kind.FLAG else sorted({value for _, value in seen})
    feature = Feature(column.name, kind, categories=tuple(categories), spelling=spelling)
    Encoder(feature).encode_categories(places, listed, out)
    return feature
