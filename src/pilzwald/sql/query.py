"""The one query: values, bins, points, probabilities."""

from collections.abc import Mapping
from dataclasses import replace

from pilzwald.model.contributions import Reasons
from pilzwald.model.forest import Forest
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.layers import render
from pilzwald.sql.outputs import output_names, result_layers
from pilzwald.sql.points import output_sums, points_layers
from pilzwald.sql.readable import readable_layers
from pilzwald.sql.reasons import contribution_sums, reason_layers

SPARE_BYTES = 20_000  # For the header and the source.


def scoring_query(
    forest: Forest,
    source: str,
    dialect: Dialect,
    keep: Mapping[str, str],
    readable: bool = False,
    reasons: Reasons | None = None,
    more: Mapping[str, str] | None = None,
) -> str:
    """One SELECT over `source`, which can stand after FROM.

    `keep` gives the name and the expression, on `column_sql`, of each column to put before the results.
    `more` gives those to put after them, on the aliases of the layers.
    Aliases: `k` a kept column.
    """
    # With reasons, the points are the sum of the contributions, so the trees themselves are not written.
    sums, adding = contribution_sums(forest, reasons, dialect) if reasons else (output_sums(forest), [])
    layers = (readable_layers if readable else points_layers)(forest.features, sums, dialect)
    kept = {f"k{place}": sql for place, sql in enumerate(keep.values())}
    layers[0].columns = kept | layers[0].columns
    above, results = result_layers(forest, dialect)
    ranking, explained = reason_layers(forest, reasons, dialect) if reasons else ([], [])
    names = output_names(forest, list(keep), dialect, reasons.top if reasons else 0)
    outputs = dict(zip(names, [*kept, *results, *explained], strict=True)) | dict(more or {})
    query = render([*layers, *adding, *above, *ranking], outputs, source, dialect)
    too_long = dialect.max_bytes and len(query.encode()) - len(source.encode()) > dialect.max_bytes - SPARE_BYTES
    if too_long and reasons and dialect.character_code and not dialect.spells_tables:
        return scoring_query(forest, source, replace(dialect, spells_tables=True), keep, readable, reasons, more)
    return query
