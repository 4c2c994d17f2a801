from datetime import UTC, date, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pilzwald import PilzwaldError
from pilzwald.data.values import read_categories, read_ordered
from pilzwald.model.features import Kind
from tests.tables import column_of

NOON = datetime(2026, 1, 31, 12, 30, tzinfo=UTC)


def categories(values, kind):
    places, listed = read_categories(column_of(values), kind)
    return [listed[place] for place in places]


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        (" 1.5 ", None, 1.5),
        ("-1e3", None, -1000),
        ("−2", None, -2),
        ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5),
        ("1 234,5", None, 1234.5),
        ("1'234.5", None, 1234.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("-inf", ",", -np.inf),
        ("12,34,567.5", None, 1234567.5),
        ("$1,234.56", None, 1234.56),
        ("-$5", None, -5),
        ("$-5", None, -5),
        ("($1,234.50)", None, -1234.5),
        ("$ (12.50)", None, -12.5),
        ("(12,50 €)", None, -12.5),
        ("$ -", None, 0),
        ("1.234,56\u00a0€", None, 1234.56),
        ("R$ 1.234,56", None, 1234.56),
        ("CHF 1'234.50", None, 1234.5),
        ("Fr. 12.-", None, 12),
        ("12,- Kč", None, 12),
        ("99 EUR", None, 99),
        ("12.50-", None, -12.5),
        ("12,50- €", None, -12.5),
        ("12.50 CR", None, -12.5),
        ("13.5%", None, 0.135),
        ("-0,7 %", None, -0.007),
        ("(5%)", None, -0.05),
        ("$1e-2", None, 0.01),
        ("14:30", None, 14.5),
        ("12:15 AM", None, 0.25),
        ("2:30:00 p.m.", None, 14.5),
        (time(14, 30), None, 14.5),
    ],
)
def test_numbers_are_read_as_people_write_them(text, decimal, number):
    assert read_ordered(column_of([text], decimal=decimal), Kind.NUMBER).tolist() == [number]


def test_the_usual_spellings_of_missing_are_missing_among_numbers():
    assert np.isnan(
        read_ordered(
            column_of(["", " ", "NA", "n/a", "NULL", "?", "\\N", "#DIV/0!", "—", ".a", "(null)", None]), Kind.NUMBER
        )
    ).all()


def test_a_decimal_becomes_the_nearest_double():
    values = pa.array([Decimal("0.3"), Decimal("1234.567890123456789012")], pa.decimal128(38, 18))
    assert read_ordered(column_of(values), Kind.NUMBER).tolist() == [0.3, 1234.567890123456789012]


@pytest.mark.parametrize(
    "value",
    [
        NOON,
        NOON.replace(tzinfo=None, microsecond=999_999),
        NOON.astimezone(ZoneInfo("Asia/Tokyo")),
        "2026-01-31T12:30:00Z",
        "2026-01-31 21:30:00+09:00",
        "2026-01-31 09:00:00.25 -0330",
        "2026-01-31 13:30+01",
        "2026/01/31 12:30",
        "31.01.2026 12:30:00",
        "1/31/26 12:30 PM",
        "31 Jan 2026 12:30",
        "January 31, 2026 12:30",
        "Saturday, January 31st, 2026 at 12:30 pm",
        "Sat Jan 31 12:30:00 UTC 2026",
        "Sat, 31 Jan 2026 13:30:00 +0100",
        "31JAN2026:12:30:00",
        "31jan2026 12:30:00",
        "31-JAN-26 12.30.00.000000 PM",
        "2026-01-31-12.30.00.000000",
        "Jan 31 2026 12:30:00:000PM",
        "31. Januar 2026, 12:30",
        "31 janv. 2026 12:30",
        "31 de enero de 2026 12:30",
        "31 января 2026 12:30",
        "2026年1月31日 12:30",
    ],
)
def test_one_moment_is_the_same_second_and_day_in_any_spelling(value):
    assert read_ordered(column_of([value]), Kind.TIMESTAMP).tolist() == [NOON.timestamp()]
    assert read_ordered(column_of([value]), Kind.DATE).tolist() == [NOON.replace(hour=0, minute=0).timestamp()]


