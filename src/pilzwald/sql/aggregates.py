"""The queries that add up scored rows. `execution/aggregate.py` says what they give.

`given` has the expression of each value that rows bring along, such as their weight. Only rows of weight above 0 count.
Aliases: `k0_` a given value, `g` a term's leaf, `u` what a row has once it is repeated, `f` a sum.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from pilzwald.model.features import OTHER, Feature, Kind
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins, Term, leaf_numbers
from pilzwald.objectives import NumberLoss
from pilzwald.sql.builder import Join, Layer, Query, chosen, column_sql, numbered, numbers_sql
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.outputs import with_results
from pilzwald.sql.points import Sum, bin_sum, output_sums, points_aliases, with_points
from pilzwald.sql.values import value_sql

LEAST_PROBABILITY = 1e-15
_HAS_WEIGHT = "k0_weight>0"


class Formula(Protocol):
    @property
    def reads(self) -> tuple[str, ...]: ...
    @property
    def sql(self) -> Callable[..., str]: ...


def labelled(source: str, dialect: Dialect, given: Mapping[str, str]) -> Query:
    """The rows as the queries below take them."""
    return Query(dialect, source, {f"k0_{name}": sql for name, sql in given.items()})


def by_points_query(rows: Query, forest: Forest, measures: Sequence[Formula]) -> str:
    """Rows of each output's points, the target, the number of rows, and the sum of each measure."""
    query = with_points(rows, forest.features, output_sums(forest))
    sums = _sums(measures, {}, rows.dialect)
    return query.select(sums, rows.values, _HAS_WEIGHT, [*points_aliases(forest), "k0_target"])


def aggregate_query(
    rows: Query,
    forest: Forest,
    measures: Sequence[Formula],
    terms: Sequence[Term],
    keys: Sequence[Formula],
    classes: Sequence[int],
) -> str:
    """Rows of a slot, a key's value, its number, the number of rows, and the sum of each measure.

    The table is read once, and each row is repeated for each term, and for each key of each class. A *slot* is a
    leaf's number among those of all terms, times the number of `classes`, plus a place in these. Keys take the leaf
    after the last.
    """
    dialect, n_classes = rows.dialect, len(classes)
    needs = {name for formula in (*keys, *measures) for name in formula.reads}
    sums, slots, places, n_leaves = dict[str, Sum](), [], [], 0
    for term in terms:
        sums[leaf := f"g{len(sums)}"] = Sum(n_leaves, [leaf_numbers(term)])
        slots.append(f"{dialect.wide.format(leaf)}*{n_classes}+{term.output}" if classes[1:] else leaf)
        places.append(term.output or 0)
        n_leaves += len(term.points)
    if keys:
        slots += [str(n_leaves * n_classes + place) for place in range(n_classes)]
        places += range(n_classes)

    is_scored = needs & {"points", "mean", "margin", "prediction", "low"}
    query = with_points(rows, forest.features, sums | (output_sums(forest) if is_scored else {}))
    query, of_class, shared = _with_class_values(query, forest, classes, needs)
    purpose, reads = "each row, once for each sum that it is in", [alias for own in of_class.values() for alias in own]
    if dialect.fan_out and terms:
        place = dialect.modulo.format("u0", n_classes)
        own = {f"u_{name}": chosen(place, options) for name, options in of_class.items()}
        query = query.then(
            Layer("pilz_slots", purpose, {"u0": dialect.fan_out.format(",".join(slots))}, sums),
            Layer("pilz_own", "the values of the slot's class", own, ["u0", *reads], fenced=len(keys) > 1),
        )
    else:
        slots, places = [slots[at] for at in sorted(range(len(slots)), key=places.__getitem__)], sorted(places)
        own = {f"u_{name}": chosen("n.i", [options[at] for at in places]) for name, options in of_class.items()}
        slot, join = chosen("n.i", slots) if terms else "n.i", Join(numbers_sql(len(slots), dialect), "n")
        query = query.then(Layer("pilz_slots", purpose, {"u0": slot} | own, [*sums, *reads], [join]))

    inputs = {name: f"u_{name}" for name in of_class} | shared
    reads = [*rows.values, *own, *(["o0", "m0", "m2"] if shared else [])]
    keyed, joins = {}, [Join(numbers_sql(len(keys), dialect), "j")] if keys[1:] else []
    if keys:
        value = chosen("j.i", [_written(key, inputs, dialect) for key in keys])
        keyed["u2"] = f"CASE WHEN u0<{n_leaves * n_classes} THEN 0 ELSE {value} END" if terms else value
        keyed |= {"u3": "j.i"} if joins else {}
    query = query.then(Layer("pilz_keys", "the key", keyed, ["u0", *reads], joins, fenced=False))
    constant = numbered("z", ["0"] * (2 - len(keyed)))  # To group by them too would take time.
    return query.select(constant | _sums(measures, inputs, dialect), reads, _HAS_WEIGHT, ["u0", *keyed])


