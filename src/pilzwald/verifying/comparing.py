"""The verification: column types, then the user's rows, then edge rows."""

import math
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.model.forest import Forest
from pilzwald.model.schema import Feature, Kind
from pilzwald.model.shares import Reasons
from pilzwald.scoring.unseen import UnseenValuesWarning
from pilzwald.sources.database import Database
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.layers import column_sql
from pilzwald.sql.limits import syntax_nodes
from pilzwald.sql.outputs import output_names
from pilzwald.sql.query import scoring_query
from pilzwald.sql.values import NAN_AS_TEXT, value_sql
from pilzwald.verifying.columns import check_columns
from pilzwald.verifying.edges import edge_values
from pilzwald.verifying.generating import edge_batches
from pilzwald.verifying.verdict import TOLERANCE, Difference, Score, Verdict

MOST_BYTES, LEAST_BYTES = 100_000, 10_000  # Of the edge rows in one query.
BYTES_OF_A_NODE = 4


class Verifier:
    """`predict` gives Python's answer for a table: the columns of the SQL with these `reasons`, and perhaps more."""

    def __init__(
        self,
        forest: Forest,
        predict: Callable[[pa.Table], pa.Table],
        database: Database,
        reasons: Reasons | None = None,
    ) -> None:
        self.forest, self.predict, self.database, self.dialect = forest, predict, database, database.dialect
        self.features = [forest.features[number] for number in forest.used_features]
        self._reasons = reasons
        self._names = output_names(forest, [], self.dialect, reasons.top if reasons else 0)
        self._differences: list[Difference] = []
        self._largest_gap = 0.0

    def run(self, source: str, rows: int | None, key: str | None, deployed: str | None) -> Verdict:
        if deployed is not None and key is None:
            raise PilzwaldError("To verify deployed scores, name the key column that they share with the table.")
        if rows is not None and rows < 1:
            raise PilzwaldError(f"rows is {rows}, but should be at least 1.")
        if rows is not None:
            source = f"({self.dialect.first_rows.format(f'{source} t', int(rows))})"
        check_columns(self.database, source, self.features)
        own_rows = self._own_rows(source, key, deployed)
        if not own_rows:
            warnings.warn("There were no rows, so their types could not be checked.", PilzwaldWarning, stacklevel=3)
        edge_rows = self._edge_rows() if self.features else 0
        return Verdict(self.dialect.title, own_rows, edge_rows, self._largest_gap, self._differences)

    def _query(self, source: str, keep: dict[str, str]) -> str:
        return scoring_query(self.forest, source, self.dialect, keep, reasons=self._reasons)

    def _own_rows(self, source: str, key: str | None, deployed: str | None) -> int:
        """One query returns each row's values beside its scores, so that no order or key is needed."""
        dialect = self.dialect
        inputs = {f"in_{place}": _input_sql(feature, dialect) for place, feature in enumerate(self.features)}
        inputs["in_key"] = column_sql(key, dialect) if key else "0"
        if deployed is None or key is None:
            sql = self._query(source, inputs)
        else:
            selected = [f"{sql} AS {name}" for name, sql in inputs.items()]
            selected += [f"s.{dialect.name(name)}" for name in self._names]
            join = f"LEFT JOIN {dialect.table(deployed)} s ON {inputs['in_key']} = s.{dialect.name(key)}"
            sql = f"SELECT {', '.join(selected)} FROM {source} t {join}"
        columns = self.database.ask(sql).columns
        keys = columns[len(self.features)]
        self._compare(columns[: len(self.features)], columns[len(inputs) :], {key: keys} if key else {}, False)
        return len(keys)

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
            numbers, *results = self.database.ask(self._query(batch.source, keep)).columns
            self._compare([[column[number] for number in numbers] for column in batch.columns], results, {}, True)
            count += len(numbers)
        return count

    def _compare(
        self, inputs: Sequence[list[Any]], results: Sequence[list[Any]], keys: dict[str, list[Any]], generated: bool
    ) -> None:
        first_more = 1 + len(self.forest.classes)
        predictions, *chances = results[:first_more]
        if not predictions:
            return
        arrays = {f.name: _array(values, f.kind) for f, values in zip(self.features, inputs, strict=True)}
        with warnings.catch_warnings(action="ignore", category=UnseenValuesWarning):  # Edge rows are meant to be odd.
            expected = self.predict(pa.table(arrays or {"": pa.nulls(len(predictions))}))
        labels = expected.column(0).to_pylist()
        ours = np.column_stack([column.to_numpy() for column in expected.columns[1:first_more]])
        theirs = np.array(chances, np.float64).T
        gaps = np.nan_to_num(np.abs(ours - theirs), nan=1).max(axis=1)
        self._largest_gap = max(self._largest_gap, float(gaps.max()))
        # A reason's score is one quotient of two doubles, so it too is exactly the same everywhere.
        more = [column.to_pylist() for column in expected.columns[first_more : len(results)]]
        exact = zip([labels, *more], [predictions, *results[first_more:]], strict=True)
        unequal = np.any([list(map(operator.ne, *pair)) for pair in exact], axis=0)

        def named(columns: Sequence[list[Any]], row: int) -> tuple[tuple[str, Any], ...]:
            return tuple((name, column[row]) for name, column in zip(self._names[first_more:], columns, strict=True))

        for row in np.flatnonzero(unequal | (gaps > TOLERANCE)).tolist():
            values = {name: own[row] for name, own in keys.items()} | {n: a[row].as_py() for n, a in arrays.items()}
            python, sql = (
                Score(labels[row], tuple(ours[row].tolist()), named(more, row)),
                Score(predictions[row], tuple(theirs[row].tolist()), named(results[first_more:], row)),
            )
            self._differences.append(Difference(generated, values, python, sql))


def _input_sql(feature: Feature, dialect: Dialect) -> str:
    """Drivers round single floats and guess at time zones, so the engine converts. Python tells categories apart."""
    column = column_sql(feature.name, dialect)
    return (
        dialect.text.format(column) if feature.kind in (Kind.TEXT, Kind.FLAG) else value_sql(feature, column, dialect)
    )


def _array(values: list[Any], kind: Kind) -> pa.Array:
    if kind is Kind.FLAG:
        values = [None if value is None or value.lower() == NAN_AS_TEXT else value for value in values]
    if kind in (Kind.TEXT, Kind.FLAG):
        return pa.array(values, pa.string())
    if kind.temporal:
        known = [None if value is None or not math.isfinite(value) else round(value * 10**6) for value in values]
        return pa.array(known, pa.timestamp("us"))
    return pa.array(values, pa.float64())
