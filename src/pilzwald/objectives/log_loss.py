"""Classes, under the log loss.

Two classes have one output, the log-odds of the positive one. More have one each, for a softmax. The prediction is
decided on the whole points, and a tie goes to the first class.
"""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError, closest
from pilzwald.limits import MAX_CLASSES
from pilzwald.objectives.base import Label, Objective, ResultSql, Scores, Sql, Targets
from pilzwald.objectives.metrics import Quality, class_quality

MOST_SCORE = 700  # Beyond it, exp() is an error on some engines.


class LogLoss(Objective, frozen=True, tag="log_loss"):
    """`positive` is the number of the class that is sought. Two classes always have one."""

    classes: Annotated[tuple[Label, ...], Meta(min_length=2, max_length=MAX_CLASSES)]
    positive: Annotated[int, Meta(ge=0)] | None = None

    metric: ClassVar[str] = "log loss"
    longest_step: ClassVar[float] = 5.0  # Newton's step is far too long for a rare class's first trees.

    def __post_init__(self) -> None:
        if (self.positive or 0) >= len(self.classes) or (self.positive is None and len(self.classes) == 2):
            raise ValueError("a positive class that does not exist")
        if len({type(label) for label in self.classes}) > 1 or len(set(self.classes)) < len(self.classes):
            raise ValueError("classes are not distinct and of one type")
        if any(isinstance(label, int) and not -(2**63) <= label < 2**63 for label in self.classes):
            raise ValueError("a class that does not fit 64 bits")

    @property
    def output_classes(self) -> range:
        """The class that each output speaks for."""
        return range(len(self.classes)) if self.classes[2:] else range(self.positive or 0, (self.positive or 0) + 1)

    @property
    def n_outputs(self) -> int:
        return len(self.output_classes)

    @property
    def n_strata(self) -> int:
        return len(self.classes)

    def targets(self, rows: Targets) -> Array:
        return rows.labels == np.array(self.output_classes)[:, None]

    def start(self, rows: Targets) -> Array:
        logs = np.log(rows.prior)
        return logs - logs.mean() if self.n_outputs > 1 else (logs[1:] - logs[0]) * self._sign

    def running(self, rows: Targets, start: Array) -> Scores:
        from pilzwald.objectives.odds import Odds

        return Odds(rows, self.output_classes, start)

    def gradient_sizes(self, scores: Array, rows: Targets) -> Array:
        return 1 - self.probabilities(scores)[np.arange(len(rows.labels)), rows.labels]

    def quality(self, scores: Array, rows: Targets, training: Targets) -> Quality:
        known = rows.labels, rows.row_weights, rows.row_entities
        return class_quality(self.probabilities(scores), self.output_classes, *known, training.prior)

    def probabilities(self, scores: Array) -> Array:
        """[row, class]"""
        if len(scores) == 1:
            odds = np.exp(np.minimum(np.maximum(scores[0] * self._sign, -MOST_SCORE), MOST_SCORE))
            both = np.empty((len(odds), 2))
            both[:, 0] = 1 / (1 + odds)
            both[:, 1] = odds / (1 + odds)
            return both
        shares = np.exp(np.maximum(scores - scores.max(axis=0), -MOST_SCORE))
        return np.asarray((shares / shares.sum(axis=0)).T)

    def means(self, scores: Array) -> Array:
        return self.probabilities(scores).T[self.output_classes.start : self.output_classes.stop]

    def variances(self, means: Array) -> Array:
        return means * (1 - means)

    def cumulant(self, scores: Array) -> Array:
        return _log_total(scores, with_zero=len(scores) == 1)

    def cumulant_step(self, scores: Array, output: int, step: float, shift: float) -> Array:
        rest = _log_total(np.delete(scores, output, axis=0), False) if len(scores) > 1 else 0
        probability = 1 / (1 + np.exp(-(scores[output] - rest - shift).clip(-30, 30).astype(np.float32)))
        return np.log1p(probability * np.float32(np.expm1(np.clip(step, -12, 12))))

    def result_names(self) -> list[str]:
        return ["prediction", *(f"p_{label}" for label in self.classes)]

    def best_classes(self, points: Array) -> Array:
        return (points[0] * self._sign > 0).astype(np.intp) if len(points) == 1 else np.asarray(points.argmax(axis=0))

    def predict(self, points: Array, scale: float) -> Array:
        return np.array(self.classes, object if isinstance(self.classes[0], str) else None)[self.best_classes(points)]

    def results(self, points: Array, scale: float, exposures: Array | None = None) -> list[Any]:
        import pyarrow as pa

        return [pa.array(self.classes).take(self.best_classes(points)), *self.probabilities(points * scale).T]

    def results_sql(self, scale: float, sql: Sql) -> ResultSql:
        """Aliases: `m` the highest points and the sum of the shares, `e` a class's share, `o` the winner's number."""
        factor, (*first, last) = sql.typed_double(scale), map(sql.label, self.classes)
        if self.n_outputs == 1:
            score = f"{sql.greatest}(-{MOST_SCORE},{sql.least}({MOST_SCORE},s0*{factor}))"
            label = f"CASE WHEN s0{'>' if self.positive else '<'}0 THEN {last} ELSE {first[0]} END"
            return ResultSql([], [label, *[f"1/(1+exp({score}))", f"1/(1+exp(-{score}))"][:: self._sign]], ["s0"])
        numbers = self.output_classes
        winner = "CASE " + " ".join(f"WHEN s{k}=m0 THEN {k}" for k in numbers[:-1]) + f" ELSE {numbers[-1]} END"
        shares = {f"e{k}": f"exp({sql.greatest}((s{k}-m0)*{factor},-{MOST_SCORE}))" for k in numbers}
        points, about = [f"s{k}" for k in numbers], "the first class with those points, and each class's share"
        steps = [
            ("pilz_top", "the highest points", {"m0": sql.greatest_of(points)}, points),
            ("pilz_shares", about, {"o0": winner} | shares, [*points, "m0"]),
            ("pilz_total", "the sum of the shares", {"m1": sql.sum_of(list(shares))}, list(shares)),
        ]
        labels = " ".join(f"WHEN o0={k} THEN {label}" for k, label in enumerate(first))
        columns = [f"CASE {labels} ELSE {last} END", *(f"e{k}/m1" for k in numbers)]
        return ResultSql(steps, columns, ["o0", "m1", *shares])

    def margins(self, points: Array, number: int) -> Array:
        """[row] the points by which this class leads the best other one."""
        if len(points) == 1:
            return points[0].astype(np.int64) * (1 if number == self.positive else -1)
        return points[number].astype(np.int64) - np.delete(points, number, axis=0).max(axis=0)

    def margin_sql(self, number: int, sql: Sql) -> str:
        if self.n_outputs == 1:
            return "s0" if number == self.positive else "-s0"
        return f"s{number}-{sql.greatest_of([f's{k}' for k in self.output_classes if k != number])}"

    @property
    def _sign(self) -> int:
        """Of a single output as the log-odds of the second class."""
        return 1 if self.positive else -1


def class_number(classes: Sequence[Label], label: Label) -> int:
    """Its text matches too, and another letter case where only one class can be meant."""
    texts = list(map(str, classes))
    if label in classes:
        return classes.index(label)
    if str(label) in texts:
        return texts.index(str(label))
    alike = [number for number, text in enumerate(texts) if text.casefold() == str(label).casefold()]
    if len(alike) == 1:
        return alike[0]
    raise PilzwaldError(f'There is no class "{label}". {closest(str(label), texts)}')


def _log_total(scores: Array, with_zero: bool) -> Array:
    top = np.maximum(scores.max(axis=0), 0) if with_zero else scores.max(axis=0)
    return top + np.log(np.exp(scores - top).sum(axis=0) + (np.exp(-top) if with_zero else 0))
