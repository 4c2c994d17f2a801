"""The mean of a number, under the squared error."""

import math
from typing import ClassVar

from pilzwald.arrays import Array
from pilzwald.objectives.base import Sql
from pilzwald.objectives.numbers import NumberLoss


class Squared(NumberLoss, frozen=True, tag="squared"):
    metric: ClassVar[str] = "root mean squared error"

    def figure(self, loss: float) -> float:
        return math.sqrt(loss)

    def deviances(self, values: Array, means: Array) -> Array:
        return (values - means) ** 2

    def deviance_sql(self, value: str, mean: str, sql: Sql) -> str:
        return f"({value}-{mean})*({value}-{mean})"

    def derivatives(self, values: Array, means: Array, width: float) -> tuple[Array, Array | float]:
        return values - means, 1.0

    def gradient_sql(self, value: str, mean: str, sql: Sql) -> str:
        return f"({value}-{mean})"
