"""One sheet of an Excel workbook."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

import openpyxl
import pyarrow as pa

from pilzwald.data.layout import HEAD_ROWS
from pilzwald.errors import PilzwaldError, PilzwaldWarning, closest
from pilzwald.model.features import Decimal, Spelling
from pilzwald.sources.files.cells import cell_text, mark_of_text_cells, text_table
from pilzwald.sources.files.clutter import Uncluttered
from pilzwald.sources.files.content import Content
from pilzwald.sources.spool import spooled
from pilzwald.threads import spans

BATCH_CELLS = 200_000
_PADDED = re.compile("00+")


class Workbook(Uncluttered):
    def __init__(self, content: Content, sheet: str | None, decimal: Decimal | None) -> None:
        self.origin = content.origin if sheet is None else f"{content.origin}#{sheet}"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and the like that it would not save.
            rows = _rows(content, sheet)
            head = list(islice(rows, HEAD_ROWS))
            super().__init__([[cell_text(cell) or "" for cell in row] for row in head], self.origin)
            body = head[self.first_row :]
            self.header += [""] * (max(map(len, body), default=0) - len(self.header))
            self.decimal = decimal or mark_of_text_cells(body)
            # A sheet is slow to parse, so that is done once.
            tables = self._parse(chain(body, rows), len(self.header))
            self._table = spooled(tables, self.origin, typed=False, spelling=Spelling())

    def _parse(self, rows: Iterator[list[Any]], width: int) -> Iterator[pa.Table]:
        while batch := list(islice(rows, BATCH_CELLS // width)):
            if len(widest := max(batch, key=len)) > width:
                raise PilzwaldError(
                    f"{self.origin} has {cell_text(widest[-1])!r:.60} to the right of its columns. "
                    "Remove it, or give its column a name."
                )
            yield text_table(batch, width, self.decimal)

    def _tables(self) -> Iterator[pa.Table]:
        names = self._table.names
        for start, stop in spans(self._table.n_rows, BATCH_CELLS // max(1, len(names))):
            yield pa.table({name: self._table.fetch(place, start, stop) for place, name in enumerate(names)})


def _rows(content: Content, sheet: str | None) -> Iterator[list[Any]]:
    """Without the empty cells at the end of a row, and the empty rows at the end of the sheet."""
    empty = 0
    try:
        with closing(_load(content, results=True)) as book:
            chosen, blank = _choose(book.worksheets, sheet, content.origin), set[str]()
            for cells in chosen.iter_rows():
                blank.update(cell.coordinate for cell in cells if _may_lack_result(cell))
                row = [_value(cell) for cell in cells]
                while row and row[-1] is None:
                    row.pop()
                if row:
                    yield from [[]] * empty + [row]
                empty = 0 if row else empty + 1
        if blank:
            with closing(_load(content, results=False)) as book:
                for cell in chain.from_iterable(book[chosen.title].iter_rows(max_row=HEAD_ROWS)):
                    if cell.data_type == "f" and cell.coordinate in blank:
                        raise PilzwaldError(
                            f"The formula in {cell.coordinate} of {content.origin} has no stored result. "
                            "Open the workbook in a spreadsheet program, and save it."
                        )
    except (PilzwaldError, PilzwaldWarning, MemoryError):
        raise
    except Exception as error:  # Whatever zip, XML or openpyxl make of a damaged file.
        raise PilzwaldError(
            f"Cannot read {content.origin} as an Excel workbook ({str(error)[:100]}). Save it as .xlsx or CSV."
        ) from None


def _load(content: Content, results: bool) -> Any:
    return openpyxl.load_workbook(content.seekable(), read_only=True, data_only=results, keep_links=False)


def _may_lack_result(cell: Any) -> bool:
    """A program that writes formulas does not compute them, and such a cell reads like an empty one."""
    return cell.value is None and cell.data_type == "n" and getattr(cell, "row", HEAD_ROWS) < HEAD_ROWS


def _choose(sheets: list[Any], name: str | None, origin: str) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
    if name is not None:
        if named := [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]:
            return named[0]
        raise PilzwaldError(f'{origin} has no sheet "{name}". {closest(name, (sheet.title for sheet in sheets))}')
    filled = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _has_table(sheet)] or sheets[:1]
    if len(filled) > 1:
        titles = ", ".join(f'"{sheet.title}"' for sheet in filled)
        warnings.warn(
            f'Read the first of the sheets {titles}. To choose, write "{origin}#{filled[1].title}".',
            PilzwaldWarning,
            stacklevel=2,
        )
    return filled[0]


def _has_table(sheet: Any) -> bool:
    """A cover sheet has a few lines of text, one below the other."""
    return any(len(row) - row.count(None) > 1 for row in islice(sheet.values, HEAD_ROWS))


def _value(cell: Any) -> Any:
    """A code such as 01234 is often a number whose format supplies the zeros."""
    value = cell.value
    if type(value) is int and value >= 0 and _PADDED.fullmatch(cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return None if value == "" else value
