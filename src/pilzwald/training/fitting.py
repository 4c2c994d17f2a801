"""Choosing the way to train, by where the rows are and whether they fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pilzwald.data.table import Labelled, Table
from pilzwald.errors import PilzwaldError
from pilzwald.model.forest import Forest
from pilzwald.sources.engines.relation import Relation
from pilzwald.sources.files.folders import Files
from pilzwald.sources.frames import labelled_rows
from pilzwald.training.driver import fit_in_memory
from pilzwald.training.task import Request, Task, training_rows


def fit_forest(rows: Table | Files | Relation, request: Request) -> Forest:
    if isinstance(rows, Relation):
        from pilzwald.training.in_engine import fit_in_engine

        label, weight = side_names(rows, request.target, request.weight)
        if not _are_names(request.id, rows.names):
            raise PilzwaldError(f"The rows of {rows.origin} have no order, so name the column of the ids.")
        return fit_in_engine(rows, label, weight, Task.of(request, rows, label, {label, weight or label}))

    table = rows.table() if isinstance(rows, Files) else rows
    # A column that is given by name may be too long to read at once.
    by_name = isinstance(request.target, str) and isinstance(request.weight, str | None)
    head = labelled_rows(table.rows(0, 0) if by_name else table, request.target, request.weight)
    taken = {column.name for column in (head.target, head.weight) if column and column.table is head.table}
    if not _are_names(request.id, table.names):
        table, name = _with_ids(table, request.id)
        request, taken = request._replace(id=name), taken | {name}
    task = Task.of(request, table, head.target.name, taken)
    if table.n_rows <= task.budget(2).rows:
        given = labelled_rows(table, request.target, request.weight) if by_name else head
        usable = training_rows(given, task)
        del given, head
        if table.n_rows <= task.budget(len(usable.targets.classes)).rows:
            return fit_in_memory(table, usable, task)

    from pilzwald.training.in_duckdb import fit_in_duckdb

    is_plain = isinstance(rows, Files) and rows.plain_parquet and taken.isdisjoint(task.asked.columns)
    return fit_in_duckdb(
        table, rows.paths if isinstance(rows, Files) and is_plain else [], request, replace(task, in_files=True)
    )


def _are_names(ids: Any, columns: Sequence[str]) -> bool:
    """Else they are one id for each row."""
    if isinstance(ids, list | tuple):
        return len(ids) <= min(10, len(columns)) and all(isinstance(name, str) for name in ids)
    return isinstance(ids, str | bool | None)


def _with_ids(table: Table, ids: Any) -> tuple[Table, str]:
    """With the ids as a last column, and its name."""
    beside, name = labelled_rows(table, ids, None).target, "groups"
    while name in map(str.casefold, table.names):
        name += "_"

    def fetch(position: int, start: int, stop: int) -> Any:
        return table.fetch(position, start, stop) if position < len(table.names) else beside.values[start:stop]

    return replace(table, names=[*table.names, name], fetch=fetch), name


def whole_labelled(
    rows: Table | Files | Relation, target: object, weight: object, kinds: Mapping[str, str]
) -> Labelled:
    """Validation rows, wherever they are."""
    if not isinstance(rows, Relation):
        return labelled_rows(rows.table() if isinstance(rows, Files) else rows, target, weight)

    from pilzwald.training.in_engine import fetch_whole

    label, weight = side_names(rows, target, weight)
    return labelled_rows(fetch_whole(rows, label, weight, kinds), label, weight)


def side_names(rows: Relation, target: object, weight: object) -> tuple[str, str | None]:
    if not (isinstance(target, str) and isinstance(weight, str | None)):
        raise PilzwaldError(f"The rows of {rows.origin} have no order, so name the columns of labels and weights.")
    return rows.own_name(target), None if weight is None else rows.own_name(weight)
