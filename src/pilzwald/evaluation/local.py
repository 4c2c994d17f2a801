"""Labelled rows of a frame or of files, read and scored a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.labels import NO_LABEL
from pilzwald.data.table import Column, Table
from pilzwald.data.values import plain, read_numbers
from pilzwald.evaluation.rows import GOOD_WEIGHT, Example, Grid, check_rows, class_numbers
from pilzwald.evaluation.totals import Adding, Groups, RowCensus, Totals
from pilzwald.scoring.scorer import Batch, Scorer
from pilzwald.sources.frames import labelled_rows
from pilzwald.sources.local import LocalRows
from pilzwald.sql.judging import MOST_WEIGHT, MOST_WHOLE


class _Judged(NamedTuple):
    table: Table
    start: int
    codes: Array
    points: Array
    labels: Array  # NO_LABEL also for a row of weight 0.
    weights: Array


class JudgedHere:
    """The target and the weight are each a column's name, one value for each row, or None."""

    def __init__(self, scorer: Scorer, rows: LocalRows, target: Any, weight: Any, n_jobs: int | None) -> None:
        self.forest, self._scorer, self._rows, self._n_jobs = scorer.forest, scorer, rows, n_jobs
        self._target, self._weight = (self._side(given) for given in (target, weight))

    def totals(self, targets: Sequence[int]) -> Totals:
        adding, n_rows, n_weighed, whole = Adding(self.forest, targets), 0, 0, True
        for batch in self._batches("Scoring", warn=True):
            weighed = batch.weights > 0
            weights = batch.weights[weighed]
            n_rows, n_weighed = n_rows + len(weighed), n_weighed + len(weights)
            whole &= bool(((weights == np.floor(weights)) & (weights <= MOST_WHOLE)).all())
            amounts = np.array([np.ones(len(weights)), weights, weights**2])
            adding.add(Groups(batch.points[:, weighed], batch.labels[weighed], amounts))
        check_rows(self._rows.origin, n_rows, n_weighed)
        return adding.totals(RowCensus(self._rows.origin, n_rows, whole))

    def cells(self, grids: Sequence[Grid]) -> list[Array]:
        found, used = [grid.zeros() for grid in grids], self.forest.used_features
        for batch in self._batches("Counting cells"):
            known = batch.labels != NO_LABEL
            weights = batch.weights * known
            for (axes, target), sums in zip(grids, found, strict=True):
                cells = np.zeros(len(known), np.intp)
                for bins in axes:
                    cells = cells * bins.size + bins.array()[batch.codes[used.index(bins.feature)]]
                amounts = known, weights, weights * (batch.labels == target)
                sums += [np.bincount(cells, each, sums.shape[1]) for each in amounts]
        return found

    def examples(self, target: int, wanted: Sequence[tuple[bool, int]], keep: Sequence[str]) -> list[Example]:
        found: dict[tuple[bool, int], Example] = {}
        for table, start, codes, points, labels, _ in self._batches("Finding examples", keep):
            for own, lead in set(wanted) - found.keys():
                fits = (
                    (labels != NO_LABEL)
                    & ((labels == target) == own)
                    & (self.forest.classifier.margins(points, target) == lead)
                )
                for row in np.flatnonzero(fits)[:1].tolist():
                    kept = [table.column(name).values[row].as_py() for name in keep]
                    found[own, lead] = Example(kept, start + row, int(labels[row]), codes[:, row].copy())
            if len(found) == len(wanted):
                break
        return [found[one] for one in wanted if one in found]

    def _batches(self, doing: str, keep: Sequence[str] = (), warn: bool = False) -> Iterator[_Judged]:
        def read(batch: Batch) -> _Judged:
            table = batch.table
            weights = np.ones(table.n_rows) if self._weight is None else _weights(_column(batch, self._weight))
            labels = np.full(table.n_rows, NO_LABEL, np.int16)
            if self._target is not None:
                labels[weights > 0] = self._labels(_column(batch, self._target), weights > 0)
            return _Judged(*batch, self._scorer.points(batch.codes), labels, weights)

        names = [*keep, *(side for side in (self._target, self._weight) if isinstance(side, str))]
        return self._scorer.stream(read, self._rows.tables(doing, self.forest, names), self._n_jobs, warn)

    def _labels(self, column: Column, chosen: Array) -> Array:
        values = plain(column.values)
        encoded = (values if chosen.all() else values.filter(chosen)).dictionary_encode(null_encoding="encode")
        numbers = class_numbers(self.forest, column._replace(values=encoded.dictionary))
        return np.array(numbers, np.int16)[encoded.indices.to_numpy()]

    def _side(self, given: Any) -> str | Column | None:
        return (
            given if given is None or isinstance(given, str) else labelled_rows(self._rows.table(), given, None).target
        )


def _column(batch: Batch, side: str | Column) -> Column:
    if isinstance(side, str):
        return batch.table.column(side)
    return side.table.rows(batch.start, batch.start + batch.table.n_rows).column(side.name)


def _weights(column: Column) -> Array:
    weights = read_numbers(column)
    if (bad := ~((weights >= 0) & (weights <= MOST_WEIGHT))).any():
        raise column.fault(int(bad.argmax()), GOOD_WEIGHT)
    return weights
