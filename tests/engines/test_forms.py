"""A filter, the user's own query, a view and a dbt model."""

import os
import shutil
import subprocess

import duckdb
import pytest

from tests.engines.engine import assert_same, missing
from tests.engines.forests import ODD_TEXT, feature, random_model, random_rows, telling_model


def test_a_filter_on_a_query_of_ones_own(engine):
    model = random_model(1, n_trees=5)
    rows = random_rows(model, 0)
    query = f"WITH own AS (SELECT * FROM {engine.load(rows)}) SELECT * FROM own WHERE id >= 10 -- from ten on"
    sql = model.to_sql(query=query, where="id < 15 OR id < 20 -- to nineteen", dialect=engine.name, keep="id")
    assert_same(engine.ask(sql), model, rows.slice(10, 10))


@pytest.mark.only("sqlite", "postgres", "mysql")
def test_a_filter_reaches_the_index(engine):
    model = random_model(1, n_trees=5)
    table = engine.load(random_rows(model, 0, 3000))
    engine.execute(f"CREATE INDEX by_id ON {table} (id)")
    explain = "EXPLAIN QUERY PLAN " if engine.name == "sqlite" else "EXPLAIN "
    assert "by_id" in str(engine.ask(explain + model.to_sql(table, engine.name, where="id = 7")))


def test_a_view(engine):
    model = random_model(2, n_classes=3, n_trees=30)
    rows, view = random_rows(model, 0), engine.new_name()
    engine.execute(model.to_sql(engine.load(rows), engine.name, keep="id", view=view))
    assert_same(engine.ask(f"SELECT * FROM {view}"), model, rows)


def test_a_new_model_replaces_a_view_that_another_depends_on_but_never_a_table(engine):
    def run(sql):
        for statement in sql.split(";\n"):
            engine.execute(statement)

    old, new = (telling_model(feature("v", "number", cuts)) for cuts in ([0], [-1, 1]))
    rows, view, above = random_rows(new, 0, 20), engine.new_name(), engine.new_name()
    table = engine.load(rows)
    run(old.to_sql(table, engine.name, keep="id", view=view, replace=True))
    engine.execute(f"CREATE VIEW {above} AS SELECT * FROM {view}")
    run(new.to_sql(table, engine.name, keep="id", view=view, replace=True))
    assert_same(engine.ask(f"SELECT * FROM {above}"), new, rows)
    other = engine.load(rows)
    with pytest.raises(Exception, match=r"(?i)view|use DROP TABLE"):
        run(new.to_sql(table, engine.name, view=other, replace=True))
    assert list(engine.ask(f"SELECT * FROM {other}")) == ["id", "v"]


def test_dbt_builds_the_model_and_runs_no_category_as_jinja(tmp_path):
    if not shutil.which("dbt"):
        missing("dbt is not on the PATH: pip install dbt-duckdb")
    model = telling_model(feature("{{ 1/0 }}\r", "text", ODD_TEXT), classes=("{% no %}", "{{ yes }}"))
    rows = random_rows(model, 0)
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.from_arrow(rows).create("raw_customers")
    files = {
        "dbt_project.yml": "name: shop\nprofile: shop\n",
        "profiles.yml": "shop: {target: own, outputs: {own: {type: duckdb, path: shop.duckdb}}}\n",
        "models/sources.yml": "sources: [{name: raw, schema: main, tables: [{name: raw_customers}]}]\n",
        "models/customers.sql": "SELECT * FROM raw_customers",
        "models/from_ref.sql": model.to_sql("customers", keep="id", dbt=True),
        "models/from_source.sql": model.to_sql("raw.raw_customers", keep="id", dbt=True, readable=True),
    }
    (tmp_path / "models").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    offline = os.environ | {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    run = subprocess.run(["dbt", "run", "--profiles-dir", "."], cwd=tmp_path, env=offline, capture_output=True)
    assert run.returncode == 0, run.stdout.decode()
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        for name in ("from_ref", "from_source"):
            assert_same(connection.table(name).to_arrow_table().to_pydict(), model, rows)
