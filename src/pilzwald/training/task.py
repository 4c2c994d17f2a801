"""What the user asked for, in the table's own names, and the steps that do not depend on where the rows are."""

import sys
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from traceback import walk_stack
from typing import Any, NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.column_lists import split_names
from pilzwald.data.features import IS_ID
from pilzwald.data.labels import NO_LABEL, NoClassesError, read_labels, read_weights
from pilzwald.data.table import Column, Labelled, Table
from pilzwald.data.targets import holds_numbers, read_exposures, read_values, strata
from pilzwald.data.training_set import TrainingSet
from pilzwald.errors import PilzwaldError, PilzwaldWarning, closest
from pilzwald.holdout.rows import Rows
from pilzwald.holdout.structure import ROW_NUMBER, THE_ID, THE_TIME, Asked, Structure, find_structure
from pilzwald.model.features import Kind
from pilzwald.model.forest import Origin
from pilzwald.objectives import NumberLoss
from pilzwald.objectives.base import Label
from pilzwald.settings import Settings
from pilzwald.sources import Progress
from pilzwald.sources.engines.fetching import Field, spells_numbers, unreadable_text
from pilzwald.sources.engines.relation import Relation
from pilzwald.sql.dialect import Dialect
from pilzwald.training.bounds import check_bounds
from pilzwald.training.budget import Budget
from pilzwald.training.losses import asked_loss

DROPPED, THE_EXPOSURE = "dropped on request", "the exposure"


class Request(NamedTuple):
    """The arguments of `train`."""

    target: Any
    weight: Any
    validation: Labelled | None
    drop: Iterable[str]
    kinds: Mapping[str, str]
    settings: Settings
    progress: Progress
    id: Any = None
    time: Any = None
    gap: Any = None
    positive: Label | None = None
    origin: Origin = Origin()
    exposure: str | None = None


class TargetSummary(NamedTuple):
    """The classes that have usable rows, and the rows that are not usable."""

    classes: list[Label]
    rows: tuple[int, ...]
    weights: tuple[float, ...]  # Only if the rows have weights.
    without_label: int
    without_weight: int
    loss: NumberLoss | None = None  # Of a numeric target, whose classes are its low and its high values.
    mean: float | None = None

    def swapped(self) -> "TargetSummary":
        return self._replace(classes=self.classes[::-1], rows=self.rows[::-1], weights=self.weights[::-1])


class Usable(NamedTuple):
    """The rows with a label and a weight."""

    rows: Array | None  # None for all.
    labels: Array
    weights: Array | None
    targets: TargetSummary
    values: Array | None = None
    exposures: Array | None = None


