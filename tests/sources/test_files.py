import bz2
import gzip
import os
import re

import pyarrow as pa
import pyarrow.parquet
import pytest

from pilzwald import PilzwaldError, PilzwaldWarning
from pilzwald.data.values import read_numbers
from pilzwald.limits import MAX_COLUMNS, MAX_FIELD_BYTES
from pilzwald.model.features import Spelling
from pilzwald.sources.files.folders import Files
from tests.forms import without_spelling
from tests.tables import train_quickly

HEADER = "town,price,seen,paid,y\n"
ROWS = "".join(
    f"{['Köln', 'Bad Ems', ''][row % 3]},{row * 7 % 50 + 0.25},2026-03-{row % 28 + 1:02},"
    f"{['yes', 'no'][row % 5 % 2]},{'ab'[row * 7 % 50 > 20]}\n"
    for row in range(120)
)
CLEAN = HEADER + ROWS
DATE = r"(\d{4})-(\d\d)-(\d\d)"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "a space after each comma": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(\d+)\.25", r'"\1,25"', CLEAN),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quotes after spaces": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty lines": f"\n{HEADER}\n  \n{ROWS}\n\n",
    "bare separators below": CLEAN + ",,,,\n,,,,\n",
    "a separator after each row": CLEAN.replace("\n", ",\n"),
    "a separator after each row but the header": HEADER + ROWS.replace("\n", ",\n"),
    "groups above the names": "Where,How much,,Whether,\n" + CLEAN,
    "dollars": re.sub(r"\d+\.25", r"$\g<0>", CLEAN),
    "NULL for gaps": re.sub(r"(?m)^,", "NULL,", CLEAN),
    "NA for gaps": re.sub(r"(?m)^,", "NA,", CLEAN),
    "padded values": HEADER + ROWS.replace(",", "  , "),
    "a title": "Sales, by town\n\n" + CLEAN,
    "a title from a spreadsheet": "Sales,,,,\n,,,,\n" + CLEAN,
    "a title above semicolons": "Sales\nin May, by town\n" + CLEAN.replace(",", ";").replace(".", ","),
    "a title above tabs in UTF-16": ("Sales\r\n\r\n" + CLEAN.replace(",", "\t").replace(".", ",")).encode("utf-16"),
    "wide notes above": "Report,Sales,May,,\nBy,,,,\n,,,,\n" + CLEAN,
    "a line that names the separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces after the names": HEADER.replace(",", " ,") + ROWS,
    "flags in capitals": CLEAN.replace("yes", "TRUE").replace("no", "False"),
    "day first": re.sub(DATE, r"\3.\2.\1", CLEAN),
    "month first": re.sub(DATE, r"\2/\3/\1", CLEAN),
    "month names": re.sub(DATE, r"\3 Mar \1", CLEAN),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a byte-order mark": CLEAN.encode("utf-16-le"),
    "bzip2": bz2.compress(CLEAN.encode()),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "Windows-1252": CLEAN.encode("cp1252"),
}


@pytest.fixture
def file_of(tmp_path):
    def write(content):
        (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "a.csv"

    return write


def fields(path):
    table = Files(path, Spelling()).table()
    return {name: table.column(name).values.to_pylist() for name in table.names}


@pytest.mark.filterwarnings("error", "ignore:Likely leak", "ignore:.* is not UTF-8")
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_model_of_the_clean_one(file_of, way):
    assert without_spelling(train_quickly(file_of(SAVED[way]))) == without_spelling(train_quickly(file_of(CLEAN)))


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (CLEAN + "Total,2970,,,\n", "a row of totals"),
        (CLEAN + "Total,2970,,,\nSource: CRM,,,,\n", "and the notes below it"),
        (CLEAN + f",{sum(row * 7 % 50 + 0.25 for row in range(120))},,,\n", "has no name, as a row of totals"),
        (HEADER + ROWS.replace("\n", f"\n\ufeff{HEADER}", 1), "repeat its header"),
        (f"{HEADER}----,-----,----,----,-\n{ROWS}", "row of dashes"),
        (f"{HEADER}-----+-----\n{ROWS}", "row of dashes"),
        (f"{HEADER},-,,,\n{ROWS}", "row of dashes"),
        (f"{HEADER},EUR/m2,,,\n{ROWS}", "units"),
        (f"{HEADER}name,EUR,day,yes or no,class\n{ROWS}", "units"),
        (CLEAN + f"Sum,{sum(row * 7 % 50 + 0.25 for row in range(120))},all,all,all\n", "a row of totals"),
        (HEADER + ROWS.replace("\n", f"\n{HEADER}", 1), "repeat its header"),
        (f"{HEADER},,,,\n{ROWS}", "empty rows"),
    ],
)
def test_a_row_that_is_no_data_is_skipped_with_a_warning(file_of, content, told):
    with pytest.warns(PilzwaldWarning, match=told):
        assert fields(file_of(content)) == fields(file_of(CLEAN))


