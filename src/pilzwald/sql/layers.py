"""A query as a chain of layers, each of which selects from the one before."""

import re
from dataclasses import dataclass, field

from pilzwald.errors import PilzwaldError
from pilzwald.sql.dialect import Dialect

_ALIAS = re.compile(r"[a-z]\d+(?:_\w+)?")


@dataclass
class Layer:
    """An alias is a letter and a number, perhaps with `_words` after it. Only the first layer reads the table."""

    name: str
    purpose: str
    columns: dict[str, str] = field(default_factory=dict)  # alias -> expression


def column_sql(name: str, dialect: Dialect) -> str:
    """One of the user's columns, in the first layer. Without `t.`, an engine might take an alias for it."""
    return f"t.{dialect.name(name)}"


def numbers_sql(count: int, dialect: Dialect) -> str:
    """A table whose column `i` holds the numbers below `count`, in a way that every engine knows."""
    digits = "(" + " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10)) + ")"
    powers = range(len(str(count - 1)))
    number = "+".join(f"z{power}.d*{10**power}" for power in powers)
    tables = " CROSS JOIN ".join(f"{digits} z{power}" for power in powers)
    return f"(SELECT {number} AS i FROM {tables} WHERE {number}<{count} {dialect.fence})"


def render(layers: list[Layer], outputs: dict[str, str], source: str, dialect: Dialect) -> str:
    """One SELECT of `outputs` (name -> expression)."""
    if any(_ALIAS.fullmatch(name) for name in outputs):
        # ClickHouse would read such a name in place of our alias, unless that is qualified.
        result = Layer("pilz_result", "the result", {f"r{place}": sql for place, sql in enumerate(outputs.values())})
        layers = [*layers, result]
        outputs = {name: f"{result.name}.{alias}" for name, alias in zip(outputs, result.columns, strict=True)}
    _check_width(len(outputs), dialect)
    final = ",\n ".join(f"{sql} AS {dialect.name(name)}" for name, sql in outputs.items())
    top = next(layer for layer in reversed(layers) if layer.columns)
    return with_layers(layers, f"SELECT\n {final}\nFROM {top.name}", source, dialect)


def with_layers(layers: list[Layer], select: str, source: str, dialect: Dialect) -> str:
    """`select`, which reads the last layer. Each layer passes on just the aliases that are read above it."""
    layers = [layer for layer in layers if layer.columns]
    wanted = set(_ALIAS.findall(select))
    blocks: list[str] = []
    for depth, layer in reversed(list(enumerate(layers))):
        passed = [alias for below in layers[:depth] for alias in below.columns if alias in wanted]
        _check_width(len(passed) + len(layer.columns), dialect)
        lines = ([",".join(passed)] if passed else []) + [f"{sql} AS {alias}" for alias, sql in layer.columns.items()]
        below = f"FROM {layers[depth - 1].name if depth else f'{source} t'} {dialect.fence}".strip()
        blocks.append(f"{layer.name} AS ( -- {layer.purpose}\nSELECT\n " + ",\n ".join(lines) + f"\n{below})")
        if depth > 1:  # The first layer has nothing to pass on.
            wanted.update(_ALIAS.findall(" ".join(layer.columns.values())))
    return "WITH " + ",\n".join(reversed(blocks)) + f"\n{select}"


def _check_width(columns: int, dialect: Dialect) -> None:
    if columns > dialect.max_columns:
        raise PilzwaldError(
            f"This query needs {columns:,} columns in one SELECT, and {dialect.title} allows {dialect.max_columns:,}. "
            f"Keep fewer columns, leave out any reasons, "
            f"or train with fewer columns or with max_depth={dialect.max_nesting}."
        )
