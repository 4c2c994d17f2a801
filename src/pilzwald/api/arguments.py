"""Arguments that several calls take."""

from collections.abc import Callable, Iterable
from typing import TypedDict

from pilzwald.column_lists import split_names

Names = str | Iterable[str]


class Reading(TypedDict, total=False):
    """Which rows of `data` to read, and how. Every call that takes rows takes these."""

    table: str | None  # Of a database or a Spark session.
    query: str | None  # A SELECT, in place of a table.
    where: str | None  # A SQL condition that the engine applies first.
    dialect: str | None  # Only for a connection of a driver that pilzwald does not know.
    decimal: str | None  # "." or ",", for text whose numbers could be read either way.
    date_order: str | None  # "dmy", "mdy" or "ymd", likewise.
    century: int | None  # The earliest year that two digits can mean, such as 1930.
    encoding: str | None  # Of text files, such as "cp1250".
    progress: Callable[[str, int], None] | None  # Called with what is being done, and the rows or trees so far.


def listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(() if names is None else names)


def kept_names(keep: Names, columns: Iterable[str]) -> list[str]:
    return split_names(listed(keep), columns)
