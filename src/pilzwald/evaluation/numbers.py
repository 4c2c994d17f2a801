"""How good a model of a number is, each figure beside that of a constant.

Rows of equal points have one rate, so one pass that adds them up by their points gives every figure exactly.
A row's *size* is its weight times its exposure, and its `target` is for one unit of exposure.
"""

import math
from collections.abc import Iterator

import numpy as np

from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError
from pilzwald.evaluation.cells import ACTUAL, SIZE
from pilzwald.evaluation.diagnostics import FEW_ROWS, flattery
from pilzwald.evaluation.figures import Figure
from pilzwald.evaluation.number_result import IntervalFigures, NumberDecile, NumberEvaluation
from pilzwald.execution.aggregate import POINTS, WEIGHT, Aggregate, Formula, Groups, ScoredRows, formula
from pilzwald.explain.words import number_words
from pilzwald.model.forest import Forest
from pilzwald.objectives import NumberLoss
from pilzwald.objectives.quantile import Absolute
from pilzwald.objectives.squared import Squared
from pilzwald.sql.dialect import Dialect

LORENZ_STEPS = 100
_NEGATIVE = formula("target", lambda y: y < 0, "CASE WHEN {0}<0 THEN 1 ELSE 0 END")
_BELOW = formula(
    "weight exposure target mean", lambda w, e, y, mean: w * e * (y < mean), "CASE WHEN {2}<{3} THEN {0}*{1} ELSE 0 END"
)
_COVERED = formula(
    "weight exposure target low high",
    lambda w, e, y, low, high: w * ((y * e >= low) & (y * e <= high)),
    "CASE WHEN {2}*{1}>={3} AND {2}*{1}<={4} THEN {0} ELSE 0 END",
)
_WIDTH = formula("weight low high", lambda w, low, high: w * (high - low), "{0}*({2}-{1})")


def evaluate_number(scored: ScoredRows) -> tuple[NumberEvaluation, Groups]:
    """Also the rows by their points."""
    forest, loss = scored.forest, scored.forest.objective
    assert isinstance(loss, NumberLoss)
    constant = forest.summary.mean if loss.fits_mean and forest.summary.mean is not None else loss.base
    kinds = {"loss": loss, "absolute": Absolute(), "squared": Squared()}
    measures = {"weight": WEIGHT, "size": SIZE, "actual": ACTUAL, "negative": _NEGATIVE, "below": _BELOW}
    measures |= {name: _deviance(own, None) for name, own in kinds.items()}
    measures |= {f"constant {name}": _deviance(own, constant) for name, own in kinds.items()}
    measures |= {"covered": _COVERED, "width": _WIDTH} if loss.interval else {}
    groups = scored.aggregate("Scoring", Aggregate(list(measures.values()), keys=[POINTS])).groups[0, 0]
    counts = scored.counts
    assert counts
    if not groups.keys.size:
        raise PilzwaldError(f"No row of {counts.origin} has a target, so there is nothing to judge by.")
    sums = dict(zip(["rows", *measures], groups.sums, strict=True))
    sums["predicted"] = sums["size"] * loss.predict(groups.keys, forest.scale)
    total = {name: float(own.sum()) for name, own in sums.items()}
    mean = {name: own / total["size"] for name, own in total.items()}
    figure, absolute, root = (
        Figure(*(own.figure(max(0.0, mean[start + name])) for start in ("", "constant ")))
        for name, own in kinds.items()
    )
    has_shares = not total["negative"] and total["actual"] > 0
    reached = np.append(0, sums["actual"].cumsum()) / total["actual"] if has_shares else None
    of_interval = (total[name] / total["weight"] for name in ("covered", "width"))
    own, other = (number_words(value or 0) for value in (figure.model, figure.guessing))
    found = NumberEvaluation(
        headline=f"The {loss.metric} is {own}, against {other} for a constant.",
        warnings=list(flattery(scored, (int(total["rows"]),))),
        target=forest.target,
        exposure=loss.exposure,
        rows=int(total["rows"]),
        weight=total["weight"],
        rows_without_label=counts.with_weight - int(total["rows"]),
        rows_without_weight=counts.rows - counts.with_weight,
        constant=constant,
        metric=loss.metric,
        loss=figure,
        mean_absolute_error=absolute,
        root_mean_squared_error=root,
        actual_total=total["actual"],
        predicted_total=Figure(total["predicted"], constant * total["size"]),
        deciles=_deciles(sums),
        gini=None if reached is None else float(1 - (reached[1:] + reached[:-1]) @ sums["size"] / total["size"]),
        lorenz=None if reached is None else _at_steps(reached, sums["size"], LORENZ_STEPS).tolist(),
        quantile=loss.slopes[0] / sum(loss.slopes) if isinstance(loss, Absolute) else None,
        share_below=mean["below"],
        interval=IntervalFigures(loss.interval.level, *of_interval) if loss.interval else None,
    )
    found.warnings.extend(_diagnostics(forest, found, mean))
    return found, groups


