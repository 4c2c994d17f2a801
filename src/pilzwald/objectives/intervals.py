"""The two ends around the prediction of a number."""

from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from pilzwald.arrays import Array
from pilzwald.objectives.base import Sql

LEAST_LOG = -30  # A lower end that is a smaller share of the prediction is 0.
Distance = Annotated[float, Meta(ge=-1e130, le=1e130)]


class Interval(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An end lies `low` or `high` times the row's *size*, `exp(scale * points) * sqrt(exposure)`, from the prediction.

    For a target that is never below 0, the lower end either stops at 0, or nears it by a factor: it is then the
    prediction times `exp(distance / prediction)`.
    """

    level: Annotated[float, Meta(gt=0, lt=1)]
    scale: Annotated[float, Meta(gt=0, le=1)]
    low: Distance
    high: Distance
    lower_end: Literal["free", "stops", "factor"]

    def ends(self, totals: Array, sizes: Array) -> tuple[Array, Array]:
        distances = self.low * sizes
        low = totals + distances
        if self.lower_end == "stops":
            low = np.where((low < 0) & (totals >= 0), 0.0, low)
        elif self.lower_end == "factor":
            factors = np.exp(np.maximum(distances, LEAST_LOG * totals) / np.where(totals > 0, totals, np.inf))
            low = np.where(totals <= 0, totals, np.where(distances < LEAST_LOG * totals, 0.0, totals * factors))
        return low, totals + self.high * sizes

    def ends_sql(self, total: str, size: str, sql: Sql) -> list[str]:
        down, up, zero = *(f"({sql.typed_double(end)})*{size}" for end in (self.low, self.high)), sql.typed_double(0.0)
        low = {
            "free": f"{total}+{down}",
            "stops": f"CASE WHEN {total}+{down}<0 AND {total}>=0 THEN {zero} ELSE {total}+{down} END",
            "factor": f"CASE WHEN {total}<=0 THEN {total} WHEN {down}<{LEAST_LOG}*{total} THEN {zero} "
            f"ELSE {total}*exp({down}/({total})) END",
        }[self.lower_end]
        return [low, f"{total}+{up}"]

    def widened(self, factor: float) -> "Interval":
        return msgspec.structs.replace(self, low=self.low * factor, high=self.high * factor)
