"""In a workbook or in JSON each cell has a type of its own. As text, they are read just as those of a CSV file."""

import datetime
import json
import math
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from pilzwald.data.amounts import decimal_mark
from pilzwald.model.features import Decimal

Rows = Sequence[Sequence[Any]]


def text_table(rows: Rows, width: int, decimal: Decimal | None) -> pa.Table:
    """Numbers are written with the decimal mark that the table will be read by."""
    columns = list(zip_longest(*rows))
    columns += [(None,) * len(rows)] * (width - len(columns))
    texts = [pa.array([cell_text(cell, decimal) for cell in column], pa.string()) for column in columns]
    return pa.Table.from_arrays(texts, [str(place) for place in range(len(texts))])


def mark_of_text_cells(rows: Rows) -> Decimal | None:
    texts = [[cell if isinstance(cell, str) else None for cell in row] for row in rows]
    return decimal_mark(text_table(texts, 0, None), True)


def cell_text(cell: Any, decimal: Decimal | None = ".") -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        # While the mark is open, 1.234 would have two readings, and 1.2340 has one.
        text = str(cell).replace(".", decimal) if decimal else re.sub(r"\.\d{3}$", r"\g<0>0", str(cell))
        return None if math.isnan(cell) else text
    if isinstance(cell, datetime.timedelta):
        return "{}:{:02}:{:02}".format(*divmod((seconds := int(cell.total_seconds())) // 60, 60), seconds % 60)
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, datetime.datetime):  # A workbook keeps a date as its midnight.
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)
