"""What to say when a statement is too large for an engine's default settings."""

import warnings

from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.sql.dialect import Dialect

_OPERATORS = "+-*/<>=["
# Pairs that are one operator, or whose minus is part of a number.
_PAIRS = ("<=", ">=", "<>", *(f"{before}-" for before in "(, =<>+*e"))
_APART = str.maketrans(dict.fromkeys(_OPERATORS + "],)", " ") | {"(": "( "})
_KEYWORD_NODES = {"WHEN": 0, "THEN": 0, "ELSE": 0, "END": 0, "(": 0, "AS": -1, "CASE": 2, "IS": 2, "IN": 2}
_SPARE_NODES = 500  # For the user's own query, and for what the count misses.


def syntax_nodes(sql: str) -> int:
    """About how many nodes ClickHouse parses one of our queries into.

    A list of literals is one node. A call or an operator is two: itself and the list of its arguments.
    """
    lines = sql.replace("\\\\", "").replace("\\'", "").replace('\\"', "").splitlines()
    for mark in "'\"":
        lines = ["0".join(line.split(mark)[::2]) for line in lines]
    text = " ".join(line.partition("--")[0] for line in lines)
    text = _without_lists(_without_lists(text, "[", "]", " 0"), "IN (", ")", "IN 0")
    operators = sum(map(text.count, _OPERATORS)) - sum(map(text.count, _PAIRS))
    return 2 * operators + sum(
        _KEYWORD_NODES.get(word, 1 + word.endswith("(")) for word in text.translate(_APART).split()
    )


def _without_lists(text: str, start: str, end: str, stand_in: str) -> str:
    first, *parts = text.split(start)
    split = (part.partition(end) for part in parts)
    return first + "".join(
        start + inside + mark + rest if inside.strip("0123456789.,-e ") else stand_in + rest
        for inside, mark, rest in split
    )


def check_view_size(sql: str, dialect: Dialect) -> None:
    if dialect.max_view_bytes and (size := len(sql.encode())) > dialect.max_view_bytes:
        raise PilzwaldError(
            f"This query has {size:,} bytes, and {dialect.title} takes {dialect.max_view_bytes:,} in a view. "
            f"Store its result as a table instead, or train a smaller model with max_rules or n_trees."
        )


def size_remedy(sql: str, dialect: Dialect) -> str:
    """A comment with the setting that lets the statement run, if it needs one."""
    size = len(sql.encode())
    if dialect.max_bytes and size > dialect.max_bytes:
        fault = f"This query has {size:,} bytes, and {dialect.title} takes {dialect.max_bytes:,}"
    elif (
        dialect.max_nodes
        and size > dialect.max_nodes
        and (nodes := syntax_nodes(sql) + _SPARE_NODES) > dialect.max_nodes
    ):
        fault = f"This query has about {nodes:,} syntax nodes, and {dialect.title} takes {dialect.max_nodes:,}"
    else:
        return ""
    if dialect.more_bytes is None:
        raise PilzwaldError(f"{fault}. Leave out any reasons, or train a smaller model with max_rules or n_trees.")
    statement = dialect.more_bytes.format(1 << (2 * size).bit_length())
    warnings.warn(f"{fault} by default. First run: {statement}", PilzwaldWarning, stacklevel=4)
    return f"-- First run: {statement}\n"
