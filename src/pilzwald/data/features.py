"""From the columns of a table to features and their codes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, count_codes
from pilzwald.data.grid import make_grid
from pilzwald.data.kinds import asked_kind, infer_kind
from pilzwald.data.table import Column, Table
from pilzwald.data.values import SECONDS_A_DAY, read_categories, read_ordered
from pilzwald.limits import MAX_CATEGORIES
from pilzwald.model.schema import FLAG_SPELLINGS, Feature, Kind
from pilzwald.threads import Threads

ID_MIN_ROWS = 100
ID_SHARE = 0.9
IS_ID = "an id or free text: nearly every value is different"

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


def unfit_type(type_: object) -> str:
    return f"its type, {type_}, cannot be learnt from"


def _learn_ordered(
    column: Column, kind: Kind, rows: Array | None, weights: Array | None, n_ranges: int, out: Array
) -> Feature:
    values = read_ordered(column, kind)
    values = values if rows is None else values[rows]
    cuts = make_grid(values, weights, n_ranges, SECONDS_A_DAY if kind is Kind.DATE else 1)
    feature = Feature(column.name, kind, cuts=tuple(cuts.tolist()))
    Encoder(feature).encode_ordered(values, out)
    return feature


def _learn_categories(column: Column, kind: Kind, rows: Array | None, out: Array, insist: bool) -> Feature | None:
    """None for an id, unless the user insists on the column."""
    places, listed = read_categories(column, kind)
    places = places if rows is None else places[rows]
    counts = np.bincount(places, minlength=len(listed))
    # An infinite code cannot be written to a file, and counts as "other".
    seen: list[Any] = [
        (count, value)
        for count, value in zip(counts.tolist(), listed, strict=True)
        if count and value not in (None, np.inf, -np.inf)
    ]
    filled = sum(count for count, _ in seen)
    if not insist and len(places) >= ID_MIN_ROWS and len(seen) >= max(ID_SHARE * filled, ID_MIN_ROWS / 2):
        return None
    if len(seen) > MAX_CATEGORIES:
        seen = sorted(seen, reverse=True)[:MAX_CATEGORIES]
    categories = FLAG_SPELLINGS if kind is Kind.FLAG else sorted({value for _, value in seen})
    feature = Feature(column.name, kind, categories=tuple(categories))
    Encoder(feature).encode_categories(places, listed, out)
    return feature
