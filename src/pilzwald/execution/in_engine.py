"""Results that the engine computes, with the model's own SQL."""

from contextlib import closing
from typing import Any

import pyarrow as pa

from pilzwald.execution.results import Batches, Wanted
from pilzwald.explain.reasons import forest_phrases, reasons_of
from pilzwald.model.contributions import Reasons, forest_contributions
from pilzwald.sources.engines.matching import Matched
from pilzwald.sql.layers import column_sql
from pilzwald.sql.query import scoring_query

_FRAME = "\0frame\0"  # Stands in until the rest is escaped. No literal or comment holds a raw NUL.


def results_query(rows: Matched, wanted: Wanted, source: str | None = None) -> str:
    dialect, forest = rows.dialect, wanted.forest
    reasons = reasons_of(forest, wanted.reasons)
    wanted.names  # noqa: B018  Refuses a column that is kept twice.
    kept = {name: column_sql(rows.own_name(name), dialect) for name in wanted.keep}
    points = {}
    if wanted.points:
        reasons = reasons or Reasons(0, forest_contributions(forest), forest_phrases(forest))
        points = dict(zip(wanted.point_names, _points_sql(wanted, reasons), strict=True))
    return scoring_query(rows.forest, source or rows.relation.sql, dialect, kept, reasons=reasons, more=points)


def results_there(rows: Matched, wanted: Wanted) -> Batches:
    """With the names and types that Python gives, whatever those of the engine are."""
    names, types = wanted.names, _result_types(wanted)
    empty = True
    with closing(rows.stream("Scoring", results_query(rows, wanted))) as batches:
        for batch in batches:
            empty = False
            kept, results = batch.columns[: len(wanted.keep)], batch.columns[len(wanted.keep) :]
            yield pa.table([*kept, *map(pa.Array.cast, results, types)], names=names)
    if empty:
        yield pa.table([pa.nulls(0, type_) for type_ in [pa.string()] * len(wanted.keep) + types], names=names)


def spark_frame(data: Any, rows: Matched, wanted: Wanted, where: str | None) -> Any:
    """Nothing is computed yet."""
    session = rows.relation.database.connection
    if not hasattr(data, "columns"):
        return session.sql(results_query(rows, wanted))
    # The result outlives the view that the columns were checked in, so Spark is given the frame itself.
    template = results_query(rows, wanted, _FRAME).replace("{", "{{").replace("}", "}}").replace(_FRAME, "{frame}")
    return session.sql(template, frame=data.where(where) if where else data)


def _result_types(wanted: Wanted) -> list[pa.DataType]:
    forest = wanted.forest
    types = [pa.array(forest.classes).type, *[pa.float64()] * len(forest.classes), *[pa.int8()] * bool(forest.cutoff)]
    return types + [pa.string(), pa.float64()] * wanted.reasons + [pa.int32()] * len(wanted.point_names)


def _points_sql(wanted: Wanted, reasons: Reasons) -> list[str]:
    """On the aliases of `sql/reasons.py`: the points, the base and each contribution of the explained class."""
    forest = wanted.forest
    of_class = [
        [f"s{target}", str(score.base), *(f"a{target}_{feature}" for feature in forest.used_features)]
        for target, score in enumerate(reasons.outputs)
    ]
    if len(of_class) == 1:
        return of_class[0]
    arms = (" ".join(f"WHEN o1={k} THEN {sql}" for k, sql in enumerate(own)) for own in zip(*of_class, strict=True))
    return [f"CASE {own} ELSE 0 END" for own in arms]
