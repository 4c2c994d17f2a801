import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

from pilzwald import PilzwaldError
from pilzwald.model.features import Spelling
from pilzwald.sources.frames import frame_table
from tests.tables import file_bytes, mixed_table, train_quickly

TABLE = mixed_table()
FORMS = {
    "pandas": lambda: TABLE.to_pandas(),
    "pandas objects": lambda: TABLE.to_pandas().astype(object),
    "pandas nullable": lambda: TABLE.to_pandas().convert_dtypes(),
    "pandas categorical": lambda: TABLE.to_pandas().astype("category"),
    "pandas on Arrow": lambda: TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas with an index": lambda: TABLE.to_pandas().set_axis(range(600, 0, -1)),
    "polars": lambda: pl.from_arrow(TABLE),
    "polars categorical": lambda: pl.from_arrow(TABLE).cast({"colour": pl.Categorical, "y": pl.Enum(["b", "a"])}),
    "Arrow in pieces": lambda: pa.concat_tables([TABLE.slice(0, 77), TABLE.slice(77)]),
    "dict of lists": lambda: TABLE.to_pydict(),
}


@pytest.fixture(scope="module")
def model():
    return train_quickly(TABLE)


@pytest.mark.parametrize("form", FORMS)
def test_one_table_gives_one_model_and_one_score_in_any_form(model, form):
    frame = FORMS[form]()
    assert file_bytes(train_quickly(frame)) == file_bytes(model)
    assert model.predict_proba(frame).tolist() == model.predict_proba(TABLE).tolist()


@pytest.mark.parametrize("form", [form for form in FORMS if form.startswith(("pandas", "polars"))])
def test_a_row_alone_scores_as_it_does_in_its_frame(model, form):
    frame = FORMS[form]()
    alone = [model.predict_proba(frame[row : row + 1])[0].tolist() for row in range(40)]
    assert alone == model.predict_proba(TABLE)[:40].tolist()


@pytest.mark.parametrize("writer", ["write_csv", "write_parquet"])
def test_a_file_gives_the_model_of_its_table(model, tmp_path, writer):
    getattr(pl.from_arrow(TABLE), writer)(tmp_path / "table")
    assert file_bytes(train_quickly(tmp_path / "table")) == file_bytes(model)


def test_an_array_gives_the_model_of_its_table(model):
    frame = TABLE.to_pandas()
    labels, array = frame.pop("y"), frame.to_numpy()
    named = pa.table({f"x{i}": TABLE.column(i) for i in range(5)})
    assert file_bytes(train_quickly(array, labels)) == file_bytes(train_quickly(named, labels))
    assert model.predict_proba(array).tolist() == model.predict_proba(TABLE).tolist()


def test_the_layout_of_an_array_does_not_matter():
    array = np.random.default_rng(0).integers(0, 50, (300, 3))
    forms = [array, np.asfortranarray(array), array.astype(np.float32), array.tolist(), pd.DataFrame(array)]
    forms += [array.astype(">i4"), pd.DataFrame(array).astype(pd.SparseDtype(int))]
    assert len({file_bytes(train_quickly(form, array[:, 0] > 20)) for form in forms}) == 1


def test_pandas_times_are_instants_and_nat_is_missing():
    times = pd.Series(pd.date_range("2026-01-01", periods=200, freq="h", tz="Asia/Tokyo")).mask(np.arange(200) < 40)
    model = train_quickly(pd.DataFrame({"at": times, "y": np.arange(200) // 40 % 4 == 0}))
    assert model.features == {"at": "zoned"}
    assert model.predict(pd.DataFrame({"at": times.dt.tz_convert("UTC")[[0, 90, 199]]})).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((3, 4)), "has 4 columns, but the model was trained on 5"),
        (np.zeros(5), "of 1 dimensions as a table"),
        (None, "Cannot read a NoneType"),
        ({"size": [1], "count": [1, 2]}, "differ in length"),
        ({"size": 1}, "one value for each row"),
    ],
)
def test_what_is_no_table_of_the_right_shape_is_refused(model, data, message):
    with pytest.raises(PilzwaldError, match=message):
        model.predict(data)


def test_a_few_rows_of_pandas_keep_their_types_and_values():
    columns = {
        "long": np.array([2**63 - 1, -1]),
        "unsigned": np.array([2**64 - 1, 0], np.uint64),
        "single": np.array([0.1, np.inf], np.float32),
        "flag": np.array([True, False]),
    }
    table = frame_table(pd.DataFrame(columns).assign(text="a"), Spelling())
    assert [table.column(name).values for name in columns] == list(map(pa.array, columns.values()))
    assert table.rows(1, 2).column("long").values.to_pylist() == [-1]
