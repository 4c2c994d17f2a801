"""The one query that scores: values, bins, points, results and reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pilzwald.model.contributions import Reasons
from pilzwald.model.forest import Forest
from pilzwald.sql.builder import Query, numbered
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.outputs import flag_test, output_names, with_results
from pilzwald.sql.points import output_sums, points_aliases, with_points
from pilzwald.sql.readable import with_readable_points
from pilzwald.sql.reasons import contribution_columns, contribution_sums, with_reasons

SPARE_BYTES = 20_000  # For the header and the source.


def scoring_query(
    forest: Forest,
    source: str,
    dialect: Dialect,
    keep: Mapping[str, str],
    readable: bool = False,
    reasons: Reasons | None = None,
    point_names: Sequence[str] = (),
) -> str:
    """One SELECT over `source`, which can stand after FROM.

    `keep` gives the name and the expression, on `column_sql`, of each column to put before the results.
    With `reasons` and `point_names`, the points, their base and each contribution come last.
    Aliases: `k` a kept column.
    """
    # With reasons, the points are the sum of the contributions, so the trees themselves are not written.
    sums, adding = contribution_sums(forest, reasons, dialect) if reasons else (output_sums(forest), [])
    kept = numbered("k", list(keep.values()))
    query = (with_readable_points if readable else with_points)(Query(dialect, source, kept), forest.features, sums)
    query, results, reads = with_results(query.then(*adding), forest)
    if forest.cutoff:
        results += [f"CASE WHEN {flag_test(forest, forest.cutoff, dialect)} THEN 1 ELSE 0 END"]
        reads += points_aliases(forest)
    if reasons:
        query, columns, more = with_reasons(query, forest, reasons)
        results, reads = results + columns, reads + more
    if reasons and point_names:
        columns, more = contribution_columns(forest, reasons)
        results, reads = results + columns, reads + more
    names = [*output_names(forest, list(keep), dialect, reasons.top if reasons else 0), *point_names]
    sql = query.select(dict(zip(names, [*kept, *results], strict=True)), [*kept, *reads])
    too_long = dialect.max_bytes and len(sql.encode()) - len(source.encode()) > dialect.max_bytes - SPARE_BYTES
    if too_long and reasons and dialect.character_code and not dialect.spells_tables:
        shorter = replace(dialect, spells_tables=True)
        return scoring_query(forest, source, shorter, keep, readable, reasons, point_names)
    return sql
