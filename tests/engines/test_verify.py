import dataclasses
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
import sqlalchemy

import pilzwald
from pilzwald import PilzwaldError, PilzwaldWarning
from pilzwald.model.forest import Cutoff
from pilzwald.sql.dialects import DIALECTS
from tests.engines.forests import feature, random_model, random_rows, telling_model
from tests.engines.servers import PASSWORD

MODEL = telling_model(feature("age", "number", [30, 50]), feature("plan", "text", ["basic", "pro"]))
ROWS = pa.table({"id": [1, 2, 3], "age": [20, 30, 60], "plan": ["basic", "pro", None]})


@pytest.fixture
def command(tmp_path):
    MODEL.save(tmp_path / "model.json")

    def run(*arguments):
        line = [sys.executable, "-m", "pilzwald", *arguments]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert PASSWORD not in done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.returncode, done.stdout + done.stderr

    return run


def test_right_sql_passes_on_every_kind_of_column(engine):
    model = random_model(3, n_classes=3, n_trees=30, most_axes=3)
    verdict = model.verify(engine.connection, engine.load(random_rows(model, 0)), where="id >= 100", rows=250)
    assert verdict.ok, verdict
    assert (verdict.rows, verdict.edge_rows) == (250, 1000)


def test_a_view_made_wrong_on_purpose_is_caught(engine):
    table, right, wrong = engine.load(ROWS), engine.new_name(), engine.new_name()
    engine.execute(MODEL.to_sql(table, engine.name, keep="id", view=right))
    sql = MODEL.to_sql(table, engine.name, keep="id", view=wrong)
    engine.execute(sql.replace("<=30", "<30").replace(">30", ">=30"))
    assert MODEL.verify(engine.connection, table, key="id", deployed=right)
    verdict = MODEL.verify(engine.connection, table, key="id", deployed=wrong)
    assert not verdict
    assert [difference.row for difference in verdict.differences] == [{"id": 2, "age": 30, "plan": "pro"}]


@pytest.mark.only("duckdb")
@pytest.mark.parametrize(
    "fault", [{"number": "{0}::DOUBLE"}, {"number": "nullif({0}::REAL,'NaN')"}, {"exact": "lower({0})"}], ids=str
)
def test_edge_rows_catch_faults_that_the_users_rows_do_not_show(engine, monkeypatch, fault):
    monkeypatch.setitem(DIALECTS, "duckdb", dataclasses.replace(DIALECTS["duckdb"], **fault))
    verdict = MODEL.verify(engine.connection, engine.load(ROWS))
    assert verdict.differences
    assert all(difference.generated for difference in verdict.differences)


def test_text_that_is_no_plain_number_is_refused(engine):
    table = engine.load(ROWS.set_column(1, "age", pa.array(["20", "$1,030", "60"])))
    with pytest.raises(PilzwaldError, match=r"\"age\" holds text such as '\$1,030', where numbers should be"):
        MODEL.verify(engine.connection, table)


def test_a_missing_column_is_named(engine):
    with pytest.raises(PilzwaldError, match=r'"plan" is missing.*closest name is "plans"'):
        MODEL.verify(engine.connection, engine.load(ROWS.rename_columns(["id", "age", "plans"])))


@pytest.mark.only("sqlite", "postgres", "mysql")
def test_the_command_and_its_exit_codes(engine, command):
    table, stale = engine.load(ROWS), engine.new_name()
    engine.execute(MODEL.to_sql(table, engine.name, keep="id", view=stale, where="id < 3"))
    code, said = command("verify", "model.json", engine.url, "--table", table)
    assert (code, "agrees with Python on 3 of your 3 rows" in said) == (0, True)
    code, said = command("verify", "model.json", engine.url, "--table", table, "--deployed", stale, "--key", "id")
    assert (code, f"Failed: {stale} has 2 rows, and lacks 1 of the 3 rows" in said) == (1, True)
    code, said = command("verify", "model.json", engine.url, "--table", "absent")
    assert (code, "absent" in said) == (2, True)


