"""One file, a folder or a glob, as one table."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from pilzwald.data.table import Source, Table
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Decimal, Spelling
from pilzwald.sources.files.content import Content
from pilzwald.sources.files.formats import Reader, open_reader
from pilzwald.sources.files.paths import find_files, split_sheet
from pilzwald.sources.frames import one_piece
from pilzwald.sources.spool import common_type, joined, overlaps, spooled, widened

MOST_OPEN = 16  # Files. A folder may hold more than a process may open.


class Files(Source):
    """Files are matched by column name, and a `key=value` folder gives a column."""

    def __init__(self, path: str | os.PathLike[str], spelling: Spelling, encoding: str | None = None) -> None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, TypeError, ValueError):
            raise PilzwaldError(f'There is no encoding "{encoding}". Some are utf-8, cp1250 and shift_jis.') from None
        given, sheet = split_sheet(os.fspath(path))
        found = find_files(given)
        self.paths, folders = list(found), list(found.values())
        self._contents = [Content(file, encoding) for file in found]
        self._readers = readers = [open_reader(content, sheet, spelling.decimal) for content in self._contents]
        self.origin = readers[0].origin if len(readers) == 1 else os.fspath(path)
        _check_alike(readers, folders)
        self.typed = readers[0].schema is not None
        self.spelling = replace(spelling, decimal=spelling.decimal or _common_mark(readers))
        keys = [key for key in folders[0] if key not in readers[0].names]
        self._folders = {key: _folder_column([values[key] for values in folders], self.typed) for key in keys}
        self.names = readers[0].names + keys
        self.n_rows = sum(reader.n_rows or 0 for reader in readers) if self.typed else None
        types = _common_types(readers) | {key: values.type for key, values in self._folders.items()}
        self._types = {name: type_ or pa.string() for name, type_ in types.items()}
        points = all(reader.points for reader in readers) and spelling.decimal != ","
        mixed = frozenset(name for name, type_ in types.items() if type_ is None)
        self._empty = Table(
            self.origin, self.names, 0, self._fetch, self.typed, spelling=self.spelling, points=points, mixed=mixed
        )

    @property
    def plain_parquet(self) -> bool:
        """Whether DuckDB's `read_parquet` of the paths gives just these columns."""
        schema = self._readers[0].schema
        return (
            schema is not None
            and schema.names == self.names
            and len({name.casefold() for name in self.names if name}) == len(self.names)
            and all(reader.schema == schema for reader in self._readers)
            and not any(content.piped for content in self._contents)
            and not any(glob.has_magic(str(path)) or "=" in str(path) for path in self.paths)
        )

    def batches(self, names: Iterable[str] | None = None) -> Iterator[Table]:
        """All rows in order, in at least one batch. A batch's `origin` and `first_row` are those in its own file."""
        wanted = self.names if names is None else list(dict.fromkeys(map(self.own_name, names)))
        empty = True
        for origin, first_row, rows in self._pieces(wanted):
            empty = False
            yield self._batch(origin, first_row, rows, wanted)
        if empty:
            yield replace(self._empty, parent=self)

    def table(self) -> Table:
        """All rows, of which `fetch` reads only what is asked for."""
        return self._table

    @cached_property
    def _table(self) -> Table:
        if self.n_rows is not None:
            files = tuple((reader.origin, reader.n_rows or 0) for reader in self._readers)
            return replace(self._empty, n_rows=self.n_rows, files=files)
        lengths: Counter[str] = Counter()

        def counted() -> Iterator[pa.Table]:
            for origin, _, rows in self._pieces(self.names):
                lengths[origin] += len(rows)
                yield rows

        table = spooled(counted(), self.origin, typed=False, spelling=self.spelling)
        return replace(table, files=tuple(lengths.items()), points=self._empty.points) if table.n_rows else self._empty

    def _fetch(self, position: int, start: int, stop: int) -> pa.Array:
        name, keep_open = self.names[position], len(self._readers) <= MOST_OPEN
        pieces: list[pa.Array] = []
        for number, low, high in overlaps((reader.n_rows or 0 for reader in self._readers), start, stop):
            if name in self._folders:
                pieces.append(pa.repeat(self._folders[name][number], high - low))
            else:
                pieces += self._readers[number].column(name, low, high, keep_open)  # type: ignore[attr-defined]
        return joined(pieces, self._types.get(name, pa.string()))

    def _pieces(self, names: Sequence[str]) -> Iterator[tuple[str, int, pa.Table]]:
        """The file, the first row and the rows. With no column asked for, one is read to count them."""
        names = names or self.names[:1]
        own = [name for name in names if name not in self._folders] or self.names[:1]
        for number, reader in enumerate(self._readers):
            first_row = 0
            for rows in reader.batches(own):
                places = {name: place for place, name in enumerate(rows.column_names)}
                columns = [
                    pa.repeat(self._folders[name][number], len(rows))
                    if name in self._folders
                    else self._as_common(rows.column(places[name]), name)
                    for name in names
                ]
                yield reader.origin, first_row, pa.Table.from_arrays(columns, list(names))
                first_row += len(rows)

    def _as_common(self, values: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        type_ = self._types.get(name, values.type)
        return values if values.type == type_ else widened(values, type_)

    def _batch(self, origin: str, first_row: int, rows: pa.Table, names: list[str]) -> Table:
        def fetch(position: int, start: int, stop: int) -> pa.Array:
            return one_piece(rows.column(position).slice(start - first_row, stop - start))

        return replace(
            self._empty, origin=origin, names=names, n_rows=len(rows), fetch=fetch, first_row=first_row, parent=self
        )


def _check_alike(readers: list[Reader], folders: list[dict[str, str | None]]) -> None:
    first, expected = readers[0], Counter(readers[0].names) | Counter(folders[0].keys())
    for reader, values in zip(readers[1:], folders[1:], strict=True):
        if (reader.schema is None) != (first.schema is None):
            raise PilzwaldError(
                f"Only one of {first.origin} and {reader.origin} is Parquet. Choose one sort, as with *.parquet."
            )
        found = Counter(reader.names) | Counter(values.keys())
        own, other = Counter(reader.names), Counter(first.names)
        for extra, has, lacks in (
            (expected - found or other - own, first, reader),
            (found - expected or own - other, reader, first),
        ):
            if extra:
                raise PilzwaldError(
                    f'{has.origin} has a column "{next(iter(extra))}" that {lacks.origin} lacks. '
                    "Files that are read together must have the same columns."
                )


def _common_types(readers: list[Reader]) -> dict[str, pa.DataType | None]:
    """None where the types differ, as numbers and text do. Such a column is read as it would be in a CSV file."""
    origins: dict[str, dict[pa.DataType, str]] = {}
    for reader in readers:
        for field in {field.name: field for field in reader.schema or ()}.values():
            origins.setdefault(field.name, {}).setdefault(field.type, reader.origin)
    types = {name: common_type(found) for name, found in origins.items()}
    for name, type_ in types.items():
        if type_ is None and any(map(pa.types.is_nested, origins[name])):
            places = " and ".join(f"{own} in {origin}" for own, origin in origins[name].items())
            raise PilzwaldError(f'Column "{name}" holds {places}. Save the files with one type.')
    return types


def _common_mark(readers: list[Reader]) -> Decimal | None:
    origins = {reader.decimal: reader.origin for reader in readers if reader.decimal}
    if len(origins) > 1:
        raise PilzwaldError(
            f"{origins['.']} has decimal points and {origins[',']} decimal commas. Save the files alike."
        )
    return next(iter(origins), None)


def _folder_column(values: list[str | None], typed: bool) -> pa.Array:
    """One value for each file. Beside Parquet, whole numbers are numbers, as in the frame that was saved."""
    text = pa.array(values, pa.string())
    numbers = typed and all(value is None or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values)
    return text.cast(pa.int64()) if numbers else text
