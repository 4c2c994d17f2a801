"""Rows of a frame or of files, which Python reads and scores a batch at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.data.encoding import Encoder, with_names
from pilzwald.data.labels import NO_LABEL, class_numbers
from pilzwald.data.table import Column, Table, plain
from pilzwald.data.targets import read_exposures, read_values
from pilzwald.data.values import read_numbers
from pilzwald.data.weights import are_whole, check_rows, checked_weights
from pilzwald.execution.aggregate import Aggregate, Example, Formula, Groups, RowCounts, Scored, Sums
from pilzwald.execution.results import Batches, Wanted
from pilzwald.explain.explainer import Explainer
from pilzwald.model.features import Category
from pilzwald.model.terms import Bins
from pilzwald.objectives import NumberLoss
from pilzwald.scoring.scorer import Batch, Scorer
from pilzwald.sources import Progress
from pilzwald.sources.frames import labelled_rows
from pilzwald.threads import Result

if TYPE_CHECKING:
    from pilzwald.sources.files.folders import Files

MOST_FOLLOWED = 20_000  # New categories of a column. Of more, the rarest so far are forgotten.


@dataclass(frozen=True)
class LocalRows:
    source: "Table | Files"
    scorer: Scorer
    n_jobs: int | None
    progress: Progress = lambda *_: None

    @property
    def names(self) -> list[str]:
        return self.source.names

    def own_name(self, name: str) -> str:
        return self.source.own_name(name)

    def tables(self, doing: str, more: Sequence[str] = ()) -> Iterator[Table]:
        """All rows, with the columns that the model uses and some `more`."""
        done, forest = 0, self.scorer.forest
        self.progress(doing, done)
        for table in self.source.batches([*(feature.name for feature in forest.inputs), *more]):
            yield table
            self.progress(doing, done := done + table.n_rows)

    def results(self, wanted: Wanted) -> Batches:
        forest = self.scorer.forest
        explainer = Explainer(forest, wanted.reasons) if wanted.reasons != 0 or wanted.points else None
        names = wanted.names

        def score(batch: Batch) -> pa.Table:
            points = self.scorer.points(batch.codes)
            columns = [batch.table.column(name).values for name in wanted.keep]
            exposures = read_numbers(batch.table.column(forest.exposure)) if forest.exposure else None
            columns += forest.objective.results(points, forest.scale, exposures)
            columns += [forest.flags(points).view("i1")] if forest.cutoff else []
            columns += explainer.columns(batch.codes, points) if explainer else []
            return pa.table(columns[: len(names)], names=names)

        return self.scorer.stream(score, self.tables("Scoring", wanted.keep), self.n_jobs)

    def scored(self, target: Any, weight: Any) -> "LocalScoredRows":
        """The target and the weight are each a column's name, one value for each row, or None."""
        return LocalScoredRows(self, self._side(target), self._side(weight))

    def aggregate(self, doing: str, asked: Aggregate) -> Sums:
        """Of all rows, as if they had no label and weighed 1."""
        return self.scored(None, None).aggregate(doing, asked)

    def new_categories(self, watched: Sequence[Bins], most: int) -> list[dict[Category, int]]:
        """For the feature of each, at least the `most` commonest values that training never saw, and their rows."""
        encoders = [Encoder(self.scorer.forest.features[bins.feature]) for bins in watched]
        found = [Counter[Category]() for _ in watched]
        for table in self.tables("Finding new categories") if watched else ():
            for part in with_names(table, self.scorer.forest.columns).parts():
                for place, encoder in enumerate(encoders):
                    found[place].update(_new_categories(part, encoder))
                    if len(found[place]) > 2 * MOST_FOLLOWED:
                        found[place] = Counter(dict(found[place].most_common(max(most, MOST_FOLLOWED))))
        return list(found)

    def _side(self, given: Any) -> str | Column | None:
        if given is None or isinstance(given, str):
            return given
        return labelled_rows(self.source if isinstance(self.source, Table) else self.source.table(), given, None).target


