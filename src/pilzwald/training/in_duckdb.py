"""Files and frames that do not fit the budget are handed to DuckDB, with their text read as it would be in memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.data.features import numbering, ordered_spelling, unfit_type
from pilzwald.data.kinds import asked_kind, infer_kind
from pilzwald.data.labels import NO_LABEL, NoClassesError, read_labels
from pilzwald.data.table import Column, Table, plain
from pilzwald.data.targets import read_values
from pilzwald.data.values import is_number, is_text, is_time, read_numbers, value_type
from pilzwald.errors import PilzwaldError
from pilzwald.limits import MAX_CLASSES
from pilzwald.model.features import Kind, Spelling
from pilzwald.model.forest import Forest
from pilzwald.sources.engines.fetching import can_be_read
from pilzwald.sources.engines.staging import parquet_rows, staged_rows, typed_values
from pilzwald.sources.frames import labelled_rows
from pilzwald.threads import spans
from pilzwald.training.in_engine import fit_in_engine
from pilzwald.training.in_parts import as_staged, kind_of_all_parts, text_spelling, with_spelling
from pilzwald.training.task import Request, Task

BATCH_VALUES = 2_000_000
_WORDS = (Kind.TEXT, Kind.FLAG)


def fit_in_duckdb(table: Table, parquet: Sequence[Path], request: Request, task: Task) -> Forest:
    """`parquet` are the table's files, if DuckDB can read them as they are."""
    kinds, parsed = {}, False
    for name in task.names:
        first = next(table.parts()).column(name)
        type_ = value_type(first.values)
        kind = asked_kind(first, task.kinds[name]) if name in task.kinds else kind_of_all_parts(first, table)
        if kind is None:
            task = task.without({name: unfit_type(first.values.type)})
        elif kind is Kind.NUMBER and name not in task.kinds and (reason := numbering(first)):
            task = task.without({name: reason})
        else:
            kinds[name] = kind
            stored = Kind.NUMBER if is_number(type_) else Kind.TEXT if is_text(type_) else infer_kind(first)
            parsed |= not (stored and can_be_read(stored, kind)) or pa.types.is_time(type_)
            parsed |= kind not in (Kind.TEXT, Kind.FLAG) if is_text(type_) else kind is Kind.TEXT
    for side in (request.weight, task.exposure, task.loss() and request.target):
        parsed |= isinstance(side, str) and not is_number(table.rows(0, 1).column(side).values.type)
    if parquet and not parsed and isinstance(request.target, str) and isinstance(request.weight, str | None):
        with parquet_rows(parquet, table.origin) as relation:
            return fit_in_engine(relation, task.target, request.weight and table.own_name(request.weight), task)

    if len({name.casefold() for name in kinds}) < len(kinds):
        raise PilzwaldError(f"Two columns of {table.origin} differ in letter case alone. Rename one, or drop it.")
    decided = {name: kind for name, kind in kinds.items() if kind is not Kind.TEXT or name in task.kinds}
    task = replace(task, kinds=task.kinds | decided)
    staged = _unused_kinds(table, task, kinds) | kinds | ({task.exposure: Kind.NUMBER} if task.exposure else {})
    label = _free_name(task.target, staged)
    weight = _free_name(request.weight if isinstance(request.weight, str) else "weight", [*staged, label])
    spellings = {name: text_spelling(table, name, kind) for name, kind in kinds.items() if kind in _WORDS}
    with staged_rows(
        _typed_batches(table, staged, spellings, request, task, (label, weight)), table.origin
    ) as relation:
        # By now all rows have been read, and have settled how numbers and dates are written.
        spellings |= {
            name: ordered_spelling(next(table.parts()).column(name), kind, ())
            for name, kind in kinds.items()
            if kind not in _WORDS and is_text(value_type(table.rows(0, 1).column(name).values))
        }
        if held := task.validation:
            task = replace(task, validation=held._replace(table=as_staged(held.table, kinds, spellings)))
        forest = fit_in_engine(relation, label, None if request.weight is None else weight, task)
    features = tuple(with_spelling(own, spellings.get(own.name), table) for own in forest.features)
    return replace(forest, features=features)


def _unused_kinds(table: Table, task: Task, learnt: Iterable[str]) -> dict[str, Kind]:
    """The id and the time are no features, but the holdout needs them. Dropped columns may be either."""
    kinds: dict[str, Kind] = {}
    for name in task.unused:
        if _free_name(name, [*learnt, *kinds]) != name:
            continue
        first = next(table.parts()).column(name)
        type_ = value_type(first.values)
        if name == task.asked.time or is_time(type_):
            kinds[name] = task.kinds.get(name) or kind_of_all_parts(first, table) or Kind.TEXT
        elif is_text(type_) or pa.types.is_integer(type_) or (name in task.asked.columns and infer_kind(first)):
            kinds[name] = Kind.TEXT
    return kinds


def _free_name(name: str, taken: Iterable[str]) -> str:
    folded = {own.casefold() for own in taken}
    while name.casefold() in folded:
        name += "_"
    return name


def _typed_batches(
    table: Table,
    kinds: Mapping[str, Kind],
    spellings: Mapping[str, Spelling],
    request: Request,
    task: Task,
    names: tuple[str, str],
) -> Iterator[pa.RecordBatch]:
    parts = spans(table.n_rows, max(1000, BATCH_VALUES // (len(kinds) + 2)))
    labels = _side(table, request.target)
    weights = None if request.weight is None else _side(table, request.weight)
    read, (label, weight) = _target_reader(labels, parts, task), names
    for part in parts:
        rows = table.rows(*part)
        columns = {name: typed_values(rows.column(name, spellings.get(name)), kind) for name, kind in kinds.items()}
        columns[label] = read(_part(labels, part))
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


def _target_reader(labels: tuple[Table, str], parts: list[tuple[int, int]], task: Task) -> Callable[[Column], pa.Array]:
    if not (loss := task.loss()):
        try:
            spelt, meant = _classes(labels, parts)
            return lambda column: meant.take(pc.index_in(plain(column.values), spelt))
        except NoClassesError as error:
            loss = task.loss_of(_part(labels, parts[0]), error)
    return lambda column: pa.array(read_values(column, loss), from_pandas=True)


def _classes(labels: tuple[Table, str], parts: list[tuple[int, int]]) -> tuple[pa.Array, pa.Array]:
    """Each way in which a label is written, and the class that it means."""
    table, name = labels
    spelt = plain(_part(labels, (0, 0)).values)
    for part in parts:
        if len(spelt := pa.concat_arrays([spelt, plain(_part(labels, part).values).unique()]).unique()) > MAX_CLASSES:
            break  # That is enough for the refusal.
    numbers, classes = read_labels(Column(name, spelt, table), table.n_rows)
    return spelt, pa.array(classes).take(pa.array(numbers, mask=np.equal(numbers, NO_LABEL)))
