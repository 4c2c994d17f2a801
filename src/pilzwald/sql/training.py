"""The queries of training. Each is one pass over the table, needs only read access, and leaves nothing behind.

The lowest SELECT reads each column as the scoring query does, and names the values `v0`, `v1`...,
the label `vy` and the weight `vw`. A row's *hash* `vh` follows from those. Its *draw* is a number
below `PRIME` that follows from the hash and a salt, and a sample holds the rows whose draw is low.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Category, Feature, Kind
from pilzwald.model.forest import Forest
from pilzwald.sql.dialect import Dialect, grouped_sum
from pilzwald.sql.layers import Layer, column_sql, numbers_sql, with_layers
from pilzwald.sql.outputs import result_layers
from pilzwald.sql.points import Sum, output_sums, points_layers
from pilzwald.sql.values import value_sql

PRIME = 2**31 - 1
BUCKETS = 256
PROBABILITY_BITS = 29  # Of a probability that travels in one integer with a cell's number.


class Salt(NamedTuple):
    factor: int
    shift: int


class Importance(NamedTuple):
    """What a model adds to a row's chance of being drawn, for each unit of its weight."""

    layers: list[Layer]
    of_class: list[str]  # An expression for the rows of each class.
    most: float


class Cells(NamedTuple):
    """A sum whose value is the number of a row's cell or spore, and the class that counts as the target there."""

    number: Sum
    target: int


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

    def classes_query(self, most: int) -> str:
        """For each label: itself, its rows, those of weight 0, their weight, and those of a fraction or no weight."""
        weight = self._weight_sql()
        rows = f"SELECT {self._label_sql()} AS vy, {weight} AS vw FROM {self.source} t"
        tests = ("vw=0", "vw>floor(vw)", "vw>=0 AND vw<1e300")
        zero, fractions, sound = (f"sum(CASE WHEN {test} THEN 1 ELSE 0 END)" for test in tests)
        figures = ("min(vy)", "count(*)", zero, "sum(vw)", fractions, f"count(*)-{sound}")
        named = ", ".join(f"{sql} AS f{place}" for place, sql in enumerate(figures))
        grouped = f"(SELECT {named} FROM ({rows}) t GROUP BY {self._compared(self.label, 'vy')}) t"
        return self.dialect.first_rows.format(grouped, most)

    def values_query(self) -> str:
        """The rows that have a label and a weight: each column, the label, and the weight."""
        values = [f"{self._fetch(column)} AS v{place}" for place, column in enumerate(self.columns)]
        values += [f"{self._label_sql()} AS vy", f"{self._weight_sql()} AS vw"]
        usable = f"{self._label_sql()} IS NOT NULL" + (f" AND {self._weight_sql()}>0" if self.weight else "")
        return f"SELECT {', '.join(values)} FROM {self.source} t WHERE {usable}"

    def classed_query(self, places: Sequence[int]) -> str:
        """These columns, the class's number and the weight."""
        return f"SELECT {''.join(f'v{place}, ' for place in places)}vk, vw FROM {self._classed()} t"

    def profile_query(self, places: Sequence[int]) -> str:
        """For each bucket of hashes its rows, and for each of these columns its count of values, least and greatest."""
        figures = ["count(*)"]
        for place in places:
            value = self._compared(self.columns[place], f"v{place}")
            figures += [f"count(v{place})", f"min({value})", f"max({value})"]
        named = ", ".join(f"{sql} AS f{place}" for place, sql in enumerate(figures))
        return f"SELECT {named} FROM {self._hashed()} t GROUP BY vh%{PRIME}%{BUCKETS}"

    def sample_query(
        self, places: Sequence[int], rates: Sequence[float], salt: Salt, importance: Importance | None
    ) -> str:
        """These columns, then the class, weight, hash and chance of each row that is drawn.

        A row's chance is its weight times the rate of its class or its importance, whichever is more.
        """
        dialect = self.dialect
        draw = f"(vh%{PRIME}*{salt.factor}+{salt.shift})%{PRIME}"
        # Rows that no importance could bring in are not scored at all.
        ceilings = [dialect.typed_double(max(rate, importance.most if importance else 0) * PRIME) for rate in rates]
        likely = f"(SELECT t.*, {draw} AS vu FROM {self._hashed()} t WHERE {draw}<vw*{chosen('vk', ceilings)})"
        kept = {f"k{number}": f"t.v{place}" for number, place in enumerate(places)}
        kept |= {"k0_class": "t.vk", "k0_weight": "t.vw", "k0_hash": "t.vh"}
        first, *layers = importance.layers if importance else [Layer("pilz_values", "each column, read once")]
        first = replace(first, columns=kept | {"k0_luck": "t.vu"} | first.columns)
        each = list(map(dialect.typed_double, rates))
        if importance:
            each = [f"{dialect.greatest}({rate},{sql})" for rate, sql in zip(each, importance.of_class, strict=True)]
        chance = Layer("pilz_chance", "the row's chance", {"k0_chance": f"k0_weight*{chosen('k0_class', each)}"})
        select = f"SELECT {','.join(kept)},k0_chance FROM pilz_chance WHERE k0_luck<k0_chance*{PRIME}"
        return with_layers([first, *layers, chance], select, likely, dialect)

    def gradients(self, forest: Forest, density: float) -> Importance:
        layers, chances = self._scoring(forest, {})
        return Importance(layers, [f"{self.dialect.typed_double(density)}*(1-{own})" for own in chances], density)

    def needs(
        self, features: Sequence[Feature], sums: dict[int, tuple[Sum, Sum]], n_classes: int, unit: float
    ) -> Importance:
        """`sums` has, for a class, the rates at which its trees need their targets and their others, in `unit`s."""
        named = {f"g{k}_{side}": own[side] for k, own in sums.items() for side in (0, 1)}
        layers = points_layers(self._renamed(features), named, self.dialect)
        others = {"k0_others": grouped_sum([f"g{k}_1" for k in sums])}
        layers.append(Layer("pilz_needs", "what all trees need of their other sides", others))
        own = [f"k0_others-g{k}_1+g{k}_0" if k in sums else "k0_others" for k in range(n_classes)]
        most = unit * sum(int(tree.points.max()) for sum_ in named.values() for tree in sum_.terms)
        return Importance(layers, [f"({sql})*{self.dialect.typed_double(unit)}" for sql in own], most)

    def counting_query(self, forest: Forest, counted: Sequence[Cells]) -> str:
        """Rows of a side (twice a cell's number, and 1 more for targets), its weight, and its expected targets.

        These are what `forest` expects, in units of `2**-PROBABILITY_BITS`.
        """
        dialect, shift = self.dialect, PROBABILITY_BITS + 1
        numbers = {f"g{place}": cells.number for place, cells in enumerate(counted)}
        layers, chances = self._scoring(forest, numbers)
        layers[0].columns = {"k0_class": "t.vk", "k0_weight": "t.vw"} | layers[0].columns
        # One integer holds the side and the probability, so that a row fans out into a single column.
        low_bits = {
            f"k{k}_bits": dialect.wide.format(f"floor({chances[k]}*{2**PROBABILITY_BITS}+0.5)")
            + f"+CASE WHEN k0_class={k} THEN {2**shift} ELSE 0 END"
            for k in dict.fromkeys(cells.target for cells in counted)
        }
        layers.append(Layer("pilz_bits", "whether the row is a target, and how likely that was", low_bits))
        terms = [
            f"{dialect.wide.format(alias)}*{2 ** (shift + 1)}+k{cells.target}_bits"
            for alias, cells in zip(numbers, counted, strict=True)
        ]
        if dialect.fan_out:
            fanned = f"SELECT {dialect.fan_out.format(','.join(terms))} AS packed, k0_weight FROM pilz_bits"
        else:
            fanned = f"SELECT {chosen('i', terms)} AS packed, k0_weight FROM pilz_bits"
            fanned += f" CROSS JOIN {numbers_sql(len(terms), dialect)} n"
        side, chance = dialect.bits.format("packed", shift, PRIME), dialect.bits.format("packed", 0, 2**shift - 1)
        figures = f"sum(k0_weight) AS mass, sum(k0_weight*{chance}) AS expected"
        select = f"SELECT {side} AS side, {figures} FROM ({fanned} {dialect.fence}) fanned GROUP BY 1"
        return with_layers(layers, select, self._classed(), dialect)

    def _scoring(self, forest: Forest, more: dict[str, Sum]) -> tuple[list[Layer], list[str]]:
        """The layers, and each class's probability."""
        layers = points_layers(self._renamed(forest.features), output_sums(forest) | more, self.dialect)
        above, (_, *chances) = result_layers(forest, self.dialect)
        return [*layers, *above], chances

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
        arms = " ".join(f"WHEN {self.dialect.category(label)} THEN {k}" for k, label in enumerate(self.classes))
        number = f"CASE {self._compared(self.label, 'vy')} {arms} END AS vk"
        return f"(SELECT {', '.join([*self._names(), 'vw', number, *more])} FROM ({self.values_query()}) t)"

    def _hashed(self) -> str:
        if self.dialect.row_hash is None:
            raise PilzwaldError(f"The table needs more memory, and {self.dialect.title} cannot draw samples for us.")
        row_hash = self.dialect.row_hash.format(",".join([*self._names(), "vy", "vw"]))
        if not self.has_duplicates:
            return self._classed(f"{row_hash} AS vh")
        numbered = "vg+row_number() OVER (PARTITION BY vg ORDER BY vg) AS vh"
        return (
            f"(SELECT {', '.join([*self._names(), 'vw', 'vk', numbered])} FROM {self._classed(f'{row_hash} AS vg')} t)"
        )

    def _names(self) -> list[str]:
        return [f"v{place}" for place in range(len(self.columns))]

    def _fetch(self, column: Feature) -> str:
        name = column_sql(column.name, self.dialect)
        return self.dialect.text.format(name) if column.kind is Kind.TEXT else value_sql(column, name, self.dialect)

    def _label_sql(self) -> str:
        """Spaces around a label do not count, and empty text is no label."""
        if self.label.kind is not Kind.TEXT:
            return self._fetch(self.label)
        return f"nullif({self.dialect.trim.format(self._fetch(self.label))},{self.dialect.string('')})"

    def _compared(self, column: Feature, value: str) -> str:
        return self.dialect.exact.format(value) if column.kind is Kind.TEXT else value

    def _weight_sql(self) -> str:
        weight = self._fetch(self.weight) if self.weight else self.dialect.typed_double(1.0)
        return weight if self.weight_unit == 1 else f"{weight}/{self.dialect.typed_double(self.weight_unit)}"


def chosen(number: str, options: Sequence[str], first: int = 0) -> str:
    """`options[number - first]`, by halving."""
    if len(options) == 1:
        return options[0]
    half = len(options) // 2
    low, high = chosen(number, options[:half], first), chosen(number, options[half:], first + half)
    return f"CASE WHEN {number}<{first + half} THEN {low} ELSE {high} END"
