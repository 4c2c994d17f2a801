"""The queries of training. Each is one pass over the table, needs only read access, and leaves nothing behind.

The lowest SELECT reads each column as the scoring query does, and names the values `v0`, `v1`...,
the label `vy` and the weight `vw`. A row's *hash* `vh` follows from those. Its *draw* is a number
below `PRIME` that follows from the hash and a salt, and a sample holds the rows whose draw is low.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Category, Feature, Kind
from pilzwald.model.forest import Forest
from pilzwald.objectives import NumberLoss
from pilzwald.sql.aggregates import labelled
from pilzwald.sql.builder import Layer, Query, chosen, column_sql, numbered, select_sql
from pilzwald.sql.dialect import Dialect, grouped_sum
from pilzwald.sql.outputs import with_results
from pilzwald.sql.points import Sum, output_sums, with_points
from pilzwald.sql.targets import TargetSql, number_sql
from pilzwald.sql.values import value_sql

PRIME = 2**31 - 1
BUCKETS = 256


class Salt(NamedTuple):
    factor: int
    shift: int


class Importance(NamedTuple):
    """What a model adds to a row's probability of being drawn, for each unit of its weight."""

    # Adds its layers. Also gives an expression for the rows of each class, and the aliases that these read.
    add: Callable[[Query], tuple[Query, list[str], list[str]]]
    most: float


