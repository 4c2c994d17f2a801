from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from pilzwald import PilzwaldError, PilzwaldWarning
from pilzwald.data.values import read_numbers, read_ordered
from pilzwald.model.features import Kind, Spelling
from pilzwald.sources.files.folders import Files
from tests.forms import workbook_of


def column(path, name="x", **spelling):
    return Files(path, Spelling(**spelling)).table().column(name)


def test_the_first_sheet_with_a_table_is_read_unless_one_is_named(tmp_path):
    path = workbook_of(tmp_path / "a.xlsx", Notes=[["Exported in May"]], Old=[["x", "y"], [1]], New=[["x", "y"], [2]])
    with pytest.warns(PilzwaldWarning, match=r'"Old", "New".*a\.xlsx#New'):
        assert column(path).values.to_pylist() == ["1"]
    assert column(f"{path}#new").values.to_pylist() == ["2"]
    with pytest.raises(PilzwaldError, match=r'no sheet "Neww".*closest name is "New"'):
        column(f"{path}#Neww")


def test_a_table_is_found_away_from_the_corner_and_without_its_totals(tmp_path):
    rows = [[], ["Sales"], [None, "id", "x", "y"], *([None, "a", n, "b"] for n in range(3)), [None, "Total", 3], [""]]
    with pytest.warns(PilzwaldWarning, match="row of totals"):
        table = Files(workbook_of(tmp_path / "a.xlsx", Sales=rows), Spelling()).table()
    assert (table.names, read_numbers(table.column("x")).tolist()) == (["id", "x", "y"], [0, 1, 2])


def test_codes_keep_the_zeros_of_their_text_or_their_format(tmp_path):
    book = openpyxl.load_workbook(workbook_of(tmp_path / "a.xlsx", Codes=[["x"], ["01234"], [4109], [80331]]))
    book.active["A3"].number_format = "00000"
    book.save(tmp_path / "a.xlsx")
    assert column(tmp_path / "a.xlsx").values.to_pylist() == ["01234", "04109", "80331"]


@pytest.mark.parametrize(("typed", "decimal"), [(" 2.5", None), ("2,5", None), ("2,500", ",")])
def test_a_number_typed_as_text_does_not_change_those_beside_it(tmp_path, typed, decimal):
    path = workbook_of(tmp_path / "a.xlsx", Mixed=[["x"], [1.234], [typed], [3]])
    assert read_numbers(column(path, decimal=decimal)).tolist() == [1.234, 2.5, 3]


def test_dates_may_be_cells_or_text(tmp_path):
    path = workbook_of(tmp_path / "a.xlsx", Days=[["x"], [date(1970, 1, 2)], ["13.01.1970"], [datetime(1970, 1, 1, 6)]])
    assert (read_ordered(column(path), Kind.TIMESTAMP) / 86_400).tolist() == [1, 12, 0.25]


@pytest.mark.parametrize(("last", "message"), [(["many"], '"many" in row 121'), ([1, 2, "note"], "'note' to the")])
def test_a_stray_cell_is_refused(tmp_path, last, message):
    with pytest.raises(PilzwaldError, match=message):
        read_numbers(column(workbook_of(tmp_path / "a.xlsx", Rows=[["x", "y"], *[[1, 2]] * 120, last])))


def test_errors_are_missing_and_times_are_hours(tmp_path):
    cells = [time(14, 30), "#DIV/0!", timedelta(days=1, minutes=15), "2:30 PM"]
    numbers = read_numbers(column(workbook_of(tmp_path / "a.xlsx", Rows=[["x"], *([cell] for cell in cells)])))
    assert numbers.tolist() == pytest.approx([14.5, float("nan"), 24.25, 14.5], nan_ok=True)


def test_a_formula_without_a_result_is_refused(tmp_path):
    with pytest.raises(PilzwaldError, match=r"formula in B2 .* no stored result"):
        column(workbook_of(tmp_path / "a.xlsx", Rows=[["n", "x"], [1, "=A2*2"]]))
