import gzip
import io
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pilzwald import PilzwaldError
from pilzwald.data.kinds import infer_kind
from pilzwald.data.values import read_numbers, read_ordered
from pilzwald.model.features import Kind, Spelling
from pilzwald.sources import spool
from pilzwald.sources.files import content, parquet
from pilzwald.sources.files.folders import Files


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(content, "BLOCK_BYTES", 64)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 3)
    monkeypatch.setattr(spool, "HELD_BYTES", 200)


@pytest.fixture
def folder_of(tmp_path):
    def write(files):
        for name, rows in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(rows, dict):
                pq.write_table(pa.table(rows), path, row_group_size=40)
            else:
                path.write_bytes(rows.encode() if isinstance(rows, str) else rows)
        return tmp_path

    return write


def read(path):
    """The columns, which must be the same batch by batch and whole."""
    files = Files(path, Spelling())
    whole = {name: files.table().column(name).values.to_pylist() for name in files.names}
    for name in files.names:
        assert [value for rows in files.batches([name]) for value in rows.column(name).values.to_pylist()] == whole[
            name
        ]
    return whole


def test_a_folder_is_its_files_in_order_matched_by_name(folder_of):
    clutter = dict.fromkeys(["_SUCCESS", ".a.crc", "b.crc", "_temporary/c"], "x") | {"empty": ""}
    folder = folder_of({"b/2.parquet": {"y": ["c"], "x": [2.5]}, "a.parquet": {"x": [1], "y": [None]}, **clutter})
    assert read(folder) == read(folder / "**/*.parquet") == {"x": [1, 2.5], "y": [None, "c"]}
    assert Files(folder, Spelling()).n_rows == 2


@pytest.mark.parametrize(("rows", "years"), [({"x": ["1"]}, [2025, 2026]), ("x\n1\n", ["2025", "2026"])])
def test_hive_folders_give_columns(folder_of, rows, years):
    folder = folder_of({"year=2025/zip=01%2F2/a": rows, "year=2026/zip=__HIVE_DEFAULT_PARTITION__/a": rows})
    assert read(folder) == read(folder / "*/*/a") == {"x": ["1", "1"], "year": years, "zip": ["01/2", None]}
    assert not Files(folder, Spelling()).plain_parquet


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ([1, 2], ["3", "NA"], "number"),
        ([1, 2], ["A3"], "text"),
        ([True, False], [1, 0], "flag"),
        ([0.5], ["1"], "number"),
    ],
)
def test_a_column_whose_type_differs_from_file_to_file_is_read_as_in_a_csv_file(folder_of, first, second, kind):
    files = Files(folder_of({"a": {"x": first}, "b": {"x": second}}), Spelling())
    assert infer_kind(files.table().column("x")) == kind


def test_an_existing_file_is_no_pattern(folder_of):
    assert read(folder_of({"q[1].csv": "x\n1\n", "q1.csv": "x\n2\n"}) / "q[1].csv") == {"x": ["1"]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": "x,y\n1,2\n", "b": "x\n1\n"}, 'a has a column "y" that .*b lacks'),
        ({"a": "x\n1\n", "k=1/b": "x\n1\n"}, 'b has a column "k" that .*a lacks'),
        ({"a": {"x": [1]}, "b": {"x": [[1]]}}, '"x" holds int64 in .*a and list.* in .*b'),
        ({"a": {"x": [1]}, "b": "x\n1\n"}, "Only one of .* is Parquet"),
        ({"a": "x;y\n1,5;a\n", "b": "x,y\n1.234,a\n"}, "b has decimal points and .*a decimal commas"),
        ({"a": {"x": [1]}, "_delta_log/0.json": "{}"}, "deleted rows"),
        ({"_SUCCESS": ""}, "no file with data"),
    ],
)
def test_files_that_are_not_one_table_are_refused(folder_of, files, message):
    with pytest.raises(PilzwaldError, match=message):
        read(folder_of(files))


def test_any_range_of_parquet_files_is_read_by_several_threads(folder_of):
    files = Files(folder_of({"a": {"x": range(100)}, "b": {"x": range(100, 130)}}), Spelling())
    ranges = [(0, 130), (0, 0), (39, 41), (30, 39), (95, 105), (129, 130)] * 5
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda span: files.table().fetch(0, *span).to_pylist(), ranges)
    assert list(found) == [list(range(*span)) for span in ranges]
    assert files.plain_parquet


