"""The one query: values, bins, points, probabilities."""

from collections.abc import Mapping

from pilzwald.model.forest import Forest
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.layers import render
from pilzwald.sql.outputs import output_names, result_layers
from pilzwald.sql.points import class_sums, points_layers
from pilzwald.sql.readable import readable_layers


def scoring_query(
    forest: Forest, source: str, dialect: Dialect, keep: Mapping[str, str], readable: bool = False
) -> str:
    """One SELECT over `source`, which can stand after FROM.

    `keep` gives the name and the expression, on `column_sql`, of each column to put before the results.
    Aliases: `k` a kept column.
    """
    layers = (readable_layers if readable else points_layers)(forest.features, class_sums(forest), dialect)
    kept = {f"k{place}": sql for place, sql in enumerate(keep.values())}
    layers[0].columns = kept | layers[0].columns
    above, results = result_layers(forest, dialect)
    outputs = dict(zip(output_names(forest, list(keep), dialect), [*kept, *results], strict=True))
    return render([*layers, *above], outputs, source, dialect)
