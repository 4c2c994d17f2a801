"""In a workbook or in JSON each cell has a type of its own. As text, they are read just as those of a CSV file."""

import datetime
import json
import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from pilzwald.data.parsing import decimal_mark
from pilzwald.model.schema import Decimal

Rows = Sequence[Sequence[Any]]


def text_table(rows: Rows, width: int, decimal: Decimal | None) -> pa.Table:
    """Numbers are written with the decimal mark that the table will be read by."""
    columns = list(zip_longest(*rows))
    columns += [(None,) * len(rows)] * (width - len(columns))
    texts = [pa.array([cell_text(cell, decimal) for cell in column], pa.string()) for column in columns]
    return pa.Table.from_arrays(texts, [str(place) for place in range(len(texts))])


def mark_of_text_cells(rows: Rows) -> Decimal | None:
    texts = [[cell if isinstance(cell, str) else None for cell in row] for row in rows]
    return decimal_mark(text_table(texts, 0, None), ",")


def cell_text(cell: Any, decimal: Decimal | None = None) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return None if math.isnan(cell) else str(cell).replace(".", decimal or ".")
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, datetime.datetime):  # A workbook keeps a date as its midnight.
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)
