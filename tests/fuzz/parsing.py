"""Fuzz the reading of text as numbers, dates, flags, labels and weights: python -m tests.fuzz.run parsing"""

import contextlib
import json
import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from pilzwald import PilzwaldError
from pilzwald.data.amounts import decimal_mark
from pilzwald.data.gaps import MISSING_WORDS
from pilzwald.data.kinds import infer_kind
from pilzwald.data.labels import read_labels, read_weights
from pilzwald.data.table import Table
from pilzwald.data.values import read_categories, read_ordered
from pilzwald.model.features import Kind, Spelling

NUMBERS = ["0", "1", "-7", "01234", "1.5", "1,5", "1.234", "1,234.5", "1 234,5", "1e308", "−3", "inf", "9" * 19]
NUMBERS += ["$1,234.56", "(12,50 €)", "13.5%", "12.50-", "5 kg", "14:30", "7 CR", "1e3%"]
DATES = [
    "Mar-21",
    "2021-Q1",
    "31JAN2026:10:20:30",
    "2021-W05",
    "2026-03-04",
    "03/04/2026",
    "31.12.9999",
    "4 Mar 26",
    "March 4, 2026",
    "0001-01-01",
    "2026/3/4 1:05 PM",
]
DATES += ["2026-03-04T10:20:30.123+09:00", "2026-03-04 23:59:59", "13/04/2026 10:20 +0530", "2026-03-04T10:20Z"]
WORDS = ["yes", "No", "TRUE", "false", "t", "F", "abc", *MISSING_WORDS]
PIECES = [
    *"0123456789.,-+eE:/ TZ'\t\n\0",
    *"−$%()",
    "\u00a0",
    "٣",
    "²",
    "İ",
    "ſ",
    "K",
    "99",
    "000",
    "e999",
    "0x",
    "_",
    "nan",
]
FILLERS = [[], [], [str(number) for number in range(300)], [f"2026-01-{day:02}" for day in range(1, 29)]]
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII)


def some_text(data, examples):
    text = data.PickValueInList(examples)
    for _ in range(data.ConsumeIntInRange(0, 3)):
        place = data.ConsumeIntInRange(0, len(text))
        piece = data.PickValueInList(PIECES) if data.ConsumeIntInRange(0, 7) else data.ConsumeUnicodeNoSurrogates(3)
        text = text[:place] + piece + text[place + data.ConsumeIntInRange(0, 2) :]
    return text


def check_ordered(column, kind):
    """Where Python can read the text too, it is the judge."""
    values = read_ordered(column, kind)
    for text, value in list(zip(column.values.to_pylist(), values.tolist(), strict=True))[-5:]:
        missing = text is None or text.strip().lower() in MISSING_WORDS
        assert np.isnan(value) == missing or "nan" in text.lower(), (text, value)
        if kind.temporal and not missing:
            assert value.is_integer() and abs(value) < 2**53, (text, value)
        if kind is Kind.NUMBER and re.fullmatch(r"[-+]?\d+(e[-+]?\d+)?", text or "", re.ASCII):
            assert value == float(text), (text, value)
        if kind is Kind.ZONED and ISO.fullmatch(text or ""):
            with contextlib.suppress(ValueError):
                time = datetime.fromisoformat(text).replace(microsecond=0)
                assert value == time.replace(tzinfo=time.tzinfo or UTC).timestamp(), (text, value)


def check_kind(column, kind):
    if not kind.categorical:
        return check_ordered(column, kind)
    places, listed = read_categories(column, kind)
    assert len(places) == len(column.values) and 0 <= places.min() <= places.max() < len(listed)


def check_labels(column):
    labels, classes = read_labels(column)
    assert len(labels) == len(column.values) and labels.max() < len(classes)
    json.dumps(classes, allow_nan=False)  # They go into the model file.


def check_weights(column):
    weights = read_weights(column)
    assert np.isfinite(weights).all() and weights.min() >= 0 and weights.any()


def check(texts, typed, spelling, kind):
    """The only outcomes are a valid result and our own error."""
    values = pa.array(texts, pa.string())
    assert decimal_mark(pa.table({"x": values}), True) in (None, ".", ",")
    for use in (
        lambda column: check_kind(column, infer_kind(column)),
        lambda column: check_kind(column, kind),
        check_labels,
        check_weights,
    ):
        table = Table("rows", ["x"], len(values), lambda _, start, stop: values[start:stop], typed, spelling=spelling)
        with contextlib.suppress(PilzwaldError):
            use(table.column("x"))


def fuzz(data):
    examples = data.PickValueInList([NUMBERS, NUMBERS, DATES, WORDS, NUMBERS + DATES + WORDS])
    kind = data.PickValueInList([kind for kind in Kind if kind.temporal == (examples is DATES)] + list(Kind))
    spelling = Spelling(data.PickValueInList([None, ".", ","]), data.PickValueInList([None, "dmy", "mdy"]))
    typed, filler = data.ConsumeBool(), data.PickValueInList(FILLERS)
    texts = [some_text(data, examples) for _ in range(data.ConsumeIntInRange(1, 4))]
    check(filler + texts + [None] * data.ConsumeBool(), typed, spelling, kind)
