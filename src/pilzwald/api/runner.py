"""What a `Model` does with rows: open them, and work on them in Python or in the engine that holds them.

Most imports wait until they are needed, since a command is often run for a small file.
"""

import os
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pilzwald.api.arguments import Names, Reading, kept_names
from pilzwald.arrays import Array
from pilzwald.data.table import Table
from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.execution.results import Batches, Wanted, one_table, results_here
from pilzwald.model.features import Spelling
from pilzwald.model.forest import Forest
from pilzwald.objectives.base import Label
from pilzwald.scoring.scorer import Scorer
from pilzwald.scoring.unseen import ENGINE_SAMPLE_ROWS
from pilzwald.sources import Progress, opened
from pilzwald.sources.engines.drivers import package_of
from pilzwald.sources.engines.relation import Relation
from pilzwald.sources.frames import frame_table
from pilzwald.sources.local import LocalRows
from pilzwald.writing import replacing

if TYPE_CHECKING:
    from pilzwald.drift.result import Drift
    from pilzwald.evaluation.cutoffs import Choice, Goal
    from pilzwald.evaluation.evaluate import Evaluation
    from pilzwald.evaluation.rows import Judged
    from pilzwald.sources.engines.matching import Matched
    from pilzwald.verify.verdict import Verdict

_IN_MEMORY = frozenset({"pandas", "polars", "pyarrow", "numpy"})
_AS_SHOWN = Spelling()


