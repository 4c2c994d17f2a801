"""Labelled rows in a database or in Spark. The engine scores them and adds them up, and only the sums come back."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.data.labels import NO_LABEL
from pilzwald.errors import PilzwaldError
from pilzwald.evaluation.rows import GOOD_WEIGHT, Example, Grid, check_rows, class_numbers
from pilzwald.evaluation.totals import Adding, ClassSums, Groups, RowCensus, Sums, Totals, keeps_groups
from pilzwald.limits import MAX_CLASSES
from pilzwald.model.features import Feature, Kind, Spelling
from pilzwald.scoring.scorer import Scorer
from pilzwald.sources.engines.matching import Matched, check_columns, input_sql, input_table
from pilzwald.sources.frames import arrow_table
from pilzwald.sql.judging import BAD, FRACTION, ZERO, Queries, census_query
from pilzwald.sql.layers import column_sql

MOST_SORTS = 8 * MAX_CLASSES  # Of labels, each with its sorts of weight.


class JudgedThere:
    def __init__(self, scorer: Scorer, rows: Matched, target: object, weight: object) -> None:
        self.forest, self._scorer, self._rows = scorer.forest, scorer, rows
        label, weights = self._own_name(target), self._own_name(weight)
        if weights:
            check_columns(rows.relation, [Feature(weights, Kind.NUMBER)])
        class_of_text = self._take_census(label, weights)
        self._queries = Queries(rows.forest, rows.relation.sql, rows.dialect, label, weights, class_of_text)

    def totals(self, targets: Sequence[int]) -> Totals:
        if keeps_groups(self.forest, self._n_weighed):
            found, adding = self._numbers("Scoring", self._queries.groups()), Adding(self.forest, targets)
            adding.add(Groups(found[:-4].astype(np.int32), found[-4].astype(np.int16), found[-3:]))
            return adding.totals(self._census)
        found = self._numbers("Scoring", self._queries.sums(targets))
        found = found[:, np.lexsort(found[1::-1])]

        def sums(target: int, place: int) -> Sums:
            start, stop = np.searchsorted(parts, [3 * target + place, 3 * target + place + 1])
            return Sums.of(found[2, start:stop], found[3, start:stop], found[4:, start:stop])

        parts = 3 * found[0] + found[1]
        every = {target: ClassSums(*(sums(target, place) for place in range(3))) for target in targets}
        return Totals(self.forest, self._census, every, None)

    def cells(self, grids: Sequence[Grid]) -> list[Array]:
        found, every = self._numbers("Counting cells", self._queries.cells(grids)), [grid.zeros() for grid in grids]
        for number, sums in enumerate(every):
            own = found[:, found[0] == number]
            sums[:, own[1].astype(np.intp)] = own[2:]
        return every

    def examples(self, target: int, wanted: Sequence[tuple[bool, int]], keep: Sequence[str]) -> list[Example]:
        rows, dialect = self._rows, self._rows.dialect
        columns = [column_sql(rows.own_name(name), dialect) for name in keep]
        columns += [input_sql(feature, dialect) for feature in rows.features]
        numbers, labels, *values = rows.ask("Finding examples", self._queries.examples(target, wanted, columns)).columns
        inputs = input_table(rows.features, values[len(keep) :], len(numbers))
        codes = self._scorer.encode(arrow_table(inputs, rows.relation.origin, Spelling()))
        return [
            Example([own[row] for own in values[: len(keep)]], None, int(labels[row]), codes[:, row])
            for row in np.argsort(numbers)
        ]

    def _take_census(self, label: str | None, weight: str | None) -> dict[str, int]:
        """Count the rows, check their weights, and find the class that each label names."""
        origin = self._rows.relation.origin
        texts, n_rows, n_weighed, whole = set(), 0, 0, True
        for text, sort, least, rows in self._sorts(label, weight):
            if sort == BAD:
                found = "nothing" if least is None else f'"{least:g}"'
                raise PilzwaldError(f'Column "{weight}" of {origin} holds {found}, where {GOOD_WEIGHT} is expected.')
            n_rows += rows
            if sort != ZERO:
                texts.add(text)
                n_weighed, whole = n_weighed + rows, whole and sort != FRACTION
        check_rows(origin, n_rows, n_weighed)
        self._census, self._n_weighed = RowCensus(origin, n_rows, whole), n_weighed
        if label is None:
            return {}
        distinct = sorted(texts - {None})
        table = arrow_table(pa.table({label: pa.array(distinct, pa.string())}), origin, Spelling(), typed=False)
        numbers = class_numbers(self.forest, table.column(label))
        return {text: number for text, number in zip(distinct, numbers, strict=True) if number != NO_LABEL}

    def _sorts(self, label: str | None, weight: str | None) -> list[tuple[Any, ...]]:
        query = census_query(self._rows.relation.sql, label, weight, MOST_SORTS + 1, self._rows.dialect)
        found = list(zip(*self._rows.ask("Counting", query).columns, strict=True))
        if len(found) > MOST_SORTS:
            raise PilzwaldError(f'"{label}" has far more different values than the model has classes.')
        return found

    def _numbers(self, doing: str, sql: str) -> Array:
        """[column, row]"""
        return np.array(self._rows.ask(doing, sql).columns, float)

    def _own_name(self, given: object) -> str | None:
        if given is not None and not isinstance(given, str):
            raise PilzwaldError("For rows in a database or in Spark, name the columns of the labels and the weights.")
        return given and self._rows.own_name(given)
