"""What training settled about a file's spelling holds for later rows, in memory and beyond it."""

import csv
from datetime import date, timedelta
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import pilzwald
from pilzwald import PilzwaldError, PilzwaldWarning
from pilzwald.data import table
from tests.tables import train_quickly

pytestmark = pytest.mark.filterwarnings("ignore:Likely leak")
DAYS = [date(2025, 1, 1) + timedelta(day) for day in range(360)]


@pytest.fixture
def file_of(tmp_path):
    def write(name, **columns):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=";").writerows([list(columns), *zip(*columns.values(), strict=True)])
        return tmp_path / name

    return write


@pytest.fixture(params=["in memory", "beyond the budget"])
def trained(request, file_of, tmp_path, monkeypatch):
    """Trains on a column x, and gives the model as it is after saving. Later parts hold the later rows."""
    monkeypatch.setattr(table, "PART_ROWS", 4500)

    def train(x, y, more=None, **settings):
        beyond = request.param != "in memory"
        columns = {name: np.repeat(own, 18_000 // len(x)) for name, own in {"x": x, "y": y, **(more or {})}.items()}
        model = pilzwald.train(file_of("train.csv", **columns), "y", **settings, **{"memory": "1MB"} if beyond else {})
        assert bool(model.forest.summary.passes) == beyond
        model.save(tmp_path / "m.json")
        return pilzwald.load(tmp_path / "m.json")

    return train


@pytest.mark.parametrize(("form", "later"), [("%d/%m/%Y", "02/11/2025"), ("%m/%d/%Y", "11/02/2025")])
def test_the_order_of_day_and_month_holds_for_every_call(trained, file_of, form, later):
    held = file_of("held.csv", x=[later, "01/01/2025"] * 20, y=[1, 0] * 20)
    model = trained([day.strftime(form) for day in DAYS], [int(day.month > 6) for day in DAYS], validation=held)
    plain = {"x": [date(2025, 11, 2), date(2025, 1, 1)] * 20}
    assert model.predict(held).tolist() == [1, 0] * 20
    assert model.evaluate(held).auc.model == 1
    assert model.verify(held).rows == 40
    assert model.explain(held).equals(model.explain(plain))
    assert model.drift(held).columns == model.drift(plain).columns


def test_a_later_file_that_shows_the_other_order_is_read_so_with_a_warning(trained, file_of):
    model = trained([f"{day:%d/%m/%Y}" for day in DAYS], [int(day.month > 6) for day in DAYS])
    with pytest.warns(PilzwaldWarning, match="--date-order mdy.* had dmy"):
        assert model.predict(file_of("b.csv", x=["11/02/2025", "01/31/2025"], n=[1, 1])).tolist() == [1, 0]


@pytest.mark.parametrize(("mark", "expected"), [(",", [1, 0]), (".", [0, 1])])
def test_the_decimal_mark_holds(trained, file_of, mark, expected):
    model = trained([f"{n * 10}{mark}5" for n in range(200)], [int(n > 100) for n in range(200)])
    found = [model.predict(file_of("b.csv", x=[text], n=[1]))[0] for text in ("1.900", "1,900")]
    assert found == expected


def test_the_century_of_two_digit_years_is_found_told_and_kept(trained, file_of):
    years = range(1940, 2004)
    with pytest.warns(PilzwaldWarning, match="two-digit years, read as 1940 to 2003"):
        model = trained([f"25.05.{year % 100:02}" for year in years], [int(year < 1960) for year in years])
    assert model.predict({"x": [date(1950, 5, 5), date(2002, 1, 1)]}).tolist() == [1, 0]
    assert model.predict(file_of("b.csv", x=["05.05.50", "05.05.04"], n=[1, 1])).tolist() == [1, 0]


def test_the_option_or_four_digit_years_give_the_century(file_of):
    rows = {"y": [1, 0] * 50}
    for model in (
        train_quickly(file_of("a.csv", x=["25.05.20", "25.05.30"] * 50, **rows), century=1900),
        train_quickly({"x": [date(1920, 5, 25), date(1930, 5, 25)] * 50, **rows}),
    ):
        assert model.predict({"x": ["25.05.20", "25.05.30", "1920-05-25", "1930-05-25"]}).tolist() == [1, 0, 1, 0]


def test_a_year_that_may_come_first_is_asked_for(file_of):
    path = file_of("a.csv", x=[f"{day:%y-%m-%d}" for day in DAYS], y=[int(day.month > 6) for day in DAYS])
    with pytest.raises(PilzwaldError, match="ymd"):
        train_quickly(path)
    model = train_quickly(path, date_order="ymd")
    assert model.predict({"x": ["25-11-02", "25-02-11"]}).tolist() == [1, 0]


@pytest.mark.parametrize("word", ["NULL", "\\N", "NA", "?", "None", "#REF!"])
def test_a_word_for_a_gap_scores_as_null_does(trained, word):
    model = trained([word, " p", "q "] * 4, [1, 0, 0] * 4, {"n": [word, "1", "2", "3"] * 3}, drop="n")
    assert model.forest.features[0].categories == ("p", "q")
    assert model.predict({"x": [None, word, "", "p  ", "q"]}).tolist() == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("words", [["NA", "EU", "APAC"], ["None", "Some", "All"], ["NA", "Asia", ""]])
def test_a_word_that_may_be_a_name_is_a_category(trained, words):
    assert words[0] in trained(words, [1, 0, 0]).forest.features[0].categories


def test_another_unit_is_refused_and_a_bare_number_is_not(trained):
    model = trained([f"{n}%" for n in range(40)], [int(n > 20) for n in range(40)])
    assert model.predict({"x": [0.3, 0.1]}).tolist() == model.predict({"x": ["30 %", "0.1"]}).tolist() == [1, 0]
    for value, message in (("$30", 'with "%"'), (30, "a rate such as")):
        with pytest.raises(PilzwaldError, match=message):
            model.predict({"x": [value]})


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        ([*map(str, range(10)), *(f"A{n}" for n in range(10))], "text"),
        (["yes", "no"], "flag"),
        (["", "", "1.5", "2"], "number"),
        (["2026-01-30", "2026-01-31 10:00"], "timestamp"),
    ],
)
def test_a_column_that_changes_late_in_the_file_has_the_kind_of_all_its_rows(trained, x, kind):
    assert trained(x, [place % 2 for place in range(len(x))]).forest.features[0].kind == kind