class Runner:
    def __init__(self, forest: Forest, n_jobs: int | None) -> None:
        self.forest, self.n_jobs = forest, n_jobs

    def predict(self, data: Any, reading: Reading) -> Array:
        of_points = partial(self.forest.objective.predict, scale=self.forest.scale)
        return self._for_each_row(data, reading, of_points, lambda results: results.column(0).to_numpy())

    def predict_proba(self, data: Any, reading: Reading) -> Array:
        classifier, scale = self.forest.classifier, self.forest.scale
        return self._for_each_row(
            data,
            reading,
            lambda points: classifier.probabilities(points * scale),
            lambda results: np.column_stack(results.columns[1 : 1 + len(classifier.classes)]),
        )

    def flag(self, data: Any, reading: Reading) -> Array:
        self.forest.flags(np.zeros((len(self.forest.intercepts), 0), np.int32))  # Refuses before any row is read.
        return self._for_each_row(data, reading, self.forest.flags, lambda results: results["flagged"].to_numpy() > 0)

    def batches(self, data: Any, reading: Reading, keep: Names = (), reasons: int = 0, points: bool = False) -> Batches:
        with self._rows(data, reading) as rows:
            wanted = Wanted(self.forest, kept_names(keep, rows.names), reasons, points)
            if isinstance(rows, LocalRows):
                yield from results_here(
                    self._scorer, rows.tables("Scoring", self.forest, wanted.keep), wanted, self.n_jobs
                )
            else:
                from pilzwald.execution.in_engine import results_there

                yield from results_there(rows, wanted)
                self._warn_of_unseen(rows)

    def table(self, data: Any, reading: Reading, keep: Names = (), reasons: int = 0, points: bool = False) -> pa.Table:
        if (table := _usual_frame(data, reading)) is not None:
            wanted = Wanted(self.forest, kept_names(keep, table.names), reasons, points)
            return one_table(results_here(self._scorer, [table], wanted, self.n_jobs))
        return one_table(self.batches(data, reading, keep, reasons, points))

    def into(
        self, data: Any, reading: Reading, into: str, replace: bool, keep: Names, reasons: int, points: bool
    ) -> int:
        from pilzwald.execution.new_table import check_not_source, write_scores
        from pilzwald.sources.engines.database import connected

        check_not_source(into, reading.get("table"), f"{reading.get('query') or ''} {reading.get('where') or ''}")
        with self._rows(data, reading, write=True) as rows:
            if isinstance(rows, LocalRows):
                raise PilzwaldError("A table can be written only beside rows in a database or in Spark. Name a file.")
            wanted = Wanted(self.forest, kept_names(keep, rows.names), reasons, points)
            count = write_scores(rows, wanted, into, replace, partial(connected, data, reading.get("dialect"), True))
            self._warn_of_unseen(rows)
        return count

    def spark(self, data: Any, reading: Reading, keep: Names, reasons: int, points: bool) -> Any:
        from pilzwald.execution.in_engine import spark_frame

        with self._rows(data, reading) as rows:
            if isinstance(rows, LocalRows) or package_of(rows.relation.database.connection) != "pyspark":
                raise PilzwaldError(
                    "predict_spark takes a Spark DataFrame, or a Spark session with a table or a query."
                )
            wanted = Wanted(self.forest, kept_names(keep, rows.names), reasons, points)
            self._warn_of_unseen(rows, at_random=False)  # No pass over the rows is made yet.
            return spark_frame(data, rows, wanted, reading.get("where"))

    def choose_cutoff(
        self, data: Any, reading: Reading, target: Any, weight: Any, goal: "Goal", positive: Label | None
    ) -> "Choice":
        from pilzwald.evaluation.cutoffs import choose_cutoff

        with self._rows(data, reading) as rows:
            if target is None and (not goal.share or self.forest.target.casefold() in map(str.casefold, rows.names)):
                target = self.forest.target
            return choose_cutoff(self._judged(rows, target, weight), goal, positive)

    def evaluate(
        self,
        data: Any,
        reading: Reading,
        target: Any,
        weight: Any,
        positive: Label | None,
        report: str | os.PathLike[str] | None,
        keep: Names,
    ) -> "Evaluation":
        from pilzwald.evaluation.evaluate import evaluate

        # What reading and scoring warn of, such as new categories, belongs in the JSON and the report too.
        with _held_warnings() as held, self._rows(data, reading) as rows:
            keep = [rows.own_name(name) for name in kept_names(keep, rows.names)]
            judged = self._judged(rows, self.forest.target if target is None else target, weight)
            totals = judged.totals(range(len(self.forest.classes)))
            found = evaluate(judged, totals, positive, dict.fromkeys(str(warning.message) for warning in held))
            if report is not None:
                from pilzwald.report.content import report_content
                from pilzwald.report.html import report_html

                page = report_html(report_content(self._scorer, judged, totals, found, keep))
                with replacing(report) as stream:
                    stream.write(page.encode(errors="replace"))
            held.clear()
        for doubt in found.warnings:
            warnings.warn(doubt, PilzwaldWarning, stacklevel=3)
        return found

    def drift(self, data: Any, reading: Reading) -> "Drift":
        from pilzwald.drift.compare import compare
        from pilzwald.drift.counting import tally_here, tally_there

        with self._rows(data, reading) as rows:
            tally = tally_here(self._scorer, rows, self.n_jobs) if isinstance(rows, LocalRows) else tally_there(rows)
        return compare(self.forest, tally)

    def verify(
        self, data: Any, reading: Reading, most: int | None, key: Names | None, deployed: str | None, reasons: int
    ) -> "Verdict":
        from pilzwald.explain.reasons import reasons_of
        from pilzwald.verify.comparing import Verifier
        from pilzwald.verify.rows import rows_to_verify

        def predict(rows: pa.Table) -> pa.Table:
            return self.table(rows, {}, reasons=reasons)

        options, progress = _parted(reading)
        with opened(data, **options) as source:
            keys = kept_names(key or (), source.names)
            if deployed is not None and not (keys and isinstance(source, Relation)):
                raise PilzwaldError(
                    "To verify deployed scores, give their database, and name the key that they share with the table."
                )
            with rows_to_verify(source, self.forest, most, keys, progress) as (rows, total):
                return Verifier(rows, predict, reasons_of(self.forest, reasons)).run(total, most, keys, deployed)

    def _warn_of_unseen(self, rows: "Matched", at_random: bool = True) -> None:
        """An engine's rows draw the warning that a file's would. Python looks at a sample of them."""
        if rows.features:
            sample = frame_table(rows.inputs(ENGINE_SAMPLE_ROWS, at_random), _AS_SHOWN)
            deque(Scorer(rows.forest).stream(lambda _: None, [sample], 1), maxlen=0)

    def _for_each_row(
        self,
        data: Any,
        reading: Reading,
        of_points: Callable[[Array], Array],
        of_results: Callable[[pa.Table], Array],
    ) -> Array:
        if (table := _usual_frame(data, reading)) is not None:
            return self._scorer.finished(table, of_points, self.n_jobs)
        with closing(self.batches(data, reading)) as batches:
            return np.concatenate([of_results(results) for results in batches])

    @contextmanager
    def _rows(self, data: Any, reading: Reading, write: bool = False) -> Iterator["LocalRows | Matched"]:
        options, progress = _parted(reading)
        with opened(data, write=write, **options) as source:
            if isinstance(source, Relation):
                from pilzwald.sources.engines.matching import matched

                yield matched(source, self.forest, progress)
            else:
                yield LocalRows(source, progress)

    def _judged(self, rows: "LocalRows | Matched", target: Any, weight: Any) -> "Judged":
        if isinstance(rows, LocalRows):
            from pilzwald.evaluation.local import JudgedHere

            return JudgedHere(self._scorer, rows, target, weight, self.n_jobs)
        from pilzwald.evaluation.in_engine import JudgedThere

        judged = JudgedThere(self._scorer, rows, target, weight)
        self._warn_of_unseen(rows)
        return judged

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.forest)


def _usual_frame(data: Any, reading: Reading) -> Table | None:
    """A short way for these: for one row, the long one would be much of the time."""
    usual = isinstance(data, dict) or package_of(data) in _IN_MEMORY
    return frame_table(data, _AS_SHOWN) if usual and not reading else None


def _parted(reading: Reading) -> tuple[dict[str, Any], Progress]:
    """The options that open the rows, and whom to tell of progress."""
    options: dict[str, Any] = dict(reading)
    return options, options.pop("progress", None) or (lambda *_: None)


@contextmanager
def _held_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Those still in the list at the end are given then: they may say why the work failed."""
    held: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True, action="always", category=PilzwaldWarning) as caught:
            held = caught if caught is not None else held
            yield held
    finally:
        for warning in held:
            warnings.warn(warning.message, stacklevel=5)