@dataclass(frozen=True)
class Task:
    target: str
    columns: tuple[str, ...]  # All but the label and the weight.
    left_out: dict[str, str]
    kinds: dict[str, Kind]
    settings: Settings
    validation: Labelled | None
    progress: Progress
    asked: Asked
    positive: Label | None
    origin: Origin
    insisted: frozenset[str]  # The user has said how to learn from these columns.
    exposure: str | None
    in_files: bool = False  # DuckDB only reads them. So their text is no accident of a loader.

    @classmethod
    def of(cls, request: Request, rows: Table | Relation, target: str, taken: Collection[str]) -> "Task":
        settings = request.settings
        if settings.monotone:
            monotone = {rows.own_name(name): direction for name, direction in settings.monotone.items()}
            settings = replace(settings, monotone=monotone)
        asked, exposure = _asked(request, rows), _exposure(request.exposure, rows, target)
        asked_loss(settings, exposure, request.positive is not None, False)
        for name in asked.columns.keys() & {target}:
            raise PilzwaldError(f'"{name}" is the target, and cannot be {asked.columns[name]} too.')
        return cls(
            target,
            tuple(name for name in rows.names if name not in taken or name == exposure),
            {rows.own_name(name): DROPPED for name in split_names(request.drop, rows.names)}
            | asked.columns
            | ({exposure: THE_EXPOSURE} if exposure else {}),
            {rows.own_name(name): kind_named(kind) for name, kind in request.kinds.items()},
            settings,
            request.validation,
            request.progress,
            asked,
            request.positive,
            request.origin,
            frozenset(map(rows.own_name, [*request.kinds, *(settings.monotone or ())])),
            exposure,
        )

    def loss(self, is_number: bool = False) -> NumberLoss | None:
        """None for classes. `is_number` says that the target's values have turned out to be no classes."""
        return asked_loss(self.settings, self.exposure, self.positive is not None, is_number)

    def loss_of(self, target: Column, refusal: NoClassesError) -> NumberLoss:
        """For a target that cannot be classes."""
        if self.settings.loss or not holds_numbers(target) or not (loss := self.loss(is_number=True)):
            raise refusal
        return loss

    @property
    def names(self) -> list[str]:
        """The columns to learn from."""
        return [name for name in self.columns if name not in self.left_out]

    @property
    def unused(self) -> list[str]:
        """The columns that are not learnt from, but are or may be the id or the time."""
        is_open = self.asked.id is None or self.asked.time is None
        return [
            *self.asked.columns,
            *(name for name, why in self.left_out.items() if why in (DROPPED, IS_ID) and is_open),
        ]

    def structure(self, rows: Rows) -> tuple[Structure, "Task"]:
        """The task then knows which columns turned out to be no features."""
        unused = [name for name in self.unused if name in rows.table.names]
        found = find_structure(rows, self.asked, unused, self.kinds, self.insisted)
        return found, self.without(found.left_out)

    def without(self, left_out: Mapping[str, str]) -> "Task":
        return replace(self, left_out=self.left_out | dict(left_out))

    def without_unreadable(self, table: Table, fields: Sequence[Field], dialect: Dialect) -> "Task":
        """A model must be able to score the table that it was trained on."""
        texts = [field.name for field in fields if field.kind is Kind.TEXT and field.name not in self.left_out]
        numbers = (name for name in texts if not self.in_files and spells_numbers(table.column(name), dialect))
        kinds = dict.fromkeys(numbers, Kind.NUMBER) | self.kinds
        reasons = {name: unreadable_text(table.column(name), kinds.get(name), dialect) for name in texts}
        for name, reason in reasons.items():
            if reason:
                warn(f'Left out "{name}", which holds {reason}.')
        return replace(self, kinds=kinds).without({name: reason for name, reason in reasons.items() if reason})

    def tell_trees(self, count: int) -> None:
        self.progress("Growing trees", count)

    def budget(self, n_classes: int) -> Budget:
        return Budget.of(self.settings, len(self.names), n_classes, self.validation is not None)

    def check(self, data: TrainingSet) -> None:
        """Refuse or warn of what the columns have turned out to be, before trees are grown."""
        self._check_monotone(data)
        check_bounds(data, self.settings)
        if ids := [f'"{name}"' for name, reason in self.left_out.items() if reason == IS_ID]:
            warn(f'Left out {", ".join(ids)} as {IS_ID}. To learn from such a column, give it the kind "text".')
        for name, reason in self.left_out.items():
            if reason in (THE_ID, THE_TIME, ROW_NUMBER) and name not in self.asked.columns:
                warn(f'Left out "{name}": {reason}. To learn from it, give it a kind.')
        if not data.features:
            warn("No column can be learnt from, so every row gets the same prediction.")
        elif idle := self.settings.idle():
            other = "boosted" if self.settings.method == "classic" else "classic"
            warn(f'{" and ".join(idle)} had no effect: only method="{other}" has that.')

    def _check_monotone(self, data: TrainingSet) -> None:
        monotone = self.settings.monotone or {}
        if monotone and data.n_classes > 2:
            raise PilzwaldError(f"monotone needs two classes, and the target has {data.n_classes}.")
        kinds = {feature.name: feature.kind for feature in data.features}
        for name in monotone:
            if kinds.get(name) in (Kind.TEXT, Kind.CODE):
                raise PilzwaldError(f'"{name}" holds categories, which have no order, so it cannot be monotone.')
            if name not in kinds:
                warn(f'monotone has no effect on "{name}", which is not learnt from.')


def training_rows(given: Labelled, task: Task) -> Usable:
    """A target that cannot be classes is a number, if it holds numbers."""
    try:
        usable = usable_rows(given, task.loss())
    except NoClassesError as error:
        usable = usable_rows(given, task.loss_of(given.target, error))
    check_targets(usable.targets, task.target)
    return usable


def check_targets(targets: TargetSummary, name: str) -> None:
    if not targets.loss:
        check_classes(targets.classes, name)
    elif targets.loss.has_log_link and not targets.mean:
        raise PilzwaldError(f'The target "{name}" is 0 in every row, so there is nothing to learn.')


