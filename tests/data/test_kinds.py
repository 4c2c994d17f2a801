from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pilzwald import PilzwaldError, PilzwaldWarning
from pilzwald.data.kinds import infer_kind
from pilzwald.model.features import Spelling
from pilzwald.sources.frames import arrow_table
from tests.tables import column_of, train_quickly

NUMBERS = [str(number) for number in range(100)]


def kind_in_file(words):
    return infer_kind(arrow_table(pa.table({"x": words}), "a.csv", Spelling(), typed=False).column("x"))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, None], "number"),
        ([Decimal("1.5")], "number"),
        (np.array([1.5], np.float16), "number"),
        ([True, None], "flag"),
        ([date(2026, 1, 1)], "date"),
        ([datetime(2026, 1, 1)], "timestamp"),
        ([datetime(2026, 1, 1, tzinfo=UTC)], "zoned"),
        (pd.cut([1, 5, 9], 2), "text"),
        ([1, "a", None], "text"),
        ([time(14, 30)], "number"),
        ([uuid4()], "text"),
        ([2**62 + 1, 2**62 + 2], "text"),
        ([2**62 + 10**6 * n + 1 for n in range(100)], "number"),
        ([[1], [2]], None),
    ],
)
def test_a_typed_column_has_the_kind_of_its_type(values, kind):
    assert infer_kind(column_of(values)) == kind


@pytest.mark.parametrize(
    ("words", "in_a_file", "in_a_frame"),
    [
        (["red", "green"], "text", "text"),
        (["Yes", "no", None], "flag", "flag"),
        (["yes", "no", "NA"], "flag", "text"),
        (["yes", "no", "yes", "no", "maybe"], "text", "text"),
        (["1", "2"], "number", "text"),
        (NUMBERS, "number", "text"),
        (["NA", " ", "1", "-2", "1.6"], "number", "number"),
        ([*NUMBERS, "1.6"], "number", "number"),
        (["01234", "99999"], "text", "text"),
        (["1", "2", "3", "4", "5+"], "text", "text"),
        (["1.2.3", "1.10.0"], "text", "text"),
        (["$5", "$10"], "number", "number"),
        (["5%", "10%"], "number", "number"),
        (["$5", "€10"], "text", "text"),
        (["36 months", "60 months"], "text", "text"),
        ([f"{number} kg" for number in NUMBERS], "number", "number"),
        ([f"{number}A" for number in NUMBERS], "text", "text"),
        ([*NUMBERS, "?"], "number", "number"),
        (["09:30", "14:00"], "number", "number"),
        (["20260131", "20260201"], "number", "text"),
        (["1234567890123456781", "1234567890123456782"], "text", "text"),
        (["A1", "B2", "Mayfair 21"], "text", "text"),
        (["SET01", "SET02"], "text", "text"),
        (["Jan-21", "Feb-21"], "date", "date"),
        (["2021-03", "2021-12"], "date", "date"),
        (["03.2021", "12.2021"], "date", "date"),
        (["31JAN2026:10:00:00"], "timestamp", "timestamp"),
        (["2026-01-31", None], "date", "date"),
        (["Jan 31, 2026"], "date", "date"),
        (["2026-01-31 10:00"], "timestamp", "timestamp"),
        (["2026-01-31T10:00:00Z"], "zoned", "zoned"),
    ],
)
def test_text_has_the_kind_that_all_of_it_shows(words, in_a_file, in_a_frame):
    for ordered in (words, words[::-1]):
        assert kind_in_file(ordered) == in_a_file
        assert infer_kind(column_of(ordered)) == infer_kind(column_of(pd.Categorical(ordered))) == in_a_frame


def test_a_category_that_no_row_has_does_not_count():
    assert infer_kind(column_of(pd.Categorical(["yes", "no"], ["maybe", "no", "yes"]))) == "flag"


@pytest.mark.parametrize(
    ("words", "stray"),
    [
        (NUMBERS, "about 7"),
        ([f"${n}" for n in NUMBERS], "€7"),
        ([f"{n}%" for n in NUMBERS], "7"),
        (["2026-01-31"] * 100, "2026-02-31"),
    ],
)
def test_one_stray_field_does_not_turn_a_column_into_categories(words, stray):
    with pytest.raises(PilzwaldError, match=f'"x" of a.csv holds "{stray}" in row 101.*--kind "x=text"'):
        kind_in_file([*words, stray])


def test_floats_and_booleans_are_never_compared_as_text():
    columns = {"branch": [1.0, 2.0, None, 2.0] * 30, "open": [True, False, False] * 40, "y": [0, 1] * 60}
    model = train_quickly(columns, kinds={"branch": "text", "open": "text"})
    assert [feature.kind for feature in model.forest.features] == ["code", "flag"]


@pytest.mark.parametrize(
    ("words", "strays"),
    [
        (["1", "2"] * 50, ["x"]),
        (["1,5", "2,5"] * 50, ["kg"]),
        (NUMBERS, ["<1", "<2", "<3", "<4"]),
        (["2026-01-31"] * 100, ["soon"]),
        (["31.01.2026"] * 100, ["31.02.2026"]),
        (["31/01/2026"] * 100, ["01/31/2026"]),
    ],
)
def test_numbers_or_dates_that_a_few_fields_turn_into_categories_are_named(words, strays):
    with pytest.warns(PilzwaldWarning, match=f'"{strays[0]}" in row 101.*as categories.*--kind "x=text"'):
        assert kind_in_file(words + strays) == "text"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("words", [["1", "2", "3+"] * 50, ["01234"] * 100 + ["SW1"], ["1.2.3", "1.10.0"]])
def test_categories_that_only_look_like_numbers_get_no_warning(words):
    assert kind_in_file(words) == "text"
