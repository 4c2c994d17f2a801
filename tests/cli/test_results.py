"""What `predict`, `sql` and `rules` write, and where."""

import csv
import io
import subprocess
import sys
import time
import uuid

import duckdb
import pyarrow as pa
import pyarrow.parquet
import pytest

from pilzwald import PilzwaldError
from pilzwald.cli.output import write_table
from tests.tables import train_quickly

FORMULAS = ["=1+1", "+cmd|x", "-x", "@home"]


@pytest.fixture
def churn_json(churn_model, tmp_path):
    churn_model.save(tmp_path / "churn.json")
    return "churn.json"


@pytest.fixture
def small_json(tmp_path):
    train_quickly({"=x": [0, 1] * 50, "y": ["-a", "=b"] * 50}).save(tmp_path / "small.json")
    return "small.json"


def records(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_predict_writes_the_same_csv_to_standard_output_or_to_a_file(
    command, churn_json, churn_csv, churn_model, tmp_path
):
    code, out, err = command("predict", churn_json, churn_csv, "--keep", "customer_id")
    assert (code, err) == (0, "")
    header, *rows = records(out)
    assert header == ["customer_id", "prediction", "p_No", "p_Yes"]
    assert [row[1] for row in rows] == churn_model.predict(churn_csv).tolist()
    assert [[float(p) for p in row[2:]] for row in rows] == churn_model.predict_proba(churn_csv).tolist()
    assert command("predict", churn_json, churn_csv, "--keep", "customer_id", "-o", "s.csv") == (0, "", "")
    assert (tmp_path / "s.csv").read_text() == out


def test_kept_ids_come_out_as_they_went_in(command, small_json, tmp_path):
    ids = ["007", "1.50", "1e5", "9007199254740993", "NA", "", " a ", "TRUE", "03/04/2026", "Größe", *FORMULAS]
    (tmp_path / "new.csv").write_text("id,=x\n" + "".join(f"{id_},1\n" for id_ in ids), "utf-8")
    out = command("predict", small_json, "new.csv", "--keep", "id", "--no-spreadsheet").out
    assert [line.split(",")[0] for line in out.splitlines()] == ["id", *ids]


def test_formulas_stay_text_and_are_counted_and_numbers_stay_as_they_are(command, small_json, tmp_path):
    harmless = ["+49 30 1234-56", "+1 (555) 010.0199", "-7", "-1,234.50", "-1.5e-3", "-5%", "-"]
    ids = pa.array([*FORMULAS, "-1+1", *harmless]).dictionary_encode()
    pyarrow.parquet.write_table(pa.table({"@id": ids, "=x": [1] * len(ids)}), tmp_path / "new.parquet")
    _, out, err = command("predict", small_json, "new.parquet", "--keep", "@id")
    header, *rows = records(out)
    assert header[0] == "'@id"
    assert [row[0] for row in rows] == [*(f"'{id_}" for id_ in FORMULAS), "'-1+1", *harmless]
    assert {row[1] for row in rows} == {"'=b"}
    assert f"Put ' before {1 + 5 + len(ids)} of the fields" in err


@pytest.mark.parametrize(
    "url", ["postgresql://me:top s3cret@host/db", "mysql:me:top s3cret@host", "mysql://host/db?password=top s3cret"]
)
def test_a_password_with_a_space_is_not_printed_from_any_place(command, url):
    for arguments in (("sql", url, "--table", "t"), ("sql", "m.json", url), (url,)):
        code, out, err = command(*arguments)
        assert (code, "s3cret" in out + err, "top" in out + err) == (2, False, False), err


def test_training_with_a_select_to_validate_on_can_be_run_again(command, tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute("CREATE TABLE t AS SELECT i % 9 AS x, i % 9 > 4 AS y FROM range(200) r(i)")
    (tmp_path / "m.json").write_text("of the first run")
    source = ["duckdb:///shop.duckdb", "--table", "t", "--validation", "select * from t"]
    assert command("train", *source, "-t", "y", "-o", "m.json").code == 0


def test_sigterm_while_writing_leaves_the_earlier_file_and_no_other(small_json, tmp_path):
    (tmp_path / "s.csv").write_text("earlier")
    endless = 'WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i+1 FROM n) SELECT i AS "=x" FROM n'
    query = f"SELECT * FROM ({endless}) LIMIT 3000000"
    line = [sys.executable, "-m", "pilzwald", "predict", small_json, "sqlite://", "--query", query, "-o", "s.csv"]
    with subprocess.Popen(line, cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.glob(".*.part")):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 143
    assert {path.name for path in tmp_path.iterdir()} == {small_json, "s.csv"}
    assert (tmp_path / "s.csv").read_text() == "earlier"


def test_rules_in_a_csv_stay_text_and_their_scores_stay_numbers(command, small_json, tmp_path):
    assert command("rules", small_json, "-o", "rules.csv") == (0, "", "")
    base, *rules = csv.DictReader(io.StringIO((tmp_path / "rules.csv").read_text()))
    assert (base["rule"], base["class"]) == ("every row starts here", "'=b")
    assert {(rule["rule"][:3], rule["class"]) for rule in rules} == {("'=x", "'=b")}
    assert min(float(rule["score"]) for rule in rules) < 0


def test_rules_prints_the_base_and_the_top_rules_one_to_a_line(command, churn_json, churn_model):
    code, out, err = command("rules", churn_json, "--top", "3")
    assert (code, err) == (0, "")
    base, *lines = out.splitlines()
    assert float(base.split()[0]) == churn_model.bases[0]
    for line, rule in zip(lines, churn_model.rules()["rule"].to_pylist()[:3], strict=True):
        assert rule in line


def test_the_printed_sql_scores_the_file_as_python_does(command, churn_json, churn_csv, churn_model):
    code, out, err = command("sql", churn_json, "--table", "customers", "--keep", "customer_id")
    assert (code, err) == (0, "")
    with duckdb.connect() as connection:
        connection.read_csv(str(churn_csv)).create("customers")
        in_sql = connection.sql(out).order("customer_id").fetchnumpy()["p_Yes"]
    assert in_sql == pytest.approx(churn_model.predict_proba(churn_csv)[:, 1], abs=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict absent.json new.csv", "Cannot read absent.json"),
        ("predict small.json new.csv", 'Column "=x" is missing from new.csv'),
        ("sql small.json --table t --dialect sqlight", 'The closest name is "sqlite"'),
        ("rules new.csv", "new.csv is not a model file"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_the_earlier_output(command, small_json, tmp_path, arguments, message):
    (tmp_path / "new.csv").write_text("a,b\n1,2\n")
    (tmp_path / "out").write_text("earlier")
    code, out, err = command(*arguments.split(), "-o", "out")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert (tmp_path / "out").read_text() == "earlier"


def test_text_that_needs_quotes_survives_csv_and_parquet(tmp_path):
    table = pa.table({'a,"b"\n': ["x,y", 'say "hi"', "two\nlines", ""], "n": [1, 2, 3, 4]})
    for name in ("t.csv", "t.parquet"):
        write_table(table, tmp_path / name)
    expected = [table.column_names, *([text, str(n)] for text, n in zip(*table.to_pydict().values(), strict=True))]
    assert records((tmp_path / "t.csv").read_text()) == expected
    assert pyarrow.parquet.read_table(tmp_path / "t.parquet") == table


def test_a_uuid_is_written_in_its_usual_form(tmp_path):
    text = "12345678-1234-5678-1234-567812345678"
    write_table(pa.table({"id": pa.array([uuid.UUID(text).bytes, None], pa.uuid()), "n": [1, 2]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == f"id,n\n{text},1\n,2\n"


def test_a_column_that_csv_cannot_hold_points_to_parquet(tmp_path):
    with pytest.raises(PilzwaldError, match=r"Name a \.parquet file"):
        write_table(pa.table({"lists": [[1]]}), tmp_path / "t.csv")
    assert not list(tmp_path.iterdir())
