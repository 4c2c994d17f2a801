"""The table in rows of text, without what people and spreadsheets put around it."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import chain, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from pilzwald.data.table import check_width
from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.model.schema import Decimal

HEAD_ROWS = 100
_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum|summe|gesamt):?\s*")
_UNDERLINE = re.compile(r"[-=+:| ]*(--|==)[-=+:| ]*")


def find_header(rows: Sequence[Sequence[str]], origin: str) -> tuple[int, int]:
    """The header's place among the first rows, and that of the first row after it and its underline."""
    filled = [place for place, row in enumerate(rows) if "".join(row).strip()]
    if not filled:
        raise PilzwaldError(f"{origin} is empty.")
    # A title fills fewer fields than the rows do. The first always counts: pandas leaves the name of its index empty.
    counts = [1 + sum(bool(field.strip()) for field in rows[place][1:]) for place in filled]
    usual = sorted(counts)[len(counts) // 2]
    header = next(place for place, count in zip(filled, counts, strict=True) if 2 * count > usual)
    # Notes such as "Date;2026-01-31" may be nearly as wide, but an empty row parts them from a full row of names.
    full = next(place for place, count in zip(filled, counts, strict=True) if count >= usual)
    if full > header and full - 1 not in filled and all(re.search(r"[^\W\d]|^\s*$", name) for name in rows[full]):
        header = full
    if header + 1 < len(rows) and _UNDERLINE.fullmatch(" ".join(rows[header + 1])):
        warnings.warn(f"Skipped the row of dashes under the header of {origin}.", PilzwaldWarning, stacklevel=2)
        return header, header + 2
    return header, header + 1


class Uncluttered:
    """`raw` starts a pass over the rows below the header. Only a file that has clutter needs more than one."""

    schema = n_rows = None
    decimal: Decimal | None

    def __init__(self, header: Sequence[str], raw: Callable[[], Iterator[pa.Table]], origin: str) -> None:
        check_width(len(header), origin)
        self._all_columns, self.origin = raw, origin
        self._told: set[str] = set()
        names = [name.strip() for name in header]
        unused = {place for place, name in enumerate(names) if not name}
        for rows in raw() if unused else ():
            if not (unused := {place for place in unused if rows.column(place).null_count == len(rows)}):
                break
        self._kept = [place for place in range(len(names)) if place not in unused]
        self.names = [names[place] or f"column{place}" for place in self._kept]

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        for rows, following in pairwise(chain(self._without_empty_rows(), [None])):
            table = self._without_totals(rows) if following is None else rows
            yield table.rename_columns(self.names)  # type: ignore[union-attr]

    def _raw(self) -> Iterator[pa.Table]:
        return (rows.select(self._kept) for rows in self._all_columns())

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

    def _without_totals(self, last: pa.Table) -> pa.Table:
        first, *rest = (column[-1].as_py() for column in last.columns)
        if not _TOTAL.fullmatch(first or "") or None not in rest:
            return last
        counts = [(len(rows), len(rows.filter(pc.equal(rows.column(0), first)))) for rows in self._raw()]
        n_rows, n_alike = map(sum, zip(*counts, strict=True))
        if n_rows < 3 or n_alike > 1:
            return last
        self._tell(f'Skipped the last row of {self.origin}, "{first}", as a row of totals.')
        return last[:-1]

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            warnings.warn(message, PilzwaldWarning, stacklevel=2)


def _filled(rows: pa.Table) -> pa.Table:
    if not all(column.null_count for column in rows.columns):
        return rows
    return rows.filter(reduce(pc.or_, (column.is_valid() for column in rows.columns)))
