"""Queries that add up labelled rows for `evaluate` and `cutoff`, as `evaluation/totals.py` does in Python.

Aliases: `k0` a row's class number, or -1 without a label, and `k1` its weight.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pilzwald.model.features import Feature, Kind
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.layers import Layer, column_sql, numbers_sql, with_layers
from pilzwald.sql.outputs import result_layers
from pilzwald.sql.points import Sum, bin_sum, output_sums, points_layers
from pilzwald.sql.values import value_sql

OTHER, OWN, UNLABELLED = range(3)  # A row's side, for one class.
BAD, ZERO, WHOLE, FRACTION = range(4)  # What a weight is.
BANDS = 10
BAND_EDGES = [band / BANDS for band in range(1, BANDS)]  # A probability on an edge is in the band below.
LEAST_PROBABILITY = 1e-15
MOST_WHOLE = 1e12  # A greater weight is hardly a number of rows.
MOST_WEIGHT = 1e100  # Sums of squares must be doubles too.


def levels_per_unit(n_classes: int) -> int:
    """Levels of probability in one unit of log-odds. All classes together have a bounded number."""
    return max(16, 4096 // n_classes)


def census_query(source: str, label: str | None, weight: str | None, most_rows: int, dialect: Dialect) -> str:
    """Rows of a label as text, what the weight is, the least such weight, and the number of rows."""
    text = dialect.text.format(column_sql(label, dialect)) if label else dialect.string("")
    first = Layer("pilz_values", "the label and the weight", {"k0": text, "k1": _weight_sql(weight, dialect)})
    most, most_whole = dialect.typed_double(MOST_WEIGHT), dialect.typed_double(MOST_WHOLE)
    sort = (
        f"CASE WHEN k1=0 THEN {ZERO} WHEN k1>0 AND k1<={most_whole} AND k1=floor(k1) THEN {WHOLE} "
        f"WHEN k1>0 AND k1<={most} THEN {FRACTION} ELSE {BAD} END"
    )
    compared = Layer("pilz_sorts", "as they are compared", {"y0": dialect.exact.format("k0"), "y1": sort})
    select = "SELECT min(k0) AS label_text, y1, min(k1) AS weight, count(*) AS n_rows FROM pilz_sorts GROUP BY y0, y1"
    return with_layers([first, compared], dialect.first_rows.format(f"({select}) sorts", most_rows), source, dialect)


def _weight_sql(weight: str | None, dialect: Dialect) -> str:
    if not weight:
        return dialect.typed_double(1.0)
    return value_sql(Feature(weight, Kind.NUMBER), column_sql(weight, dialect), dialect)


@dataclass(frozen=True)
class Queries:
    """Over the rows of a weight above 0."""

    forest: Forest
    source: str
    dialect: Dialect
    label: str | None
    weight: str | None
    class_of_text: Mapping[str, int]

    def groups(self) -> str:
        """Rows of each score's points, the class number, and the three amounts."""
        sums = output_sums(self.forest)
        keys = ", ".join([*sums, "k0"])
        select = f"SELECT {keys}, {self._amounts} FROM pilz_points WHERE k1>0 GROUP BY {keys}"
        return self._query(self._layers(sums), select)

    def sums(self, targets: Sequence[int]) -> str:
        """For more than two classes. Rows of a class, a place in `ClassSums`, a key, a side, and the four amounts."""
        dialect, classes = self.dialect, self.forest.classifier.output_classes
        above, (_, *chances) = result_layers(self.forest, dialect)
        second = dialect.greatest_of([dialect.choice.format(f"o0={k}", -(2**31 - 1), f"s{k}") for k in classes])
        last = Layer("pilz_chances", "the second highest points, and the probabilities", {"m2": second})
        last.columns |= {f"y{k}": chances[k] for k in targets}
        one, least = dialect.typed_double(1.0), dialect.typed_double(LEAST_PROBABILITY)
        points, chance = (" ".join(f"WHEN i={k} THEN {alias}{k}" for k in targets) for alias in "sy")
        numbers = numbers_sql(len(classes), dialect) if targets[1:] else f"(SELECT {targets[0]} AS i)"
        each_class = (
            f"SELECT i, o0, k1, CASE WHEN k0=i THEN {OWN} WHEN k0<0 THEN {UNLABELLED} ELSE {OTHER} END AS side, "
            f"CASE {points} ELSE 0 END*{one}-CASE WHEN i=o0 THEN m2 ELSE m0 END AS lead_points, "
            f"{dialect.greatest}(CASE {chance} ELSE {one} END,{least}) AS chance "
            f"FROM pilz_chances CROSS JOIN {numbers} n WHERE k1>0 {dialect.fence}"
        )
        level = f"floor(ln(chance/{dialect.greatest}(1-chance,{least}))*{levels_per_unit(len(classes))}+{one}/2)"
        band = " ".join(f"WHEN chance<={dialect.typed_double(edge)} THEN {i}" for i, edge in enumerate(BAND_EDGES))
        each_sum = (
            f"SELECT i, j, side, k1, CASE WHEN j=2 THEN -ln(chance) ELSE chance END AS amount, CASE WHEN j=0 "
            f"THEN lead_points WHEN j=1 THEN {level}*{BANDS}+CASE {band} ELSE {BANDS - 1} END "
            f"ELSE o0*{one} END AS place FROM ({each_class}) classes "
            "CROSS JOIN (SELECT 0 AS j UNION ALL SELECT 1 UNION ALL SELECT 2) three "
            f"WHERE j=0 OR (j=1 AND side<>{UNLABELLED}) OR side={OWN}"
        )
        select = (
            f"SELECT i, j, place, side, {self._amounts}, sum(k1*amount) AS expected "
            f"FROM ({each_sum}) sums GROUP BY i, j, place, side"
        )
        return self._query([*self._layers(output_sums(self.forest)), *above, last], select)

    def cells(self, grids: Sequence[tuple[Sequence[Bins], int]]) -> str:
        """Each grid is some axes and a class. Rows of its number, a cell, the labelled rows, their weight and hits."""
        aliases = {bins: f"g{n}" for n, bins in enumerate(dict.fromkeys(bins for axes, _ in grids for bins in axes))}
        cells, targets, numbers = [], [], numbers_sql(len(grids), self.dialect)
        for number, (axes, target) in enumerate(grids):
            cell = "0"
            for bins in axes:
                cell = f"({cell})*{bins.size}+{aliases[bins]}"
            cells.append(f"WHEN i={number} THEN {cell}")
            targets.append(f"WHEN i={number} THEN {target}")
        pairs = (
            f"SELECT i, k1, CASE {' '.join(cells)} END AS cell, CASE WHEN k0=CASE {' '.join(targets)} END THEN 1 "
            f"ELSE 0 END AS hit FROM pilz_points CROSS JOIN {numbers} n WHERE k0>=0 AND k1>0"
        )
        amounts = "count(*) AS n_rows, sum(k1) AS weight, sum(k1*hit) AS hits"
        select = f"SELECT i, cell, {amounts} FROM ({pairs}) pairs GROUP BY i, cell"
        return self._query(self._layers({alias: bin_sum(bins) for bins, alias in aliases.items()}), select)

    def examples(self, target: int, wanted: Sequence[tuple[bool, int]], columns: Sequence[str]) -> str:
        """One row for each of `wanted`, which says whether it has the class, and its lead.

        Rows of its number in `wanted`, its class number, and `columns`, which are expressions on `column_sql`.
        """
        sums, kept = output_sums(self.forest), {f"k{place}": sql for place, sql in enumerate(columns, 2)}
        lead = self.forest.classifier.margin_sql(target, self.dialect)
        arms = " ".join(
            f"WHEN k0{'=' if own else '<>'}{target} AND y0={value} THEN {number}"
            for number, (own, value) in enumerate(wanted)
        )
        layers = [
            *self._layers(sums, kept),
            Layer("pilz_leads", "by how much the class leads", {"y0": lead}),
            Layer("pilz_wanted", "which example the row can be", {"y1": f"CASE {arms} ELSE -1 END"}),
        ]
        shown = ", ".join(["y1", "k0", *kept])
        ranked = (
            f"SELECT {shown}, row_number() OVER (PARTITION BY y1 ORDER BY k0) AS place "
            "FROM pilz_wanted WHERE y1>=0 AND k0>=0 AND k1>0"
        )
        return self._query(layers, f"SELECT {shown} FROM ({ranked}) ranked WHERE place=1")

    @property
    def _amounts(self) -> str:
        # PostgreSQL refuses a product that is too small for a double.
        square = f"CASE WHEN k1>{self.dialect.typed_double(1 / MOST_WEIGHT)} THEN k1*k1 ELSE k1*0 END"
        return f"count(*) AS n_rows, sum(k1) AS weight, sum({square}) AS squares"

    def _layers(self, sums: Mapping[str, Sum], kept: Mapping[str, str] | None = None) -> list[Layer]:
        dialect, number = self.dialect, "-1"
        if self.label and self.class_of_text:
            text = dialect.exact.format(dialect.text.format(column_sql(self.label, dialect)))
            arms = " ".join(f"WHEN {dialect.category(own)} THEN {k}" for own, k in self.class_of_text.items())
            number = f"CASE {text} {arms} ELSE -1 END"
        layers = points_layers(self.forest.features, sums, dialect)
        layers[0].columns |= {"k0": number, "k1": _weight_sql(self.weight, dialect), **(kept or {})}
        return layers

    def _query(self, layers: list[Layer], select: str) -> str:
        return with_layers(layers, select, self.source, self.dialect)