@pytest.mark.only("postgres", "mysql")
def test_no_error_shows_the_password(engine, command):
    for arguments in [
        ("model.json", engine.url.replace(PASSWORD, PASSWORD + "x")),
        ("model.json", engine.url.replace(PASSWORD, f"a@{PASSWORD}")),
        ("model.json", engine.url + PASSWORD),  # The server repeats the name of a database that it lacks.
        ("model.json", engine.url.replace("://", ":")),
        ("model.json", "customers", engine.url),
        (engine.url, "model.json"),
    ]:
        assert command("verify", *arguments, "--table", "t")[0] == 2


@pytest.mark.only("postgres")
def test_a_missing_driver_gives_the_install_command(engine, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(PilzwaldError, match=r'pip install "psycopg\[binary\]"'):
        MODEL.verify(engine.url, "t")


@pytest.mark.only("sqlite")
def test_a_sqlalchemy_engine_and_its_connection(engine):
    table, pool = engine.load(ROWS), sqlalchemy.create_engine(engine.url)
    with pool.connect() as connection:
        assert MODEL.verify(pool, table).rows == MODEL.verify(connection, table).rows == 3
    pool.dispose()


@pytest.mark.only("clickhouse")
def test_a_clickhouse_url(engine):
    query = "SELECT 30 AS age, 'pro' AS plan"
    assert MODEL.verify(f"chdb:///{engine.folder}/db", query=query)


def test_a_duckdb_file_is_left_as_it_was_and_none_is_made(tmp_path, command):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.from_arrow(ROWS).create("customers")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert command("verify", "model.json", "duckdb:///shop.duckdb", "--table", "customers")[0] == 0
    assert command("verify", "model.json", "sqlite:///absent.db", "--table", "customers")[0] == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_text_among_the_last_numbers_of_a_sqlite_table_is_caught():
    model = pilzwald.train({"x": range(60)}, [x % 20 > 5 for x in range(60)], n_trees=3)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (x REAL)")
        database.executemany("INSERT INTO t VALUES (?)", [(1.5,)] * 11_000 + [("0,53",)])
        with pytest.raises(PilzwaldError, match="holds text such as '0,53'"):
            model.verify(database, "t")


def test_no_rows_never_pass(engine):
    verdict = MODEL.verify(engine.connection, engine.load(ROWS), where="0 = 1")
    assert (verdict.ok, "no rows to check" in str(verdict)) == (False, True)


def test_deployed_scores_must_be_one_for_each_row(engine):
    table = engine.load(pa.table({"id": range(50), "age": [20, 60] * 25, "plan": ["pro"] * 50}))
    right, flagging = engine.new_name(), engine.new_name()
    engine.execute(MODEL.to_sql(table, engine.name, keep="id", view=right))
    with_cutoff = pilzwald.Model(dataclasses.replace(MODEL.forest, cutoff=Cutoff(1, 0, "a test")))
    engine.execute(with_cutoff.to_sql(table, engine.name, keep="id", view=flagging))

    def first_line(select, model=MODEL):
        engine.execute(f"CREATE VIEW {(view := engine.new_name())} AS {select}")
        verdict = model.verify(engine.connection, table, key="id", deployed=view, rows=5)
        assert not verdict
        return str(verdict).splitlines()[0]

    every, others = f"SELECT * FROM {right}", f"SELECT id+50, prediction, p_no, p_yes FROM {right} WHERE id<7"
    assert 'has 100 rows, of which 50 repeat the key "id"' in first_line(f"{every} UNION ALL {every}")
    assert 'has 57 rows, of which 7 have a key "id" that is not in' in first_line(f"{every} UNION ALL {others}")
    assert "has 47 rows, and lacks 3 of the 50 rows" in first_line(f"{every} WHERE id<47")
    assert 'has "flagged", but this model has no cut-off' in first_line(f"SELECT * FROM {flagging}")
    assert 'lacks "flagged"' in first_line(every, with_cutoff)
    assert MODEL.verify(engine.connection, table, key="id", deployed=right, where="id < 9").rows == 9


def test_a_key_that_is_not_unique_is_named_and_may_have_several_columns(engine):
    rows = pa.table({"id": [1, 1, 2], "month": [1, 2, 1], "age": [20, 40, 60], "plan": ["pro"] * 3})
    table, view = engine.load(rows), engine.new_name()
    engine.execute(MODEL.to_sql(table, engine.name, keep="id,month", view=view))
    verdict = MODEL.verify(engine.connection, table, key="id", deployed=view)
    assert (verdict.ok, verdict.differences) == (False, [])
    assert str(verdict).startswith('Failed: The key "id" does not tell the rows')
    verdict = MODEL.verify(engine.connection, table, key="id,month", deployed=view)
    assert (verdict.ok, verdict.rows) == (True, 3)


def test_the_sample_comes_from_the_whole_table(engine):
    table = engine.load(pa.table({"id": range(2000), "age": [20] * 2000, "plan": ["pro"] * 2000}))
    stale, view = f"SELECT id, CASE WHEN id<1000 THEN age ELSE 60 END AS age, plan FROM {table}", engine.new_name()
    engine.execute(MODEL.to_sql(query=stale, dialect=engine.name, keep="id", view=view))
    verdict = MODEL.verify(engine.connection, table, key="id", deployed=view, rows=200)
    assert "200 of your 2,000 rows" in str(verdict)
    assert 50 < len(verdict.differences) < 150


def test_the_sample_of_a_frame_comes_from_all_its_rows(customers_model):
    rows = customers(4000, 1)
    rows["plan"][2000:] = "gold"
    verdict = customers_model.verify(rows, rows=500)
    assert (verdict.ok, verdict.rows, verdict.total_rows) == (False, 500, 4000)


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    plan, shop = rng.choice(["basic", "plus", "pro"], n_rows, p=[0.6, 0.3, 0.1]), rng.zipf(1.15, n_rows)
    age, stars = rng.integers(18, 80, n_rows).astype(float), rng.integers(1, 6, n_rows).astype(float)
    lean = (plan == "plus") * 1.0 + (shop == 1) + (age > 50) + (stars > 3) + rng.normal(0, 0.3, n_rows)
    stars[rng.random(n_rows) < 0.1] = np.nan
    return {"plan": plan, "shop": np.char.add("s", shop.astype(str)), "age": age, "stars": stars, "y": lean > 1.5}


@pytest.fixture(scope="module")
def customers_model():
    model = pilzwald.train(customers(3000, 0), "y", n_trees=40)
    assert len(model.features) == 4
    return model


def test_values_that_have_changed_since_training_fail_and_draw_a_warning(engine, customers_model):
    table = engine.load(pa.table(customers(600, 1)))
    assert customers_model.verify(engine.connection, table)
    query = f"SELECT upper(plan) AS plan, shop, age, stars FROM {table}"
    verdict = customers_model.verify(engine.connection, query=query)
    assert verdict.faults == ["\"plan\" is spelt otherwise than in training in 100% of rows: 'BASIC' for 'basic'."]
    assert (verdict.ok, verdict.differences) == (False, [])
    with pytest.warns(PilzwaldWarning, match='"plan" has a new category in 100% of rows'):
        customers_model.predict(engine.connection, query=query)
    with pytest.warns(PilzwaldWarning, match='"plan" has a new category in 100% of rows'):
        customers_model.predict_into(engine.connection, engine.new_name(), query=query)


@pytest.mark.only("duckdb")
@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("if(plan='pro','premium',plan) AS plan", "such as 'premium'. No row has 'pro' any more"),
        ("if(age>60,'gold',plan) AS plan", '"plan" has categories that training never saw'),
        ("if(age>75,upper(plan),plan) AS plan", "'BASIC' for 'basic'"),
        ("'x' || shop AS shop", '"shop" has categories that training never saw in 100%'),
        ("if(age>60,NULL,age) AS age", '"age" is missing in'),
        ("if(isnan(stars),0,stars) AS stars", "Load empty fields as NULL"),
        ("if(age>75,'new ' || age,plan) AS plan", None),
        ("if(age>77,NULL,age+5) AS age", None),
        ("if(isnan(stars),3,stars) AS stars", None),
        ("'pro' AS plan", None),
    ],
)
def test_broken_values_fail_and_those_that_only_drift_pass(engine, customers_model, change, fault):
    query = f"SELECT * REPLACE ({change}) FROM {engine.load(pa.table(customers(3000, 2)))}"
    verdict = customers_model.verify(engine.connection, query=query)
    assert verdict.ok if fault is None else not verdict.ok and fault in verdict.faults[0], verdict


