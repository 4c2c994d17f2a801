"""Columns and conditions on them as SQL that stands on its own, with no layer below it."""

from pilzwald.model.conditions import Among, Cond, Condition, Range
from pilzwald.model.schema import FLAG_SPELLINGS, Category, Feature, Kind
from pilzwald.sql.dialects import Dialect


def value_sql(feature: Feature, dialect: Dialect) -> str:
    """The column as Python reads it: a double or exact text, and NULL if missing."""
    column = dialect.name(feature.name)
    if feature.kind is Kind.TEXT:
        return dialect.text.format(column)
    if feature.kind is Kind.FLAG:
        spelt = f"lower(trim({dialect.text.format(column)}))"
        arms = " ".join(
            f"WHEN {spelt} IN ({', '.join(map(dialect.string, spellings))}) THEN {dialect.string(flag)}"
            for flag, spellings in FLAG_SPELLINGS.items()
        )
        return f"CASE {arms} ELSE {spelt} END"
    if feature.kind is Kind.DATE:
        return f"floor({dialect.seconds.format(column)} / 86400e0) * 86400"
    return (dialect.seconds if feature.kind.temporal else dialect.number).format(column)


def category_sql(category: Category, dialect: Dialect) -> str:
    return dialect.string(category) if isinstance(category, str) else dialect.double(category)


def cond_sql(cond: Cond, dialect: Dialect) -> str:
    """True or false for every row, never NULL."""
    ands = [" AND ".join(condition_sql(one, dialect) for one in box) or "1 = 1" for box in cond.alternatives]
    return "(" + (" OR ".join(ands) or "1 = 0") + ")"


def condition_sql(condition: Condition, dialect: Dialect) -> str:
    value = value_sql(condition.feature, dialect)
    tests = (
        _range_tests(condition, value, dialect)
        if isinstance(condition, Range)
        else _set_tests(condition, value, dialect)
    )
    if tests is None:
        return f"{value} IS NULL"
    if condition.missing:
        return f"({value} IS NULL OR {' AND '.join(tests)})"
    return " AND ".join([f"{value} IS NOT NULL", *tests])


def _range_tests(condition: Range, value: str, dialect: Dialect) -> list[str] | None:
    """What a value that is not missing must pass; None if none passes."""
    bounds = ((">", condition.low), ("<=", condition.high))
    tests = [f"{value} {sign} {dialect.double(bound)}" for sign, bound in bounds if bound is not None]
    return tests if condition.present else None


def _set_tests(condition: Among, value: str, dialect: Dialect) -> list[str] | None:
    if not condition.categories:
        return [] if condition.negated else None
    listed = ", ".join(category_sql(category, dialect) for category in condition.categories)
    return [f"{value} {'NOT IN' if condition.negated else 'IN'} ({listed})"]
