"""What differs between engines, as a table of facts. In a template, `{0}` is the operand."""

import csv
from dataclasses import dataclass

from pilzwald.errors import PilzwaldError, closest
from pilzwald.model.schema import Label


@dataclass(frozen=True)
class Dialect:
    quote: str  # Around a name.
    number: str  # A column as a double, with NULL for NaN.
    text: str  # A column as text that compares exactly.
    seconds: str  # A date or time as whole seconds since 1970.
    greatest: str
    least: str
    lookup: str | None  # Entry `{index}`, counted from 1, of `{values}`; None if CASE is faster.
    fence: str  # Ends a layer that must be computed once, not at each use.
    max_columns: int

    def name(self, name: str) -> str:
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def table(self, table: str) -> str:
        """Dots part schema and table, unless they stand in double quotes."""
        parts = next(csv.reader([table], delimiter="."), [])
        if not parts or not all(parts):
            raise PilzwaldError(f'"{table}" is not the name of a table.')
        return ".".join(map(self.name, parts))

    def string(self, text: str) -> str:
        return " || char(0) || ".join("'" + part.replace("'", "''") + "'" for part in text.split("\0"))

    def double(self, value: float) -> str:
        """A literal that the engine reads as exactly this double."""
        if value.is_integer() and abs(value) < 2**31:
            return str(int(value))
        text = repr(value)
        return text if "e" in text else text + "e0"

    def label(self, label: Label) -> str:
        if isinstance(label, bool):
            return str(label).upper()
        return self.string(label) if isinstance(label, str) else repr(label)


DIALECTS = {
    "duckdb": Dialect(
        quote='"',
        number="nullif(CAST({0} AS DOUBLE), 'NaN')",
        text='CAST({0} AS VARCHAR) COLLATE "binary"',
        seconds="floor(epoch({0}))",
        greatest="greatest",
        least="least",
        lookup="[{values}][{index}]",
        fence="",
        max_columns=5000,
    ),
    "sqlite": Dialect(
        quote="`",  # A name in double quotes turns into a string if there is no such column.
        number="CAST({0} AS REAL)",
        text="CAST({0} AS TEXT) COLLATE BINARY",
        seconds="unixepoch({0})",
        greatest="max",
        least="min",
        lookup=None,
        fence="LIMIT -1 OFFSET 0",
        max_columns=2000,
    ),
}


def get_dialect(name: str) -> Dialect:
    if name not in DIALECTS:
        raise PilzwaldError(f'There is no dialect "{name}". {closest(name, DIALECTS)}')
    return DIALECTS[name]
