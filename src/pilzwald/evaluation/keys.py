"""What an evaluation of classes groups rows by, and what it adds up, each in NumPy and in SQL.

A key is a number times `SIDES`, plus the row's side for one class.
"""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.weights import MOST_WEIGHT
from pilzwald.execution.aggregate import EXPECTED, Formula, formula
from pilzwald.objectives.metrics import levels_of
from pilzwald.sql.aggregates import LEAST_PROBABILITY
from pilzwald.sql.dialect import Dialect

OTHER, OWN, UNLABELLED, SIDES = range(4)
BANDS = 10
_BAND_EDGES = [band / BANDS for band in range(1, BANDS)]  # A probability on an edge is in the band below.

# PostgreSQL refuses a product that is too small for a double.
squared_weight = Formula(
    ("weight",), np.square, lambda sql, w: f"CASE WHEN {w}>{sql.typed_double(1 / MOST_WEIGHT)} THEN {w}*{w} ELSE 0 END"
)
_LOSS = Formula(
    ("weight", "mean", "target", "class"),
    lambda w, mean, target, k: (
        w * -np.log(np.maximum(mean, LEAST_PROBABILITY), where=target == k, out=np.zeros(len(w)))
    ),
    lambda sql, w, mean, target, k: f"CASE WHEN {target}={k} THEN -{w}*{sql.ln}({mean}) ELSE 0 END",
)
MEASURES = EXPECTED, _LOSS

_BY_MARGIN = formula(
    "margin target class",
    lambda margin, target, k: margin * SIDES + np.where(target < 0, UNLABELLED, target == k),
    f"{{0}}*{SIDES}+CASE WHEN {{1}}={{2}} THEN {OWN} WHEN {{1}}<0 THEN {UNLABELLED} ELSE {OTHER} END",
)
_BY_PREDICTION = formula(
    "prediction target class",
    lambda prediction, target, k: np.where(target == k, prediction * SIDES + OWN, np.nan),
    f"CASE WHEN {{1}}={{2}} THEN {{0}}*{SIDES}*1e0+{OWN} END",
)


def class_keys(n_classes: int, exact: bool = False) -> list[Formula]:
    """As in `ClassSums`. With `exact`, which needs all rows at once, each probability is a level of its own."""
    per_unit = max(16, 4096 // n_classes)  # Of log-odds. All classes together have a bounded number of levels.

    def by_probability(mean: Array, target: Array, number: int, *margin: Array) -> Array:
        if exact:  # Points keep their order where probabilities have been rounded to 1.
            levels = margin[0] if margin else levels_of(mean)
        else:
            odds = np.maximum(mean, LEAST_PROBABILITY) / np.maximum(1 - mean, LEAST_PROBABILITY)
            levels = np.floor(np.log(odds) * per_unit + 0.5)
        keys = (levels * BANDS + np.searchsorted(_BAND_EDGES, mean)) * SIDES + (target == number)
        return np.where(target < 0, np.nan, keys)

    def in_sql(sql: Dialect, mean: str, target: str, number: str) -> str:
        odds = f"{mean}/{sql.greatest}(1-{mean},{sql.typed_double(LEAST_PROBABILITY)})"
        band = " ".join(f"WHEN {mean}<={sql.typed_double(edge)} THEN {i}" for i, edge in enumerate(_BAND_EDGES))
        key = f"floor({sql.ln}({odds})*{per_unit}+{sql.typed_double(0.5)})*{BANDS}+CASE {band} ELSE {BANDS - 1} END"
        return f"CASE WHEN {target}>=0 THEN ({key})*{SIDES}+CASE WHEN {target}={number} THEN {OWN} ELSE {OTHER} END END"

    reads = ("mean", "target", "class", *["margin"] * (n_classes == 2))
    return [_BY_MARGIN, Formula(reads, by_probability, in_sql), _BY_PREDICTION]
