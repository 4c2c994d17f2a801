"""Whether a deployed view or table has the model's columns, and one score for each row and for no other."""

from collections.abc import Sequence
from typing import NamedTuple

from pilzwald.execution.in_engine import EngineRows
from pilzwald.sources.engines.relation import Relation
from pilzwald.sql.builder import column_sql, select_sql


class Deployed(NamedTuple):
    faults: list[str]
    join: str | None  # Of the scores `s` to the rows `t`. None if they cannot be compared row by row.


def check_deployed(rows: EngineRows, name: str, keys: Sequence[str], results: Sequence[str]) -> Deployed:
    """`results` are the columns that the model's SQL gives."""
    dialect = rows.dialect
    scores = Relation(rows.database, dialect.table(name), name)
    own_keys = [scores.own_name(key) for key in keys]
    held, given = ({column.casefold() for column in own} for own in (scores.names, [*results, *rows.names]))
    faults = []
    if lacking := [column for column in results if column.casefold() not in held]:
        faults.append(f"{name} lacks {_listed(lacking)}, which this model gives. Deploy the model again.")
    if "flagged" in held - given:
        faults.append(f'{name} has "flagged", but this model has no cut-off. Deploy the model again.')

    counts = _count_keys(rows, keys, scores, own_keys)
    origin, key = rows.relation.origin, _listed(keys)
    if counts.without_key or counts.repeated:
        found = f"{counts.repeated:,} repeat another's" if counts.repeated else f"{counts.without_key:,} have none"
        remedy = "Name columns that are unique together, as in --key id,month."
        return Deployed([f"The key {key} does not tell the rows of {origin} apart: {found}. {remedy}", *faults], None)
    sizes = f"{name} has {counts.scores:,} rows"
    if counts.scored_again:
        faults.append(f"{sizes}, of which {counts.scored_again:,} repeat the key {key} of another.")
    if counts.unscored:
        faults.append(f"{sizes}, and lacks {counts.unscored:,} of the {counts.rows:,} rows of {origin}.")
    if counts.extra:
        faults.append(f"{sizes}, of which {counts.extra:,} have a key {key} that is not in {origin}.")
    pairs = zip(keys, own_keys, strict=True)
    same = " AND ".join(f"{column_sql(key, dialect)} = s.{dialect.name(own)}" for key, own in pairs)
    return Deployed(faults, None if lacking or counts.scored_again else f"JOIN {scores.sql} s ON {same}")


class _Counts(NamedTuple):
    rows: int
    scores: int
    without_key: int  # Of the rows, as are the next two.
    repeated: int
    unscored: int
    scored_again: int  # Of the scores, as is the next.
    extra: int


def _count_keys(rows: EngineRows, keys: Sequence[str], scores: Relation, own_keys: Sequence[str]) -> _Counts:
    """Over all rows of both sides. A score is not extra if only the user's condition leaves its row out."""
    dialect, relation = rows.dialect, rows.relation
    aliases = [f"pilz_key{place}" for place in range(len(keys))]

    def side(source: str, names: Sequence[str], marks: str) -> str:
        selected = (f"{column_sql(name, dialect)} AS {alias}" for name, alias in zip(names, aliases, strict=True))
        return f"SELECT {', '.join(selected)}, {marks} FROM {source} t"

    sides = [side(relation.sql, keys, "1 AS pilz_a, 0 AS pilz_b, 1 AS pilz_c"), side(scores.sql, own_keys, "0, 1, 0")]
    if relation.unfiltered and relation.unfiltered != relation.sql:
        sides.append(side(relation.unfiltered, keys, "0, 0, 1"))
    is_null = " OR ".join(f"{alias} IS NULL" for alias in aliases)
    by_key = (
        f"SELECT CASE WHEN {is_null} THEN 1 ELSE 0 END AS no_key, sum(pilz_a) AS n_rows, sum(pilz_b) AS n_scores, "
        f"sum(pilz_c) AS n_known FROM ({' UNION ALL '.join(sides)}) sides GROUP BY {', '.join(aliases)}"
    )
    amounts = ["n_rows", "n_scores", "no_key*n_rows"] + [
        f"CASE WHEN {test} THEN {amount} ELSE 0 END"
        for test, amount in (
            ("no_key=0 AND n_rows>1", "n_rows-1"),
            ("n_scores=0", "n_rows"),
            ("n_rows>0 AND n_scores>1", "n_scores-1"),
            ("n_known=0", "n_scores"),
        )
    ]
    sums = select_sql([f"sum({amount})" for amount in amounts], f"({by_key})")
    return _Counts(*(int(count or 0) for (count,) in rows.ask("Counting the rows and their scores", sums)))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