def test_the_index_that_pandas_saves_is_no_column(tmp_path):
    pd.DataFrame({"x": [1, 2, 3]}, index=[7, 3, 9]).to_parquet(tmp_path / "a")
    assert read(tmp_path / "a") == {"x": [1, 2, 3]}


def test_a_fault_is_told_by_its_file_and_its_row_there(folder_of):
    files = Files(folder_of({"a": "x\n" + "1\n" * 90, "b": "x\n" + "1\n" * 70 + "oops\n"}), Spelling())
    with pytest.raises(PilzwaldError, match='/b holds "oops" in row 71'):
        [read_numbers(rows.column("x")) for rows in files.batches(["X"])]
    with pytest.raises(PilzwaldError, match='/b holds "oops" in row 71'):
        read_numbers(files.table().rows(100, 161).column("x"))


def test_a_later_batch_settles_a_date_and_one_that_contradicts_it_is_refused(folder_of):
    def days(text):
        files = Files(folder_of({"a": text}), Spelling())
        return np.concatenate([read_ordered(rows.column("d"), Kind.DATE) for rows in files.batches()]) / 86_400

    text = "d\n" + "02/01/1970\n" * 12 + "13/01/1970\n"
    assert days(text).tolist() == [1] * 12 + [12]
    with pytest.raises(PilzwaldError, match='"01/13/1970" in row 26'):
        days(text + "02/01/1970\n" * 12 + "01/13/1970\n")


@pytest.mark.filterwarnings("ignore:.* is not UTF-8")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_blocks_may_end_anywhere_in_quotes_and_letters(folder_of, encoding, end):
    values = ['5" disk'] * 9 + [f'Größe{end}""{"é" * n}"",{end}' for n in range(40)]
    fields = values[:9] + [f'"{value}"' for value in values[9:]]
    text = f"n,x{end}" + "".join(f"{n},{field}{end}" for n, field in enumerate(fields))
    assert read(folder_of({"a": text.encode(encoding)}))["x"] == [value.replace('""', '"') for value in values]


def test_standard_input_can_be_read_again(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"x\n" + b"1\n2\n" * 50))))
    assert read("-") == {"x": ["1", "2"] * 50}


def test_a_spooled_column_takes_the_type_that_fits_all_batches():
    columns = [[None] * 30, list(range(30)), [0.5] * 30]
    batches = [pa.record_batch({"x": x, "y": pa.array([str(x[0])] * 30).dictionary_encode()}) for x in columns]
    table = spool.spooled(batches, "the query", typed=True, spelling=Spelling())
    assert table.fetch(0, 29, 61).to_pylist() == [None, *range(30), 0.5]
    assert table.fetch(0, 0, 1).type == pa.float64()
    assert table.fetch(1, 59, 61).to_pylist() == ["0", "0.5"]


def test_a_spilled_column_keeps_its_type_and_its_values():
    times = [pa.timestamp("s", "Europe/Berlin"), pa.timestamp("ns"), pa.duration("s"), pa.time32("s"), pa.date32()]
    columns = [pa.array([0, None, 7] * 20, type_) for type_ in [*times, pa.uint64(), pa.decimal128(20, 2)]]
    columns += [pa.array([bytes(16)] * 60, pa.uuid()), pa.nulls(60), pa.array([[1], None, []] * 20)]
    batch = pa.table(columns, names=["same"] * len(columns))
    table = spool.spooled([batch] * 3, "the query", typed=True, spelling=Spelling())
    assert [table.fetch(place, 60, 120) for place in range(len(columns))] == columns


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_while_spooling_names_the_remedy(monkeypatch):
    monkeypatch.setattr(spool.tempfile, "TemporaryFile", lambda: io.BufferedRandom(io.FileIO("/dev/full", "r+")))
    with pytest.raises(PilzwaldError, match=r"No space left.*TMPDIR"):
        spool.spooled([pa.table({"x": range(100)})], "the query", typed=True, spelling=Spelling())