@pytest.mark.filterwarnings("ignore:.* line breaks in quotes")
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n,1\n1,\n,\n0,0\n", {"a": [None, "1", None, "0"], "b": ["1", None, None, "0"]}),
        ("a,b\nTotal,1\nBP,2\nTotal,\n", {"a": ["Total", "BP", "Total"], "b": ["1", "2", None]}),
        ('a\nx y\n""\nz\n', {"a": ["x y", None, "z"]}),
        (",a\n0,x\n1,y\n", {"column0": ["0", "1"], "a": ["x", "y"]}),
        ('a,b\n"x,\n""y""",O\'Neil\n a ,NA\n', {"a": ['x,\n"y"', " a "], "b": ["O'Neil", "NA"]}),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": ["1,5", "3,5"], "b": ["2,5", "4,5"]}),
        ("a,b\n#1,x;y;z\n#2,u;v;w\n", {"a": ["#1", "#2"], "b": ["x;y;z", "u;v;w"]}),
        ("a,b,c,d\n1,,,\n2,,,\n", {"a": ["1", "2"], "b": [None] * 2, "c": [None] * 2, "d": [None] * 2}),
        ("a\n1\n\n2\n", {"a": ["1", None, "2"]}),
        ("a,b\n-,1\n-,-\n", {"a": ["-", "-"], "b": ["1", "-"]}),
        ("a,b\nNA,x\n1,x\n", {"a": ["NA", "1"], "b": ["x", "x"]}),
        ("a,b\nmany,x\n1,y\n", {"a": ["many", "1"], "b": ["x", "y"]}),
        ("a,b\nBP,2\nShell,4\nTotal,3\n", {"a": ["BP", "Shell", "Total"], "b": ["2", "4", "3"]}),
        ('a,b\n1,"C:\\"\n2,"a\\""b"\n', {"a": ["1", "2"], "b": ["C:\\", 'a\\"b']}),
        ('a,b,c\n7,"Main St, 2\nYork, UK",1\n', {"a": ["7"], "b": ["Main St, 2\nYork, UK"], "c": ["1"]}),
        ('{"a": 1}\n{"b": [1], "a": "NA"}\n{"a": 1.5}', {"a": ["1", "NA", "1.5"], "b": [None, "[1]", None]}),
        ('\ufeff [{"a": 1},\n{"b": "x", "a": null}]', {"a": ["1", None], "b": [None, "x"]}),
        ('{"a": "x"}\n{"a": NaN}', {"a": ["x", None]}),
        ("a\nx\ny\nu|v\n", {"a": ["x", "y", "u|v"]}),
        ("a,,c\n\n1,x,y\n2,u,v\n", {"a": ["1", "2"], "column1": ["x", "u"], "c": ["y", "v"]}),
        ("a,b\n", {"a": [], "b": []}),
    ],
)
def test_data_that_looks_like_clutter_is_kept(file_of, content, expected):
    assert fields(file_of(content)) == expected


def test_codes_keep_their_zeros_and_a_late_fraction_stays_one(file_of):
    path = file_of("zip,n,y\n" + "01234,1,a\n1234,2,b\n" * 15_000 + "1234,1.6,a\n1234,NA,a\n1234,,a\n")
    zips, numbers = train_quickly(path).forest.features
    assert zips.categories == ("01234", "1234")
    assert numbers.counts == (2, 15_000, 1, 15_000)


@pytest.mark.parametrize(
    ("content", "number"), [("a,b\n1.234,x\n", 1.234), ("a;b\n1.234;0,5\n", 1234), ("a;b\n1.234;0.5\n", 1.234)]
)
def test_the_rest_of_the_file_settles_what_a_point_means(file_of, content, number):
    assert read_numbers(Files(file_of(content), Spelling()).table().column("a")).tolist() == [number]


