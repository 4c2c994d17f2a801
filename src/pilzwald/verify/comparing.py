"""The verification: any deployed scores as a whole, then the user's rows and their values, then edge rows."""

import math
import operator
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa

from pilzwald.execution.in_engine import EngineRows
from pilzwald.model.contributions import Reasons
from pilzwald.model.features import Spelling
from pilzwald.scoring.unseen import UnseenValuesWarning
from pilzwald.sources.engines.matching import input_sql, input_table
from pilzwald.sources.frames import arrow_table
from pilzwald.sql.builder import column_sql, numbered, select_sql
from pilzwald.sql.limits import syntax_nodes
from pilzwald.sql.outputs import output_names
from pilzwald.sql.scoring import scoring_query
from pilzwald.verify.deployed import check_deployed
from pilzwald.verify.edges import edge_values
from pilzwald.verify.generating import edge_batches
from pilzwald.verify.values import ValueCheck
from pilzwald.verify.verdict import TOLERANCE, Difference, Score, Verdict

MOST_BYTES, LEAST_BYTES = 100_000, 10_000  # Of the edge rows in one query.
BYTES_OF_A_NODE = 4


class Verifier:
    """`predict` gives Python's answer for a table: the columns of the SQL with these `reasons`, and perhaps more."""

    def __init__(
        self, rows: EngineRows, predict: Callable[[pa.Table], pa.Table], reasons: Reasons | None = None
    ) -> None:
        self.rows, self.predict = rows, predict
        self.forest, self.features, self.dialect = rows.forest, rows.features, rows.dialect
        self._reasons = reasons
        self._names = output_names(self.forest, [], self.dialect, reasons.top if reasons else 0)
        self._differences: list[Difference] = []
        self._largest_gap = 0.0
        self._checks = [ValueCheck(feature) for feature in self.features]

    def run(self, total: int, most: int | None, keys: Sequence[str], deployed: str | None) -> Verdict:
        """Checks `most` of the `total` rows, drawn at random."""
        relation, keys = self.rows.relation, [self.rows.own_name(key) for key in keys]
        faults, join = check_deployed(self.rows, deployed, keys, self._names) if deployed else ([], None)
        # A subquery with a limit also for all rows: MySQL gives it an index, without which a join takes hours.
        drawn = total if most is None else min(most, total)
        source = relation.some_rows(drawn, at_random=drawn < total)
        own_rows = self._own_rows(source, keys, join) if join or not deployed else 0
        faults += [fault for check in self._checks for fault in check.faults()]
        if not own_rows and not faults:
            faults.append(f"There are no rows to check in {relation.origin}.")
        edge_rows = self._edge_rows() if self.features else 0
        return Verdict(self.dialect.title, own_rows, total, edge_rows, self._largest_gap, self._differences, faults)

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
                for feature, check in zip(self.features, self._checks, strict=True):
                    check.add(readable.column(feature.name))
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
        first_more = 1 + len(self.forest.classes)
        predictions, *probabilities = results[:first_more]
        if not predictions:
            return
        with warnings.catch_warnings(action="ignore", category=UnseenValuesWarning):  # `ValueCheck` looks at that.
            expected = self.predict(table)
        labels = expected.column(0).to_pylist()
        ours = np.column_stack([column.to_numpy() for column in expected.columns[1:first_more]])
        theirs = np.array(probabilities, np.float64).T
        gaps = np.nan_to_num(np.abs(ours - theirs), nan=1).max(axis=1)
        self._largest_gap = max(self._largest_gap, float(gaps.max()))
        # A reason's score is one quotient of two doubles, so it too is exactly the same everywhere.
        more = [column.to_pylist() for column in expected.columns[first_more : len(results)]]
        exact = zip([labels, *more], [predictions, *results[first_more:]], strict=True)
        unequal = np.any([list(map(operator.ne, *pair)) for pair in exact], axis=0)

        def named(columns: Sequence[list[Any]], row: int) -> tuple[tuple[str, Any], ...]:
            return tuple((name, column[row]) for name, column in zip(self._names[first_more:], columns, strict=True))

        for row in np.flatnonzero(unequal | (gaps > TOLERANCE)).tolist():
            values = {name: own[row] for name, own in keys.items()}
            values |= {feature.name: table[feature.name][row].as_py() for feature in self.features}
            python, sql = (
                Score(labels[row], tuple(ours[row].tolist()), named(more, row)),
                Score(predictions[row], tuple(theirs[row].tolist()), named(results[first_more:], row)),
            )
            self._differences.append(Difference(generated, values, python, sql))
