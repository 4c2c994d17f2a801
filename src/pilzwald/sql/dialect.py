"""What a dialect must say about its engine. `dialects.py` holds the answers, and lists them."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Category

if TYPE_CHECKING:
    from pilzwald.objectives.base import Label


class Literals(NamedTuple):
    """Of `{day}`, of `{time}` in UTC, and of the `{word}` NaN, Infinity or -Infinity where the engine has them."""

    date: str = "DATE '{day}'"
    timestamp: str = "TIMESTAMP '{time}'"
    zoned: str = "TIMESTAMP '{time}+00:00'"
    special: str | None = None


class Step(NamedTuple):
    """Part of writing a `{query}` to the table `{final}`, which is `{bare}` without its schema.

    The tables `{draft}` and `{old}` exist only meanwhile.
    """

    statements: tuple[str, ...]  # One transaction.
    undo: str | None = None  # Does no harm if the step was not taken.


CREATE_TABLE = "CREATE TABLE {final} AS\n{query}"

GROUP = 16  # Engines nest a flat sum one level for each term, and run out of stack.
MOST_ARGUMENTS = 100  # SQLite's functions take at most 127.


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """In a template, `{0}` is the operand."""

    title: str

    # Names and literals.
    name: Callable[[str], str]
    string: Callable[[str], str]
    float_literal: str = "{0}"  # Of digits with an exponent.
    all_digits: bool = False  # The engine can misread the shortest digits of a double.
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    literals: Literals = Literals()  # noqa: RUF009  It is immutable.
    name_bytes: int = 250
    unfit_in_names: str = "\x00"  # A pattern for what the name of a new column cannot hold.

    # A column as Python reads it.
    number: str  # As a double, with NULL for NaN.
    zero_or_one: str | None = None  # Likewise, where `number` would refuse a boolean.
    text: str
    trim: str = "trim({0})"  # Without spaces at its ends, and nothing but spaces.
    bit_flags: bool = False  # As text, a column of one bit is the character 0 or 1.
    exact: str = "{0}"  # Text, to be compared byte for byte.
    exact_suffix: str = ""  # What `exact` appends.
    seconds: str  # A date or a time without a zone, as whole seconds since 1970.
    zoned_seconds: str | None = None  # An instant, where that needs another expression.
    naive_times: bool = True  # It tells times without a zone from instants.

    # A column of another type than in training. The query must read it as Python would, or stop.
    refusal: str | None = None  # A double that stops the query with a `{message}`, and if it can the text `{value}`.
    is_text: str | None = None  # Tests the type.
    has_zone: str | None = None  # Likewise.
    text_number: str = "CAST({0} AS DOUBLE)"
    spells_number: str | None = None  # Tests text, where `text_number` would not stop at a word.
    casts_text_to_time: bool = False  # `seconds` takes text too, and would guess at its form.
    value_type: str | None = None  # Where each value has a type of its own, and times are text.

    # Whole numbers.
    choice: str = "CASE WHEN {0} THEN {1} ELSE {2} END"
    bits: str = "({0}>>{1}&{2})"  # Shifted right and masked.
    mask_bits: int = 31  # That an integer holds.
    modulo: str = "({0})%{1}"
    group: str = "({0})"  # Part of a long sum.
    whole: str = "{0}"  # A sum, as a signed integer.
    greatest: str = "greatest"
    least: str = "least"
    ln: str = "ln"
    lookup: str  # Entry `{index}`, counted from 0, of a list: `{values}`, or `{padded}` to `{width}` characters.
    character_code: str | None = None  # Of character `{index}`, counted from 0, of `{text}`.
    spells_tables: bool = False  # A table is text, with a character for each cell: shorter than a list, but slower.
    grid_axes: int = 0  # A lookup takes a subscript for each of so many axes, which needs no arithmetic.
    nests_tables: bool = False  # Nested CASE is faster than a lookup, and a number other than 0 counts as true.
    indicator: str | None = None  # A test as 0 or 1, where adding these up to a bin is faster than CASE.
    position: str | None = None  # Of text among `{names}`, counted from 1; else 0. None if CASE is as good.
    position_from: int = 1  # The fewest names for which it is faster than CASE.
    repeats_operand: bool = False  # A CASE computes its operand anew for each arm, and a layer costs nothing.

    # Training on a table that stays in the engine.
    row_hash: str | None = None  # Of a list of values: an integer from 0 to 2**62, the same in every query.
    wide: str = "CAST({0} AS BIGINT)"
    fan_out: str | None = None  # One row for each of a list of values. None if a join must do that.
    in_process: bool = False  # Its rows reach Python at so little cost that kernels count them faster than its SQL.
    resource_limits: tuple[str, ...] = ()  # Hold it to `{memory}` bytes and `{threads}`, and spill to `{folder}`.

    # Writing tables and views.
    new_table: tuple[Step, ...] = (Step((CREATE_TABLE,)),)  # If it fails, it leaves no table.
    replace_table: tuple[Step, ...] = ()
    is_absent: str | None = None  # Asks that of the table in the string `{0}`, where a failed query ends a transaction.
    grants: str | None = None  # Gives the statements that restore the rights on it, where a new table lacks them.
    replace_view: str = "CREATE OR REPLACE VIEW {0} AS"

    # Layers and limits.
    fence: str = ""  # Ends a layer that must be computed once, not at each use.
    first_rows: str = "SELECT * FROM {0} LIMIT {1}"
    random: str = "random()"  # To sort rows by.
    tuning: str | None = None  # The statement that makes a session faster at scoring.
    max_nesting: int = 20  # Nodes inside one another. What lies deeper is computed in a layer below.
    max_columns: int = 5000
    max_bytes: int | None = None
    max_view_bytes: int | None = None
    max_nodes: int | None = None  # Of the syntax tree.
    more_bytes: str | None = None  # The statement that raises those limits to `{0}`.
    session_limits: bool = False  # That statement changes only its own session.

    def table(self, table: str) -> str:
        return ".".join(map(self.name, name_parts(table)))

    def double(self, value: float) -> str:
        """A literal that compares as exactly this double."""
        return str(int(value)) if _is_small_integer(value) else self.typed_double(value)

    def typed_double(self, value: float) -> str:
        """A literal that is this double, also in arithmetic."""
        exact = f"{value:.16e}" if self.all_digits else repr(value)
        digits = str(int(value)) if _is_small_integer(value) else exact
        return self.float_literal.format(digits if "e" in digits else digits + "e0")

    def greatest_of(self, terms: list[str]) -> str:
        """0 if there is no term."""
        while len(terms) > 1:
            groups = [terms[start : start + MOST_ARGUMENTS] for start in range(0, len(terms), MOST_ARGUMENTS)]
            terms = [f"{self.greatest}({','.join(group)})" if group[1:] else group[0] for group in groups]
        return terms[0] if terms else "0"

    def sum_of(self, terms: list[str]) -> str:
        return grouped_sum(terms)

    def category(self, category: Category) -> str:
        """A literal to compare with a column's value."""
        return self.string(category + self.exact_suffix) if isinstance(category, str) else self.double(category)

    def label(self, label: "Label") -> str:
        if isinstance(label, bool):
            return self.booleans[label]
        if isinstance(label, float):
            return self.typed_double(label)
        return self.string(label) if isinstance(label, str) else str(label)


def grouped_sum(terms: list[str], between: str = "+", group: str = "({0})") -> str:
    while len(terms) > GROUP:
        terms = [group.format(between.join(terms[start : start + GROUP])) for start in range(0, len(terms), GROUP)]
    return between.join(terms) or "0"


def _is_small_integer(value: float) -> bool:
    return float(value).is_integer() and abs(value) < 2**31


def name_parts(table: str) -> list[str]:
    """Dots part schema and table, unless they stand in double quotes."""
    try:
        parts = next(csv.reader([table], delimiter="."), [])
    except csv.Error:
        parts = []
    if not parts or not all(parts):
        raise PilzwaldError(f"{table!r} is not the name of a table.")
    return parts
