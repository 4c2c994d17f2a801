"""Rows in a database or in Spark. The engine scores them with the model's own SQL, and adds them up."""

import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.data.labels import NO_LABEL, class_numbers
from pilzwald.data.targets import EXPOSURES, GOOD_EXPOSURE
from pilzwald.data.weights import GOOD_WEIGHT, check_rows
from pilzwald.errors import PilzwaldError
from pilzwald.execution.aggregate import Aggregate, Example, Formula, Groups, RowCounts, Sums
from pilzwald.execution.results import Batches, Wanted
from pilzwald.explain.reasons import forest_phrases, reasons_of
from pilzwald.limits import MAX_CLASSES
from pilzwald.model.contributions import Reasons, forest_contributions
from pilzwald.model.features import Category, Feature, Kind, Spelling
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins
from pilzwald.objectives.numbers import MOST_VALUE, NumberLoss
from pilzwald.scoring.scorer import Scorer
from pilzwald.scoring.unseen import ENGINE_SAMPLE_ROWS, UnseenValuesWarning
from pilzwald.scoring.value_check import ValueCheck
from pilzwald.sources import Progress
from pilzwald.sources.engines.matching import check_columns, input_sql, input_table
from pilzwald.sources.engines.relation import Relation
from pilzwald.sources.frames import arrow_table, frame_table
from pilzwald.sql.aggregates import aggregate_query, by_points_query, examples_query, labelled, new_categories_query
from pilzwald.sql.builder import Query, column_sql, select_sql
from pilzwald.sql.scoring import scoring_query
from pilzwald.sql.targets import TargetSql, number_sql

MOST_LABELS = 8 * MAX_CLASSES  # Several may spell one class.
NO_VALUE, HAS_VALUE = -2, -1
_FRAME = "\0frame\0"  # Stands in until the rest is escaped. No literal or comment holds a raw NUL.


