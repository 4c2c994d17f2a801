"""What all losses for a numeric target share.

Output 0 has the score. With the identity link, a row's rate is `base + unit * score`, and with the log link it is
`base * exp(score)`. So scores are about 1 in size, whatever the target's scale. The prediction is the rate, times the
exposure if there is one. With an interval, output 1 has the log of the size of the row's likely error.
"""

import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np
from msgspec import Meta

from pilzwald.arrays import Array
from pilzwald.objectives.base import Objective, ResultSql, Scores, Sql, Targets
from pilzwald.objectives.intervals import Interval
from pilzwald.objectives.metrics import Quality, loss_quality

MOST_VALUE = 1e100
MOST_LOG = 200  # Of a factor, so that no engine's exp() overflows.
EXPOSURE = "k0_exposure"  # Its alias in SQL.

Value = Annotated[float, Meta(ge=-MOST_VALUE * 1e20, le=MOST_VALUE * 1e20)]
Size = Annotated[float, Meta(ge=1e-120, le=MOST_VALUE * 1e20)]


class NumberLoss(Objective, frozen=True):
    """A subclass gives the loss and its derivatives. Both take *standardised* values and means, as `means` gives."""

    base: Value = 0.0
    unit: Size = 1.0
    exposure: str | None = None  # The name of its column.
    bounds: tuple[Value, Value] | None = None  # Training counted a target beyond them as lying on them.
    interval: Interval | None = None

    has_log_link: ClassVar[bool] = False
    fits_mean: ClassVar[bool] = True  # Predictions then add up to the training total.
    allowed: ClassVar[str] = "a number"
    longest_step: ClassVar[float] = 1000.0
    fineness: ClassVar[float] = 0.5

    def deviances(self, values: Array, means: Array) -> Array:
        """[row]. It works in the target's units too."""
        raise NotImplementedError

    def deviance_sql(self, value: str, mean: str, sql: Sql) -> str:
        raise NotImplementedError

    def derivatives(self, values: Array, means: Array, width: float) -> tuple[Array, Array | float]:
        """The gradients and the hessians. `width` is the typical size of a residual."""
        raise NotImplementedError

    def gradient_sql(self, value: str, mean: str, sql: Sql) -> str:
        raise NotImplementedError

    def best_constant(self, values: Array, weights: Array) -> float:
        return float(np.average(values, weights=weights))

    def usual_distance(self, distances: Array, weights: Array) -> float:
        return float(np.average(distances, weights=weights))

    def allows(self, values: Array) -> Array:
        return np.abs(values) <= MOST_VALUE

    def centred_on(self, values: Array, weights: Array) -> Self:
        """With a base, a unit and bounds that suit these training rows. The unit is a round number."""
        bounds = wild_bounds(values)
        values = values.clip(*bounds) if bounds else values
        base = self.best_constant(values, weights)
        if self.has_log_link:
            return msgspec.structs.replace(self, base=base, unit=base, bounds=bounds)
        size = max(self.usual_distance(np.abs(values - base), weights), 1e-100) * 1.000001
        power = math.floor(math.log10(size))
        unit = float(f"{max(digit for digit in (1, 2, 5) if digit == 1 or digit * 10.0**power <= size)}e{power}")
        return msgspec.structs.replace(self, base=base, unit=unit, bounds=bounds)

    def capped(self, values: Array) -> Array:
        return values.clip(*self.bounds) if self.bounds else values

    def standardised(self, values: Array) -> Array:
        """float32. It is rounded, so that the last bits of a scaled or shifted target do not change the model."""
        own = self.in_units(self.capped(values))
        return (own if self.has_log_link else own.clip(-1e15, 1e15).round(5)).astype(np.float32)

    def standardised_sql(self, value: str, sql: Sql) -> str:
        if self.bounds:
            low, high = map(sql.typed_double, self.bounds)
            value = f"{sql.greatest}({low},{sql.least}({high},{value}))"
        return self.in_units_sql(value, sql)

    @property
    def zero(self) -> float:
        """The value that is standardised to 0."""
        return 0.0 if self.has_log_link else self.base

    def in_units(self, values: Array) -> Array:
        return (values - self.zero) / self.unit

    def in_units_sql(self, value: str, sql: Sql) -> str:
        return f"(({value}-({sql.typed_double(self.zero)}))/{sql.typed_double(self.unit)})"

    @property
    def n_outputs(self) -> int:
        return 2 if self.interval else 1

    @property
    def n_strata(self) -> int:
        """Low and high values."""
        return 2

    def targets(self, rows: Targets) -> Array:
        assert rows.values is not None
        return self.capped(rows.values)[None]

    def start(self, rows: Targets) -> Array:
        best = self.best_constant(rows.standardised, rows.row_weights)
        return np.array([math.log(max(best, 1e-6)) if self.has_log_link else best])

    def running(self, rows: Targets, start: Array) -> Scores:
        from pilzwald.objectives.means import Means

        return Means(self, rows, start)

    def gradient_sizes(self, scores: Array, rows: Targets) -> Array:
        return np.abs(self.derivatives(rows.standardised, self.means(scores)[0], 1.0)[0])

    def quality(self, scores: Array, rows: Targets, training: Targets) -> Quality:
        values, guess = self.targets(rows)[0], self.expected(self.start(training)[:, None])[0]
        means, weights = self.expected(scores)[0], rows.row_weights
        quality = loss_quality(self.deviances(values, means), self.deviances(values, guess), weights, rows.row_entities)
        if self.fits_mean:
            return quality
        return replace(quality, bias=-self.unit * round(self.best_constant(rows.standardised - scores[0], weights), 4))

    def expected(self, scores: Array) -> Array:
        return self.base * self.means(scores) if self.has_log_link else self.base + self.unit * scores

    def means(self, scores: Array) -> Array:
        return _exp(scores) if self.has_log_link else scores

    def variances(self, means: Array) -> Array:
        return means if self.has_log_link else np.ones_like(means)

    def cumulant(self, scores: Array) -> Array:
        return self.means(scores[0]) if self.has_log_link else scores[0] ** 2 / 2

    def cumulant_step(self, scores: Array, output: int, step: float, shift: float) -> Array:
        lowered = scores[output] - shift
        return self.means(lowered) * math.expm1(min(step, 12)) if self.has_log_link else step * (lowered + step / 2)

    def point_size(self, scale: float) -> float:
        return scale if self.has_log_link else float(f"{scale * self.unit:.12g}")

    def effects(self, points: Array, scale: float) -> Array:
        return self.means(points * scale) if self.has_log_link else super().effects(points, scale)

    def effect_sql(self, points: str, scale: float, sql: Sql) -> str:
        return _exp_sql(points, scale, sql) if self.has_log_link else super().effect_sql(points, scale, sql)

    def result_names(self) -> list[str]:
        return ["prediction", *["rate"] * bool(self.exposure), *["low", "high"] * bool(self.interval)]

    def predict(self, points: Array, scale: float) -> Array:
        """The rate."""
        effects = self.effects(points[0], scale)
        return self.base * effects if self.has_log_link else self.base + effects

    def rate_sql(self, scale: float, sql: Sql) -> str:
        return f"({sql.typed_double(self.base)}){'*' if self.has_log_link else '+'}{self.effect_sql('s0', scale, sql)}"

    def results(self, points: Array, scale: float, exposures: Array | None = None) -> list[Any]:
        """Missing where an exposure is, or is below 0."""
        import pyarrow as pa

        rates = self.predict(points, scale)
        known = 1.0 if exposures is None else np.where((exposures >= 0) & (exposures <= MOST_VALUE), exposures, np.nan)
        results = [totals := rates * known, *[rates] * bool(self.exposure)]
        if own := self.interval:
            results += own.ends(totals, _exp(points[1] * own.scale) * np.sqrt(known))
        return results if exposures is None else [pa.array(own, from_pandas=True) for own in results]

    def results_sql(self, scale: float, sql: Sql) -> ResultSql:
        """Aliases: `m0` the rate, `m1` the exposure where it is of use, and `m2` the size of the likely error."""
        if not (self.exposure or self.interval):
            return ResultSql([], [self.rate_sql(scale, sql)], ["s0"])
        aliases, reads, columns, size = {"m0": self.rate_sql(scale, sql)}, ["s0"], ["m0"], "m2"
        if self.exposure:
            aliases["m1"] = (
                f"CASE WHEN {EXPOSURE}>=0 AND {EXPOSURE}<={sql.typed_double(MOST_VALUE)} THEN {EXPOSURE} END"
            )
            reads, columns, size = [*reads, EXPOSURE], ["m0*m1", "m0"], "(m2*sqrt(m1))"
        if own := self.interval:
            aliases["m2"], reads = _exp_sql("s1", own.scale, sql), [*reads, "s1"]
            columns += own.ends_sql(columns[0], size, sql)
        return ResultSql([("pilz_rate", "the points in the target's units", aliases, reads)], columns, list(aliases))


def _exp(scores: Array) -> Array:
    return np.exp(scores.clip(-MOST_LOG, MOST_LOG))


def _exp_sql(points: str, scale: float, sql: Sql) -> str:
    return f"exp({sql.greatest}(-{MOST_LOG},{sql.least}({MOST_LOG},{points}*{sql.typed_double(scale)})))"


def distances_from_median(values: Array) -> Array:
    """That of about a thousand of them."""
    return np.abs(values - np.median(values[:: -(-len(values) // 1000)]))


def wild_bounds(values: Array) -> tuple[float, float] | None:
    """The range of the other values, if each of a few lies a hundred times as far out as all others together.

    Values on the median, such as the zeros among rare claims, are not counted among the others.
    """
    distances = distances_from_median(values)
    most = 1 + (count := np.count_nonzero(distances)) // 200
    if count < 20 or distances.max() < distances.sum() / (2 * most):
        return None
    ordered = np.sort(distances)
    is_wild = ordered[-most:] > 100 * np.cumsum(ordered)[-most - 1 : -1]
    if not is_wild.any():
        return None
    tame = values[distances < ordered[-most:][is_wild.argmax()]]
    return float(tame.min()), float(tame.max())