def _with_class_values(
    query: Query, forest: Forest, classes: Sequence[int], needs: set[str]
) -> tuple[Query, dict[str, list[str]], dict[str, str]]:
    """What the formulas need: an alias or a literal for each class, and expressions on the chosen one's values."""
    dialect, points = query.dialect, points_aliases(forest)
    of_class, shared = {"class": list(map(str, classes))}, {}
    if needs & {"points", "margin"}:
        of_class["points"] = [points[number] if points[1:] else points[0] for number in classes]
    if "low" in needs:
        query, (*_, low, high), reads = with_results(query, forest)
        query = query.then(Layer("pilz_ends", "the ends of the interval", {"y1": low, "y2": high}, reads))
        of_class |= {"low": ["y1"], "high": ["y2"]}
    if "mean" in needs and isinstance(forest.objective, NumberLoss):
        of_class["mean"] = ["y0"]
        query = query.then(
            Layer("pilz_means", "the rate", {"y0": forest.objective.rate_sql(forest.scale, dialect)}, ["s0"])
        )
    elif needs & {"mean", "margin", "prediction"}:
        query, (_, *means), reads = with_results(query, forest)
        least = dialect.typed_double(LEAST_PROBABILITY)  # PostgreSQL refuses a product that is too small for a double.
        columns = {f"y{number}": f"{dialect.greatest}({means[number]},{least})" for number in classes}
        of_class["mean"] = list(columns)
        if needs & {"margin", "prediction"}:  # Of more than two classes.
            others = [dialect.choice.format(f"o0={k}", -(2**31 - 1), own) for k, own in enumerate(points)]
            columns["m2"], reads = dialect.greatest_of(others), [*reads, *points]
            margin = f"(u_points*{dialect.typed_double(1.0)}-CASE WHEN u_class=o0 THEN m2 ELSE m0 END)"
            shared = {"margin": margin, "prediction": "o0"}
        query = query.then(Layer("pilz_means", "the probabilities, and any second highest points", columns, reads))
    return query, of_class, shared


def _written(formula: Formula, inputs: Mapping[str, str], dialect: Dialect) -> str:
    return formula.sql(dialect, *(inputs.get(name, f"k0_{name}") for name in formula.reads))


def _sums(measures: Sequence[Formula], inputs: Mapping[str, str], dialect: Dialect) -> dict[str, str]:
    return numbered("f", ["count(*)", *(f"sum({_written(measure, inputs, dialect)})" for measure in measures)])


def examples_query(
    rows: Query, forest: Forest, number: int, wanted: Sequence[tuple[bool, int]], columns: Sequence[str]
) -> str:
    """One row for each of `wanted`, which says whether it has the class of this number, and its margin.

    Rows of its place in `wanted`, its target, and `columns`, which are expressions on `column_sql`.
    """
    kept, is_number = numbered("k", columns), isinstance(forest.objective, NumberLoss)
    margin = "s0" if is_number else forest.classifier.margin_sql(number, rows.dialect)
    sides = ["", ""] if is_number else [f"k0_target>=0 AND k0_target{test}{number} AND " for test in ("<>", "=")]
    arms = " ".join(f"WHEN {sides[own]}y0={value} THEN {place}" for place, (own, value) in enumerate(wanted))
    rank, usable = "row_number() OVER (PARTITION BY y1 ORDER BY k0_target)", f"y1>=0 AND {_HAS_WEIGHT}"
    query = with_points(rows.reading(kept), forest.features, output_sums(forest)).then(
        Layer("pilz_margins", "by how much the class leads", {"y0": margin}, points_aliases(forest)),
        Layer("pilz_wanted", "which example the row can be", {"y1": f"CASE {arms} ELSE -1 END"}, ["y0", *rows.values]),
        Layer("pilz_ranks", "its rank among those", {"y2": rank}, ["y1", *rows.values], where=usable),
    )
    shown = ["y1", "k0_target", *kept]
    return query.select(numbered("f", shown), [*shown, "y2"], "y2=1")


def new_categories_query(features: Sequence[Feature], bins: Bins, most: int, source: str, dialect: Dialect) -> str:
    """The commonest values that training never saw, and their rows. They are the bin of "other" values."""
    feature = features[bins.feature]
    column = column_sql(feature.name, dialect)
    name = value_sql(feature, column, dialect) if feature.kind is Kind.CODE else dialect.text.format(column)
    name = dialect.trim.format(name) if feature.spelling.trim else name
    names = {"k0": name, "k1": name if feature.kind is Kind.CODE else dialect.exact.format(name)}
    counts = {"y0": "min(k0)", "y1": "count(*)", "y2": "row_number() OVER (ORDER BY count(*) DESC, k1)"}
    is_new = f"g0={bins.of_code[OTHER]}"
    counted = Layer("pilz_new", "each new value's rows and rank", counts, ["k0", "g0"], (), is_new, ["k1"])
    query = with_points(Query(dialect, source, names), features, {"g0": bin_sum(bins)}).then(counted)
    return query.select({"category": "y0", "n_rows": "y1"}, counts, f"y2<={most}")
