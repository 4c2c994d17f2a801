"""A query as a chain of layers. Each selects from the one before, and names the aliases that it reads.

An alias is defined once. It is passed up only as far as some layer reads it.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pilzwald.errors import PilzwaldError
from pilzwald.sql.dialect import Dialect


class Join(NamedTuple):
    """A left join, or without `on` a cross join. Where no row matches, ClickHouse gives 0 and the others NULL."""

    rows: "str | Query"  # What can stand after FROM, or the top layer of another query.
    name: str  # Qualifies its columns.
    on: str = ""


class Layer(NamedTuple):
    name: str
    purpose: str
    columns: Mapping[str, str]  # alias -> expression. A layer without any is left out.
    reads: Collection[str] = ()  # The aliases from below that its columns, its joins and `where` use.
    joins: Sequence[Join] = ()
    where: str = ""
    group_by: Sequence[str] = ()  # Aliases from below. No other can pass this layer.
    fenced: bool = True  # It is computed once, and not anew at each use.


@dataclass(frozen=True)
class Query:
    dialect: Dialect
    source: str  # What can stand after FROM.
    values: Mapping[str, str] = field(default_factory=dict)  # The lowest layer, on `column_sql`.
    layers: tuple[Layer, ...] = ()
    purpose: str = "each column, read once"

    def reading(self, values: Mapping[str, str]) -> "Query":
        return replace(self, values={**self.values, **values})

    def then(self, *layers: Layer) -> "Query":
        return replace(self, layers=(*self.layers, *(layer for layer in layers if layer.columns)))

    def select(
        self, columns: Mapping[str, str], reads: Collection[str], where: str = "", group_by: Sequence[str] = ()
    ) -> str:
        """The statement that gives `group_by`, and then `columns` under their names."""
        query, named, passed = self, self.dialect.name, group_by
        if any(alias in columns for layer in self._chain for alias in layer.columns):
            # ClickHouse would read such a name in place of our alias, unless that is qualified.
            results = numbered("r", list(columns.values()))
            query = self.then(Layer("pilz_result", "the result", results, reads, (), where, group_by))
            columns = {name: f"pilz_result.{alias}" for name, alias in zip(columns, results, strict=True)}
            reads, where, group_by = results, "", ()
        top = Layer("", "", {named(name): sql for name, sql in columns.items()}, reads, (), where, group_by, False)
        blocks = ",\n".join(query._blocks({*reads, *passed}, ""))
        select = query._select(top, passed, query._chain[-1].name if blocks else f"{self.source} t")
        return f"WITH {blocks}\n{select}" if blocks else select

    def first_rows(self, most: int) -> str:
        """The statement that gives the columns of the top layer alone, in so many rows."""
        blocks = ",\n".join(self._blocks(set(), ""))
        return f"WITH {blocks}\n{self.dialect.first_rows.format(self._chain[-1].name, most)}"

    @property
    def _chain(self) -> list[Layer]:
        return [Layer("pilz_values", self.purpose, self.values)] * bool(self.values) + list(self.layers)

    def _blocks(self, wanted: set[str], prefix: str) -> list[str]:
        """The entries of WITH, from the bottom up. Those of a joined query have its name before theirs."""
        layers, blocks = self._chain, list[str]()
        for depth, layer in reversed(list(enumerate(layers))):
            passed = [alias for below in layers[:depth] for alias in below.columns if alias in wanted]
            source, joined = prefix + layers[depth - 1].name if depth else f"{self.source} t", []
            for rows, name, on in layer.joins:
                table = f"{prefix}{name}_{rows._chain[-1].name}" if isinstance(rows, Query) else rows
                if isinstance(rows, Query):
                    joined += rows._blocks(set(rows._chain[-1].group_by), f"{prefix}{name}_")
                source += f" LEFT JOIN {table} {name} ON {on}" if on else f" CROSS JOIN {table} {name}"
            select = self._select(layer, passed, source)
            blocks[:0] = [*joined, f"{prefix}{layer.name} AS ( -- {layer.purpose}\n{select})"]
            wanted = wanted.union(layer.reads, layer.group_by)
        return blocks

    def _select(self, layer: Layer, passed: Sequence[str], source: str) -> str:
        dialect = self.dialect
        if (width := len(passed) + len(layer.columns)) > dialect.max_columns:
            raise PilzwaldError(
                f"This query needs {width:,} columns in one SELECT, and {dialect.title} allows "
                f"{dialect.max_columns:,}. Keep fewer columns, leave out any reasons, "
                f"or train with fewer columns or with max_depth={dialect.max_nesting}."
            )
        lines = [",".join(passed)] * bool(passed) + [f"{sql} AS {alias}" for alias, sql in layer.columns.items()]
        clauses = (
            f"FROM {source}",
            layer.where and f"WHERE {layer.where}",
            f"GROUP BY {','.join(layer.group_by)}" * bool(layer.group_by),
            dialect.fence * layer.fenced,
        )
        return "SELECT\n " + ",\n ".join(lines) + "\n" + " ".join(filter(None, clauses))


def column_sql(name: str, dialect: Dialect) -> str:
    """One of the user's columns, in the lowest layer. Without `t.`, an engine might take an alias for it."""
    return f"t.{dialect.name(name)}"


def numbered(start: str, expressions: Sequence[str]) -> dict[str, str]:
    """Under the names `start` and 0, 1..."""
    return {f"{start}{place}": sql for place, sql in enumerate(expressions)}


def select_sql(expressions: Sequence[str], source: str, rest: str = "") -> str:
    """For a query that needs no layer. Its columns are read by their places."""
    named = ", ".join(f"{sql} AS pilz_{place}" for place, sql in enumerate(expressions))
    return f"SELECT {named} FROM {source} t {rest}".rstrip()


def numbers_sql(count: int, dialect: Dialect) -> str:
    """A table whose column `i` holds the numbers below `count`, in a way that every engine knows."""
    digits = "(" + " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(min(10, count))) + ")"
    powers = range(len(str(count - 1)))
    number = "+".join(f"z{power}.d*{10**power}" for power in powers)
    tables = " CROSS JOIN ".join(f"{digits} z{power}" for power in powers)
    return f"(SELECT {number} AS i FROM {tables} WHERE {number}<{count} {dialect.fence})"


def chosen(number: str, options: Sequence[str], first: int = 0) -> str:
    """`options[number - first]`, by halving."""
    if len(set(options)) == 1:
        return options[0]
    half = len(options) // 2
    low, high = chosen(number, options[:half], first), chosen(number, options[half:], first + half)
    return f"CASE WHEN {number}<{first + half} THEN {low} ELSE {high} END"
