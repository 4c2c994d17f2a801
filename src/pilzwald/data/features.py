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
from pilzwald.data.kinds import FLAG_SPELLING, asked_kind, category_spelling, infer_kind
from pilzwald.data.parsing import settled
from pilzwald.data.table import Column, Table, plain
from pilzwald.data.values import read_categories, read_ordered
from pilzwald.limits import MAX_CATEGORIES
from pilzwald.model.schema import FLAG_SPELLINGS, Feature, Kind, Spelling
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
        usual = found.decimal == "." and (column.typed or column.table.points) and not _holds_commas(column)
        return Spelling(decimal=None if usual else found.decimal, unit=found.unit)
    first, last = (1970 + int(cut // (365.2425 * SECONDS_A_DAY)) for cut in ((cuts[0], cuts[-1]) if cuts else (0, 0)))
    return Spelling(date_order=found.date_order, century=found.century or century_around(first, min(last, first + 99)))


def _holds_commas(column: Column) -> bool:
    return bool(pc.any(pc.match_substring(plain(column.values), ",")).as_py())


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
    if kind is Kind.CODE:
        spelling = ordered_spelling(column, kind, ())
    elif kind is Kind.TEXT:
        spelling = category_spelling(column, listed)
        listed = list(map(spelling.category, listed))
    places = places if rows is None else places[rows]
    counts: dict[Any, int] = {}
    for count, value in zip(np.bincount(places, minlength=len(listed)).tolist(), listed, strict=True):
        counts[value] = counts.get(value, 0) + count
    # An infinite code cannot be written to a file, and counts as "other".
    seen = [(count, value) for value, count in counts.items() if count and value not in (None, np.inf, -np.inf)]
    filled = sum(count for count, _ in seen)
    if not insist and len(places) >= ID_MIN_ROWS and len(seen) >= max(ID_SHARE * filled, ID_MIN_ROWS / 2):
        return None
    if len(seen) > MAX_CATEGORIES:
        seen = sorted(seen, reverse=True)[:MAX_CATEGORIES]
    categories = FLAG_SPELLINGS if kind is Kind.FLAG else sorted({value for _, value in seen})
    feature = Feature(column.name, kind, categories=tuple(categories), spelling=spelling)
    Encoder(feature).encode_categories(places, listed, out)
    return feature
