"""Queries that count rows for `drift`. They read columns and add up points just as the scoring query does."""

from collections.abc import Sequence

from pilzwald.model.features import OTHER, Feature, Kind
from pilzwald.model.forest import Forest
from pilzwald.model.terms import Bins
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.layers import Layer, column_sql, numbers_sql, with_layers
from pilzwald.sql.points import Sum, bin_sum, output_sums, points_layers
from pilzwald.sql.values import value_sql


def counting_query(forest: Forest, watched: Sequence[Bins], source: str, dialect: Dialect) -> str:
    """Rows of a count's number, a bin, and the rows in it. Count 0 has one bin; then come `watched` and the spreads.

    The table is read once, and each of its rows is repeated for every count.
    """
    sums: dict[str, Sum] = {f"g{place}": bin_sum(bins) for place, bins in enumerate(watched)}
    counted = ["0", *sums]
    scores = output_sums(forest)
    for alias, spread in zip(scores, forest.histograms, strict=False):
        arms = " ".join(f"WHEN {alias}<={edge} THEN {bin_}" for bin_, edge in enumerate(spread.edges))
        counted.append(f"CASE {arms} ELSE {len(spread.edges)} END" if arms else "0")
    layers = points_layers(forest.features, sums | scores, dialect)
    layers.append(Layer("pilz_counted", "the row's bins", {f"y{place}": sql for place, sql in enumerate(counted)}))
    chosen = " ".join(f"WHEN i={place} THEN y{place}" for place in range(len(counted)))
    numbers = numbers_sql(len(counted), dialect)
    pairs = f"SELECT i, CASE {chosen} END AS bin_of_row FROM pilz_counted CROSS JOIN {numbers} n"
    select = f"SELECT i, bin_of_row, count(*) AS n_rows FROM ({pairs}) pairs GROUP BY i, bin_of_row"
    return with_layers(layers, select, source, dialect)


def new_categories_query(features: Sequence[Feature], bins: Bins, most: int, source: str, dialect: Dialect) -> str:
    """The commonest values that training never saw, and their rows. They are the bin of "other" values."""
    feature = features[bins.feature]
    column = column_sql(feature.name, dialect)
    layers = points_layers(features, {"g0": bin_sum(bins)}, dialect)
    name = value_sql(feature, column, dialect) if feature.kind is Kind.CODE else dialect.text.format(column)
    name = dialect.trim.format(name) if feature.spelling.trim else name
    layers[0].columns |= {"k0": name, "k1": name if feature.kind is Kind.CODE else dialect.exact.format(name)}
    layers.append(
        Layer("pilz_named", "the value, as it is shown and as it is compared", {"y0": "k0", "y1": "k1", "y2": "g0"})
    )
    ranked = (
        "SELECT min(y0) AS category, count(*) AS n_rows, row_number() OVER (ORDER BY count(*) DESC, y1) AS place "
        f"FROM pilz_named WHERE y2={bins.of_code[OTHER]} GROUP BY y1"
    )
    return with_layers(layers, f"SELECT category, n_rows FROM ({ranked}) ranked WHERE place<={most}", source, dialect)
