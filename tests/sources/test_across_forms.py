from itertools import product

import duckdb
import pyarrow as pa
import pytest

from pilzwald import PilzwaldError, PilzwaldWarning
from tests.forms import customers, saved, train_on
from tests.tables import file_bytes, train_quickly

pytestmark = pytest.mark.filterwarnings("ignore:Likely leak")
TABLE = customers()


@pytest.fixture(scope="module")
def model():
    return train_on(TABLE)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx", "jsonl", "frame"])
def test_each_form_gives_the_same_model_and_the_same_scores(model, form, tmp_path):
    data = saved(TABLE, form, tmp_path)
    assert file_bytes(train_on(data)) == file_bytes(model)
    assert model.predict_proba(data).tolist() == model.predict_proba(TABLE).tolist()


def test_codes_that_have_lost_their_zeros_are_refused_and_the_named_remedy_works(model):
    as_numbers = TABLE.set_column(TABLE.column_names.index("zip"), "zip", TABLE["zip"].cast(pa.int64()))
    with duckdb.connect() as connection:
        connection.from_arrow(as_numbers).create("t")
        for use, rows in product((model.predict, model.verify), ([as_numbers[:1], None], [connection, "t"])):
            with pytest.raises(PilzwaldError, match=r'"zip" .*holds (numbers|int).*"01234".*--kind "zip=code"'):
                use(rows[0], table=rows[1])
    by_code = train_quickly(TABLE.select(["zip", "y"]), kinds={"zip": "code"})
    assert by_code.predict_proba(as_numbers).tolist() == by_code.predict_proba(TABLE).tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.filterwarnings("ignore:Likely leak")
def test_the_empty_text_is_missing_in_a_frame_as_in_a_file(tmp_path):
    model = train_quickly({"x": ["", "a"] * 50, "y": [1, 0] * 50})
    (tmp_path / "a.csv").write_text("id,x\n1,\n2,a\n")
    assert model.predict(tmp_path / "a.csv").tolist() == model.predict({"x": [None, "a"]}).tolist() == [1, 0]


def test_a_file_whose_codes_lost_their_zeros_scores_as_before(tmp_path):
    model = train_quickly({"zip": ["04109", "80331", "10115"] * 50, "y": [1, 0, 0] * 50})
    (tmp_path / "a.csv").write_text("zip\n4109\n80331\n")
    assert model.predict(tmp_path / "a.csv").tolist() == [1, 0]


def test_a_code_that_may_have_lost_its_zeros_or_be_new_is_named(tmp_path):
    model = train_quickly({"zip": ["04109", "803"] * 50, "y": [1, 0] * 50})
    (tmp_path / "a.csv").write_text("zip\n4109\n" + "803\n" * 99)
    with pytest.warns(PilzwaldWarning, match='holds "4109".*learnt "04109"'):
        model.predict(tmp_path / "a.csv")


def test_times_with_a_zone_and_times_without_are_not_taken_for_each_other(model):
    frame = TABLE.to_pandas()
    zoned = frame.assign(at=frame["at"].dt.tz_localize("Europe/Berlin"))
    for trained, rows in ((model, zoned), (train_on(zoned), frame)):
        for form in (rows, rows.astype({"at": str})):
            with pytest.raises(PilzwaldError, match=r'"at" .* time zone'):
                trained.predict(form)


@pytest.mark.parametrize("data", ["customers.xlsx#rows", "*.xlsx", "-"])
def test_the_output_never_replaces_the_input(model, command, tmp_path, data):
    path = saved(TABLE, "xlsx", tmp_path)
    before = path.read_bytes()
    model.save(tmp_path / "m.json")
    with path.open("rb") as stream:
        assert "also an input" in command("predict", "m.json", data, "-o", path.name, stdin=stream).err
    assert path.read_bytes() == before