class EngineRows:
    """The model's columns are found by name and checked. To write SQL with, `forest` has the table's own names."""

    def __init__(self, relation: Relation, forest: Forest, progress: Progress) -> None:
        self.relation, self.database, self.dialect = relation, relation.database, relation.database.dialect
        progress("Checking the columns", 0)
        if self.database.own and self.dialect.tuning:
            self.database.execute(self.dialect.tuning)
        self.names, self.own_name, self.progress = relation.names, relation.own_name, progress
        features = list(forest.features)
        for number in forest.used_features:
            features[number] = replace(features[number], name=relation.own_name(features[number].name))
        self.features = [features[number] for number in forest.used_features]
        self.forest, self.trained = replace(forest, features=tuple(features)), forest
        if forest.exposure:
            objective = msgspec.structs.replace(forest.objective, exposure=relation.own_name(forest.exposure))
            self.forest = replace(self.forest, objective=objective)
        check_columns(relation, self.forest.inputs)

    def start(self, doing: str, sql: str) -> None:
        self.database.allow(sql)
        self.progress(doing, 0)

    def ask(self, doing: str, sql: str) -> list[list[Any]]:
        self.start(doing, sql)
        return self.database.ask(sql).columns

    def stream(self, doing: str, sql: str) -> Generator[pa.RecordBatch, None, None]:
        self.start(doing, sql)
        done = 0
        with closing(self.database.stream(sql)) as batches:  # type: ignore[type-var]
            for batch in batches:
                yield batch
                self.progress(doing, done := done + len(batch))

    def results_query(self, wanted: Wanted, source: str | None = None) -> str:
        forest, reasons = wanted.forest, reasons_of(wanted.forest, wanted.reasons)
        wanted.names  # noqa: B018  Refuses a column that is kept twice.
        kept = {name: column_sql(self.own_name(name), self.dialect) for name in wanted.keep}
        if wanted.points:
            reasons = reasons or Reasons(0, forest_contributions(forest), forest_phrases(forest))
        source = source or self.relation.sql
        return scoring_query(self.forest, source, self.dialect, kept, False, reasons, wanted.point_names)

    def results(self, wanted: Wanted) -> Batches:
        """With the names and types that Python gives, whatever those of the engine are."""
        names, types, empty = wanted.names, wanted.result_types, True
        with closing(self.stream("Scoring", self.results_query(wanted))) as batches:
            for batch in batches:
                empty = False
                kept, results = batch.columns[: len(wanted.keep)], batch.columns[len(wanted.keep) :]
                yield pa.table([*kept, *map(pa.Array.cast, results, types)], names=names)
        if empty:
            yield pa.table([pa.nulls(0, type_) for type_ in [pa.string()] * len(wanted.keep) + types], names=names)
        self.warn_of_unseen()

    def spark_frame(self, data: Any, wanted: Wanted, where: str | None) -> Any:
        """Nothing is computed yet, and no pass over the rows is made."""
        self.warn_of_unseen(at_random=False)
        session = self.database.driver.connection
        if not hasattr(data, "columns"):
            return session.sql(self.results_query(wanted))
        # The result outlives the view that the columns were checked in, so Spark is given the frame itself.
        template = self.results_query(wanted, _FRAME).replace("{", "{{").replace("}", "}}").replace(_FRAME, "{frame}")
        return session.sql(template, frame=data.where(where) if where else data)

    def scored(self, target: Any, weight: Any) -> "EngineScoredRows":
        if not (isinstance(target, str | None) and isinstance(weight, str | None)):
            raise PilzwaldError("For rows in a database or in Spark, name the columns of the labels and the weights.")
        rows = EngineScoredRows(self, target and self.own_name(target), weight and self.own_name(weight))
        self.warn_of_unseen()
        return rows

    def aggregate(self, doing: str, asked: Aggregate, query: Query | None = None) -> Sums:
        """Of the rows of `query`, or of all as if they had no label and weighed 1."""
        query = query or labelled(self.relation.sql, self.dialect, {"weight": "1"})
        sql = aggregate_query(query, self.forest, asked.measures, asked.terms, asked.keys, asked.classes)
        return asked.answer(self.ask(doing, sql))

    def new_categories(self, watched: Sequence[Bins], most: int) -> list[dict[Category, int]]:
        source, features = self.relation.sql, self.forest.features
        queries = (new_categories_query(features, bins, most, source, self.dialect) for bins in watched)
        answers = map(partial(self.ask, "Finding new categories"), queries)
        return [dict(zip(names, map(int, counts), strict=True)) for names, counts in answers]

    def warn_of_unseen(self, at_random: bool = True) -> None:
        """An engine's rows draw the warning that a file's would. Python looks at a sample of them.

        It also warns of amounts and dates that a loader seems to have misread.
        """
        if self.features:
            inputs = [input_sql(feature, self.dialect) for feature in self.features]
            sql = select_sql(inputs, self.relation.some_rows(ENGINE_SAMPLE_ROWS, at_random))
            columns = self.ask("Checking the values", sql)
            sample = frame_table(input_table(self.features, columns, len(columns[0])), Spelling())
            deque(Scorer(self.forest).stream(lambda _: None, [sample], 1), maxlen=0)
            # The first rows of a sorted table would lack many values that it holds.
            for feature in (own for own in self.features if at_random and not own.kind.categorical):
                (check := ValueCheck(feature)).add(sample.column(feature.name))
                for fault in check.misreadings():
                    warnings.warn(f"Column {fault}", UnseenValuesWarning, stacklevel=5)


class LabelCounts(NamedTuple):
    """For each different label, as the engine gives it."""

    labels: list[Any]
    rows: Array
    with_weight: Array
    weights: Array
    total: RowCounts


def count_labels(relation: Relation, targets: TargetSql, ask: Callable[[str], list[list[Any]]]) -> LabelCounts:
    """One pass, which also checks the weights. Of very many labels, it gives just over `MOST_LABELS`."""
    labels, *figures = ask(targets.summary_query(relation.sql, MOST_LABELS + 1))
    rows, weightless, whole, weights, bad, least_bad = np.array(figures, float)
    if bad.any():
        found = "nothing" if np.isnan(least := np.fmin.reduce(least_bad)) else f'"{least:g}"'
        raise PilzwaldError(
            f'Column "{targets.weight_name}" of {relation.origin} holds {found}, where {GOOD_WEIGHT} is expected. '
            f"It is too large, negative or missing in {bad.sum():,.0f} rows."
        )
    total = RowCounts(relation.origin, int(rows.sum()), int((rows - weightless).sum()), bool((whole == rows).all()))
    check_rows(*total[:3])
    return LabelCounts(labels, rows, rows - weightless, weights, total)


