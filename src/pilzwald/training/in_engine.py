"""Training on rows that an engine holds. It counts them first, which shows whether the rows fit."""

import contextlib
from collections.abc import Mapping, Sequence
from functools import partial

from pilzwald.data.features import release_arrow, unfit_type
from pilzwald.data.table import Table
from pilzwald.errors import PilzwaldError
from pilzwald.holdout.names import is_id, is_time
from pilzwald.model.features import Kind
from pilzwald.model.forest import Forest
from pilzwald.sources.engines.fetching import Field, can_be_read, fetched, find_fields
from pilzwald.sources.engines.relation import Relation
from pilzwald.sources.engines.staging import limited
from pilzwald.sources.frames import labelled_rows
from pilzwald.sql.training import TrainingRows
from pilzwald.threads import Threads
from pilzwald.training.counting_targets import count_targets
from pilzwald.training.driver import fit, fit_in_memory
from pilzwald.training.passes import Passes
from pilzwald.training.samples import first_sample
from pilzwald.training.task import Task, check_targets, kind_named, usable_rows

MOST_DROPPED = 12


def fit_in_engine(relation: Relation, label_name: str, weight_name: str | None, task: Task) -> Forest:
    with limited(relation.database, task.budget(2).engine_bytes, Threads(task.settings.n_jobs).count):
        fields, label, weight = _fields(relation, task.names, label_name, weight_name)
        task = task.without({field.name: unfit_type(field.stored) for field in fields if field.kind is None})
        fields = [_as_asked(field, task.kinds.get(field.name)) for field in fields if field.kind]
        fields += _unused_fields(relation, task)
        fields += [_number(find_fields(relation, [task.exposure])[0], "exposure")] if task.exposure else []
        passes = Passes(relation, _rows(relation, fields, label, weight), fields, task)
        targets = count_targets(passes, label, task)
        if sum(targets.rows) > task.budget(len(targets.classes)).rows:
            return fit(partial(first_sample, passes), targets, task)

        wanted = [*fields, label._replace(whole=False) if targets.loss else label, *filter(None, [weight])]
        table = passes.fetch("reading the rows", passes.rows.values_query(), wanted, in_order=True)
    release_arrow(table)
    task = task.without_unreadable(table, fields, relation.database.dialect)
    usable = usable_rows(labelled_rows(table, label.name, weight and weight.name), targets.loss)
    check_targets(usable.targets, task.target)
    targets = usable.targets._replace(without_label=targets.without_label, without_weight=targets.without_weight)
    return fit_in_memory(table, usable._replace(targets=targets), task)


def fetch_whole(relation: Relation, label_name: str, weight_name: str | None, kinds: Mapping[str, str]) -> Table:
    names = [name for name in relation.names if name not in (label_name, weight_name)]
    fields, label, weight = _fields(relation, names, label_name, weight_name)
    asked = {relation.own_name(name): kind_named(kind) for name, kind in kinds.items()}
    fields = [_as_asked(field, asked.get(field.name)) for field in fields if field.kind]
    sql = _rows(relation, fields, label, weight).values_query()
    return fetched(relation, sql, [*fields, label, *filter(None, [weight])], lambda _: None, in_order=True)


def _fields(
    relation: Relation, names: list[str], label_name: str, weight_name: str | None
) -> tuple[list[Field], Field, Field | None]:
    if not relation.head.columns[0]:
        raise PilzwaldError(f"There are no rows in {relation.origin}.")
    for name in names:
        relation.own_name(name)  # Refuses a name that two columns have.
    label, *fields = find_fields(relation, [label_name, *names, *([weight_name] if weight_name else [])])
    if label.kind not in (Kind.NUMBER, Kind.TEXT, Kind.FLAG):
        raise PilzwaldError(f'The target "{label.name}" holds {label.stored}. It must be text, numbers or booleans.')
    weight = _number(fields.pop(), "weight") if weight_name else None
    return fields, label._replace(whole=label.is_integer), weight


def _number(field: Field, part: str) -> Field:
    if field.kind is not Kind.NUMBER:
        raise PilzwaldError(f'The {part} "{field.name}" holds {field.stored}, where numbers are expected.')
    return field


def _unused_fields(relation: Relation, task: Task) -> list[Field]:
    """The id, the time, and some dropped columns that could be one of them. An id of any type can be read as text."""
    named = find_fields(relation, list(task.asked.columns)) if task.asked.columns else []
    fields = [own if own.name == task.asked.time and own.kind else own._replace(kind=Kind.TEXT) for own in named]
    dropped = [name for name in task.unused if name in relation.names and name not in task.asked.columns]
    dropped = [name for name in dropped if not relation.starts_empty(name)]
    for name in sorted(dropped, key=lambda name: not (is_id(name) or is_time(name)))[:MOST_DROPPED]:
        with contextlib.suppress(PilzwaldError):  # It may have been dropped because it cannot be read.
            (own,) = find_fields(relation, [name])
            is_short = own.kind is Kind.TEXT and all(len(str(value)) <= 80 for value in relation.sample_values(name))
            fields += [own] if own.kind and (own.kind.temporal or own.is_integer or is_short) else []
    return fields


def _as_asked(field: Field, asked: Kind | None) -> Field:
    asked = asked or (Kind.TEXT if field.is_code else None)
    if asked is None or field.kind is None:
        return field
    if not can_be_read(field.kind, asked):
        raise PilzwaldError(f'Column "{field.name}" holds {field.stored}. To read it as {asked}, cast it in a query.')
    # Whole numbers that are to be read as text never pass through a double.
    return field._replace(kind=asked) if field.kind.temporal or (field.is_integer and asked is Kind.TEXT) else field


def _rows(relation: Relation, fields: Sequence[Field], label: Field, weight: Field | None) -> TrainingRows:
    columns = [field.feature for field in fields]
    return TrainingRows(relation.database.dialect, relation.sql, columns, label.feature, weight and weight.feature)
