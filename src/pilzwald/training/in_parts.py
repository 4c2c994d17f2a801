"""The kind and the spelling of a column that is too long to read at once."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from pilzwald.data.gaps import tidy
from pilzwald.data.kinds import FEW, FLAG_SPELLING, category_spelling, infer_kind
from pilzwald.data.table import Column, Table, plain
from pilzwald.data.values import is_text, value_type
from pilzwald.model.features import Feature, Kind, Spelling
from pilzwald.sources.engines.staging import typed_values


def kind_of_all_parts(first: Column, table: Table) -> Kind | None:
    """A column may be empty at first, or hold only digits, or only dates, and more later on."""
    if not is_text(value_type(first.values)):
        return infer_kind(first)
    found, few = set(), plain(first.values[:0])
    for part in table.parts():
        column = part.column(first.name)
        if len(few) <= FEW:
            few = pa.concat_arrays([few, plain(column.values.unique())]).unique()
        if _has_value(column):
            found.add(infer_kind(column))
        if Kind.TEXT in found and len(few) > FEW:
            break
    if len(few) <= FEW and len(found) > 1:
        return infer_kind(first._replace(values=few))
    kinds = [kind for kind in Kind if kind in found]
    return kinds[-1] if len(kinds) == 1 or (kinds and all(kind.temporal for kind in kinds)) else Kind.TEXT


def _has_value(column: Column) -> bool:
    return any(len(tidy(plain(values)).drop_null()) for values in (column.values[:FEW], column.values))


def text_spelling(table: Table, name: str, kind: Kind) -> Spelling:
    if kind is Kind.FLAG:
        return FLAG_SPELLING
    words: set[str | None] = set()
    for part in table.parts():
        column = part.column(name)
        own = plain(column.values.unique())
        own = own if is_text(own.type) else pa.array([], pa.string())
        words.update(own[:FEW].to_pylist(), own.filter(tidy(own).is_null()).to_pylist())
    return category_spelling(column._replace(values=pa.array(words, pa.string())), words)


def as_staged(table: Table, kinds: Mapping[str, Kind], spellings: Mapping[str, Spelling]) -> Table:
    """Validation rows, read by the spelling of the training rows."""
    names = {name.casefold(): name for name in spellings}

    def fetch(position: int, start: int, stop: int) -> pa.Array:
        name = names.get(table.names[position].casefold())
        if name is None or not is_text(value_type(table.fetch(position, start, start))):
            return table.fetch(position, start, stop)
        return typed_values(table.rows(start, stop).column(name), Feature(name, kinds[name], spelling=spellings[name]))

    return replace(table, fetch=fetch)


def with_spelling(feature: Feature, spelling: Spelling | None, table: Table) -> Feature:
    """The sample was drawn from values that had been read, so it could not show how they were written."""
    if spelling is None:
        return feature
    gaps = tuple(
        word for word in dict.fromkeys(spelling.gaps + feature.spelling.gaps) if word not in feature.categories
    )
    century = table.settled.get(feature.name, Spelling()).century or feature.spelling.century
    return replace(feature, spelling=replace(spelling, gaps=gaps, century=century))
