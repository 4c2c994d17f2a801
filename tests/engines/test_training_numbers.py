"""Training for a numeric target on tables that an engine holds."""

import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import r2_score

import pilzwald
from pilzwald import PilzwaldError
from tests.numbers.tables import LOSSES, changed, policies
from tests.tables import file_bytes


def train(engine, rows, **settings):
    return pilzwald.train(engine.url or engine.connection, "y", table=engine.load(rows), **settings)


@pytest.mark.parametrize("options", [{}, {"loss": "tweedie", "exposure": "years", "sample_weight": "age"}])
def test_a_table_that_fits_gives_the_model_of_its_frame(engine, options):
    rows = policies("tweedie", 1500)[0]
    rows = changed(rows, y=pa.array(rows["y"].to_numpy(), mask=np.arange(1500) % 50 == 0))
    model = train(engine, rows, **options)
    assert model.forest.summary.rows_without_label == 30
    assert file_bytes(model) == file_bytes(pilzwald.train(rows, "y", **options))


@pytest.mark.parametrize("loss", ["squared", "quantile", "tweedie"])
def test_a_table_that_does_not_fit_is_sampled_and_still_adds_up(engine, loss):
    (rows, _), (fresh, truth) = policies(loss, 18_000), policies(loss, seed=1)
    model = train(engine, rows, loss=loss, memory="1MB", n_trees=32, effort=1, **LOSSES[loss])
    assert model.forest.summary.passes > 4
    assert r2_score(truth, model.predict(fresh)) > 0.9
    y = rows["y"].to_numpy()
    if loss == "quantile":
        assert np.mean(y <= model.predict(rows)) == pytest.approx(0.9, abs=0.025)
    else:
        assert model.predict(rows).sum() == pytest.approx(y.sum(), rel=1e-6)
    assert model.forest.terms[0].statistics.sums.sum() == pytest.approx(y.sum(), rel=1e-6)


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ({"y": -1.0}, "lacks a number of 0 or more"),
        ({"years": 0.0}, 'Column "years" .* lacks an exposure above 0 in 1 of'),
    ],
)
def test_a_bad_target_or_exposure_is_named(engine, first, message):
    rows = policies("poisson", 200)[0]
    rows = changed(rows, **{name: np.append(value, rows[name].to_numpy()[1:]) for name, value in first.items()})
    with pytest.raises(PilzwaldError, match=message):
        train(engine, rows, exposure="years")


def test_one_fraction_far_down_a_sqlite_column_makes_it_a_number():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (x, y)")
        connection.executemany(
            "INSERT INTO t VALUES (?, ?)", [(i % 7, 0.5 if i == 900 else i % 3) for i in range(2000)]
        )
        assert pilzwald.train(connection, "y", table="t").loss == "squared"
