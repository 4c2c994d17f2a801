"""The verification: any deployed scores as a whole, then the user's rows and their values, then edge rows."""

import math
import operator
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.execution.in_engine import EngineRows
from pilzwald.model.contributions import Reasons
from pilzwald.model.features import Spelling
from pilzwald.objectives import NumberLoss
from pilzwald.scoring.unseen import UnseenValuesWarning
from pilzwald.scoring.value_check import ValueCheck
from pilzwald.sources.engines.matching import input_sql, input_table
from pilzwald.sources.frames import arrow_table
from pilzwald.sql.builder import column_sql, numbered, select_sql
from pilzwald.sql.limits import syntax_nodes
from pilzwald.sql.outputs import output_names
from pilzwald.sql.scoring import scoring_query
from pilzwald.verify.deployed import check_deployed
from pilzwald.verify.edges import edge_values
from pilzwald.verify.generating import edge_batches
from pilzwald.verify.verdict import TOLERANCE, Difference, Score, Verdict

MOST_BYTES, LEAST_BYTES = 100_000, 10_000  # Of the edge rows in one query.
BYTES_OF_A_NODE = 4


class Verifier:
    """`predict` gives Python's answer for a table: the columns of the SQL with these `reasons`, and perhaps more."""

    def __init__(
        self, rows: EngineRows, predict: Callable[[pa.Table], pa.Table], reasons: Reasons | None = None
    ) -> None:
        self.rows, self.predict = rows, predict
        self.forest, self.features, self.dialect = rows.forest, rows.forest.inputs, rows.dialect
        self._reasons = reasons
        self._names = output_names(self.forest, [], self.dialect, reasons.top if reasons else 0)
        self._differences: list[Difference] = []
        self._largest_gap = 0.0
        self._checks = {feature.name: ValueCheck(feature) for feature in rows.features}
        self._is_number = isinstance(self.forest.objective, NumberLoss)

    def run(self, total: int, most: int | None, keys: Sequence[str], deployed: str | None) -> Verdict:
        """Checks `most` of the `total` rows, drawn at random."""
        relation, keys = self.rows.relation, [self.rows.own_name(key) for key in keys]
        faults, join = check_deployed(self.rows, deployed, keys, self._names) if deployed else ([], None)
        # A subquery with a limit also for all rows: MySQL gives it an index, without which a join takes hours.
        drawn = total if most is None else min(most, total)
        source = relation.some_rows(drawn, at_random=drawn < total)
        own_rows = self._own_rows(source, keys, join) if join or not deployed else 0
        faults += [fault for check in self._checks.values() for fault in check.faults()]
        if not own_rows and not faults:
            faults.append(f"There are no rows to check in {relation.origin}.")
        edge_rows = self._edge_rows() if self.features else 0
        counts = own_rows, total, edge_rows
        return Verdict(self.dialect.title, *counts, self._largest_gap, self._differences, faults, self._is_number)

    def _query(self, source: str, keep: dict[str, str]) -> str:
        return scoring_query(self.forest, source, self.dialect, keep, reasons=self._reasons)

    def _own_rows(self, source: str, keys: Sequence[str], join: str | None) -> int:
        """One query returns each row's values beside its scores, so that no order or key is needed."""
        dialect, count, first_key = self.dialect, 0, len(self.features)
        values = [*(input_sql(own, dialect) for own in self.features), *(column_sql(key, dialect) for key in keys)]
        inputs = numbered("in_", values)
        if join is None:
            sql = self._query(source, inputs)
        else:
            sql = select_sql([*values, *(f"s.{dialect.name(name)}" for name in self._names)], source, join)
        with closing(self.rows.stream("Comparing your rows", sql)) as batches:
            for batch in batches:
                columns = [column.to_pylist() for column in batch.columns]
                table = input_table(self.features, columns[:first_key], len(batch))
                self._compare(table, columns[len(inputs) :], dict(zip(keys, columns[first_key:], strict=False)), False)
                readable = arrow_table(table, self.rows.relation.origin, Spelling())
                for name, check in self._checks.items():
                    check.add(readable.column(name))
                count += len(batch)
        return count

    def _edge_rows(self) -> int:
        """Python scores the values that were meant, not what the engine made of them."""
        dialect, count = self.dialect, 0
        bare = self._query("", {})
        room = (dialect.max_bytes or math.inf) - len(bare.encode())
        if dialect.max_nodes:
            room = min(room, BYTES_OF_A_NODE * (dialect.max_nodes - syntax_nodes(bare)))
        room = int(min(MOST_BYTES, max(LEAST_BYTES, room / 2)))
        for batch in edge_batches(self.features, edge_values(self.forest), dialect, room):
            keep = {"in_row": column_sql(batch.row_column, dialect)}
            numbers, *results = self.rows.ask("Comparing edge rows", self._query(batch.source, keep))
            inputs = [[column[number] for number in numbers] for column in batch.columns]
            self._compare(input_table(self.features, inputs, len(numbers)), results, {}, True)
            count += len(numbers)
        return count

    def _compare(
        self, table: pa.Table, results: Sequence[list[Any]], keys: dict[str, list[Any]], generated: bool
    ) -> None:
        if not results[0]:
            return
        with warnings.catch_warnings(action="ignore", category=UnseenValuesWarning):  # `ValueCheck` looks at that.
            expected = [column.to_pylist() for column in self.predict(table).columns[: len(results)]]
        # A class's reason has one quotient of two doubles as its score, which is exactly the same everywhere.
        n_results, places = len(self.forest.objective.result_names()), range(len(results))
        inexact = [*range(n_results), *places[n_results + 1 :: 2]] if self._is_number else places[1:n_results]
        ours, theirs = (np.array([_doubles(own[place]) for place in inexact]) for own in (expected, results))
        gaps = _relative_gaps(ours, theirs, n_results) if self._is_number else np.abs(ours - theirs)
        gaps = np.nan_to_num(gaps, nan=1, posinf=1).max(axis=0)
        self._largest_gap = max(self._largest_gap, float(gaps.max()))
        unequal = [list(map(operator.ne, expected[place], results[place])) for place in places if place not in inexact]

        def score(columns: Sequence[list[Any]], row: int) -> Score:
            first_more, values = 1 if self._is_number else n_results, [column[row] for column in columns]
            probabilities = tuple(_doubles(values[1:first_more]).tolist())
            return Score(values[0], probabilities, tuple(zip(self._names, values, strict=True))[first_more:])

        for row in np.flatnonzero(np.any([*unequal, gaps > TOLERANCE], axis=0)).tolist():
            values = {name: own[row] for name, own in keys.items()}
            values |= {feature.name: table[feature.name][row].as_py() for feature in self.features}
            self._differences.append(Difference(generated, values, score(expected, row), score(results, row)))


def _doubles(values: list[Any]) -> Array:
    """NaN for NULL. What is no number, as a deployed table may hold, becomes an infinity, which matches no score."""
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError):
        return np.concatenate([_doubles([value]) for value in values]) if values[1:] else np.array([np.inf])


def _relative_gaps(ours: Array, theirs: Array, n_results: int) -> Array:
    """Of [column, row]. An end of an interval may lie near 0 by chance, so no result counts as below the prediction."""
    sizes = np.abs(ours)
    sizes[:n_results] = np.fmax(sizes[:n_results], sizes[0])
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((ours == theirs) | np.isnan(ours) & np.isnan(theirs), 0, np.abs(ours - theirs) / sizes)