@pytest.mark.parametrize("kinds", [{}, {"x": "code"}])
def test_long_codes_never_merge(trained, kinds):
    codes = [1234567890123456781 + n for n in range(4)]
    from_frame = train_quickly({"x": codes * 50, "y": [1, 0, 0, 1] * 50}, kinds=kinds)
    for model in (from_frame, trained(list(map(str, codes)), [1, 0, 0, 1], kinds=kinds)):
        assert model.predict({"x": codes}).tolist() == [1, 0, 0, 1]


def test_uuids_are_learnt_as_their_text():
    ids = [UUID(int=n) for n in (1, 2)]
    model = train_quickly(pd.DataFrame({"x": [*ids, None] * 50, "y": [1, 0, 0] * 50}))
    assert model.predict({"x": list(map(str, ids))}).tolist() == model.predict({"x": ids}).tolist() == [1, 0]


def test_accents_that_a_file_keeps_apart_from_their_letters_meet_their_categories(file_of):
    model = train_quickly({"x": ["Köln", "Rome", "Oslo"] * 40, "y": [1, 0, 0] * 40})
    assert model.predict(file_of("b.csv", x=["Ko\u0308ln", "Rome"], n=[1, 1])).tolist() == [1, 0]


def test_a_batch_that_was_saved_as_numbers_or_booleans_meets_its_categories(file_of):
    model = train_quickly({"x": ["1", "2", "3+", "True", "False"] * 40, "y": [1, 0, 0, 1, 0] * 40})
    assert model.predict(file_of("b.csv", x=["1.0", "2.0"], n=[1, 1])).tolist() == [1, 0]
    assert model.predict({"x": [1.0, 2.0]}).tolist() == model.predict({"x": [True, False]}).tolist() == [1, 0]