@pytest.mark.parametrize("n_rows", [1, 3, 10, 50, 300, 20_000])
def test_fresh_rows_pass_though_many_rare_categories_are_new(customers_model, n_rows):
    assert customers_model.verify(customers(n_rows, n_rows))


@pytest.mark.only("duckdb")
@pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")
@pytest.mark.parametrize(
    ("written", "loaded", "fault"),
    [
        ("%d-%m-%y", "strptime(day, '%y-%m-%d')", "is years after"),
        ("01/%m/%Y", "strptime(day, '%m/%d/%Y')", "days and months change places"),
        ("%d-%m-%y", "strptime(day, '%d-%m-%y')", None),
        ("01/%m/%Y", "strptime(day, '%d/%m/%Y') + INTERVAL 8 MONTH", None),
    ],
)
def test_dates_that_a_loader_has_misread_fail(engine, tmp_path, written, loaded, fault):
    days = (np.datetime64("2023-01-01") + np.random.default_rng(0).integers(700, size=2000)).tolist()
    rows = pa.table({"day": [day.strftime(written) for day in days], "y": [day.month > 6 for day in days]})
    pyarrow.csv.write_csv(rows, tmp_path / "rows.csv")
    model = pilzwald.train(tmp_path / "rows.csv", "y", date_order="dmy", time=False, id=False)
    query = f"SELECT ({loaded})::date AS day FROM {engine.load(rows)}"
    verdict = model.verify(engine.connection, query=query)
    assert verdict.ok if fault is None else fault in verdict.faults[0], verdict
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(engine.connection, query=query)
    assert any("may have misread" in str(own.message) for own in caught) == bool(fault)


