"""From each class's points to the prediction and the probabilities, and the names of these columns."""

import re
from collections.abc import Sequence

from pilzwald.errors import PilzwaldError
from pilzwald.model.forest import Cutoff, Forest
from pilzwald.objectives.numbers import EXPOSURE
from pilzwald.sql.builder import Layer, Query, column_sql
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.values import value_sql


def output_names(forest: Forest, keep: Sequence[str], dialect: Dialect | None = None, reasons: int = 0) -> list[str]:
    """The kept columns, `prediction`, `p_<class>` for each class, `flagged` if there is a cut-off, and the reasons.

    Most engines ignore letter case in names, so of the classes `A` and `a` the second gets `p_a_2`.
    """
    taken: dict[str, str] = {}
    for wanted in forest.objective.result_names():
        name, number = _fitted(wanted, "", dialect), 1
        while name.casefold() in taken:
            number += 1
            name = _fitted(wanted, f"_{number}", dialect)
        taken[name.casefold()] = name
    more = [f"reason_{rank + 1}{suffix}" for rank in range(reasons) for suffix in ("", "_score")]
    taken |= {name: name for name in ["flagged"] * bool(forest.cutoff) + more}
    results = list(taken.values())
    for name in keep:
        if name.casefold() in taken:
            raise PilzwaldError(f'Cannot keep "{name}": the result has a column of that name already.')
        taken[name.casefold()] = name
    return [*keep, *results]


def _fitted(name: str, suffix: str, dialect: Dialect | None) -> str:
    if dialect:
        name = name.encode()[: dialect.name_bytes - len(suffix)].decode(errors="ignore")
        name = re.sub(dialect.unfit_in_names, "_", name)
    return name + suffix


def with_results(query: Query, forest: Forest) -> tuple[Query, list[str], list[str]]:
    """Above the points. Also an expression for each of the objective's results, and the aliases that these read."""
    steps, columns, reads = forest.objective.results_sql(forest.scale, query.dialect)
    if forest.exposure:
        column = column_sql(forest.exposure, query.dialect)
        query = query.reading({EXPOSURE: value_sql(forest.inputs[-1], column, query.dialect)})
    return query.then(*(Layer(*step) for step in steps)), columns, reads


def flag_test(forest: Forest, cutoff: Cutoff, dialect: Dialect) -> str:
    """It reads the points of every output."""
    return f"{forest.classifier.margin_sql(cutoff.target, dialect)}>={cutoff.lead}"
