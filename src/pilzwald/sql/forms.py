"""The query as people deploy it: a SELECT, a view or a dbt model, under a header that says what it is."""

from collections.abc import Sequence

from pilzwald.errors import PilzwaldError
from pilzwald.model.contributions import Reasons
from pilzwald.model.forest import Forest
from pilzwald.sql.builder import column_sql
from pilzwald.sql.dialect import Dialect, name_parts
from pilzwald.sql.limits import check_view_size, size_remedy
from pilzwald.sql.literals import comment_text
from pilzwald.sql.outputs import output_names
from pilzwald.sql.scoring import scoring_query

_SOURCE = "\0source\0"  # Stands in until the rest is escaped for dbt. No literal or comment holds a raw NUL.


def source_sql(table: str | None, query: str | None, where: str | None, dialect: Dialect, dbt: bool = False) -> str:
    """The rows to score, as what can stand after FROM. `query` and `where` are the user's own SQL."""
    if query is not None and table is None:
        source = f"(\n{query.strip().rstrip(';')}\n)"  # On lines of its own, since it may end in a comment.
    elif table is not None and query is None:
        source = _dbt_relation(table) if dbt else dialect.table(table)
    else:
        raise PilzwaldError("Name the rows to score with either a table or a query.")
    if where:
        # Inside the first layer, where the engine can use an index and score only these rows.
        source = f"(SELECT * FROM {source}{' q' if query else ''} WHERE (\n{where}\n))"
    return source


def deployable_sql(
    forest: Forest,
    source: str,
    dialect: Dialect,
    keep: Sequence[str],
    *,
    view: str | None = None,
    replace: bool = False,
    dbt: bool = False,
    readable: bool = False,
    reasons: Reasons | None = None,
) -> str:
    if view is not None and dbt:
        raise PilzwaldError("dbt makes the view itself. Ask for a view or for a dbt model, not for both.")
    if replace and view is None:
        raise PilzwaldError("--replace (replace=True) goes with --view, which names the view.")
    output_names(forest, keep, dialect)  # Refuses a column that is kept twice.
    kept = {name: column_sql(name, dialect) for name in keep}
    query = scoring_query(forest, _SOURCE, dialect, kept, readable, reasons)
    if view is not None:
        check_view_size(query + source, dialect)
    create = (
        ""
        if view is None
        else (dialect.replace_view if replace else "CREATE VIEW {0} AS").format(dialect.table(view)) + "\n"
    )
    sql = _header(forest, dialect) + create + query
    sql = size_remedy(sql + source, dialect) + sql
    return (_without_jinja(sql) if dbt else sql).replace(_SOURCE, source)


def _header(forest: Forest, dialect: Dialect) -> str:
    used = forest.inputs
    lines = [
        f"pilzwald model of {comment_text(forest.target)} for {dialect.title}: {len(forest.terms):,} trees.",
        "It reads:" if used else "It reads no column.",
        *(f" {comment_text(feature.name)} {feature.kind}" for feature in used),
    ]
    if forest.cutoff:
        flagged = comment_text(forest.classes[forest.cutoff.target])
        lines.append(f"It flags rows for {flagged}, by the cut-off {comment_text(forest.cutoff.chosen_by)}.")
    return "".join(f"-- {line}\n" for line in lines)


def _dbt_relation(table: str) -> str:
    """One name is a model or a seed; two are a source and its table."""
    parts = name_parts(table)
    if len(parts) > 2:
        raise PilzwaldError(f'For dbt, name a model, or a source and its table as "source.table", not {table!r}.')
    return f"{{{{ {'source' if parts[1:] else 'ref'}({', '.join(map(repr, parts))}) }}}}"


def _without_jinja(sql: str) -> str:
    # Not a raw block, which a category could end.
    first, *parts = sql.split("{")
    opened = (("{{ '{' }}" if part[:1] in ("", "%", "#") else "{") + part for part in parts)
    return (first + "".join(opened)).replace("\r", "{{ '\\r' }}")
