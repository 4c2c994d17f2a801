import pyarrow.csv
import pyarrow.parquet
import pytest

import pilzwald
from tests.holdout.tables import on_fresh_customers, snapshots

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")
ROWS = snapshots(2000, 30)


@pytest.mark.parametrize("settings", [{}, {"method": "classic", "n_trees": 3}, {"max_rules": 4}], ids=str)
def test_beyond_the_budget_a_named_id_and_time_hold(settings):
    model = pilzwald.train(ROWS, "y", id="who", time="when", memory="3MB", **settings)
    assert model.forest.summary.passes
    assert on_fresh_customers(model)[1] < 0.05
    assert "Latest dates" in model.summary()


@pytest.mark.parametrize("write", [pyarrow.csv.write_csv, pyarrow.parquet.write_table])
@pytest.mark.parametrize(("absent", "drop"), [([], []), ([], ["who", "when"]), (["who", "when"], [])], ids=str)
def test_beyond_the_budget_entities_are_found(tmp_path, write, absent, drop):
    write(ROWS.drop_columns(absent), tmp_path / "rows")
    model = pilzwald.train(tmp_path / "rows", "y", drop=drop, memory="3MB")
    assert model.forest.summary.passes
    assert (model.forest.summary.holdout.by == "who") == (not absent)
    assert on_fresh_customers(model)[1] < 0.05


def test_beyond_the_budget_validation_rows_that_are_training_rows_are_refused():
    with pytest.raises(pilzwald.PilzwaldError, match=r"At least .* training rows are validation rows too"):
        pilzwald.train(ROWS, "y", validation=ROWS.slice(0, 2000), memory="3MB")
