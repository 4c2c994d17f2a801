"""A model of a number gives in every engine what it gives in Python."""

from functools import cache

import numpy as np
import pyarrow as pa
import pytest
import sqlglot

import pilzwald
from pilzwald import PilzwaldError
from tests.numbers.tables import LOSSES, policies
from tests.tables import flattened

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")


@cache
def trained(loss):
    interval = {"interval": 0.9} if loss in ("squared", "tweedie") else {}
    return pilzwald.train(policies(loss, 1500)[0], "y", loss=loss, n_trees=12, **LOSSES[loss], **interval)


def rows_of(loss, n_rows=300):
    """The first rows have an exposure that is of no use, and no target."""
    rows = policies(loss, n_rows, seed=1)[0].to_pydict()
    rows["years"][:3], rows["y"][:4] = [None, 0.0, -1.0], [None] * 4
    return pa.table(rows | {"id": np.arange(n_rows), "w": np.resize([1, 0.5, 3, 1, 0], n_rows)})


def about(values):
    return [pytest.approx(own, rel=1e-9, abs=0) if isinstance(own, float) else own for own in values]


def assert_same(answer, expected):
    order = np.argsort(answer["id"])
    for name, column in answer.items():
        assert [column[row] for row in order] == about(expected[name].to_pylist()), name


@pytest.mark.parametrize("loss", LOSSES)
def test_the_sql_and_the_evaluation_are_those_of_python(engine, loss):
    model, rows = trained(loss), rows_of(loss)
    table = engine.load(rows)
    assert_same(engine.ask(model.to_sql(table, engine.name, "id", reasons=2)), model.explain(rows, 2, "id"))
    found = model.evaluate(engine.connection, table=table, sample_weight="w").to_dict()
    assert flattened(found) == about(flattened(model.evaluate(rows, sample_weight="w").to_dict()))
    assert (found["rows_without_label"], found["rows_without_weight"]) == (4, 60)


def test_the_readable_form_drift_and_the_report_are_those_of_python(engine, tmp_path):
    model, rows = trained("tweedie"), rows_of("tweedie")
    table = engine.load(rows)
    assert_same(engine.ask(model.to_sql(table, engine.name, "id", readable=True)), model.predict_table(rows, "id"))
    assert model.drift(engine.connection, table=table).to_dict() == model.drift(rows).to_dict()
    model.evaluate(rows, report=tmp_path / "here.html")
    model.evaluate(engine.connection, table=table, report=tmp_path / "there.html")
    here, there = ((tmp_path / name).read_text("utf-8") for name in ("here.html", "there.html"))
    assert there.partition('<section id="examples">')[0] == here.partition('<section id="examples">')[0]
    assert ('class="heat"' in there, there.count("in fact")) == (True, 3)


def test_scores_written_to_a_table_are_verified_and_stale_ones_are_not(engine):
    model, rows, scores = trained("tweedie"), rows_of("tweedie"), engine.new_name()
    there = {"table": engine.load(rows), "reasons": 1}
    assert model.predict_into(engine.connection, scores, "id", **there) == len(rows)
    verdict = model.verify(engine.connection, deployed=scores, key="id", **there)
    assert (verdict.ok, verdict.rows, verdict.edge_rows > 0) == (True, len(rows), True), verdict
    stale = model.predict_table(rows, "id").to_pydict()
    stale["high"][10] *= 1 + 1e-8
    stale["prediction"][0], stale["rate"][20] = 0.0, None
    verdict = model.verify(engine.connection, there["table"], deployed=engine.load(pa.table(stale)), key="id")
    assert sorted(difference.row["id"] for difference in verdict.differences) == [0, 10, 20]


@pytest.mark.only("duckdb")
def test_a_tiny_target_is_verified_relatively(engine):
    rows = policies(n_rows=300)[0].append_column("id", pa.array(range(300)))
    model = pilzwald.train(rows.drop_columns(["y", "id"]), rows["y"].to_numpy() * 1e-15, n_trees=3)
    scores = engine.load(pa.table({"id": rows["id"], "prediction": model.predict(rows) * 1.01}))
    assert len(model.verify(engine.connection, engine.load(rows), deployed=scores, key="id").differences) == 300


@pytest.mark.only("spark")
def test_a_spark_frame_is_scored_in_spark(engine):
    model, rows = trained("tweedie"), rows_of("tweedie")
    scores = model.predict_spark(engine.connection.table(engine.load(rows)), "id").collect()
    assert_same({name: [row[name] for row in scores] for name in scores[0].asDict()}, model.predict_table(rows, "id"))


@pytest.mark.only("duckdb", "postgres")
@pytest.mark.parametrize(
    ("y", "years", "message"),
    [
        (-1.0, 1.0, '"y" .* a number of 0 or more'),
        (np.inf, 1.0, '"y" .* a finite number'),
        (1.0, 0.0, '"years" .* an exposure above 0'),
        (1.0, np.nan, '"years" .* an exposure above 0'),
        (np.nan, 1.0, "nothing to judge by"),
        ("many", 1.0, "where numbers should be"),
    ],
)
def test_bad_targets_and_exposures_are_refused(engine, y, years, message):
    rows = pa.table(rows_of("poisson", 5).to_pydict() | {"y": [y] * 5, "years": [years] * 5})
    with pytest.raises(PilzwaldError, match=message):
        trained("poisson").evaluate(engine.connection, table=engine.load(rows))


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "tsql"])
@pytest.mark.parametrize("loss", ["squared", "tweedie"])
def test_dialects_that_cannot_be_run_here_at_least_parse(dialect, loss):
    (query,) = sqlglot.parse(trained(loss).to_sql("a.b", dialect, reasons=1), dialect)
    assert query.named_selects[-4:] == ["low", "high", "reason_1", "reason_1_score"]