def count_values(
    relation: Relation, targets: TargetSql, name: str, loss: NumberLoss, ask: Callable[[str], list[list[Any]]]
) -> LabelCounts:
    """One pass, which checks a numeric target, its exposure and the weights. A label is `HAS_VALUE` or `NO_VALUE`."""
    value, number = targets.label, targets.dialect.typed_double
    exposure, (least, most) = number_sql(loss.exposure, targets.dialect), map(number, EXPOSURES)
    lowest = ">=0" if loss.allows(np.zeros(1))[0] else ">0"
    faults = [
        (f"abs({value})<={number(MOST_VALUE)}", name, "a finite number below 1e100"),
        (f"{value}{lowest}" if loss.has_log_link else "1=1", name, f"{loss.allowed} (loss {loss.name()})"),
        (f"{exposure}>={least} AND {exposure}<={most}", loss.exposure, GOOD_EXPOSURE),
    ]
    arms = " ".join(f"WHEN CASE WHEN {test} THEN 0 ELSE 1 END=1 THEN {at}" for at, (test, _, _) in enumerate(faults))
    label = f"CASE WHEN {value} IS NULL THEN {NO_VALUE} {arms} ELSE {HAS_VALUE} END"
    found = count_labels(relation, targets._replace(label=label), ask)
    for kind, rows in sorted(zip(map(int, found.labels), found.rows, strict=True)):
        if kind >= 0:
            _, column, expected = faults[kind]
            raise PilzwaldError(f'Column "{column}" of {relation.origin} lacks {expected} in {rows:,.0f} of its rows.')
    return found


class EngineScoredRows:
    """Only sums come back."""

    def __init__(self, rows: EngineRows, label: str | None, weight: str | None) -> None:
        self.forest, self._rows, self._label, dialect = rows.trained, rows, label, rows.dialect
        if weight:
            check_columns(rows.relation, [Feature(weight, Kind.NUMBER)])
        self.counts: RowCounts | None = None
        if label and isinstance(loss := rows.forest.objective, NumberLoss):
            given = self._values(label, weight, loss)
        else:
            text = dialect.text.format(column_sql(label, dialect)) if label else dialect.string("")
            self._targets = targets = TargetSql(dialect, text, True, weight)
            given = {"target": targets.class_number(text, self._count().items()), "weight": targets.weight}
        self._query = labelled(rows.relation.sql, dialect, given)

    def by_points(self, measures: Sequence[Formula]) -> Iterator[Groups]:
        found = np.array(self._rows.ask("Scoring", by_points_query(self._query, self._rows.forest, measures)), float)
        yield Groups.of(*np.split(found, [-1 - len(measures)]))

    def aggregate(self, doing: str, asked: Aggregate) -> Sums:
        return self._rows.aggregate(doing, asked, self._query)

    def examples(self, number: int, wanted: Sequence[tuple[bool, int]], keep: Sequence[str]) -> list[Example]:
        rows = self._rows
        columns = [column_sql(rows.own_name(name), rows.dialect) for name in keep]
        columns += [input_sql(feature, rows.dialect) for feature in rows.features]
        sql = examples_query(self._query, rows.forest, number, wanted, columns)
        places, labels, *values = rows.ask("Finding examples", sql)
        inputs = input_table(rows.features, values[len(keep) :], len(places))
        codes = Scorer(rows.forest).encode(arrow_table(inputs, rows.relation.origin, Spelling()))
        return [
            Example([own[row] for own in values[: len(keep)]], None, float(labels[row]), codes[:, row])
            for row in np.argsort(places)
        ]

    def _values(self, name: str, weight: str | None, loss: NumberLoss) -> dict[str, str]:
        """Count and check the rows of a numeric target. Those that lack it get a weight of 0."""
        rows = self._rows
        check_columns(rows.relation, [Feature(name, Kind.NUMBER)])
        value, exposure = (number_sql(own, rows.dialect) for own in (name, loss.exposure))
        targets = TargetSql(rows.dialect, value, False, weight)
        self.counts = count_values(rows.relation, targets, name, loss, partial(rows.ask, "Counting")).total
        weights = f"CASE WHEN {value} IS NULL THEN 0 ELSE {targets.weight} END"
        return {"target": f"{value}/nullif({exposure},0)", "exposure": exposure, "weight": weights}

    def _count(self) -> dict[Category, int]:
        """Count the rows, check their weights, and find the class that each label names."""
        found = count_labels(self._rows.relation, self._targets, partial(self._rows.ask, "Counting"))
        if len(found.labels) > MOST_LABELS:
            raise PilzwaldError(f'"{self._label}" has far more different values than the model has classes.')
        self.counts = found.total
        if self._label is None:
            return {}
        texts = sorted({text for text, rows in zip(found.labels, found.with_weight, strict=True) if rows} - {None})
        table = pa.table({self._label: pa.array(texts, pa.string())})
        column = arrow_table(table, found.total.origin, Spelling(), typed=False).column(self._label)
        return {
            text: k for text, k in zip(texts, class_numbers(column, self.forest.classes), strict=True) if k != NO_LABEL
        }
