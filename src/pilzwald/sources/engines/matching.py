"""A model's columns in an engine: whether their types fit, and their values as Python is to read them."""

import datetime
import decimal
import re
import uuid
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from pilzwald.data.encoding import Encoder
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Feature, Kind, Spelling
from pilzwald.sources.engines.fetching import (
    ISO_TIME,
    PLAIN_NUMBER,
    is_missing_word,
    is_no_number_sql,
    is_whole,
    times_of,
)
from pilzwald.sources.engines.relation import Relation
from pilzwald.sources.frames import arrow_table
from pilzwald.sql.builder import column_sql
from pilzwald.sql.dialect import Dialect, grouped_sum
from pilzwald.sql.values import BIT_SPELLINGS, NAN_AS_TEXT, is_word_sql, value_sql

_NUMBERS = (int, float, decimal.Decimal)
_PLAIN_TIMES = {Kind.DATE: r"\d{4}-\d\d-\d\d", Kind.TIMESTAMP: r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d"}
_EXPECTED = {Kind.NUMBER: "numbers", Kind.CODE: "numbers", Kind.TEXT: "text", Kind.FLAG: "yes or no"}


def check_columns(relation: Relation, features: Sequence[Feature]) -> None:
    found = (_fault(relation, *own) for own in zip(features, _odd_values(relation, features), strict=True))
    if faults := [f'  "{feature.name}" {fault}' for feature, fault in zip(features, found, strict=True) if fault]:
        remedy = "Change these types, or cast the columns in a query of your own and score that."
        raise PilzwaldError(
            "\n".join([f"Columns of {relation.origin} differ in type from those of training:", *faults, remedy])
        )


def _fault(relation: Relation, feature: Feature, odd: list[Any]) -> str | None:
    dialect, expected = relation.database.dialect, _EXPECTED.get(feature.kind, "dates or times")
    if unfit := relation.head.unfit.get(feature.name):
        return f"holds {unfit}, where {expected} should be"
    values = [value for value in relation.sample_values(feature.name) + odd if value is not None]
    whole_names = _has_whole_names(feature)
    misfit = next((value for value in values if not _fits(value, feature, whole_names, dialect)), None)
    if misfit is None:
        if feature.spelling.unit:  # Python refuses 13.5 for 13.5%.
            numbers = pa.table(
                {feature.name: pa.array([float(own) for own in values if isinstance(own, _NUMBERS)], pa.float64())}
            )
            Encoder(feature).ordered(arrow_table(numbers, relation.origin, Spelling()).column(feature.name))
        has_zones = feature.kind.temporal and dialect.naive_times
        return _zone_fault(feature.kind, values, feature.name in relation.head.zoned) if has_zones else None
    found = "text" if isinstance(misfit, str) else type(misfit).__name__
    fault = f"holds {found} such as {misfit!r:.60}, where {expected} should be"
    if isinstance(misfit, _NUMBERS) and (padded := Encoder(feature).padded):  # A cast would not mend these.
        fault += f', as in "{min(padded.values())}" (or train with --kind "{feature.name}=code")'
    return fault


def _zone_fault(kind: Kind, values: list[Any], zoned: bool) -> str | None:
    """Nothing tells in which zone a loader read a time that had none."""
    times = [_time_of(own) for own in values if not is_missing_word(own)]
    instants = [own for own in times if zoned or getattr(own, "tzinfo", None)]
    if kind is Kind.ZONED and len(instants) < len(times):
        return "holds times without a time zone, and those of training had one"
    if kind is Kind.TIMESTAMP and instants:
        return "holds times with a time zone, and those of training had none"
    # An instant counts as its day in UTC. Dates that became midnights elsewhere, in summer or winter, would shift.
    clocks = {(own.astimezone(datetime.UTC) if own.tzinfo else own).time() for own in instants}
    if kind is Kind.DATE and len(clocks) <= 2 and clocks - {datetime.time()}:
        return "holds dates as times in a time zone other than UTC"
    return None


def _odd_values(relation: Relation, features: Sequence[Feature]) -> list[list[Any]]:
    """For each feature. Where each value has a type of its own, no sample will do."""
    dialect = relation.database.dialect
    if not dialect.value_type or not features:
        return [[] for _ in features]
    columns = [column_sql(feature.name, dialect) for feature in features]
    odd = [_is_odd_sql(feature, column, dialect) for feature, column in zip(features, columns, strict=True)]
    return relation.first_where(columns, grouped_sum(odd, " OR "))


def _is_odd_sql(feature: Feature, column: str, dialect: Dialect) -> str:
    type_ = str(dialect.value_type).format(column)
    if feature.kind.temporal:
        no_time = f"{column} NOT LIKE '____-__-__%' OR {dialect.seconds.format(column)} IS NULL"
        return f"(({no_time}) AND {is_word_sql(column, dialect)})"
    if feature.kind is Kind.FLAG:
        return f"{type_}='blob'"
    if feature.kind is Kind.TEXT:
        types = "'text','integer'" if _has_whole_names(feature) else "'text'"
        return f"{type_} NOT IN ({types},'null')"
    return is_no_number_sql(column, dialect)


def _has_whole_names(feature: Feature) -> bool:
    return all(re.fullmatch(r"0|-?[1-9]\d*", str(name)) for name in feature.categories)


def _fits(value: Any, feature: Feature, whole_names: bool, dialect: Dialect) -> bool:
    kind = feature.kind
    if kind is Kind.FLAG:
        return isinstance(value, (str, *_NUMBERS))
    if kind is Kind.TEXT:
        return isinstance(value, str | uuid.UUID) or (is_whole(value) and whole_names)
    if not isinstance(value, str):
        return isinstance(value, datetime.date if kind.temporal else _NUMBERS)
    if not (dialect.casts_text_to_time if kind.temporal else dialect.is_text):
        return False
    if is_missing_word(value):
        return True
    if not kind.temporal:
        return bool(re.fullmatch(PLAIN_NUMBER.replace(r"\.", f"[{feature.spelling.decimal or '.'}]"), value.strip(" ")))
    pattern = ISO_TIME if dialect.value_type else _PLAIN_TIMES.get(kind)
    try:
        return bool(pattern and re.fullmatch(pattern, value) and _time_of(value))
    except ValueError:  # Such as a 13th month.
        return False


def _time_of(value: Any) -> Any:
    return (
        datetime.datetime.fromisoformat(value[:11] + value[11:].replace(" ", "")) if isinstance(value, str) else value
    )


def input_sql(feature: Feature, dialect: Dialect) -> str:
    """Drivers round single floats and guess at time zones, so the engine converts. Python tells categories apart."""
    column = column_sql(feature.name, dialect)
    return (
        dialect.text.format(column) if feature.kind in (Kind.TEXT, Kind.FLAG) else value_sql(feature, column, dialect)
    )


def input_table(features: Sequence[Feature], columns: Sequence[list[Any]], n_rows: int) -> pa.Table:
    """What `input_sql` gave, as a table that Python can score."""
    arrays = {f.name: input_array(values, f.kind) for f, values in zip(features, columns, strict=True)}
    return pa.table(arrays or {"": pa.nulls(n_rows)})


def input_array(values: list[Any], kind: Kind) -> pa.Array:
    if kind is Kind.FLAG:
        values = [
            None if value is None or value.lower() == NAN_AS_TEXT else BIT_SPELLINGS.get(value, value)
            for value in values
        ]
    if kind in (Kind.TEXT, Kind.FLAG):
        return pa.array(values, pa.string())
    if kind.temporal:
        times = times_of(pa.array([None if value is None else float(value) for value in values], pa.float64()))
        return times.cast(pa.timestamp("s", "UTC")) if kind is Kind.ZONED else times
    return pa.array(values, pa.float64())