@pytest.mark.only("duckdb")
def test_predict_warns_of_amounts_that_a_loader_took_for_fractions(engine):
    amounts = np.random.default_rng(0).integers(1000, 900_000, 2000)
    written = [f"{own:,},00 €".replace(",", ".", 1) for own in amounts]
    model = pilzwald.train({"price": written}, amounts % 300_000 > 100_000)
    table = engine.load(pa.table({"price": amounts}))
    with warnings.catch_warnings(action="error"):
        model.predict(engine.connection, table=table)
    with pytest.warns(pilzwald.PilzwaldWarning, match='"price" lacks the amounts'):
        model.predict(engine.connection, query=f"SELECT price/1000 AS price FROM {table}")


@pytest.mark.only("duckdb")
def test_text_in_a_deployed_score_is_a_difference(engine):
    rows = pa.table({"id": [1, 2], "age": [20, 40], "plan": ["pro"] * 2})
    scores = MODEL.predict_table(rows, "id").to_pydict()
    deployed = engine.load(pa.table(scores | {"p_yes": [str(scores["p_yes"][0]), "high"]}))
    verdict = MODEL.verify(engine.connection, engine.load(rows), key="id", deployed=deployed)
    assert [difference.row["id"] for difference in verdict.differences] == [2]


def test_the_sql_stops_at_codes_that_have_lost_their_zeros(engine):
    codes = np.arange(400) % 20
    model = pilzwald.train({"zip": [f"{code:05}" for code in codes], "y": codes % 3 == 0}, "y")
    with pytest.raises(Exception, match="leading zeros|out of range"):  # noqa: RUF043
        engine.ask(model.to_sql(engine.load(pa.table({"zip": codes})), engine.name))
