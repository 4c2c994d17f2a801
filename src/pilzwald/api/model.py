"""`load` and the public `Model`.

numba and Arrow are imported where they are first needed: loading a model and writing SQL use neither.
"""

import os
import warnings
from collections.abc import Generator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from pilzwald.api.arguments import Names, Reading, kept_names
from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.explain.reasons import reasons_of
from pilzwald.model.file import from_json, read_forest, to_json
from pilzwald.model.forest import Cutoff, Forest, Origin
from pilzwald.objectives.base import Label
from pilzwald.pilz import Pilz
from pilzwald.sql.dialects import get_dialect
from pilzwald.sql.forms import deployable_sql, source_sql
from pilzwald.writing import replacing

if TYPE_CHECKING:
    import pyarrow as pa

    from pilzwald.api.rows import Opener
    from pilzwald.drift.result import Drift
    from pilzwald.evaluation.cutoffs import Choice
    from pilzwald.evaluation.number_result import NumberEvaluation
    from pilzwald.evaluation.result import Evaluation
    from pilzwald.verify.verdict import Verdict


def load(path: str | os.PathLike[str]) -> "Model":
    """Open a saved model. A file that is damaged, edited or too new is refused."""
    return Model(read_forest(path))


class Model:
    """A trained model.

    `data` is a frame, an array, a file, a folder or a glob, a Spark DataFrame, or a database or a Spark session with
    `table` or `query`. `Reading` lists these options. An engine gives its rows in no set order, so `keep` an id.
    """

    def __init__(self, forest: Forest, n_jobs: int | None = None) -> None:
        self.forest = forest
        self.n_jobs = n_jobs
        self._last_opener: Opener | None = None

    @property
    def classes(self) -> list[Label]:
        """Sorted, in the label's own type."""
        return list(self.forest.classes)

    @property
    def positive(self) -> Label | None:
        """The class that rules, reasons, cut-offs and the report speak of. Of more than two, only if it was named."""
        return None if (number := self.forest.classifier.positive) is None else self.forest.classes[number]

    @property
    def loss(self) -> str:
        """log_loss for classes, and else the loss of the number that the model predicts."""
        return self.forest.objective.name()

    @property
    def features(self) -> dict[str, str]:
        """The columns that scoring needs, and their kinds."""
        return {feature.name: feature.kind.value for feature in self.forest.inputs}

    @property
    def bases(self) -> list[float]:
        """The score that the rules add to: of the positive one of two classes, or else of each class.

        For a number, the prediction of a row that meets no rule.
        """
        from pilzwald.explain.rules import bases

        return bases(self.forest)

    @property
    def cutoff(self) -> Cutoff | None:
        """What `choose_cutoff` stored."""
        return self.forest.cutoff

    @property
    def fingerprint(self) -> str:
        """Models that score alike because they have the same terms have the same one, wherever they came from."""
        return self.forest.fingerprint

    @property
    def origin(self) -> Origin:
        """The name of the training rows, their filter, and the date and the version of training."""
        return self.forest.origin

    @cached_property
    def trees(self) -> list[Pilz]:
        return [Pilz(self.forest, term.as_tree()) for term in self.forest.explained_terms]

    def predict(self, data: Any, **reading: Unpack[Reading]) -> Array:
        """The most likely class of each row; of equally likely ones, the first. For a numeric target, the number."""
        of_points = None if self.forest.exposure else partial(self.forest.objective.predict, scale=self.forest.scale)
        return self._opener.for_each_row(data, reading, of_points, lambda results: results.column(0).to_numpy())

    def predict_proba(self, data: Any, **reading: Unpack[Reading]) -> Array:
        """One row for each row, and one column for each of `classes`."""
        classifier, scale = self.forest.classifier, self.forest.scale
        return self._opener.for_each_row(
            data,
            reading,
            lambda points: classifier.probabilities(points * scale),
            lambda results: np.column_stack(results.columns[1 : 1 + len(classifier.classes)]),
        )

    def flag(self, data: Any, **reading: Unpack[Reading]) -> Array:
        """For each row, whether the cut-off flags it."""
        self.forest.flags(np.zeros((len(self.forest.intercepts), 0), np.int32))  # Refuses before any row is read.
        return self._opener.for_each_row(data, reading, self.forest.flags, lambda own: own["flagged"].to_numpy() > 0)

    def predict_table(self, data: Any, keep: Names = (), **reading: Unpack[Reading]) -> "pa.Table":
        """What the SQL gives, as an Arrow table: the kept columns, `prediction`, `p_<class>` and perhaps `flagged`."""
        return self._opener.table(data, reading, keep)

    def explain(self, data: Any, top: int = 3, keep: Names = (), **reading: Unpack[Reading]) -> "pa.Table":
        """`predict_table`, then each row's `top` reasons in words, then its points and each column's part of them."""
        return self._opener.table(data, reading, keep, top, points=True)

    def predict_batches(
        self, data: Any, keep: Names = (), *, reasons: int = 0, points: bool = False, **reading: Unpack[Reading]
    ) -> Generator["pa.Table", None, None]:
        """`predict_table` in at least one part, in bounded memory. `reasons` and `points` add what `explain` does."""
        return self._opener.batches(data, reading, keep, reasons, points)

    def predict_into(
        self,
        data: Any,
        into: str,
        keep: Names = (),
        *,
        replace: bool = False,
        reasons: int = 0,
        points: bool = False,
        **reading: Unpack[Reading],
    ) -> int:
        """Write the scores to the table `into`, in the database or the Spark that holds the rows. Gives their number.

        A table of that name is replaced only with `replace`, and stays whole if anything fails.
        """
        from pilzwald.execution.in_engine import EngineRows
        from pilzwald.execution.writing import check_not_source, write_scores
        from pilzwald.sources.engines.database import connected

        check_not_source(into, reading.get("table"), f"{reading.get('query') or ''} {reading.get('where') or ''}")
        with self._opener.rows(data, reading, write=True) as rows:
            if not isinstance(rows, EngineRows):
                raise PilzwaldError("A table can be written only beside rows in a database or in Spark. Name a file.")
            wanted = self._opener.wanted(rows.names, keep, reasons, points)
            return write_scores(rows, wanted, into, replace, partial(connected, data, reading.get("dialect"), True))

    def predict_spark(
        self, data: Any, keep: Names = (), *, reasons: int = 0, points: bool = False, **reading: Unpack[Reading]
    ) -> Any:
        """The scores of rows in Spark, as a Spark DataFrame that is not yet computed."""
        from pilzwald.execution.in_engine import EngineRows

        with self._opener.rows(data, reading) as rows:
            if isinstance(rows, EngineRows) and rows.database.driver.has_frames:
                wanted = self._opener.wanted(rows.names, keep, reasons, points)
                return rows.spark_frame(data, wanted, reading.get("where"))
        raise PilzwaldError("predict_spark takes a Spark DataFrame, or a Spark session with a table or a query.")

    def choose_cutoff(
        self,
        data: Any,
        target: Any = None,
        *,
        share: float | None = None,
        precision: float | None = None,
        false_alarm_cost: float | None = None,
        miss_cost: float | None = None,
        positive: Label | None = None,
        sample_weight: Any = None,
        **reading: Unpack[Reading],
    ) -> "Choice":
        """Choose which rows to flag, in one of three ways, and keep that in the model. The result tells of ties.

        Args:
            data, target, positive, sample_weight: As for `evaluate`. Choosing by share needs no labels.
            share: Flag as many rows as possible, but at most this share of them.
            precision: Flag as many rows as possible, while at least this share of them has the class.
            false_alarm_cost, miss_cost: Flag the rows that make the sum of these costs least.
        """
        from pilzwald.evaluation.cutoffs import Goal, choose_cutoff

        self.forest.classifier  # noqa: B018  Refuses a number before any row is read.
        goal = Goal(share, precision, false_alarm_cost, miss_cost)
        with self._opener.rows(data, reading) as rows:
            if target is None and (not share or self.forest.target.casefold() in map(str.casefold, rows.names)):
                target = self.forest.target
            choice = choose_cutoff(rows.scored(target, sample_weight), goal, positive)
        self.forest = replace(self.forest, cutoff=choice.cutoff)
        return choice

    def clear_cutoff(self) -> None:
        self.forest = replace(self.forest, cutoff=None)

    def evaluate(
        self,
        data: Any,
        target: Any = None,
        *,
        sample_weight: Any = None,
        positive: Label | None = None,
        report: str | os.PathLike[str] | None = None,
        keep: Names = (),
        **reading: Unpack[Reading],
    ) -> "Evaluation | NumberEvaluation":
        """Evaluate the model on labelled rows, beside what guessing gives. Print the result, or read its fields.

        A model of a number is held against a constant, and gives a `NumberEvaluation`.

        Args:
            data: Rows that the model has not learnt from.
            target: The name of the column of labels, if not that of training, or one label for each row.
            sample_weight: The name of a column of weights, or one weight for each row.
            positive: The class to find. By default that of the cut-off, or the model's positive class.
            report: Also write the report to this HTML file.
            keep: Columns that name the report's example rows, such as an id.
        """
        from pilzwald.api.rows import held_warnings
        from pilzwald.evaluation.evaluate import evaluate
        from pilzwald.evaluation.numbers import evaluate_number
        from pilzwald.evaluation.totals import add_up

        if positive is not None:
            self.forest.classifier  # noqa: B018  Refuses a number before any row is read.
        # What reading and scoring warn of, such as new categories, belongs in the JSON and the report too.
        with held_warnings() as held, self._opener.rows(data, reading) as rows:
            keep = [rows.own_name(name) for name in kept_names(keep, rows.names)]
            scored = rows.scored(self.forest.target if target is None else target, sample_weight)
            found: Evaluation | NumberEvaluation
            totals: Any
            if self.loss == "log_loss":
                found = evaluate(scored, totals := add_up(scored, range(len(self.classes))), positive)
            else:
                found, totals = evaluate_number(scored)
            found.warnings.extend(dict.fromkeys(str(warning.message) for warning in held))
            if report is not None:
                from pilzwald.report.content import report_content
                from pilzwald.report.html import report_html

                page = report_html(report_content(self._opener.scorer, scored, totals, found, keep))
                with replacing(report) as stream:
                    stream.write(page.encode(errors="replace"))
            held.clear()
        for message in found.warnings:
            warnings.warn(message, PilzwaldWarning, stacklevel=2)
        return found

    def importance(self) -> "pa.Table":
        """How far each column, and each strong combination of columns, typically moves the score."""
        from pilzwald.explain.importance import importance_table

        return importance_table(self.forest)

    def drift(self, data: Any, **reading: Unpack[Reading]) -> "Drift":
        """Compare new rows with those of training. Print the result, or ask for its `calm` or `to_dict()`."""
        from pilzwald.drift.compare import compare
        from pilzwald.drift.counting import count_rows

        with self._opener.rows(data, reading) as rows:
            return compare(self.forest, count_rows(rows, self.forest))

    def to_sql(
        self,
        table: str | None = None,
        dialect: str = "duckdb",
        keep: Names = (),
        *,
        query: str | None = None,
        where: str | None = None,
        view: str | None = None,
        replace: bool = False,
        dbt: bool = False,
        readable: bool = False,
        reasons: int = 0,
    ) -> str:
        """One SELECT: the kept columns, `prediction`, `p_<class>` for each class, and with a cut-off `flagged`.

        Args:
            table: The table to score, such as "sales.customers".
            dialect: duckdb, sqlite, postgres, mysql, clickhouse, spark, bigquery, snowflake or tsql.
            keep: Columns to pass through, such as an id.
            query: A SELECT to score, in place of a table. It is SQL, and is used as it is.
            where: A condition that the engine applies before it scores. Also SQL.
            view: Write `CREATE VIEW` with this name.
            replace: Let that view take the place of an earlier one, on which other views may depend.
            dbt: Write a dbt model. `table` is then a `ref`, or "source.table".
            readable: One commented CASE for each tree: the same answers, more slowly.
            reasons: Add each row's strongest reasons, so many, in words and with their scores.
        """
        facts = get_dialect(dialect)
        source = source_sql(table, query, where, facts, dbt)
        keep, why = kept_names(keep, self.forest.columns), reasons_of(self.forest, reasons)
        return deployable_sql(
            self.forest, source, facts, keep, view=view, replace=replace, dbt=dbt, readable=readable, reasons=why
        )

    def verify(
        self,
        data: Any,
        table: str | None = None,
        *,
        rows: int | None = 100_000,
        key: Names | None = None,
        deployed: str | None = None,
        reasons: int = 0,
        **reading: Any,
    ) -> "Verdict":
        """Run the SQL in a database, on its rows and on generated edge rows, and compare with Python.

        The verdict is true if all rows agree, their values are like those of training, and any deployed scores are
        complete. Columns of the wrong type raise an error. Nothing is written.

        Args:
            data, table: The rows. A frame or files are verified in DuckDB.
            rows: Check at most so many of them, drawn at random; None for all.
            key: The column that names each row, such as an id, or several that do so together.
            deployed: A view or table of scores to check in place of fresh SQL. It is joined on `key`.
            reasons: Check so many reasons too.
        """
        from pilzwald.verify.comparing import Verifier
        from pilzwald.verify.rows import rows_to_verify

        options: Any = reading | {"table": table}
        with self._opener.rows(data, options) as given:
            keys, why = kept_names(key or (), given.names), reasons_of(self.forest, reasons)
            with rows_to_verify(given, rows, keys, deployed) as (in_engine, total):
                verifier = Verifier(in_engine, lambda own: self._opener.table(own, {}, (), reasons), why)
                return verifier.run(total, rows, keys, deployed)

    def rules(self, most: int | None = None) -> "pa.Table":
        """An Arrow table with one row for each rule, the most important first."""
        from pilzwald.explain.rules import rules_table

        return rules_table(self.forest, most)

    def summary(self) -> str:
        """What training read, what it left out, and how good the model is on rows that it did not see."""
        from pilzwald.explain.rules import count_rules
        from pilzwald.explain.summary import summary_lines

        return "\n".join(summary_lines(self.forest, count_rules(self.forest)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. If that fails, an earlier file stays whole."""
        with replacing(path) as stream:
            stream.write(to_json(self.forest))

    def __repr__(self) -> str:
        about = f"{len(self.classes)} classes" if self.loss == "log_loss" else f"loss {self.loss}"
        return f"<pilzwald.Model of {self.forest.target!r}: {about}, {len(self.forest.terms)} trees>"

    def _repr_html_(self) -> str:
        from pilzwald.report.content import notebook_content
        from pilzwald.report.html import notebook_html

        return notebook_html(notebook_content(self.forest))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (to_json(self.forest), self.n_jobs)

    @property
    def _opener(self) -> "Opener":
        opener = self._last_opener
        if opener is None or opener.scorer.forest is not self.forest or opener.n_jobs != self.n_jobs:
            from pilzwald.api.rows import Opener

            opener = self._last_opener = Opener(self.forest, self.n_jobs)
        return opener


def _unpickle(text: bytes, n_jobs: int | None) -> Model:
    return Model(from_json(text, "The pickled model"), n_jobs)
