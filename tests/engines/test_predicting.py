"""Scoring inside an engine gives what Python gives, as a stream or as a table there."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from pilzwald import Model, PilzwaldError
from pilzwald.model.forest import Cutoff
from pilzwald.sources.engines.database import connected
from tests.engines.engine import assert_same
from tests.engines.forests import feature, random_model, random_rows, telling_model
from tests.engines.servers import PASSWORD

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")

MODEL = telling_model(feature("age", "number", [30, 50]), feature("plan", "text", ["basic", "{pro}"]))
ROWS = pa.table({"id": [1, 2, 3], "age": [20, 30, 60], "plan": ["basic", "{pro}", None]})
EARLIER = pa.table({"earlier": [7]})
TABLES = {
    "duckdb": "SELECT table_name FROM duckdb_tables()",
    "sqlite": "SELECT name FROM sqlite_master",
    "postgres": "SELECT tablename FROM pg_tables",
    "mysql": "SHOW TABLES",
    "clickhouse": "SHOW TABLES",
    "spark": "SHOW TABLES",
}
# An expression that fails for the last row alone.
FAILING = {
    "duckdb": "CASE WHEN id=3 THEN error('broken') ELSE id END",
    "sqlite": "abs(-9223372036854775805-id)",
    "postgres": "1/(3-id)",
    "mysql": "exp(id*300)",
    "clickhouse": "throwIf(id=3)",
    "spark": "1/(3-id)",
}


def tables(engine):
    return set(list(engine.ask(TABLES[engine.name]).values())[engine.name == "spark"])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_reasons_and_points_are_those_of_python(engine, n_classes):
    forest = random_model(n_classes, n_classes, n_trees=6, depths=(1, 1, 2), most_axes=2).forest
    model = Model(replace(forest, cutoff=Cutoff(1, -20, "a test")))
    rows = random_rows(model, 0, 150)
    there = model.explain(engine.connection, 2, "id", table=engine.load(rows)).sort_by("id")
    here = model.explain(rows, 2, "id")
    assert there.drop_columns("id").schema == here.drop_columns("id").schema
    for name in here.column_names:
        assert there[name].to_pylist() == pytest.approx(here[name].to_pylist(), abs=1e-9), name


def test_arrays_have_the_labels_own_type_and_names_match_in_any_letter_case(engine):
    model = telling_model(*MODEL.forest.features, classes=(False, True))
    table = engine.load(ROWS.rename_columns(["ID", "Age", "PLAN"]))
    assert sorted(model.predict(engine.connection, table=table)) == sorted(model.predict(ROWS))
    assert_same(model.predict_table(engine.connection, "id", table=table).to_pydict(), model, ROWS)


@pytest.mark.only("duckdb", "sqlite")
def test_probabilities_flags_and_no_rows(engine):
    model, rows = Model(replace(MODEL.forest, cutoff=Cutoff(1, -15, "a test"))), {"table": engine.load(ROWS)}
    np.testing.assert_allclose(model.predict_proba(engine.connection, **rows), model.predict_proba(ROWS))
    assert model.flag(engine.connection, **rows).tolist() == model.flag(ROWS).tolist()
    assert set(model.flag(ROWS)) == {False, True}
    assert model.predict_proba(engine.connection, where="1=0", **rows).shape == (0, 2)
    assert model.explain(engine.connection, 0, **rows)["points"] == model.explain(ROWS, 0)["points"]


def test_a_missing_table_a_missing_column_and_a_wrong_type_are_named(engine):
    late_text = pa.table({"age": pa.array([None] * 300 + ["20 years"]), "plan": ["basic"] * 301})
    for table, message in [
        ("absent", "Cannot read table absent"),
        (engine.load(ROWS.rename_columns(["id", "age", "plans"])), '"plan" is missing.*closest name is "plans"'),
        (engine.load(late_text), "\"age\" holds text such as '20 years', where numbers should be"),
    ]:
        with pytest.raises(PilzwaldError, match=message):
            MODEL.predict_table(engine.connection, table=table)


def test_a_table_is_written_and_replaced_only_if_asked(engine):
    table, scores, earlier = engine.load(ROWS), engine.new_name(), engine.load(EARLIER)
    before = tables(engine)
    with pytest.raises(PilzwaldError, match="exists already"):
        MODEL.predict_into(engine.connection, earlier, "id", table=table)
    assert engine.ask(f"SELECT * FROM {earlier}") == EARLIER.to_pydict()
    for name in (scores, earlier):
        assert MODEL.predict_into(engine.connection, name, "id", table=table, replace=name == earlier) == 3
        assert_same(engine.ask(f"SELECT * FROM {name}"), MODEL, ROWS)
    assert tables(engine) == before | {scores}


def test_no_rows_do_not_replace_a_table(engine):
    table, earlier = engine.load(ROWS), engine.load(EARLIER)
    with pytest.raises(PilzwaldError, match="no rows to score"):
        MODEL.predict_into(engine.connection, earlier, table=table, where="id > 3", replace=True)
    assert engine.ask(f"SELECT * FROM {earlier}") == EARLIER.to_pydict()


@pytest.mark.only("postgres")
def test_a_replaced_table_shows_each_role_what_it_did_before(engine):
    table, scores = engine.load(ROWS), f"{engine.new_name()}.scores"
    schema = scores.partition(".")[0]
    engine.execute(f'CREATE SCHEMA {schema}; CREATE ROLE "A b"; CREATE ROLE outsider')
    MODEL.predict_into(engine.connection, scores, "id", table=table)
    engine.execute(
        f"""GRANT USAGE ON SCHEMA {schema} TO PUBLIC; GRANT SELECT ON {scores} TO "A b" WITH GRANT OPTION;
        GRANT SELECT (id) ON {scores} TO PUBLIC; ALTER TABLE {scores} ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON {scores} TO "A b" USING (id < 3); CREATE POLICY first ON {scores} USING (id = 1);
        ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT ON TABLES TO outsider"""
    )
    MODEL.predict_into(engine.connection, scores, "id", table=table, replace=True)
    try:
        engine.execute('SET ROLE "A b"')
        assert engine.ask(f"SELECT count(p_yes) AS n FROM {scores}") == {"n": [2]}
        engine.execute("SET ROLE outsider")
        assert engine.ask(f"SELECT id FROM {scores}") == {"id": [1]}
        with pytest.raises(PilzwaldError, match="permission denied"):
            engine.ask(f"SELECT p_yes FROM {scores}")
    finally:
        engine.execute("RESET ROLE")


@pytest.mark.only("mysql")
def test_a_replaced_table_keeps_its_grants(engine):
    table, scores = engine.load(ROWS), engine.load(EARLIER)
    engine.execute(f"GRANT SELECT ON {scores} TO analyst@localhost IDENTIFIED BY '{PASSWORD}'")
    MODEL.predict_into(engine.connection, scores, "id", table=table, replace=True)
    with connected(engine.url.replace("reader", "analyst")) as database:
        assert database.ask(f"SELECT count(p_yes) FROM {scores}").columns == [[3]]


@pytest.mark.only("duckdb", "sqlite", "postgres")
def test_writing_keeps_the_work_of_an_open_transaction(engine):
    table, mine = engine.load(ROWS), engine.new_name()
    engine.connection.execute("BEGIN")
    engine.connection.execute(f"CREATE TABLE {mine} AS SELECT 7 AS earlier")
    assert MODEL.predict_into(engine.connection, engine.new_name(), "id", table=table) == 3
    assert engine.ask(f"SELECT * FROM {mine}") == EARLIER.to_pydict()


@pytest.mark.only("duckdb", "sqlite", "postgres")
def test_a_write_that_fails_keeps_the_work_of_an_open_transaction(engine):
    many = pa.table({"id": [1] * 5000 + [3], "age": [20] * 5001, "plan": ["basic"] * 5001})
    query, mine = f"SELECT {FAILING[engine.name]} AS risky, age, plan FROM {engine.load(many)}", engine.new_name()
    engine.connection.execute("BEGIN")
    engine.connection.execute(f"CREATE TABLE {mine} AS SELECT 7 AS earlier")
    with pytest.raises(PilzwaldError, match="Cannot write the table"):
        MODEL.predict_into(engine.connection, engine.new_name(), "risky", query=query)
    assert engine.ask(f"SELECT * FROM {mine}") == EARLIER.to_pydict()


@pytest.mark.only("postgres")
def test_two_streams_share_a_connection(engine):
    table = engine.load(ROWS)
    streams = [MODEL.predict_batches(engine.connection, "id", table=table) for _ in range(2)]
    assert [(len(one), len(other)) for one, other in zip(*streams, strict=True)] == [(3, 3)]


@pytest.mark.only("mysql")
@pytest.mark.filterwarnings("ignore:Previous unbuffered result")
def test_a_query_between_two_batches_does_not_silently_lose_the_rest(engine):
    batches = MODEL.predict_batches(engine.connection, table=engine.load(pa.concat_tables([ROWS] * 100)))
    assert len(next(batches)) < 300
    engine.execute("SELECT 1")
    with pytest.raises(PilzwaldError, match="connection of its own"):
        next(batches)


@pytest.mark.only("sqlite")
def test_words_for_a_missing_number_are_scored_as_they_are_trained_on(engine):
    table = engine.load(ROWS)
    engine.execute(f"UPDATE {table} SET age = CASE id WHEN 1 THEN '' WHEN 2 THEN ' NA' ELSE age END")
    scores = MODEL.predict_table(engine.connection, "id", table=table).to_pydict()
    assert_same(scores, MODEL, ROWS.set_column(1, "age", pa.array([None, None, 60])))


def test_a_failure_while_writing_leaves_the_earlier_table_and_no_other(engine):
    # The rows that fail lie beyond those whose types are checked.
    many = pa.table({"id": [1] * 5000 + [3], "age": [20] * 5001, "plan": ["basic"] * 5001})
    query = f"SELECT {FAILING[engine.name]} AS risky, age, plan FROM {engine.load(many)}"
    earlier = engine.load(EARLIER)
    before = tables(engine)
    for name in (earlier, engine.new_name()):
        with pytest.raises(PilzwaldError, match="Cannot write the table"):
            MODEL.predict_into(engine.connection, name, "risky", query=query, replace=True)
    assert engine.ask(f"SELECT * FROM {earlier}") == EARLIER.to_pydict()
    assert tables(engine) == before


@pytest.mark.only("sqlite", "mysql")
def test_the_rows_own_table_is_never_replaced(engine):
    own = ROWS.append_column("prediction", [["no"] * 3])
    table, view = engine.load(own), engine.new_name()
    engine.execute(f"CREATE VIEW {view} AS SELECT * FROM {table}")
    for rows in (
        {"table": table.upper()},
        {"table": f"main.{table}"},
        {"query": f"SELECT * FROM {table}"},
        {"table": view},
    ):
        with pytest.raises(PilzwaldError, match="rows to score may"):
            MODEL.predict_into(engine.connection, table, replace=True, **rows)
    assert engine.ask(f"SELECT * FROM {table}") == own.to_pydict()


@pytest.mark.only("sqlite", "postgres", "mysql", "spark")
def test_a_view_is_not_taken_for_a_table_to_replace(engine):
    table, view = engine.load(ROWS), engine.new_name()
    engine.execute(f"CREATE VIEW {view} AS SELECT 7 AS earlier")
    before = tables(engine)
    with pytest.raises(PilzwaldError, match="Cannot write the table"):
        MODEL.predict_into(engine.connection, view, table=table, replace=True)
    assert (engine.ask(f"SELECT * FROM {view}"), tables(engine)) == ({"earlier": [7]}, before)


@pytest.mark.only("postgres", "mysql")
def test_a_connection_that_is_killed_while_writing_leaves_nothing_and_shows_no_password(engine):
    many = pa.table({"id": [1] * 300 + [2], "age": [20] * 301, "plan": ["basic"] * 301})
    sleep, running, kill = {
        "postgres": (
            "pg_sleep(60)::text",
            "SELECT pid FROM pg_stat_activity WHERE query LIKE 'CREATE TABLE%' AND state = 'active'",
            "SELECT pg_terminate_backend({})",
        ),
        "mysql": (
            "sleep(60)",
            "SELECT id FROM information_schema.processlist WHERE info LIKE 'CREATE TABLE%'",
            "KILL {}",
        ),
    }[engine.name]
    query = f"SELECT CASE WHEN id=2 THEN {sleep} END AS slow, age, plan FROM {engine.load(many)}"
    if engine.name == "mysql":
        engine.execute(f"GRANT ALL ON pilz.* TO writer@localhost IDENTIFIED BY '{PASSWORD}'")
    url, earlier = engine.url.replace("reader", "writer"), engine.load(EARLIER)
    before = tables(engine)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(MODEL.predict_into, url, earlier, "slow", query=query, replace=True)
        while not writing.done():
            for process in next(iter(engine.ask(running).values())):
                engine.execute(kill.format(process))
            time.sleep(0.05)
    with pytest.raises(PilzwaldError, match="Cannot write the table") as caught:
        writing.result()
    assert PASSWORD not in str(caught.value)
    assert (engine.ask(f"SELECT * FROM {earlier}"), tables(engine)) == (EARLIER.to_pydict(), before)


@pytest.mark.only("postgres")
def test_a_connection_that_is_lost_while_streaming_leaves_the_earlier_file(engine, command, tmp_path):
    MODEL.save(tmp_path / "m.json")
    (tmp_path / "s.csv").write_text("earlier")
    ended = "CASE WHEN i=5000 THEN pg_terminate_backend(pg_backend_pid()) END"
    query = f"SELECT {ended} AS ended, 20 AS age, 'basic' AS plan FROM generate_series(1,9000) i"
    code, _, said = command("predict", "m.json", engine.url, "--query", query, "--keep", "ended", "-o", "s.csv")
    assert (code, said.count("\n"), "terminating connection" in said, PASSWORD in said) == (2, 1, True, False)
    assert {path.name for path in tmp_path.iterdir()} == {"m.json", "s.csv"}
    assert (tmp_path / "s.csv").read_text() == "earlier"


@pytest.mark.only("postgres")
def test_the_commands_take_a_url_and_no_mistake_shows_its_password(engine, command, tmp_path):
    MODEL.save(tmp_path / "m.json")
    table, scores = engine.load(ROWS), engine.new_name()
    wrote = command("explain", "m.json", engine.url, "--table", table, "--keep", "id,age", "--into", scores)
    assert wrote == (0, "", f"Wrote 3 rows to the table {scores}.\n")
    assert engine.ask(f"SELECT age, reason_1 FROM {scores} WHERE id = 1") == {"age": [20], "reason_1": ["age <= 30"]}
    failed = [
        command("predict", "m.json", engine.url.replace(PASSWORD, PASSWORD + "x"), "--table", table),
        command("evaluate", "m.json", engine.url.replace("://", ":")),
        command("cutoff", "m.json", table, engine.url, "--share", "1"),
    ]
    assert [(ended.code, PASSWORD in ended.err, "Traceback" in ended.err) for ended in failed] == [
        (2, False, False)
    ] * 3


@pytest.mark.only("sqlite")
def test_a_kept_column_whose_type_shows_late_is_written_whole(engine, command, tmp_path):
    MODEL.save(tmp_path / "m.json")
    notes = [None] * 150 + ["late"]
    table = engine.load(pa.table({"note": notes, "age": [20] * 151, "plan": ["basic"] * 151}))
    assert command("predict", "m.json", engine.url, "--table", table, "--keep", "note", "-o", "s.parquet").code == 0
    assert pyarrow.parquet.read_table(tmp_path / "s.parquet")["note"].to_pylist() == notes
    assert MODEL.predict_table(engine.url, "note", table=table)["note"].to_pylist() == notes


def test_a_database_file_gets_the_table_and_is_never_the_output_file(command, tmp_path):
    MODEL.save(tmp_path / "m.json")
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.from_arrow(ROWS).create("customers")
    start = ["predict", "m.json", "duckdb:///shop.duckdb", "--table", "customers"]
    assert "also an input" in command(*start, "-o", "shop.duckdb").err
    assert command(*start, "--into", "scores").code == 0
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        assert [row[0] for row in connection.sql("FROM scores").fetchall()] == MODEL.predict(ROWS).tolist()


@pytest.mark.only("postgres")
def test_rows_come_in_parts_before_the_engine_has_scored_them_all(engine):
    endless = "SELECT generate_series(1,10000000000) AS age, 'basic' AS plan"
    batches = MODEL.predict_batches(engine.url, query=endless)
    assert 0 < len(next(batches)) <= 65_536
    batches.close()


@pytest.mark.only("clickhouse")
def test_a_long_query_gets_room_in_a_session_that_pilzwald_opened(engine):
    model = random_model(0, n_trees=40, features=[feature("note", "text", [f"{n:0200}" for n in range(2000)])])
    rows = random_rows(model, 0, 30)
    scores = model.predict_table(f"chdb:///{engine.folder}/db", "id", table=engine.load(rows))
    assert_same(scores.to_pydict(), model, rows)


@pytest.mark.only("spark")
def test_a_spark_frame_gives_a_spark_frame_and_every_call_takes_it(engine):
    spark, name = engine.connection, engine.load(ROWS.append_column("label", [["no", "no", "yes"]]))
    frame, before = spark.table(name), tables(engine)
    for scores in (MODEL.predict_spark(frame, "id", where="id > 0"), MODEL.predict_spark(spark, "id", table=name)):
        assert_same(scores.toArrow().to_pydict(), MODEL, ROWS)
    assert MODEL.predict(frame).tolist() == MODEL.predict(ROWS).tolist()
    assert MODEL.drift(frame).rows == MODEL.verify(frame).rows == 3
    assert MODEL.evaluate(frame).confusion == MODEL.evaluate(ROWS, ["no", "no", "yes"]).confusion
    with pytest.raises(PilzwaldError, match="may come from it"):
        MODEL.predict_into(frame, name, replace=True)
    assert tables(engine) == before