@pytest.mark.parametrize("content", ["a;b\n1.234;x\n", 'a,b\n"1,234",x\n'])
def test_a_mark_that_nothing_settles_is_refused(file_of, content):
    with pytest.raises(PilzwaldError, match=r"two ways.*--decimal"):
        read_numbers(Files(file_of(content), Spelling()).table().column("a"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\ufeff", "is empty"),
        (" \n\n", "is empty"),
        (CLEAN + "Köln,1,2026-01-01,no,a,more\n", "has 5 fields, but row 121 has 6: 'Köln,1"),
        (CLEAN + "Exported in May\n", "row 121 has 1: 'Exported in May'"),
        (HEADER + "a\0" + ROWS, "NUL byte"),
        (b"PK\x03\x04\x14\x00", "as an Excel workbook"),
        (b"\xd0\xcf\x11\xe0\xa1", "old .xls format"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-50], "Cannot read"),
        (HEADER + '"Köln,1\n' + ROWS, "Row 1 .* a quote that is not closed: '\"Köln,1'"),
        ('[{"a": 1},\n{"a": 3}', "not a whole JSON array"),
        ('[{"a": 1}, 3]', r"array of objects .*\$\[1\]"),
        ('{"a": "\\ud83d"}', "Line 1"),
        ('{"a": 1, "b": 2}\n\n{"a": 3, "b"', "Line 3 .* not a whole JSON object"),
        (b"PAR1 and no more", "Cannot read"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_file_that_holds_no_table_is_refused_by_its_name_and_the_cause(file_of, content, message):
    with pytest.raises(PilzwaldError, match=message) as refusal:
        fields(file_of(content))
    assert "a.csv" in str(refusal.value)


@pytest.mark.parametrize("quoted", [False, True])
def test_a_long_field_is_read_up_to_the_limit(file_of, quoted):
    def file_with(length):
        field = ("x" * 99 + "\n" * quoted) * (length // 100)
        return file_of(f'a,b\n1,"{field}"\n2,y\n' if quoted else f"a,b\n1,{field}\n2,y\n"), field

    path, field = file_with(MAX_FIELD_BYTES - 100)
    assert fields(path)["b"] == [field, "y"]
    with pytest.raises(PilzwaldError, match=f"{MAX_FIELD_BYTES:,} bytes"):
        fields(file_with(MAX_FIELD_BYTES * 11 // 10)[0])


def test_too_many_columns_are_refused(file_of):
    with pytest.raises(PilzwaldError, match=f"the limit is {MAX_COLUMNS:,}"):
        fields(file_of("a," * MAX_COLUMNS + "a\n"))


def test_a_number_in_the_other_spelling_names_the_flag(file_of):
    with pytest.raises(PilzwaldError, match=r'"1,5" in row 2.*--decimal'):
        read_numbers(Files(file_of("a;b\n1.5;0.5\n1,5;0.5\n"), Spelling()).table().column("a"))


def test_the_command_scores_standard_input_as_it_does_the_file(command, file_of, tmp_path):
    train_quickly(file_of(CLEAN)).save(tmp_path / "m.json")
    piped = command("predict", "m.json", "-", input=SAVED["gzip"])
    assert piped == command("predict", "m.json", "a.csv")
    assert piped.out.count("\n") == 121


def test_a_plain_file_with_dates_is_scored_without_the_slow_imports(command, file_of, tmp_path):
    train_quickly(file_of(CLEAN.replace("ö", "o")), drop=["town", "price", "paid"]).save(tmp_path / "m.json")
    imports = command("predict", "m.json", "a.csv", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "pilzwald.sources.files.delimited" in imports
    assert not re.search(r" (duckdb|openpyxl)\n", imports)


def test_later_rows_settle_the_order_of_day_and_month_for_earlier_ones(file_of):
    def written(spelling):
        days = ((day, row % 12 + 1) for day in range(1, 29) for row in range(720))
        return file_of("day,y\n" + "".join(f"{spelling.format(*day)},{'ab'[day[1] % 3 > 0]}\n" for day in days))

    model = train_quickly(written("2026-{1:02}-{0:02}"))
    expected = model.predict_proba(written("2026-{1:02}-{0:02}"))
    assert len(set(expected[:, 0])) > 1
    assert model.predict_proba(written("{0:02}/{1:02}/2026")).tolist() == expected.tolist()


@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("closing", ['"Al', 'Al"', '"Al, Jr"', None])
@pytest.mark.parametrize("apart", [1, 50])
def test_stray_quotes_never_swallow_rows(file_of, column, closing, apart):
    rows = [[str(row), str(row % 7), str(row % 2)] for row in range(200)]
    rows[120][column], rows[120 + apart][column] = '"Big Joe', closing or "Al"
    with pytest.raises(PilzwaldError, match=r"Row 121 of .* quote"):
        fields(file_of("a,b,c\n" + "".join(",".join(row) + "\n" for row in rows)))


def test_stray_quotes_are_found_beside_a_name_with_a_digit(file_of):
    rows = [f"{row},Shop,{row % 7},ok" for row in range(200)]
    rows[9], rows[150] = '9,Studio 54,2,"ok', '150,Shop,3,ok"'
    with pytest.raises(PilzwaldError, match=r"Row 10 of .* quote"):
        fields(file_of("a,b,c,d\n" + "\n".join(rows)))


@pytest.mark.parametrize(
    ("row", "told"), [("Subtotal,9,,,\n" + ROWS, "If they are sums"), ("Source: CRM,,,,\n", "a note")]
)
def test_a_row_that_may_be_no_data_stays_and_is_told(file_of, row, told):
    with pytest.warns(PilzwaldWarning, match=told):
        assert row.partition(",")[0] in next(iter(fields(file_of(CLEAN + row)).values()))


def test_ids_that_a_double_would_merge_are_refused(tmp_path):
    for name, ids in (("a", [2**60, 2**60 + 1]), ("b", [1.0, None])):
        pyarrow.parquet.write_table(pa.table({"id": ids}), tmp_path / f"{name}.parquet")
    with pytest.raises(PilzwaldError, match="cannot keep all their digits"):
        fields(tmp_path)


def test_two_rows_of_words_that_quotes_may_have_joined_are_told(file_of):
    with pytest.warns(PilzwaldWarning, match="rows were read as one"):
        fields(file_of('a,b\nx,y\n"Joe,y\n"Al,y\n'))


@pytest.mark.parametrize("value", ['15" screen', 'a 15"', 'say "no", twice', 'a\\b "c" d'])
def test_quotes_after_a_backslash_are_read(file_of, value):
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    assert fields(file_of(f'a,b\n"{escaped}",\\N\n')) == {"a": [value], "b": ["\\N"]}


@pytest.mark.parametrize("first", ["20,0.5,low", "1,2,low", "2026-01-31,3,low"])
def test_a_missing_header_is_named(file_of, first):
    with pytest.warns(PilzwaldWarning, match="no header"):
        fields(file_of(f"{first}\n" + "31,0.25,high\n" * 5))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", ["0,1,2", "2024,2025,y", "age,2025,y"])
def test_numbers_may_be_names(file_of, names):
    assert list(fields(file_of(f"{names}\n" + "31,0.25,high\n" * 5))) == names.split(",")


@pytest.mark.parametrize("header", [",", '"",', "Unnamed: 0,", ""])
def test_row_numbers_without_a_name_are_not_learnt_from(file_of, header):
    rows = "".join(f'"{number}",{row}\n' for number, row in enumerate(ROWS.splitlines(), 1))
    model = train_quickly(file_of(header + HEADER + rows))
    assert list(model.forest.summary.left_out.values()) == ["row numbers without a name"]
    assert model.forest.features == train_quickly(file_of(CLEAN)).forest.features


@pytest.mark.parametrize(("encoding", "town"), [("cp1250", "Łódź"), ("cp1251", "Казань"), ("shift_jis", "東京")])
def test_an_assumed_encoding_is_named_and_the_option_overrules_it(command, file_of, tmp_path, encoding, town):
    train_quickly({"x": [town, "Rome", "Oslo"] * 50, "y": [1, 0, 0] * 50}).save(tmp_path / "m.json")
    file_of(f"x,n\n{town},1\n".encode(encoding))
    assert "--encoding" in command("predict", "m.json", "a.csv").err
    code, out, err = command("predict", "m.json", "a.csv", "--encoding", encoding, "--keep", "x")
    assert (code, err, out.splitlines()[1].split(",")[:2]) == (0, "", [town, "1"])


@pytest.mark.parametrize(("encoding", "message"), [("utf-9", "no encoding"), ("hex", "no encoding"), ("utf-8", "byte")])
def test_an_encoding_that_does_not_fit_is_refused(file_of, encoding, message):
    with pytest.raises(PilzwaldError, match=message):
        train_quickly(file_of(SAVED["Windows-1252"]), encoding=encoding)