def _deviance(loss: NumberLoss, constant: float | None) -> Formula:
    """Of the constant, or else of the model."""

    def in_numpy(w: Array, e: Array, y: Array, mean: Array) -> Array:
        return w * e * loss.deviances(y, mean if constant is None else np.array(constant))

    def in_sql(sql: Dialect, w: str, e: str, y: str, mean: str) -> str:
        return f"{w}*{e}*({loss.deviance_sql(y, mean if constant is None else f'({sql.typed_double(constant)})', sql)})"

    return Formula(("weight", "exposure", "target", "mean"), in_numpy, in_sql)


def _at_steps(running: Array, sizes: Array, n_steps: int) -> Array:
    """A running sum at even steps of size. Rows that tie across a step are shared out evenly."""
    ends = np.append(0, sizes.cumsum())
    return np.interp(np.linspace(0, ends[-1], n_steps + 1), ends, running)


def _deciles(sums: dict[str, Array]) -> list[NumberDecile]:
    def tenths(name: str) -> Array:
        return np.diff(_at_steps(np.append(0, sums[name].cumsum()), sums["size"], 10))

    means = [(tenths(name) / tenths("size")).tolist() for name in ("actual", "predicted", "below")]
    coverage = (tenths("covered") / tenths("weight")).tolist() if "covered" in sums else [None] * 10
    return list(map(NumberDecile, *means, coverage))


def _diagnostics(forest: Forest, found: NumberEvaluation, mean: dict[str, float]) -> Iterator[str]:
    """A gap must be both beyond chance and large enough to matter."""
    summary, check = forest.summary, "Check that the columns and the target mean what they did in training."
    if found.rows < FEW_ROWS:
        yield f"Too few rows to trust the figures: {found.rows}."
    if mean["loss"] > mean["constant loss"] * 1.001:
        yield f"The {found.metric} is worse than a constant's. {check}"
    elif (held := summary.quality) and held.loss_interval and summary.fingerprint == forest.fingerprint:
        chance = 2 * (held.loss_interval[1] - held.loss) * math.sqrt(1 + held.rows / found.rows)
        if mean["loss"] > 1.5 * held.loss + chance + 0.01 * held.constant_loss:
            before = number_words(forest.objective.figure(held.loss))
            yield f"The {found.metric} is much worse than the holdout's {before}. {check}"
    noise = math.sqrt(1 / found.rows + 1 / max(1, sum(summary.class_rows)))
    least = max(4 * noise * math.sqrt(mean["squared"]), 0.1 * mean["constant absolute"], 1e-9 * abs(mean["actual"]))
    if found.quantile is None and abs(mean["actual"] - mean["predicted"]) > least:
        gap = found.actual_total - (predicted := found.predicted_total.model or 0)
        totals = [number_words(own, abs(gap)) for own in (predicted, found.actual_total)]
        yield "The predictions add up to {}, but the targets to {}.".format(*totals)
    if (own := found.interval) and own.level - own.coverage > max(
        4 * noise * math.sqrt(own.level * (1 - own.level)), 0.03
    ):
        yield f"The interval holds {own.coverage:.1%} of these rows, and should hold {own.level * 100:g}%."