@dataclass(frozen=True)
class TrainingRows:
    dialect: Dialect
    source: str
    columns: Sequence[Feature]
    label: Feature
    weight: Feature | None
    classes: Sequence[Category] = ()  # The label's values, once they are known.
    weight_unit: float = 1.0
    has_duplicates: bool = False  # Many rows are the same in every column, so the hash must tell them apart.
    middle: float | None = None  # Of a numeric target that is sampled. Its rates above this are class 1.
    exposure: str | None = None  # Likewise. `vy` is then the rate, and `vw` has the exposure multiplied in.

    @property
    def targets(self) -> TargetSql:
        """Spaces around a label do not count, and empty text is no label."""
        label, is_text = self._fetch(self.label), self.label.kind is Kind.TEXT
        label = f"nullif({self.dialect.trim.format(label)},{self.dialect.string('')})" if is_text else label
        exposure = self.exposure and number_sql(self.exposure, self.dialect)
        label = f"({label}/CASE WHEN {exposure}>0 THEN {exposure} END)" if exposure else label
        return TargetSql(self.dialect, label, is_text, self.weight.name if self.weight else None, exposure)

    def stratum(self, rate: str) -> str:
        middle = self.dialect.typed_double(self.middle or 0)
        return f"CASE WHEN {rate}>{middle} THEN 1 WHEN {rate}<={middle} THEN 0 END"

    def mean_query(self) -> str:
        """Of a numeric target."""
        return select_sql(["sum(vy*vw)/sum(vw)"], f"({self.values_query()})")

    def values_query(self) -> str:
        """The rows that have a label and a weight: each column, the label, and the weight."""
        values = [f"{self._fetch(column)} AS v{place}" for place, column in enumerate(self.columns)]
        label, weight = self.targets.label, self.targets.weight
        weight = weight if self.weight_unit == 1 else f"{weight}/{self.dialect.typed_double(self.weight_unit)}"
        values += [f"{label} AS vy", f"{weight} AS vw"]
        usable = f"{label} IS NOT NULL" + (f" AND {weight}>0" if self.weight else "")
        if self.classes and self.label.kind is Kind.TEXT:  # Some words stand for no label.
            usable += f" AND {self.targets.class_number(label, ((own, 0) for own in self.classes))}=0"
        return f"SELECT {', '.join(values)} FROM {self.source} t WHERE {usable}"

    def classed_query(self, places: Sequence[int]) -> str:
        """These columns, the class's number, the weight and any numeric target."""
        return f"SELECT {''.join(f'v{place}, ' for place in places)}{', '.join(self._sides())} FROM {self._classed()} t"

    def profile_query(self, places: Sequence[int]) -> str:
        """For each bucket of hashes its rows, and for each of these columns its count of values, least and greatest."""
        figures = ["count(*)"]
        for place in places:
            value = self.dialect.exact.format(f"v{place}") if self.columns[place].kind is Kind.TEXT else f"v{place}"
            figures += [f"count(v{place})", f"min({value})", f"max({value})"]
        return select_sql(figures, self._hashed(), f"GROUP BY vh%{PRIME}%{BUCKETS}")

    def sample_query(
        self, places: Sequence[int], rates: Sequence[float], salt: Salt, importance: Importance | None
    ) -> str:
        """These columns, then the class, weight, any numeric target, hash and probability of each row that is drawn.

        That probability is its weight times the rate of its class or its importance, whichever is more.
        """
        dialect = self.dialect
        draw = f"(vh%{PRIME}*{salt.factor}+{salt.shift})%{PRIME}"
        # Rows that no importance could bring in are not scored at all.
        ceilings = [dialect.typed_double(max(rate, importance.most if importance else 0) * PRIME) for rate in rates]
        likely = f"(SELECT t.*, {draw} AS vu FROM {self._hashed()} t WHERE {draw}<vw*{chosen('vk', ceilings)})"
        kept = numbered("k", [f"t.v{place}" for place in places])
        kept |= {
            f"k0_{name}": f"t.{own}" for name, own in zip(("class", "weight", "value"), self._sides(), strict=False)
        }
        kept |= {"k0_hash": "t.vh"}
        query, reads = Query(dialect, likely, kept | {"k0_draw": "t.vu"}), list[str]()
        each = list(map(dialect.typed_double, rates))
        if importance:
            query, of_class, reads = importance.add(query)
            each = [f"{dialect.greatest}({rate},{sql})" for rate, sql in zip(each, of_class, strict=True)]
        rate = {"k0_rate": f"k0_weight*{chosen('k0_class', each)}"}
        query = query.then(Layer("pilz_rate", "the row's probability", rate, [*reads, "k0_weight", "k0_class"]))
        given = [*kept, *rate]
        return query.select(numbered("f", given), [*given, "k0_draw"], f"k0_draw<k0_rate*{PRIME}")

    def gradients(self, forest: Forest, density: float) -> Importance:
        def add(query: Query) -> tuple[Query, list[str], list[str]]:
            query = with_points(query, self._renamed(forest.features), output_sums(forest))
            if isinstance(loss, NumberLoss):
                mean = loss.in_units_sql(loss.rate_sql(forest.scale, dialect), dialect)
                gradient = loss.gradient_sql(loss.standardised_sql("k0_value", dialect), mean, dialect)
                return query, [f"{factor}*abs({gradient})"] * 2, ["s0", "k0_value"]
            query, (_, *probabilities), reads = with_results(query, forest)
            return query, [f"{factor}*(1-{own})" for own in probabilities], reads

        loss, dialect, factor = forest.objective, self.dialect, self.dialect.typed_double(density)
        return Importance(add, density * (1e9 if isinstance(loss, NumberLoss) else 1))  # A number's have no bound.

    def needs(
        self, features: Sequence[Feature], sums: dict[int, tuple[Sum, Sum]], n_classes: int, unit: float
    ) -> Importance:
        """`sums` has, for a class, the rates at which its trees need their targets and their others, in `unit`s."""
        named = {f"g{k}_{side}": own[side] for k, own in sums.items() for side in (0, 1)}
        others = {"k0_others": grouped_sum([f"g{k}_1" for k in sums])}
        total = Layer("pilz_needs", "what all trees need of their other sides", others, named)
        own = [f"k0_others-g{k}_1+g{k}_0" if k in sums else "k0_others" for k in range(n_classes)]
        of_class, renamed = [f"({sql})*{self.dialect.typed_double(unit)}" for sql in own], self._renamed(features)
        most = unit * sum(int(tree.points.max()) for sum_ in named.values() for tree in sum_.terms)
        return Importance(
            lambda query: (with_points(query, renamed, named).then(total), of_class, [*named, *others]), most
        )

    def to_aggregate(self, forest: Forest) -> tuple[Query, Forest]:
        """The rows, and the model as it reads them."""
        rows = labelled(
            self._classed(), self.dialect, {"target": "t.vk" if self.middle is None else "t.vy", "weight": "t.vw"}
        )
        return rows, replace(forest, features=tuple(self._renamed(forest.features)))

    def _renamed(self, features: Sequence[Feature]) -> list[Feature]:
        """As they are read from the lowest SELECT, where times are seconds already."""
        places = {column.name: place for place, column in enumerate(self.columns)}
        return [
            replace(
                feature,
                name=f"v{places[feature.name]}",
                kind=Kind.NUMBER if self.columns[places[feature.name]].kind.temporal else feature.kind,
            )
            for feature in features
        ]

    def _classed(self, *more: str) -> str:
        """With the class's number `vk`."""
        numbers = ((label, k) for k, label in enumerate(self.classes))
        number = self.targets.class_number("vy", numbers) if self.middle is None else self.stratum("vy")
        columns = [*self._names(), *self._sides()[1:], f"{number} AS vk", *more]
        return f"(SELECT {', '.join(columns)} FROM ({self.values_query()}) t)"

    def _sides(self) -> list[str]:
        return ["vk", "vw", *["vy"] * (self.middle is not None)]

    def _hashed(self) -> str:
        if self.dialect.row_hash is None:
            raise PilzwaldError(f"The table needs more memory, and {self.dialect.title} cannot draw samples for us.")
        row_hash = self.dialect.row_hash.format(",".join([*self._names(), "vy", "vw"]))
        if not self.has_duplicates:
            return self._classed(f"{row_hash} AS vh")
        apart = "vg+row_number() OVER (PARTITION BY vg ORDER BY vg) AS vh"
        columns = [*self._names(), *self._sides(), apart]
        return f"(SELECT {', '.join(columns)} FROM {self._classed(f'{row_hash} AS vg')} t)"

    def _names(self) -> list[str]:
        return [f"v{place}" for place in range(len(self.columns))]

    def _fetch(self, column: Feature) -> str:
        name = column_sql(column.name, self.dialect)
        return self.dialect.text.format(name) if column.kind is Kind.TEXT else value_sql(column, name, self.dialect)
