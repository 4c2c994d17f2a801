"""The mean of a number that is never below 0, with the log link. Its variance grows as a power of the mean."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from pilzwald.arrays import Array
from pilzwald.objectives.base import Sql
from pilzwald.objectives.numbers import MOST_VALUE, NumberLoss


class _LogLink(NumberLoss, frozen=True):
    has_log_link: ClassVar[bool] = True
    allowed: ClassVar[str] = "a number of 0 or more"
    longest_step: ClassVar[float] = 2.0

    def allows(self, values: Array) -> Array:
        return (values >= 0) & (values <= MOST_VALUE)


class Poisson(_LogLink, frozen=True, tag="poisson"):
    """For counts: the power is 1."""

    metric: ClassVar[str] = "Poisson deviance"

    def deviances(self, values: Array, means: Array) -> Array:
        return 2 * (values * np.log(np.where(values > 0, values, means) / means) - values + means)

    def deviance_sql(self, value: str, mean: str, sql: Sql) -> str:
        return f"2*({value}*{sql.ln}(CASE WHEN {value}>0 THEN {value} ELSE {mean} END/{mean})-{value}+{mean})"

    def derivatives(self, values: Array, means: Array, width: float) -> tuple[Array, Array | float]:
        return values - means, means

    def gradient_sql(self, value: str, mean: str, sql: Sql) -> str:
        return f"({value}-{mean})"


class Gamma(_LogLink, frozen=True, tag="gamma"):
    """For amounts above 0: the power is 2."""

    metric: ClassVar[str] = "gamma deviance"
    allowed: ClassVar[str] = "a number above 0"

    def allows(self, values: Array) -> Array:
        return (values > 0) & (values <= MOST_VALUE)

    def deviances(self, values: Array, means: Array) -> Array:
        return 2 * (values / means - np.log(np.maximum(values / means, 1e-37)) - 1)

    def deviance_sql(self, value: str, mean: str, sql: Sql) -> str:
        return f"2*({value}/{mean}-{sql.ln}({value}/{mean})-1)"

    def derivatives(self, values: Array, means: Array, width: float) -> tuple[Array, Array | float]:
        return values / means - 1, 1.0

    def gradient_sql(self, value: str, mean: str, sql: Sql) -> str:
        return f"({value}/{mean}-1)"


class Tweedie(_LogLink, frozen=True, tag="tweedie"):
    """For amounts of which many are 0."""

    power: Annotated[float, Meta(gt=1, lt=2)] = 1.5

    metric: ClassVar[str] = "Tweedie deviance"

    def deviances(self, values: Array, means: Array) -> Array:
        p, hessians = self.power, means ** (2 - self.power)
        return 2 * (values ** (2 - p) / ((1 - p) * (2 - p)) + hessians * (1 / (2 - p) - values / means / (1 - p)))

    def deviance_sql(self, value: str, mean: str, sql: Sql) -> str:
        a, b = (f"({sql.typed_double(own - self.power)})" for own in (1, 2))
        return f"2*(power({value},{b})/({a}*{b})+power({mean},{b})*(1/{b}-{value}/{mean}/{a}))"

    def derivatives(self, values: Array, means: Array, width: float) -> tuple[Array, Array | float]:
        hessians = means ** (2 - self.power)
        return (values / means - 1) * hessians, hessians

    def gradient_sql(self, value: str, mean: str, sql: Sql) -> str:
        return f"({value}/{mean}-1)*power({mean},{sql.typed_double(2 - self.power)})"