def _usable_values(given: Labelled, loss: NumberLoss) -> Usable:
    values, weights = read_values(given.target, loss), None if given.weight is None else read_weights(given.weight)
    exposures = read_exposures(given.table.column(loss.exposure), values) if loss.exposure else None
    labelled = ~np.isnan(values)
    usable = labelled if weights is None else labelled & (weights > 0)
    if not usable.any():
        raise PilzwaldError(f'The target "{given.target.name}" has no values in {given.table.origin}.')
    rows = None if usable.all() else np.flatnonzero(usable)
    if rows is not None:
        values, weights, exposures = values[rows], *(None if own is None else own[rows] for own in (weights, exposures))
    if exposures is not None:
        values, weights = values / exposures, exposures if weights is None else weights * exposures
    labels = strata(values)
    counts, totals = (tuple(np.bincount(labels, own, 2).tolist()) for own in (None, weights))
    unused = given.table.n_rows - int(labelled.sum()), int(labelled.sum()) - len(labels)
    mean = float(np.average(values, weights=weights))
    targets = TargetSummary([0, 1], counts, () if weights is None else totals, *unused, loss, mean)
    return Usable(rows, labels, weights, targets, values, exposures)


def usable_rows(given: Labelled, loss: NumberLoss | None = None) -> Usable:
    if not given.table.n_rows:
        raise PilzwaldError(f"There are no rows in {given.table.origin}.")
    if loss:
        return _usable_values(given, loss)
    labels, classes = read_labels(given.target)
    weights = None if given.weight is None else read_weights(given.weight)
    labelled = labels != NO_LABEL
    usable = labelled if weights is None else labelled & (weights > 0)
    rows = None if usable.all() else np.flatnonzero(usable)
    if rows is not None:
        labels, weights = labels[rows], None if weights is None else weights[rows]
    if weights is not None and (weights == 1).all():
        weights = None
    counts = np.bincount(labels, minlength=len(classes))
    present = [label for label, count in zip(classes, counts, strict=True) if count]
    if len(present) < len(classes):  # All rows of some class weigh nothing.
        labels = (np.cumsum(counts > 0) - 1).astype(np.int16)[labels]
    totals = () if weights is None else tuple(np.bincount(labels, weights).tolist())
    unused = given.table.n_rows - int(labelled.sum()), int(labelled.sum()) - len(labels)
    return Usable(rows, labels, weights, TargetSummary(present, tuple(counts[counts > 0].tolist()), totals, *unused))


def check_classes(classes: list[Label], target: str) -> None:
    if len(classes) < 2:
        found = f'one class only, "{classes[0]}"' if classes else "no labels"
        raise PilzwaldError(f'The target "{target}" has {found}. Training needs rows of at least two classes.')


def kind_named(name: str) -> Kind:
    try:
        return Kind(name)
    except ValueError:
        raise PilzwaldError(f'There is no kind of column "{name}". {closest(str(name), Kind)}') from None


def _exposure(given: Any, rows: Table | Relation, target: str) -> str | None:
    if not isinstance(given, str | None):
        raise PilzwaldError("exposure takes the name of a column, since scoring reads it too.")
    if (name := given and rows.own_name(given)) == target:
        raise PilzwaldError(f'"{name}" is the target, and cannot be the exposure too.')
    return name or None


def _asked(request: Request, rows: Table | Relation) -> Asked:
    def own(given: Any, part: str) -> tuple[str, ...]:
        try:
            return tuple(map(rows.own_name, split_names([given] if isinstance(given, str) else given, rows.names)))
        except PilzwaldError as error:
            raise PilzwaldError(f"Cannot find the {part}. {error}") from None

    if request.id is True or not (isinstance(request.time, str | None) or request.time is False):
        raise PilzwaldError("id and time take the name of a column, or False to say that there is none.")
    ids = request.id if request.id is None or request.id is False else own(request.id, "id") or None
    time, *more = own(request.time, "time") if isinstance(request.time, str) else [request.time]
    if more:
        raise PilzwaldError(f'The time is one column, not "{request.time}".')
    if isinstance(ids, tuple) and time in ids:
        raise PilzwaldError(f'"{time}" cannot be both the id and the time.')
    return Asked(ids, time, request.gap, request.weight if isinstance(request.weight, str) else "")


def warn(message: str) -> None:
    """As from the caller of `train`, however deep the way to here was."""
    ours = (frame.f_globals.get("__name__", "").startswith("pilzwald.") for frame, _ in walk_stack(sys._getframe()))
    warnings.warn(message, PilzwaldWarning, stacklevel=1 + len(list(takewhile(bool, ours))))
