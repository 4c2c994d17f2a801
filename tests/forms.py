"""One table, saved in each form as its users would have it."""

import csv
import json
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet

from pilzwald.model.features import Spelling
from pilzwald.model.file import to_json
from tests.tables import mixed_table, train_quickly


def customers():
    table, rng = mixed_table(300), np.random.default_rng(1)
    first = table["y"].to_numpy() == "a"
    zips = np.where(first ^ (rng.random(300) < 0.3), "01234", rng.choice(["1234", "80331"], 300))
    minutes = rng.integers(0, 3000, 300) + 1000 * first
    times = pa.array([datetime(2026, 1, 1) + timedelta(minutes=int(minute)) for minute in minutes])
    return table.append_column("zip", [zips]).append_column("at", times).append_column("id", [range(300)])


def train_on(data):
    """A model that uses every column."""
    model = train_quickly(data, drop="id", n_trees=4, max_nodes=30)
    assert len(model.features) == 7
    return model


def without_spelling(model):
    """The model's file, but for how the numbers and dates were written."""
    features = [own if own.kind.categorical else replace(own, spelling=Spelling()) for own in model.forest.features]
    return to_json(replace(model.forest, features=tuple(features)))


def in_words(row):
    return row | {"flag": {True: "Yes", False: "No", None: None}[row["flag"]]}


def workbook_of(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def saved(table, form, folder):
    path, rows = folder / f"customers.{form}", table.to_pylist()
    if form == "frame":
        return table.to_pandas()
    if form == "parquet":
        pyarrow.parquet.write_table(table, path)
    elif form == "xlsx":
        workbook_of(path, rows=[["Our customers"], [], table.column_names, *(list(row.values()) for row in rows)])
    elif form == "jsonl":
        filled = ({name: value for name, value in row.items() if value is not None} for row in rows[1:])
        path.write_text("".join(json.dumps(row, default=str) + "\n" for row in [rows[0], *filled]))
    else:
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([table.column_names, *(in_words(row).values() for row in rows)])
    return path
