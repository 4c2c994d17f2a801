"""A query as a chain of layers, each of which selects from the one before."""

import re
from dataclasses import dataclass, field

from pilzwald.errors import PilzwaldError
from pilzwald.sql.dialects import Dialect

GROUP = 16  # Engines nest a flat sum one level for each term, and run out of stack.
_ALIAS = re.compile(r"\b[a-z]\d+\b")


@dataclass
class Layer:
    """Aliases are a letter and a number. Only the first layer may hold the user's names or text."""

    name: str
    purpose: str
    columns: dict[str, str] = field(default_factory=dict)  # alias -> expression


def grouped_sum(terms: list[str], between: str = " + ") -> str:
    while len(terms) > GROUP:
        terms = [f"({between.join(terms[start : start + GROUP])})" for start in range(0, len(terms), GROUP)]
    return between.join(terms) or "0"


def render(layers: list[Layer], outputs: dict[str, str], source: str, dialect: Dialect) -> str:
    """One SELECT. Each layer passes on just the aliases that something above it reads."""
    layers = [layer for layer in layers if layer.columns]
    wanted = set(_ALIAS.findall(" ".join(outputs.values())))
    blocks: list[str] = []
    for depth in reversed(range(len(layers))):
        layer = layers[depth]
        passed = [alias for below in layers[:depth] for alias in below.columns if alias in wanted]
        if len(passed) + len(layer.columns) > dialect.max_columns:
            raise PilzwaldError(
                f"This model needs {len(passed) + len(layer.columns):,} columns in one SELECT, and the engine allows "
                f"{dialect.max_columns:,}. Train a smaller one, with a lower n_trees or max_nodes."
            )
        lines = ([", ".join(passed)] if passed else []) + [f"{sql} AS {alias}" for alias, sql in layer.columns.items()]
        below = f"FROM {layers[depth - 1].name if depth else source} {dialect.fence}".strip()
        blocks.append(f"{layer.name} AS (  -- {layer.purpose}\n SELECT\n  " + ",\n  ".join(lines) + f"\n {below}\n)")
        wanted.update(_ALIAS.findall(" ".join(layer.columns.values())))
    final = ",\n  ".join(f"{sql} AS {dialect.name(name)}" for name, sql in outputs.items())
    return "WITH " + ",\n".join(reversed(blocks)) + f"\nSELECT\n  {final}\nFROM {layers[-1].name}"
