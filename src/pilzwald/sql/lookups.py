"""Reading one entry of a table of whole numbers."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pilzwald.arrays import Array
from pilzwald.sql.dialect import Dialect

CHARACTERS = range(ord("("), ord("~") + 1)
LEAST_SPELT = 32  # Cells. A shorter table would not pay for the longer expression.

digits = lru_cache(maxsize=4096)(str)  # Hundreds of thousands of cells share a few values.


def lookup(values: list[int], index: str, dialect: Dialect) -> str:
    """`values[index]`"""
    spelt = dialect.spells_tables and len(values) >= LEAST_SPELT and max(values) - min(values) < len(CHARACTERS)
    if spelt and dialect.character_code:
        shift = min(values) - CHARACTERS.start
        text = dialect.string("".join(chr(value - shift) for value in values))
        return f"({dialect.character_code.format(text=text, index=index)}{shift:+})"
    texts = list(map(digits, values))
    if "{padded}" in dialect.lookup:
        width = max(map(len, texts))
        return dialect.lookup.format(padded="".join([text.rjust(width) for text in texts]), width=width, index=index)
    return dialect.lookup.format(values=",".join(texts), last=len(values) - 1, index=index)


def bit_lookup(values: list[int], index: str, dialect: Dialect) -> str:
    """Likewise, but a few zeros and ones become the bits of one number."""
    if len(values) > dialect.mask_bits or max(values) > 1:
        return lookup(values, index, dialect)
    return dialect.bits.format(mask(values), index, 1)


def mask(bits: Sequence[int]) -> int:
    return sum(bit << place for place, bit in enumerate(bits))


def grid_lookup(values: list[int], shape: Sequence[int], indices: Sequence[str]) -> str:
    """`values.reshape(shape)[indices]`, as a PostgreSQL array."""
    rows = list(map(digits, values))
    for size in reversed(shape):
        rows = ["{" + ",".join(row) + "}" for row in zip(*[iter(rows)] * size, strict=True)]
    bounds = "".join(f"[0:{size - 1}]" for size in shape)
    return f"('{bounds}={rows[0]}'::int[])[{']['.join(indices)}]"


def strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def shortest_offset(points: Array) -> int:
    """What to take from every cell, and give to the intercept, to leave the fewest digits and minus signs."""
    ordered = np.sort(points, axis=None)
    offsets = ordered[:: -(-len(ordered) // 32)]
    # For each offset, the cells that would lie below -9, 0, 10 and 100. Each of these steps changes the length by one.
    below = ordered.searchsorted(offsets[:, None] + _STEPS)
    return int(offsets[(below @ _LONGER).argmin()])


_STEPS, _LONGER = np.array([-9, 0, 10, 100]), np.array([1, 1, -1, -1])
