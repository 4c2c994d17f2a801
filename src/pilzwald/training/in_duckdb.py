"""Files and frames that do not fit the budget are handed to DuckDB, with their text read as it would be in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.data.features import unfit_type
from pilzwald.data.kinds import asked_kind, infer_kind
from pilzwald.data.labels import NO_LABEL, read_labels
from pilzwald.data.parsing import tidy
from pilzwald.data.table import Column, Table
from pilzwald.data.values import is_number, is_text, plain, read_numbers
from pilzwald.errors import PilzwaldError
from pilzwald.limits import MAX_CLASSES
from pilzwald.model.forest import Forest
from pilzwald.model.schema import Kind
from pilzwald.sources.fetching import can_be_read
from pilzwald.sources.frames import arrow_table, labelled_rows
from pilzwald.sources.staging import parquet_rows, staged_rows, typed_values
from pilzwald.threads import spans
from pilzwald.training.in_engine import fit_in_engine
from pilzwald.training.task import Request, Task

BATCH_VALUES = 2_000_000
TELLING_ROWS = 500_000  # So many rows show what kind a column of text is.


def fit_in_duckdb(table: Table, parquet: Sequence[Path], request: Request, task: Task) -> Forest:
    """`parquet` are the table's files, if DuckDB can read them as they are."""
    kinds, parsed = {}, False
    for name in task.names:
        column = table.rows(0, 1).column(name)
        if spelt := is_text(plain(column.values).type):
            column = _telling_rows(table, name)
        if kind := asked_kind(column, task.kinds[name]) if name in task.kinds else infer_kind(column):
            kinds[name] = kind
            stored = Kind.TEXT if spelt else infer_kind(column)
            parsed |= kind not in (Kind.TEXT, Kind.FLAG) if spelt else not (stored and can_be_read(stored, kind))
        else:
            task = task.without({name: unfit_type(column.values.type)})
    if isinstance(request.weight, str):
        parsed |= not is_number(table.rows(0, 1).column(request.weight).values.type)
    if parquet and not parsed and isinstance(request.target, str) and isinstance(request.weight, str | None):
        with parquet_rows(parquet, table.origin) as relation:
            return fit_in_engine(relation, task.target, request.weight and table.own_name(request.weight), task)

    if len({name.casefold() for name in kinds}) < len(kinds):
        raise PilzwaldError(f"Two columns of {table.origin} differ in letter case alone. Rename one, or drop it.")
    task = replace(task, kinds=task.kinds | {name: kind for name, kind in kinds.items() if kind is not Kind.TEXT})
    label = _free_name(task.target, kinds)
    weight = _free_name(request.weight if isinstance(request.weight, str) else "weight", [*kinds, label])
    with staged_rows(_typed_batches(table, kinds, request, label, weight), table.origin) as relation:
        return fit_in_engine(relation, label, None if request.weight is None else weight, task)


def _telling_rows(table: Table, name: str) -> Column:
    """The first stretch of a column of text that holds a value. A log may have gained the column late."""
    for part in spans(table.n_rows, TELLING_ROWS):
        column = table.rows(*part).column(name)
        if len(tidy(plain(column.values.unique())).drop_null()):
            break
    return column


def _free_name(name: str, taken: Iterable[str]) -> str:
    folded = {own.casefold() for own in taken}
    while name.casefold() in folded:
        name += "_"
    return name


def _typed_batches(
    table: Table, kinds: Mapping[str, Kind], request: Request, label: str, weight: str
) -> Iterator[pa.RecordBatch]:
    parts = spans(table.n_rows, max(1000, BATCH_VALUES // (len(kinds) + 2)))
    labels = _side(table, request.target)
    weights = None if request.weight is None else _side(table, request.weight)
    spelt, meant = _classes(labels, parts)
    for part in parts:
        columns = {name: typed_values(table.rows(*part).column(name), kind) for name, kind in kinds.items()}
        columns[label] = meant.take(pc.index_in(plain(_part(labels, part).values), spelt))
        if weights:
            columns[weight] = pa.array(read_numbers(_part(weights, part)))
        yield pa.record_batch(columns)


def _side(table: Table, given: Any) -> tuple[Table, str]:
    """The table that holds the labels or the weights, and their name there."""
    if isinstance(given, str):
        return table, table.own_name(given)
    column = labelled_rows(table, given, None).target
    return column.table, column.name


def _part(side: tuple[Table, str], part: tuple[int, int]) -> Column:
    return side[0].rows(*part).column(side[1])


def _classes(labels: tuple[Table, str], parts: list[tuple[int, int]]) -> tuple[pa.Array, pa.Array]:
    """Each way in which a label is written, and the class that it means."""
    table, name = labels
    spelt = plain(_part(labels, (0, 0)).values)
    for part in parts:
        if len(spelt := pa.concat_arrays([spelt, plain(_part(labels, part).values).unique()]).unique()) > MAX_CLASSES:
            break  # That is enough for the refusal.
    distinct = arrow_table(pa.table({name: spelt}), table.origin, table.spelling, table.typed)
    numbers, classes = read_labels(distinct.column(name), table.n_rows)
    return spelt, pa.array(classes).take(pa.array(numbers, mask=np.equal(numbers, NO_LABEL)))
