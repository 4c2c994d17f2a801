"""Tables that are already in memory: pandas, polars, Arrow and NumPy."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from pilzwald.data.table import Column, Labelled, Table
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Spelling

_FEW_ROWS = 8
_WIDER = {pa.string_view().id: pa.large_string(), pa.float16().id: pa.float32()}


def frame_table(frame: Any, spelling: Spelling) -> Table:
    if _is_pandas(frame, "DataFrame"):
        return _pandas_table(frame, spelling)
    if isinstance(frame, Mapping):
        columns = {str(name): to_arrow(values) for name, values in frame.items()}
        if len({len(values) for values in columns.values()}) > 1:
            raise PilzwaldError("The columns differ in length.")
        frame = pa.table(columns)
    if hasattr(frame, "__arrow_c_stream__") and not _is_pandas(frame, "Series"):
        try:
            return arrow_table(pa.table(frame), "the table", spelling)
        except pa.ArrowException as error:
            raise PilzwaldError(f"Cannot read the table with Arrow ({error}). Cast or drop that column.") from None
    array = frame if isinstance(frame, np.ndarray) else np.array(frame, dtype=object)
    if array.ndim != 2:
        raise PilzwaldError(
            f"Cannot read a {type(frame).__name__} of {array.ndim} dimensions as a table. "
            "Pass a path, a data frame, an Arrow table, or an array of rows and columns."
        )
    names = [f"x{position}" for position in range(array.shape[1])]

    def fetch(position: int, start: int, stop: int) -> pa.Array:
        return to_arrow(array[start:stop, position])

    return Table("the array", names, len(array), fetch, named=False, spelling=spelling)


def arrow_table(table: pa.Table, origin: str, spelling: Spelling, typed: bool = True) -> Table:
    def fetch(position: int, start: int, stop: int) -> pa.Array:
        return one_piece(table.column(position).slice(start, stop - start))

    return Table(origin, table.column_names, table.num_rows, fetch, typed, spelling=spelling)


def labelled_rows(table: Table, target: Any, weight: Any) -> Labelled:
    """The labels and the weights are each a column's name, or values of their own."""
    weights = None if weight is None else _side_column(table, weight, "weight")
    return Labelled(table, _side_column(table, target, "target"), weights)


def _side_column(table: Table, given: Any, name: str) -> Column:
    if isinstance(given, str):
        return table.column(table.own_name(given))
    values = to_arrow(given)
    if len(values) != table.n_rows:
        raise PilzwaldError(f"The {name} has {len(values):,} values, but {table.origin} has {table.n_rows:,} rows.")
    own_name = getattr(given, "name", None)
    name = own_name if isinstance(own_name, str) and own_name else name
    return arrow_table(pa.table({name: values}), "the input", table.spelling).column(name)


def to_arrow(values: Any) -> pa.Array:
    if isinstance(values, np.ndarray):
        if values.ndim == 1 and values.dtype.char in "dfbhilqBHILQ?":
            native = values if values.dtype.isnative else values.astype(values.dtype.newbyteorder())
            return pa.array(native)  # NaN is missing as it is, and looking for it takes time.
    elif _is_pandas(values, "Categorical"):
        return _from_categorical(values)
    elif isinstance(values, pa.Array | pa.ChunkedArray):
        return one_piece(values)
    elif hasattr(type(values), "to_arrow"):
        return one_piece(values.to_arrow())
    elif hasattr(type(values), "to_dense"):  # A sparse column of pandas.
        return to_arrow(values.to_dense())
    if not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise PilzwaldError(f"Expected one value for each row, as in a list, but got a {type(values).__name__}.")
    try:
        return one_piece(pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError):
        # Objects of several types: text is the one thing that they can all be.
        return pa.array([None if _is_missing(value) else str(value) for value in values], pa.string())


def _from_categorical(values: Any) -> pa.Array:
    codes, names = values.codes, to_arrow(values.categories.array)
    if isinstance(names, pa.ExtensionArray):  # Intervals, as `pandas.cut` makes them, and periods.
        names = pa.array([str(name) for name in values.categories])
    missing = codes < 0
    places = pa.array(codes, mask=missing if np.count_nonzero(missing) else None)
    return pa.DictionaryArray.from_arrays(places, names, safe=False)


def _is_missing(value: Any) -> bool:
    return value is None or (str(value) in ("nan", "<NA>", "NaT") and not isinstance(value, str))


def one_piece(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """In one piece, and of a type that Arrow's functions all take."""
    if wider := _WIDER.get(values.type.id):
        values = values.cast(wider)
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if isinstance(values, pa.DictionaryArray) and values.type.value_type.id in _WIDER:
        return pa.DictionaryArray.from_arrays(values.indices, one_piece(values.dictionary))
    return values


def _is_pandas(value: Any, class_name: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, class_name))


def _pandas_table(frame: Any, spelling: Spelling) -> Table:
    labels = frame.columns.tolist()
    named = labels != list(range(len(labels)))
    names = [str(label) if named else f"x{label}" for label in labels]

    unique, n_rows = frame.columns.is_unique, len(frame)
    # pandas builds a Series for each column, which is most of the time for one row. Numbers come sooner all at once.
    types = frame.dtypes.tolist() if n_rows <= _FEW_ROWS else []
    numbers = {place: own for place, own in enumerate(types) if isinstance(own, np.dtype) and own.kind in "fiub"}
    cells = frame.to_numpy(object) if 3 * len(numbers) > 2 * len(names) else None

    def fetch(position: int, start: int, stop: int) -> pa.Array:
        if cells is not None and position in numbers:
            return to_arrow(cells[start:stop, position].astype(numbers[position]))
        column = frame[labels[position]] if unique else frame.iloc[:, position]
        values = column.values if isinstance(column.dtype, np.dtype) else column.array
        return to_arrow(values if stop - start == n_rows else values[start:stop])

    return Table("the data frame", names, n_rows, fetch, named=named, spelling=spelling)
