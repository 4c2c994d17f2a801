"""Conditions on values, spelt out."""

from collections.abc import Callable

from pilzwald.model.conditions import Among, Cond, Condition, Range
from pilzwald.model.features import Feature
from pilzwald.sql.dialect import Dialect
from pilzwald.sql.values import value_sql


def cond_sql(cond: Cond, dialect: Dialect) -> str:
    """On the table's own columns, with no layer below. True or false for every row, never NULL."""

    def value(feature: Feature) -> str:
        return value_sql(feature, dialect.name(feature.name), dialect)

    return "(" + " OR ".join(alternatives_sql(cond, value, dialect, never_null=True)) + ")"


def alternatives_sql(cond: Cond, value: Callable[[Feature], str], dialect: Dialect, never_null: bool) -> list[str]:
    """One AND for each alternative."""
    return [
        " AND ".join(_condition_sql(one, value(one.feature), dialect, never_null) for one in box) or "1 = 1"
        for box in cond.alternatives
    ] or ["1 = 0"]


def _condition_sql(condition: Condition, value: str, dialect: Dialect, never_null: bool) -> str:
    tests = (
        _range_tests(condition, value, dialect)
        if isinstance(condition, Range)
        else _set_tests(condition, value, dialect)
    )
    if tests is None:
        return f"{value} IS NULL"
    if condition.missing:
        return f"({value} IS NULL OR {' AND '.join(tests)})"
    return " AND ".join([f"{value} IS NOT NULL", *tests] if never_null or not tests else tests)


def _range_tests(condition: Range, value: str, dialect: Dialect) -> list[str] | None:
    """What a value that is not missing must pass; None if none passes."""
    bounds = ((">", condition.low), ("<=", condition.high))
    tests = [f"{value} {sign} {dialect.double(bound)}" for sign, bound in bounds if bound is not None]
    return tests if condition.present else None


def _set_tests(condition: Among, value: str, dialect: Dialect) -> list[str] | None:
    if not condition.categories:
        return [] if condition.negated else None
    listed = ", ".join(map(dialect.category, condition.categories))
    return [f"{value} {'NOT IN' if condition.negated else 'IN'} ({listed})"]
