"""The table in rows of text, without what people and spreadsheets put around it."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.arrays import Array
from pilzwald.data.amounts import parse_numbers
from pilzwald.data.layout import TOTAL, Rows, find_header, is_units, looks_like_data
from pilzwald.data.table import check_width
from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.model.features import Decimal

MOST_NOTES = 6
_TOTALS = pa.array([case(word) for word in ("total", "subtotal", "sum", "summe") for case in (str.title, str.upper)])


class Uncluttered:
    """Only a file that has clutter needs more than one pass."""

    schema = n_rows = None
    decimal: Decimal | None
    points = True

    def __init__(self, head: Rows, origin: str) -> None:
        self.origin, self._told = origin, set[str]()
        if (place := find_header(head)) is None:
            raise PilzwaldError(f"{origin} is empty.")
        self.header, body = list(head[place]), head[place + 1 :]
        self.first_row = place + 1
        check_width(len(self.header), origin)
        if body and is_units(body[0], body[1:]):
            self.first_row += 1
            self._tell(f"Skipped the row of dashes or units under the header of {origin}: {_shown(body[0])}.")
        elif looks_like_data(self.header, body):
            self._tell(f"{origin} seems to have no header, so this row gave the names: {_shown(self.header)}. Add one.")

    def _tables(self) -> Iterator[pa.Table]:
        """A pass over the rows from `first_row` on."""
        raise NotImplementedError

    @cached_property
    def _kept(self) -> list[int]:
        unused = {place for place, name in enumerate(self.header) if not name.strip()}
        for rows in self._tables() if unused else ():
            if not (unused := {place for place in unused if rows.column(place).null_count == len(rows)}):
                break
        return [place for place in range(len(self.header)) if place not in unused]

    @cached_property
    def names(self) -> list[str]:
        return [self.header[place].strip() or f"column{place}" for place in self._kept]

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        for rows, following in pairwise(chain(self._without_empty_rows(), [None])):
            table = self._without_totals(rows) if following is None else rows
            self._tell_of_subtotals(table)
            yield table.rename_columns(self.names)  # type: ignore[union-attr]

    def _raw(self) -> Iterator[pa.Table]:
        return (self._without_headers(rows.select(self._kept)) for rows in self._tables())

    def _without_headers(self, rows: pa.Table) -> pa.Table:
        """Files that were joined have one each."""
        again = pa.scalar(True)
        for number, place in enumerate(self._kept):
            if self.header[place].strip():
                same = pc.equal(rows.column(number), self.header[place])
                same = same if place else pc.or_(same, pc.equal(rows.column(number), "\ufeff" + self.header[place]))
                again = pc.and_(again, same).fill_null(False)
                if len(self._kept) < 2 or not pc.any(again).as_py():
                    return rows
        self._tell(f"Skipped the rows of {self.origin} that repeat its header.")
        return rows.filter(pc.invert(again))

    def _without_empty_rows(self) -> Iterator[pa.Table]:
        skipped = 0
        for rows in self._raw():
            filled = _filled(rows)
            if len(filled) < len(rows) and self._empty_rows_are_data:
                filled = rows
            shifted = len(filled) and (skipped or (filled is not rows and not filled.equals(rows[: len(filled)])))
            skipped += len(rows) - len(filled)
            if shifted:  # Those at the end shift no other row.
                self._tell(f"Skipped the empty rows of {self.origin}.")
            if len(filled):
                yield filled

    @cached_property
    def _empty_rows_are_data(self) -> bool:
        """A row of bare separators is data only where every column has gaps in other rows too."""
        if len(self.names) == 1:
            return True
        full = set(range(len(self.names)))
        for rows in map(_filled, self._raw()):
            full = {place for place in full if not rows.column(place).null_count}
            if not full:
                return True
        return False

    def _tell_of_subtotals(self, rows: pa.Table) -> None:
        """They stay, since they may be data."""
        if any(column.null_count for column in rows.columns[1:]):
            named = rows.filter(pc.is_in(rows.column(0), _TOTALS))
            if any(column.null_count == len(named) > 0 for column in named.columns):
                first = named.column(0)[0]
                self._tell(f'Some rows of {self.origin} start with "{first}". If they are sums, take them out.')

    def _without_totals(self, given: pa.Table) -> pa.Table:
        """Notes below that row go with it. Each has one cell."""
        tail, n_notes = list(zip(*(column.to_pylist() for column in given[-MOST_NOTES:].columns), strict=True)), 0
        while n_notes + 1 < len(tail) and len(tail[0]) > 2 and not any(tail[-1 - n_notes][1:]):
            if TOTAL.fullmatch(tail[-1 - n_notes][0] or ""):
                break
            n_notes += 1
        last, cells = given[: len(given) - n_notes], tail[-1 - n_notes]
        place = next((place for place, cell in enumerate(cells) if cell and TOTAL.fullmatch(cell)), None)
        if n_notes and ":" in tail[-1][0] and place is None:
            self._tell(f"The last row of {self.origin} looks like a note: {_shown(tail[-1][:1])}. If so, take it out.")
        if place is None and not cells[0] and not n_notes and self._holds_only_sums(last[-1:]):
            self._tell(f"Skipped the last row of {self.origin}, which has no name, as a row of totals.")
            return last[:-1]
        if place is None or (place and any(any(map(str.isalpha, cell or "")) for cell in cells[:place])):
            return given
        first, n_rows, n_alike, sums = cells[place], 0, 0, np.zeros(len(cells))
        for rows in self._raw():
            n_rows, n_alike = n_rows + len(rows), n_alike + len(rows.filter(pc.equal(rows.column(place), first)))
            sums += self._sums(rows)
        own = self._sums(last[-1:])
        adds_up = np.any(np.isclose(sums, 2 * own, rtol=1e-4) & (own != 0))
        if n_rows < 3 or n_alike > 1 or not (adds_up or None in cells):
            return given
        notes = ", and the notes below it" * bool(n_notes)
        self._tell(f'Skipped the last row of {self.origin}, "{first}", as a row of totals{notes}.')
        return last[:-1]

    def _holds_only_sums(self, row: pa.Table) -> bool:
        own, is_filled = self._sums(row), np.array([not column.null_count for column in row.columns])
        if not is_filled.any() or (np.abs(own[is_filled]) < 100).any():  # A small number may be a sum by chance.
            return False
        parts = [(len(rows), self._sums(rows)) for rows in self._raw()]
        sums = np.sum([sums for _, sums in parts], axis=0)
        return sum(n_rows for n_rows, _ in parts) >= 10 and np.allclose(sums[is_filled], 2 * own[is_filled], rtol=1e-6)

    def _sums(self, rows: pa.Table) -> Array:
        numbers = (parse_numbers(column.combine_chunks(), self.decimal or ".") for column in rows.columns)
        return np.array([pc.sum(column, min_count=0).as_py() for column in numbers])

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            warnings.warn(message, PilzwaldWarning, stacklevel=2)


def _shown(row: Sequence[str]) -> str:
    return repr(", ".join(row)[:60])


def _filled(rows: pa.Table) -> pa.Table:
    if not all(column.null_count for column in rows.columns):
        return rows
    return rows.filter(reduce(pc.or_, (column.is_valid() for column in rows.columns)))
