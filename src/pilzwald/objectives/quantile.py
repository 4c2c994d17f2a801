"""A quantile of a number, under the pinball loss. The median is that of the absolute error."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from pilzwald.arrays import Array
from pilzwald.objectives.base import Sql
from pilzwald.objectives.metrics import weighted_quantile
from pilzwald.objectives.numbers import NumberLoss


class Absolute(NumberLoss, frozen=True, tag="absolute"):
    metric: ClassVar[str] = "mean absolute error"
    fits_mean: ClassVar[bool] = False
    usual_loss: ClassVar[float] = 3.0

    @property
    def slopes(self) -> tuple[float, float]:
        """The loss for each unit by which a value lies above the prediction, and below it."""
        return 1.0, 1.0

    @property
    def aim(self) -> str:
        return "the median"

    def deviances(self, values: Array, means: Array) -> Array:
        return np.maximum(self.slopes[0] * (values - means), self.slopes[1] * (means - values))

    def deviance_sql(self, value: str, mean: str, sql: Sql) -> str:
        return f"({value}-{mean})*{self.gradient_sql(value, mean, sql)}"

    def derivatives(self, values: Array, means: Array, width: float) -> tuple[Array, Array | float]:
        """The loss is not curved. The hessians here add up to about the density of the residuals at 0."""
        residuals, (above, below) = values - means, self.slopes
        gradients = (residuals > 0) * np.float32(above) - (residuals < 0) * np.float32(below)
        return gradients, (above + below) / 2 / (np.abs(residuals) + width / 5)

    def gradient_sql(self, value: str, mean: str, sql: Sql) -> str:
        above, below = map(sql.typed_double, self.slopes)
        return f"CASE WHEN {value}>{mean} THEN {above} WHEN {value}<{mean} THEN -{below} ELSE 0 END"

    def usual_distance(self, distances: Array, weights: Array) -> float:
        """Outliers must not make the points coarse."""
        return weighted_quantile(distances[distances > 0], weights[distances > 0], 0.5) if distances.any() else 0.0

    def best_constant(self, values: Array, weights: Array) -> float:
        return weighted_quantile(values, weights, self.slopes[0] / sum(self.slopes))


class Quantile(Absolute, frozen=True, tag="quantile"):
    quantile: Annotated[float, Meta(gt=0, lt=1)] = 0.5

    metric: ClassVar[str] = "pinball loss"

    @property
    def slopes(self) -> tuple[float, float]:
        return self.quantile, 1 - self.quantile

    @property
    def aim(self) -> str:
        return f"the {self.quantile:g} quantile"
