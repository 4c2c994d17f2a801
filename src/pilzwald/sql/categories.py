"""A categorical column as a small number: the position of its value in a list, or 0."""

import json
from collections.abc import Callable, Sequence

import numpy as np

from pilzwald.model.features import FIRST_CATEGORY, MISSING, OTHER, Category, Feature, Kind
from pilzwald.model.terms import Bins
from pilzwald.sql.builder import column_sql
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.values import category_sql, flag_spellings, value_sql

MOST_ARMS = 48  # Of one CASE. A longer list is first narrowed down with IN, which engines index.
PARTS = 8


def numbering(
    feature: Feature, all_bins: Sequence[Bins], dialect: Dialect, read: Callable[[str], str]
) -> tuple[str, list[int]]:
    """The expression, and the code that each of its numbers stands for.

    What all of these bins treat like an unseen category is left out of the list.
    `read` takes the expression for the column, and gives what is to stand for it.
    """
    table = np.stack([bins.array() for bins in all_bins])
    matters = (table != table[:, [OTHER]]).any(axis=0)
    column, counts = column_sql(feature.name, dialect), feature.counts
    codes: dict[Category, int] = {name: code for code, name in enumerate(feature.categories, FIRST_CATEGORY)}
    if feature.kind is Kind.FLAG:
        codes = {name: codes[flag] if flag else MISSING for name, flag in flag_spellings(feature, dialect).items()}
    else:
        codes |= dict.fromkeys(feature.spelling.gaps, MISSING)
    sql = (value_sql if feature.kind is Kind.CODE else category_sql)(feature, column, dialect)
    value = read(sql)
    # A CASE tries its arms in turn, so the commonest come first.
    names = sorted(
        (name for name, code in codes.items() if code != MISSING and matters[code]),
        key=lambda name: -counts[codes[name]],
    )
    numbered, last = [OTHER, *(codes[name] for name in names)], len(names) + 1
    if not matters[MISSING]:
        return _position(value, names, last, dialect), numbered
    gaps = [name for name, code in codes.items() if code == MISSING]
    is_missing = f"{column if value == sql and feature.kind is not Kind.CODE else value} IS NULL"
    return dialect.choice.format(is_missing, last, _position(value, names + gaps, last, dialect)), [*numbered, MISSING]


def _position(value: str, names: list[Category], last: int, dialect: Dialect) -> str:
    """The names from place `last` on all get that number."""
    if not names:
        return f"CASE WHEN {value} IS NULL THEN 0 ELSE 0 END"  # An absent column must still be an error.
    literals = list(map(dialect.category, names))
    template = dialect.position if len(names) >= dialect.position_from else None
    if template and all(isinstance(name, str) for name in names):
        places = json.dumps({name: place for place, name in enumerate(names, 1)}, separators=(",", ":"))
        sql = template.format(value, names=",".join(literals), count=len(names), json=dialect.string(places))
        return f"{dialect.least}({sql},{last})" if len(names) > last else sql
    return _search(value, [(literal, min(place, last)) for place, literal in enumerate(literals, 1)])


def _search(value: str, places: list[tuple[str, int]]) -> str:
    if len(places) <= MOST_ARMS:
        return f"CASE {value} {' '.join(f'WHEN {literal} THEN {place}' for literal, place in places)} ELSE 0 END"
    size = max(-(-len(places) // PARTS), MOST_ARMS // 2)
    *parts, rest = (places[start : start + size] for start in range(0, len(places), size))
    arms = "".join(f"\n  WHEN {value} IN ({','.join(dict(part))}) THEN {_search(value, part)}" for part in parts)
    return f"CASE{arms}\n  ELSE {_search(value, rest)} END"