@pytest.mark.parametrize(
    "text",
    ["2021-03", "2021/3", "3/2021", "03.2021", "Mar-2021", "Mar-21", "MAR2021", "2021m3", "1.Mrz.2021", "2021-W09"],
)
def test_a_month_or_a_week_is_its_first_day(text):
    assert read_ordered(column_of([text]), Kind.DATE).tolist() == [datetime(2021, 3, 1, tzinfo=UTC).timestamp()]


@pytest.mark.parametrize("text", ["2021-Q2", "2021q2", "Q2 2021", "2 Q 2021"])
def test_a_quarter_is_its_first_day(text):
    assert read_ordered(column_of([text]), Kind.DATE).tolist() == [datetime(2021, 4, 1, tzinfo=UTC).timestamp()]


@pytest.mark.parametrize("text", ["(5", "5)", "$", "1,23,4", "5 $ 6", "3 apples 4", "31 Foo 2026", "2026-13"])
@pytest.mark.parametrize("kind", [Kind.NUMBER, Kind.DATE])
def test_what_only_resembles_a_number_or_a_date_is_refused(text, kind):
    with pytest.raises(PilzwaldError, match="is expected"):
        read_ordered(column_of([text]), kind)


@pytest.mark.parametrize("text", ["9999-12-31", "31.12.9999", "12/31/9999 11:59:59.999 PM"])
def test_the_date_that_stands_for_never_is_read(text):
    assert read_ordered(column_of([text]), Kind.DATE).tolist() == [2_932_896 * 86_400]


def test_times_before_1970_round_down():
    assert read_ordered(column_of([datetime(1969, 12, 31, 23, 59, 59, 500)]), Kind.TIMESTAMP).tolist() == [-1]


@pytest.mark.parametrize(
    ("text", "kind", "flag"), [("1,234", Kind.NUMBER, "--decimal"), ("03/04/2026", Kind.DATE, "--date-order")]
)
def test_text_with_two_readings_is_refused_with_the_flag_that_settles_it(text, kind, flag):
    with pytest.raises(PilzwaldError, match=f'holds "{text}", which can be read in two ways.*{flag}'):
        read_ordered(column_of([text]), kind)


@pytest.mark.parametrize(
    ("others", "order", "month"), [([], "dmy", 4), ([], "mdy", 3), (["13/04/2026"], None, 4), (["04/13/2026"], None, 3)]
)
def test_the_option_or_another_row_settles_the_order_of_a_date(others, order, month):
    seconds = read_ordered(column_of(["03/04/2026", *others], date_order=order), Kind.DATE)[0]
    assert datetime.fromtimestamp(seconds, UTC).month == month


@pytest.mark.parametrize(
    ("values", "kind"), [(["1", "two"], Kind.NUMBER), ([None, date.max], Kind.NUMBER), ([None, 46198], Kind.DATE)]
)
def test_a_value_of_another_kind_is_refused_with_its_row(values, kind):
    with pytest.raises(PilzwaldError, match=f'Column "x" .* holds "{values[1]}" in row 2, where a {kind} is expected'):
        read_ordered(column_of(values), kind)


@pytest.mark.parametrize("repeats", [1, 10])
@pytest.mark.parametrize("form", [list, pd.Categorical])
@pytest.mark.parametrize("values", [[True, False, None], [1, 0, None], [1.0, 0.0, np.nan], ["Y", " false", None]])
def test_a_flag_reads_the_same_in_any_type(values, form, repeats):
    assert categories(form(values * repeats), Kind.FLAG) == ["yes", "no", None] * repeats


@pytest.mark.parametrize("values", [[7, 0, None], [7.0, -0.0, np.nan], ["007", "0", "NA"]])
def test_a_code_is_compared_as_a_number(values):
    assert categories(values, Kind.CODE) == [7, 0, None]


def test_nan_is_missing_in_a_column_read_as_text():
    assert categories(np.array([1.5, np.nan]), Kind.TEXT) == ["1.5", None]
