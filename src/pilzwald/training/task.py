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
from pilzwald.data.encoding import Encoder, encode_table, with_names
from pilzwald.data.features import IS_ID
from pilzwald.data.labels import NO_LABEL, read_labels, read_weights, renumber
from pilzwald.data.leaks import find_leaks
from pilzwald.data.table import Labelled, Table
from pilzwald.data.training_set import TrainingSet
from pilzwald.errors import PilzwaldError, PilzwaldWarning, closest
from pilzwald.growing.bounds import check_bounds
from pilzwald.growing.outcome import Grown
from pilzwald.model.forest import Forest, Summary
from pilzwald.model.schema import Feature, Kind, Label
from pilzwald.settings import Settings
from pilzwald.sources import Progress
from pilzwald.sources.fetching import Field, unreadable_text
from pilzwald.sources.relation import Relation
from pilzwald.sql.dialect import Dialect
from pilzwald.training.budget import Budget


class Request(NamedTuple):
    """The arguments of `train`."""

    target: Any
    weight: Any
    validation: Labelled | None
    drop: Iterable[str]
    kinds: Mapping[str, str]
    settings: Settings
    progress: Progress


class Census(NamedTuple):
    """The classes that have usable rows, and the rows that are not usable."""

    classes: list[Label]
    rows: tuple[int, ...]
    weights: tuple[float, ...]  # Only if the rows have weights.
    without_label: int
    without_weight: int


class Usable(NamedTuple):
    """The rows with a label and a weight."""

    rows: Array | None  # None for all.
    labels: Array
    weights: Array | None
    census: Census


@dataclass(frozen=True)
class Task:
    target: str
    columns: tuple[str, ...]  # All but the label and the weight.
    left_out: dict[str, str]
    kinds: dict[str, Kind]
    settings: Settings
    validation: Labelled | None
    progress: Progress

    @classmethod
    def of(cls, request: Request, rows: Table | Relation, target: str, taken: Collection[str]) -> "Task":
        settings = request.settings
        if settings.monotone:
            monotone = {rows.own_name(name): direction for name, direction in settings.monotone.items()}
            settings = replace(settings, monotone=monotone)
        return cls(
            target,
            tuple(name for name in rows.names if name not in taken),
            {rows.own_name(name): "dropped on request" for name in request.drop},
            {rows.own_name(name): kind_named(kind) for name, kind in request.kinds.items()},
            settings,
            request.validation,
            request.progress,
        )

    @property
    def names(self) -> list[str]:
        """The columns to learn from."""
        return [name for name in self.columns if name not in self.left_out]

    def without(self, left_out: Mapping[str, str]) -> "Task":
        return replace(self, left_out=self.left_out | dict(left_out))

    def without_unreadable(self, table: Table, fields: Sequence[Field], dialect: Dialect) -> "Task":
        """A model must be able to score the table that it was trained on."""
        texts = (field.name for field in fields if field.kind is Kind.TEXT and field.name not in self.left_out)
        reasons = {name: unreadable_text(table.column(name), self.kinds.get(name), dialect) for name in texts}
        for name, reason in reasons.items():
            if reason:
                _warn(f'Left out "{name}", which holds {reason}.')
        return self.without({name: reason for name, reason in reasons.items() if reason})

    def tell_trees(self, count: int) -> None:
        self.progress("Growing trees", count)

    def budget(self, n_classes: int) -> Budget:
        return Budget.of(self.settings, len(self.names), n_classes, self.validation is not None)

    def check(self, data: TrainingSet) -> dict[str, float]:
        """Refuse or warn of what the columns have turned out to be, before trees are grown. Returns the leaks."""
        self._check_monotone(data)
        check_bounds(data, self.settings)
        if ids := [f'"{name}"' for name, reason in self.left_out.items() if reason == IS_ID]:
            _warn(f'Left out {", ".join(ids)} as {IS_ID}. To learn from such a column, give it the kind "text".')
        leaks = find_leaks(data)
        for name, share in leaks.items():
            _warn(
                f'Likely leak: "{name}" alone gives {share:.0%} of the labels. '
                f'Pass drop="{name}" if it is not known in advance.'
            )
        if not data.features:
            _warn("No column can be learnt from, so every row gets each class's share of the training rows.")
        elif idle := self.settings.idle():
            other = "boosted" if self.settings.method == "classic" else "classic"
            _warn(f'{" and ".join(idle)} had no effect: only method="{other}" has that.')
        return leaks

    def validation_set(self, features: Sequence[Feature], classes: list[Label]) -> TrainingSet | None:
        """In the codes and class numbers of the training rows."""
        if self.validation is None:
            return None
        table = self.validation.table
        rows, labels, weights, census = usable_rows(self.validation)
        labels = renumber(labels, census.classes, classes)
        if len(census.classes) < 2:
            raise PilzwaldError(f"The validation rows of {table.origin} need labels of at least two classes.")
        codes = encode_table([Encoder(feature) for feature in features], with_names(table, self.columns))
        codes = codes if rows is None else codes.take(rows, axis=1)
        return TrainingSet(tuple(features), codes, labels, weights, len(classes))

    def forest(
        self, census: Census, features: tuple[Feature, ...], grown: Grown, leaks: dict[str, float], passes: int = 0
    ) -> Forest:
        left_out = {name: self.left_out[name] for name in self.columns if name in self.left_out}
        unused = census.without_label, census.without_weight
        return Forest(
            target=self.target,
            classes=tuple(census.classes),
            columns=self.columns,
            features=features,
            trees=grown.trees,
            intercepts=grown.intercepts,
            scale=grown.scale,
            settings=self.settings.recorded(),
            summary=Summary(census.rows, *unused, left_out, grown.quality, leaks, census.weights, passes),
            spreads=grown.spreads,
        )

    def _check_monotone(self, data: TrainingSet) -> None:
        monotone = self.settings.monotone or {}
        if monotone and data.n_classes > 2:
            raise PilzwaldError(f"monotone needs two classes, and the target has {data.n_classes}.")
        kinds = {feature.name: feature.kind for feature in data.features}
        for name in monotone:
            if kinds.get(name) in (Kind.TEXT, Kind.CODE):
                raise PilzwaldError(f'"{name}" holds categories, which have no order, so it cannot be monotone.')
            if name not in kinds:
                _warn(f'monotone has no effect on "{name}", which is not learnt from.')


def usable_rows(given: Labelled) -> Usable:
    if not given.table.n_rows:
        raise PilzwaldError(f"There are no rows in {given.table.origin}.")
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
    return Usable(rows, labels, weights, Census(present, tuple(counts[counts > 0].tolist()), totals, *unused))


def check_classes(classes: list[Label], target: str) -> None:
    if len(classes) < 2:
        found = f'one class only, "{classes[0]}"' if classes else "no labels"
        raise PilzwaldError(f'The target "{target}" has {found}. Training needs rows of at least two classes.')


def kind_named(name: str) -> Kind:
    try:
        return Kind(name)
    except ValueError:
        raise PilzwaldError(f'There is no kind of column "{name}". {closest(str(name), Kind)}') from None


def _warn(message: str) -> None:
    """As from the caller of `train`, however deep the way to here was."""
    ours = (frame.f_globals.get("__name__", "").startswith("pilzwald.") for frame, _ in walk_stack(sys._getframe()))
    warnings.warn(message, PilzwaldWarning, stacklevel=1 + len(list(takewhile(bool, ours))))