class LocalScoredRows:
    def __init__(self, rows: LocalRows, target: str | Column | None, weight: str | Column | None) -> None:
        self.forest, self._rows, self._target, self._weight = rows.scorer.forest, rows, target, weight
        self.counts: RowCounts | None = None

    def by_points(self, measures: Sequence[Formula]) -> Iterator[Groups]:
        def group(rows: Scored, *_: object) -> Groups:
            amounts = np.array([np.ones(rows.points.shape[1]), *map(rows.of, measures)])
            return Groups.of(np.vstack([rows.points, rows.given["target"]]), amounts)

        return self._each("Scoring", group, warn=True)

    def aggregate(self, doing: str, asked: Aggregate) -> Sums:
        add = asked.adding({feature: row for row, feature in enumerate(self.forest.used_features)})
        starts_evaluation = self._target is not None and self.counts is None
        return reduce(Sums.joined, self._each(doing, lambda rows, codes, *_: add(rows, codes), warn=starts_evaluation))

    def examples(self, number: int, wanted: Sequence[tuple[bool, int]], keep: Sequence[str]) -> list[Example]:
        found: dict[tuple[bool, int], Example] = {}
        for rows, codes, batch, weighed in self._each("Finding examples", lambda *given: given, keep):
            labels, is_number = rows.given["target"], isinstance(self.forest.objective, NumberLoss)
            margins = rows.points[0] if is_number else self.forest.classifier.margins(rows.points, number)
            for own, margin in set(wanted) - found.keys():
                fits = (is_number or (labels != NO_LABEL) & ((labels == number) == own)) & (margins == margin)
                for at in np.flatnonzero(fits)[:1].tolist():
                    row = int(np.flatnonzero(weighed)[at])
                    kept = [batch.table.column(name).values[row].as_py() for name in keep]
                    found[own, margin] = Example(kept, batch.start + row, float(labels[at]), codes[:, at].copy())
            if len(found) == len(wanted):
                break
        return [found[one] for one in wanted if one in found]

    def _each(
        self,
        doing: str,
        work: Callable[[Scored, Array, Batch, Array], Result],
        keep: Sequence[str] = (),
        warn: bool = False,
    ) -> Iterator[Result]:
        """`work` gets the rows that count and their codes, their batch, and which of its rows they are."""

        def read(batch: Batch) -> tuple[Result, int, int, bool]:
            n_rows = batch.table.n_rows
            weights = np.ones(n_rows) if self._weight is None else checked_weights(_column(batch, self._weight))
            chosen, given = self._targets(batch, weights > 0)
            codes, own = (batch.codes, weights) if chosen.all() else (batch.codes[:, chosen], weights[chosen])
            rows = Scored(self.forest, scorer.points(codes), given | {"weight": own})
            is_whole = self._weight is None or are_whole(weights)
            return work(rows, codes, batch, chosen), n_rows, int(np.count_nonzero(weights)), is_whole

        scorer, origin, n_rows, with_weight, whole = self._rows.scorer, self._rows.source.origin, 0, 0, True
        tables = self._rows.tables(
            doing, [*keep, *(own for own in (self._target, self._weight) if isinstance(own, str))]
        )
        for result, rows, weighed, is_whole in scorer.stream(read, tables, self._rows.n_jobs, warn):
            n_rows, with_weight, whole = n_rows + rows, with_weight + weighed, whole and is_whole
            yield result
        check_rows(origin, n_rows, with_weight)
        self.counts = RowCounts(origin, n_rows, with_weight, whole)

    def _targets(self, batch: Batch, weighed: Array) -> tuple[Array, dict[str, Array]]:
        """The rows that count, and what these bring beside their weight."""
        if self._target is None or not isinstance(loss := self.forest.objective, NumberLoss):
            return weighed, {"target": self._labels(batch, weighed)}
        values = read_values(_column(batch, self._target), loss)
        exposures = read_exposures(_column(batch, loss.exposure), values) if loss.exposure else np.ones(len(values))
        chosen = weighed & ~np.isnan(values)
        return chosen, {"target": values[chosen] / exposures[chosen], "exposure": exposures[chosen]}

    def _labels(self, batch: Batch, chosen: Array) -> Array:
        if self._target is None:
            return np.full(np.count_nonzero(chosen), NO_LABEL, np.int16)
        column = _column(batch, self._target)
        values = plain(column.values)
        encoded = (values if chosen.all() else values.filter(chosen)).dictionary_encode(null_encoding="encode")
        numbers = class_numbers(column._replace(values=encoded.dictionary), self.forest.classes)
        return np.array(numbers, np.int16)[encoded.indices.to_numpy()]


def _column(batch: Batch, side: str | Column) -> Column:
    if isinstance(side, str):
        return batch.table.column(side)
    return side.table.rows(batch.start, batch.start + batch.table.n_rows).column(side.name)


def _new_categories(table: Table, encoder: Encoder) -> Counter[Category]:
    known, found = {None, *encoder.feature.categories}, Counter[Category]()
    places, listed = encoder.categories(table.column(encoder.feature.name))
    for name, rows in zip(listed, np.bincount(places).tolist(), strict=False):
        if rows and name not in known:
            found[name] += rows
    return found
