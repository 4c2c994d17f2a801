"""Training on tables that an engine holds, whether they fit the budget or not."""

import datetime
import decimal
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import pilzwald
from pilzwald import PilzwaldError, PilzwaldWarning
from tests.engines.servers import PASSWORD
from tests.holdout.tables import on_fresh_customers, snapshots
from tests.tables import file_bytes, mixed_table, recounted

SMALL = {"memory": "1MB"}
FORMS = {
    "boosted": {"n_trees": 20},
    "classic": {"method": "classic", "n_trees": 2, "max_nodes": 8, "n_dims": 2},
}


def every_kind(n_rows=1500):
    table, rng = mixed_table(n_rows), np.random.default_rng(1)
    moments = [
        datetime.datetime(2025, 1, 1) + datetime.timedelta(seconds=int(s)) for s in rng.integers(10**7, size=n_rows)
    ]
    more = {
        "single": pa.array(rng.normal(size=n_rows), pa.float32()),
        "price": pa.array(
            [decimal.Decimal(int(cents)) / 100 for cents in rng.integers(9999, size=n_rows)], pa.decimal128(38, 18)
        ),
        "moment": pa.array(moments, pa.timestamp("us")),
        "instant": pa.array(moments, pa.timestamp("us", "UTC")),
        "answer": pa.array(rng.choice(["Yes", "No"], n_rows)),
        "case": pa.array(rng.choice(["a", "A", "á", "a "], n_rows)),
        "late": pa.array([None] * 1000 + ["u", "v"] * (n_rows // 2 - 500)),
        "never": pa.array([None] * n_rows, pa.float64()),
        "w": pa.array(rng.integers(3, size=n_rows)),
    }
    labels = pa.array(table["y"].to_pylist(), mask=rng.random(n_rows) < 0.05)
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | more | {"y": labels})


def train(engine, table, **settings):
    return pilzwald.train(engine.url or engine.connection, "y", table=table, **settings)


def test_a_table_that_fits_gives_the_model_of_its_parquet_file(engine, tmp_path):
    rows = every_kind()
    if engine.name in ("sqlite", "mysql"):  # Their booleans are numbers.
        rows = rows.drop_columns("flag")
    if engine.name == "clickhouse":  # All its times are instants.
        rows = rows.drop_columns("moment")
    pyarrow.parquet.write_table(rows, tmp_path / "rows.parquet")
    expected = pilzwald.train(tmp_path / "rows.parquet", "y", sample_weight="w")
    assert expected.forest.summary.rows_without_label > 0 < expected.forest.summary.rows_without_weight
    assert file_bytes(train(engine, engine.load(rows), sample_weight="w")) == file_bytes(expected)


@pytest.mark.parametrize("form", FORMS)
def test_a_table_that_does_not_fit_is_sampled_and_then_counted_whole(engine, form):
    rows, test = mixed_table(21_000, n_classes=2 if form == "boosted" else 3), mixed_table(4000, seed=1)
    table, steps = engine.load(rows), {}
    model = train(engine, table, progress=steps.__setitem__, **SMALL | FORMS[form])
    assert 4 <= model.forest.summary.passes == sum(step.startswith("Pass") for step in steps) <= 3 + 8
    assert max(count for step, count in steps.items() if "drawing" in step) < len(rows) / 2
    for tree, counts in zip(model.forest.terms, recounted(model, rows), strict=True):
        np.testing.assert_array_equal(tree.statistics, counts)
    assert [feature.counts[0] for feature in model.forest.features] == [own.null_count for own in rows.columns[:-1]]
    if form == "boosted":
        plain = pilzwald.train(rows[:6000], "y", **FORMS[form])  # As many rows as a sample has.
        assert model.evaluate(test).log_loss.model < 1.02 * plain.evaluate(test).log_loss.model


@pytest.mark.only("duckdb", "postgres", "mysql", "clickhouse")
def test_a_sample_follows_from_the_seed_and_not_from_the_order_of_the_rows(engine):
    rows = mixed_table(21_000)
    first, second = engine.load(rows), engine.load(rows.take(np.arange(len(rows))[::-1]))
    model = file_bytes(train(engine, first, n_trees=4, **SMALL))
    assert file_bytes(train(engine, second, n_trees=4, **SMALL)) == model
    assert file_bytes(train(engine, first, n_trees=4, random_state=1, **SMALL)) != model


def test_rows_that_are_all_the_same_in_a_few_ways_are_sampled_evenly(engine):
    rng = np.random.default_rng(0)
    x = rng.integers(6, size=30_000)
    rows = pa.table({"x": x, "y": rng.random(len(x)) < (x + 1) / 7})
    model = train(engine, engine.load(rows), **SMALL)
    assert model.forest.summary.passes
    np.testing.assert_allclose(model.predict_proba({"x": range(6)})[:, 1], np.arange(1, 7) / 7, atol=0.03)


@pytest.mark.only("postgres")
def test_a_user_who_may_only_read_can_train_with_a_query_and_a_validation_table(engine):
    table, later = engine.load(mixed_table(22_000)), engine.load(mixed_table(500, seed=1))
    engine.execute(f"CREATE USER reader PASSWORD '{PASSWORD}'; GRANT SELECT ON {table}, {later} TO reader")
    engine.execute("ALTER USER reader SET default_transaction_read_only = on")
    url = engine.url.replace("//pilz", "//reader")
    model = pilzwald.train(url, "Y", query=f"SELECT * FROM {table};", validation=later, n_trees=4, **SMALL)
    assert (model.forest.summary.quality.rows, model.forest.summary.passes > 0) == (500, True)


@pytest.mark.only("postgres")
def test_validation_rows_are_read_as_the_training_rows_are_from_a_table_or_a_glob(engine, tmp_path):
    shop = np.arange(600) % 6
    rows = pa.table({"shop": 10**17 + shop, "y": shop % 2})
    table = engine.load(rows)
    pyarrow.parquet.write_table(rows, tmp_path / "later.parquet")
    for validation in (table, f"{tmp_path}/lat*.parquet"):
        assert train(engine, table, kinds={"shop": "text"}, validation=validation).forest.summary.quality.auc == 1


@pytest.mark.only("spark")
def test_the_command_trains_on_spark(engine, command, tmp_path):
    query = "SELECT id % 7 AS x, id % 7 > 3 AS y FROM range(500)"
    code, _, said = command("train", "spark://", "--query", query, "-t", "y")
    assert code == 0, said
    assert pilzwald.load(tmp_path / "model.json").predict({"x": [3, 4]}).tolist() == [False, True]


@pytest.mark.only("postgres", "mysql")
def test_the_command_tells_its_passes_and_no_failure_shows_the_password(engine, command, tmp_path):
    table = engine.load(mixed_table())
    code, _, said = command("train", engine.url, "--table", table, "-t", "y", "-o", "m.json")
    earlier = (tmp_path / "m.json").read_text()
    assert (code, "Pass 2, reading the rows" in said, PASSWORD in said + earlier) == (0, True, False)
    failures = {
        "Cannot read table absent": (engine.url, "--table", "absent"),
        "Cannot connect": (engine.url.replace(PASSWORD, PASSWORD + "x"), "--table", table),
        "--table or --query": (engine.url,),
    }
    if engine.name == "postgres":
        ending = "CASE WHEN i=9000 THEN pg_terminate_backend(pg_backend_pid())::int ELSE i END"
        failures["did not finish"] = (
            engine.url,
            "--query",
            f"SELECT {ending} AS x, i%2 AS y FROM generate_series(1,20000) i",
        )
    for message, source in failures.items():
        code, _, said = command("train", *source, "-t", "y", "-o", "m.json")
        assert (code, message in said, PASSWORD in said, "Traceback" in said) == (2, True, False, False), said
    assert [path.read_text() for path in tmp_path.iterdir()] == [earlier]


@pytest.mark.only("postgres")
def test_text_that_could_not_be_scored_as_what_it_spells_is_left_out_with_the_remedy(engine):
    rows = mixed_table()
    table = engine.load(rows.drop_columns("day").append_column("day", rows["day"].cast(pa.string())))
    with pytest.warns(PilzwaldWarning, match='"day", which holds dates as text; cast it in a query'):
        assert train(engine, table).verify(engine.url, table)


@pytest.mark.only("sqlite", "postgres")
def test_numbers_as_text_with_words_for_gaps_are_learnt_beyond_the_budget(engine):
    x = np.random.default_rng(0).integers(300, size=30_000)
    table = engine.load(pa.table({"x": np.where(x < 90, "NA", x.astype(str)), "y": x % 200 > 100}))
    model = train(engine, table, n_trees=4, **SMALL)
    assert (model.features, model.forest.summary.passes > 0) == ({"x": "number"}, True)
    assert model.verify(engine.url, table)


@pytest.mark.parametrize("memory", ["3MB", "2GB"])
@pytest.mark.parametrize(
    "options", [{"id": "who", "time": "when"}, {"drop": ["who", "when"]}], ids=["named", "dropped"]
)
def test_rows_of_one_id_are_held_back_together(engine, options, memory):
    model = train(engine, engine.load(snapshots(2000, 25)), memory=memory, **options)
    summary = model.forest.summary
    assert (summary.holdout.by, summary.backtest.column, bool(summary.passes)) == ("who", "when", memory == "3MB")
    assert on_fresh_customers(model)[1] < 0.05


def test_a_positive_class_that_comes_first_is_scored_and_explained_alike(engine):
    table = engine.load(mixed_table())
    model = train(engine, table, positive="a", n_trees=6)
    model.choose_cutoff(mixed_table(), share=0.2)
    assert model.verify(engine.connection, table, reasons=2)


@pytest.mark.only("postgres", "mysql")
def test_dates_that_python_has_no_value_for_do_not_change_the_kind_of_their_column(engine):
    table = engine.load(mixed_table())
    odd = {"postgres": "infinity", "mysql": "0000-00-00"}[engine.name]
    engine.execute(f"UPDATE {table} SET day = '{odd}' WHERE count = 3")
    model = pilzwald.train(engine.url, "y", query=f"SELECT * FROM {table} ORDER BY count <> 3 OR count IS NULL")
    assert model.features["day"] == "date"
    assert model.verify(engine.url, table)


@pytest.mark.only("postgres")
def test_what_an_engine_could_not_score_alike_is_refused_or_left_out(engine):
    table = engine.load(mixed_table())
    with pytest.raises(PilzwaldError, match="To read it as text, cast it in a query"):
        train(engine, table, kinds={"day": "text"})
    with pytest.raises(PilzwaldError, match="too large to tell apart"):
        pilzwald.train(engine.url, "y", query=f"SELECT size, 9007199254740992 + count AS y FROM {table}")
    model = pilzwald.train(engine.url, "y", query=f"SELECT *, '10.0.0.1'::inet + count AS address FROM {table}")
    assert "IPv4Address" in model.forest.summary.left_out["address"]


@pytest.mark.only("postgres")
def test_ctrl_c_ends_a_pass_that_waits_for_the_server(engine, tmp_path):
    slow = "CASE WHEN i=900 THEN length(pg_sleep(600)::text) ELSE i END"
    query = f"SELECT {slow} AS x, i%2 AS y FROM generate_series(1,999) i"
    line = [sys.executable, "-m", "pilzwald", "train", engine.url, "--query", query, "-t", "y"]
    sleeping = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not engine.ask(sleeping)["pid"]:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(60) == 130
        finally:
            process.kill()
    assert engine.ask(sleeping)["pid"] == list(tmp_path.iterdir()) == []


@pytest.mark.only("spark")
def test_a_spark_frame_with_dots_in_its_names_and_classes(engine):
    frame = engine.connection.table(engine.load(mixed_table())).selectExpr("size AS `a.b`", "double(y = 'a') AS y")
    model = pilzwald.train(frame, "y")
    assert model.predict(frame).tolist() == model.predict(frame.toArrow()).tolist()


@pytest.mark.only("clickhouse")
def test_a_client_of_clickhouse_connect(engine):
    import clickhouse_connect

    table = engine.load(mixed_table(21_000))
    with closing(clickhouse_connect.get_client(dsn=f"chdb://{engine.folder}/db")) as client:
        model = pilzwald.train(client, "y", table=table, n_trees=4, **SMALL)
    assert file_bytes(model) == file_bytes(train(engine, table, n_trees=4, **SMALL))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE t SET x = 'many' WHERE rowid = 900", "holds 'many' among its numbers"),
        ("UPDATE t SET w = -1 WHERE rowid < 4", "negative or missing in 3 rows"),
        ("UPDATE t SET w = NULL WHERE rowid = 900", "negative or missing in 1 rows"),
        ("UPDATE t SET w = 0", "All weights are zero"),
        ("UPDATE t SET y = 1", "one class only"),
        ("UPDATE t SET y = NULL", "no labels"),
        ("UPDATE t SET y = rowid", "over 1,000 different values"),
        ("UPDATE t SET y = 0.5 WHERE rowid = 900", "holds fractions"),
        ("DELETE FROM t", "no rows"),
    ],
)
def test_a_table_that_cannot_be_learnt_from_is_refused_with_the_cause(change, message):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE t (x, w, y)")
        connection.executemany("INSERT INTO t VALUES (?, 1, ?)", [(i % 7 or "", i % 2) for i in range(2000)])
        connection.execute(change)
        with pytest.raises(PilzwaldError, match=message):
            pilzwald.train(connection, "y", table="t", sample_weight="w", loss="log_loss")


@pytest.mark.parametrize("settings", [{}, SMALL])
def test_words_for_no_label_are_no_classes(engine, settings):
    x = np.arange(20_000 if settings else 1000) % 100
    labels = np.select([x % 10 == 0, x % 10 == 1, x < 50], ["N/A", "NA", "No"], "Yes")
    model = train(engine, engine.load(pa.table({"x": x, "y": labels})), n_trees=4, **settings)
    assert (model.classes, model.forest.summary.rows_without_label) == (["No", "Yes"], len(x) // 5)
    assert model.forest.terms[0].statistics.weights.sum() == len(x) * 0.8
