"""One awkward CSV file, loaded by each engine's own loader, gets the file's scores or a named refusal."""

import csv
import datetime
import subprocess

import numpy as np
import pyarrow as pa
import pytest

import pilzwald
from pilzwald import PilzwaldError
from tests.engines.engine import missing
from tests.engines.servers import MissingEngineError, need_program

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")

# Each column's value for a level from 0 to 3, and the type that a careful person would declare for it.
COLUMNS = {
    "country": (["NL ", "USA", " DE", "NULL"], "CHAR(4)"),
    "job": (["cook", "", 'a "b", c', "Größe"], "VARCHAR(20)"),
    "zip": (["01067", "10115", "00501", "80331"], "VARCHAR(5)"),
    "paid": (["Yes", "No", "", "Yes"], "VARCHAR(3)"),
    "months": (["3", "NA", "12", "120"], "VARCHAR(5)"),
    "stars": (["1.5", "", "3", "4.5"], "FLOAT8"),
    "joined": ([str(datetime.date(2020 + n, 3, 14)) for n in range(4)], "DATE"),
    "price": (["$9.50", "$1,234.56", "$20.00", "$700.00"], "VARCHAR(12)"),
    "born": (["31/01/1950", "02/03/1970", "15/06/1980", "01/12/1999"], "VARCHAR(10)"),
}
MYSQL_FIELDS = "FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"' IGNORE 1 LINES"
# MySQL stores 0 for an empty field, and ClickHouse takes the postcodes for numbers.
MAY_REFUSE = {"mysql": {"stars"}, "clickhouse": {"zip"}}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """The file, and a model for each of its columns, so that one refusal hides no other column."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("loaders") / "awkward.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", *COLUMNS, "y"])
        for number, level in enumerate(rng.integers(4, size=600).tolist()):
            label = int(rng.random() < (0.1, 0.9, 0.35, 0.65)[level])
            writer.writerow([number, *(values[level] for values, _ in COLUMNS.values()), label])
    others = {name: ["id", *COLUMNS.keys() - {name}] for name in COLUMNS}
    return path, {name: pilzwald.train(path, "y", drop=drop, n_trees=8) for name, drop in others.items()}


def load_csv(engine, path):
    table = engine.new_name()
    declared = ", ".join(f"{name} {type_}" for name, (_, type_) in COLUMNS.items())
    if engine.name in ("postgres", "mysql"):
        engine.execute(f"CREATE TABLE {table} (id INT, {declared}, y INT)")
    match engine.name:
        case "duckdb":
            engine.execute(f"CREATE TABLE {table} AS FROM read_csv('{path}')")
        case "sqlite":
            try:
                shell = need_program("sqlite3", "sqlite3")
            except MissingEngineError as error:
                missing(error)
            subprocess.run([shell, f"{engine.folder}/db", f".import --csv {path} {table}"], check=True)
        case "postgres":
            with engine.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(path.read_bytes())
        case "mysql":
            engine.execute(f"LOAD DATA INFILE '{path}' IGNORE INTO TABLE {table} CHARACTER SET utf8mb4 {MYSQL_FIELDS}")
        case "clickhouse":
            engine.execute(f"CREATE TABLE {table} ENGINE = Memory AS SELECT * FROM file('{path}', CSVWithNames)")
        case "spark":
            engine.connection.read.csv(str(path), header=True, escape='"').createTempView(table)
    return table


def refusal(engine, model, table):
    """Empty if there is none."""
    try:
        return "".join(model.verify(engine.connection, table).faults)
    except PilzwaldError as error:
        return str(error)


def test_each_column_gets_the_files_scores_or_is_refused_by_name(engine, awkward):
    path, models = awkward
    table, refused = load_csv(engine, path), set()
    for name, model in models.items():
        assert list(model.features) == [name]
        if said := refusal(engine, model, table):
            assert f'"{name}"' in said
            refused.add(name)
            continue
        scores = engine.ask(model.to_sql(table, engine.name, keep="id"))
        in_order = np.array(scores["p_1"])[np.argsort(list(map(int, scores["id"])))]
        np.testing.assert_allclose(in_order, model.predict_proba(path)[:, 1], atol=1e-9, err_msg=name)
    assert refused <= {"price", "born", *MAY_REFUSE.get(engine.name, ())}


@pytest.mark.only("mysql")
@pytest.mark.parametrize("form", ["{:,.2f}", "${:.2f}", "{:.2f}%"])
def test_amounts_that_a_loader_has_cut_short_do_not_pass(engine, awkward, form):
    amounts, path = np.random.default_rng(0).uniform(0, 3000, 500).round(2), awkward[0].with_name("amounts.csv")
    path.write_text("v,y\n" + "".join(f'"{form.format(v)}",{int(v % 2000 > 1000)}\n' for v in amounts))
    model, table = pilzwald.train(path, "y"), engine.new_name()
    assert model.verify(engine.connection, engine.load(pa.table({"v": amounts / (100 if "%" in form else 1)})))
    engine.execute(f"CREATE TABLE {table} (v DOUBLE, y INT)")
    engine.execute(f"LOAD DATA INFILE '{path}' IGNORE INTO TABLE {table} {MYSQL_FIELDS}")
    assert '"v"' in refusal(engine, model, table)
