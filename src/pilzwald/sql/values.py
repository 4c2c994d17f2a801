"""A column read as Python reads it. Everything else in the SQL starts from these expressions."""

from pilzwald.model.schema import FLAG_SPELLINGS, Feature, Kind
from pilzwald.sql.dialect import Dialect

NAN_AS_TEXT = "nan"  # What a flag that is stored as a float says when it is missing.


def value_sql(feature: Feature, column: str, dialect: Dialect) -> str:
    """A double, or text that compares exactly, and NULL if missing. A flag is 'no', 'yes' or something else."""
    if feature.kind is Kind.TEXT:
        return dialect.exact.format(dialect.text.format(column))
    if feature.kind is Kind.FLAG:
        arms = " ".join(
            f"WHEN {dialect.category(spelling)} THEN {dialect.category(flag)}"
            for flag, spellings in FLAG_SPELLINGS.items()
            for spelling in spellings
        )
        arms += f" WHEN {dialect.category(NAN_AS_TEXT)} THEN NULL"
        other = f"CASE WHEN {column} IS NOT NULL THEN {dialect.category('other')} END"
        return f"CASE {spelling_sql(column, dialect)} {arms} ELSE {other} END"
    if feature.kind.temporal:
        return seconds_sql(feature.kind, column, dialect)
    # Some engines hash -0.0 apart from 0.0, and the sum turns it into that.
    return (
        f"({dialect.number.format(column)}+0)" if feature.kind is Kind.CODE else _number_sql(feature, column, dialect)
    )


def spelling_sql(column: str, dialect: Dialect) -> str:
    """A flag's column, to be looked up in `FLAG_SPELLINGS`."""
    return dialect.exact.format(f"lower(trim({dialect.text.format(column)}))")


def seconds_sql(kind: Kind, column: str, dialect: Dialect) -> str:
    seconds = ((kind is Kind.ZONED and dialect.zoned_seconds) or dialect.seconds).format(column)
    return f"floor({seconds}/{dialect.typed_double(86400.0)})*86400" if kind is Kind.DATE else seconds


def _number_sql(feature: Feature, column: str, dialect: Dialect) -> str:
    # A column of 0 and 1 is learnt as a number, but a database may well hold it as a boolean.
    may_be_flag = feature.cuts in ((0.0,), (0.5,))
    return ((may_be_flag and dialect.zero_or_one) or dialect.number).format(column)
