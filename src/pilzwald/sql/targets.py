"""The label and the weight of each row, as training and evaluation read them in an engine."""

from collections.abc import Iterable
from typing import NamedTuple

from pilzwald.data.weights import MOST_WEIGHT, MOST_WHOLE
from pilzwald.model.features import Category, Feature, Kind
from pilzwald.sql.builder import Layer, Query, column_sql
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.values import value_sql


def number_sql(name: str | None, dialect: Dialect) -> str:
    """A column as a double, or 1 without one."""
    if not name:
        return dialect.typed_double(1.0)
    return value_sql(Feature(name, Kind.NUMBER), column_sql(name, dialect), dialect)


class TargetSql(NamedTuple):
    dialect: Dialect
    label: str  # On `column_sql`.
    is_text: bool
    weight_name: str | None
    exposure: str | None = None  # On `column_sql`. It is multiplied into the weight.

    @property
    def weight(self) -> str:
        weight = number_sql(self.weight_name, self.dialect)
        return f"({weight}*coalesce({self.exposure},1))" if self.exposure else weight

    def class_number(self, label: str, numbers: Iterable[tuple[Category, int]]) -> str:
        """Of the label under this name, or -1."""
        arms = " ".join(f"WHEN {self.dialect.category(own)} THEN {number}" for own, number in numbers)
        return f"CASE {self._compared(label)} {arms} ELSE -1 END" if arms else "-1"

    def summary_query(self, source: str, most: int) -> str:
        """For each of `most` labels: itself, its rows, those of weight 0, those of a whole one, and their weight.

        Then the rows whose weight is bad, and the least such weight.
        """
        dialect = self.dialect
        good = f"k1>=0 AND k1<={dialect.typed_double(MOST_WEIGHT)}"
        whole = f"k1<={dialect.typed_double(MOST_WHOLE)} AND k1=floor(k1)"
        figures = {
            "f0": "min(k0)",
            "f1": "count(*)",
            "f2": "count(CASE WHEN k1=0 THEN 1 END)",
            "f3": f"count(CASE WHEN {whole} THEN 1 END)",
            "f4": f"sum(CASE WHEN {good} THEN k1 END)",
            "f5": f"count(CASE WHEN {good} THEN NULL ELSE 1 END)",
            "f6": f"min(CASE WHEN NOT ({good}) THEN k1 END)",
        }
        values = {"k0": self.label, "k1": self.weight, "k2": self._compared(self.label)}
        query = Query(dialect, source).then(
            Layer("pilz_targets", "the label and the weight", values, fenced=False),
            Layer("pilz_labels", "the rows of each label", figures, values, group_by=["k2"], fenced=False),
        )
        return query.first_rows(most)

    def _compared(self, label: str) -> str:
        return self.dialect.exact.format(label) if self.is_text else label
