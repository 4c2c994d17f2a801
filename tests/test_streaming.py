"""Files of any size: they are scored, judged and counted a batch at a time, with the results of the whole table."""

import csv
import io
import os
import pty
import subprocess
import sys
import tracemalloc
import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from sklearn import metrics

import pilzwald
from pilzwald import PilzwaldError, PilzwaldWarning
from pilzwald.evaluation import totals
from tests.tables import flattened

pytestmark = pytest.mark.filterwarnings("ignore:Too few rows")


def rows_of(n_rows, seed=1, n_classes=2):
    rng = np.random.default_rng(seed)
    x, z, plan = *rng.normal(size=(2, n_rows)), rng.choice(["a", "b"], n_rows)
    y = np.array(["true", "other", "7"])[((x > 0) * 1 + (z + rng.normal(size=n_rows) > 1) + (plan == "a")) % n_classes]
    return pa.table({"id": np.arange(n_rows), "x": x, "z": z, "plan": plan, "y": y, "w": rng.random(n_rows)})


@pytest.fixture(scope="module")
def models():
    return {n: pilzwald.train(rows_of(1500, 0, n), "y", drop=["id", "w"], n_trees=6) for n in (2, 3)}


def folder_of(rows, folder, suffix=".parquet", size=300):
    folder.mkdir()
    write = pyarrow.parquet.write_table if suffix == ".parquet" else pyarrow.csv.write_csv
    for start in range(0, len(rows), size):
        write(rows.slice(start, size), folder / f"{start:09}{suffix}")
    return folder


@pytest.mark.parametrize(("n_classes", "most_points"), [(2, 0), (3, 10_000), (3, 1500)])
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_folder_is_judged_as_its_rows_in_memory(models, monkeypatch, tmp_path, suffix, n_classes, most_points):
    monkeypatch.setattr(totals, "MOST_POINTS", most_points)
    # Sorted, so that most files hold one label, which alone would be read as a boolean or a number.
    model, rows = pilzwald.Model(models[n_classes].forest), rows_of(1000, n_classes=n_classes).sort_by("y")
    folder = folder_of(rows, tmp_path / "parts", suffix)
    expected = model.evaluate(rows, sample_weight="w")
    found = model.evaluate(folder, sample_weight=rows["w"])
    assert flattened(found.to_dict()) == pytest.approx(flattened(expected.to_dict()))
    model.evaluate(rows, report=tmp_path / "whole.html")
    model.evaluate(folder, report=tmp_path / "parts.html")
    assert (tmp_path / "parts.html").read_bytes() == (tmp_path / "whole.html").read_bytes()
    goal = {"share": 0.3, "positive": "other"}
    assert model.choose_cutoff(folder, **goal).cutoff == model.choose_cutoff(rows, **goal).cutoff
    assert model.flag(folder).tolist() == model.flag(rows).tolist()
    assert model.predict(folder).tolist() == model.predict(rows).tolist()
    assert (model.predict_proba(folder) == model.predict_proba(rows)).all()


def test_levels_of_probability_change_only_the_auc_and_that_hardly(models, monkeypatch):
    model, rows = models[3], rows_of(5000, n_classes=3)
    exact = model.evaluate(rows)
    monkeypatch.setattr(totals, "MOST_POINTS", 0)
    found = model.evaluate(rows)
    truth, chances = np.array(rows["y"]), model.predict_proba(rows)
    assert found.auc.model == pytest.approx(metrics.roc_auc_score(truth, chances, multi_class="ovr"), abs=1e-4)
    assert found.auc_interval[0] < exact.auc_interval[0] < exact.auc_interval[1] < found.auc_interval[1]
    assert (found.reach, found.confusion) == (exact.reach, exact.confusion)
    assert found.log_loss.model == pytest.approx(exact.log_loss.model, rel=1e-12)


@pytest.mark.parametrize("call", ["evaluate", "drift", "predict_batches"])
def test_ten_times_the_rows_take_no_more_memory(models, monkeypatch, tmp_path, call):
    monkeypatch.setattr(totals, "MOST_POINTS", 0)

    def peak(n_files):
        folder = folder_of(rows_of(4000 * n_files, n_classes=3), tmp_path / str(n_files), size=4000)
        arrow, start = [], pa.total_allocated_bytes()
        tracemalloc.start()
        result = getattr(models[3], call)(folder, progress=lambda *_: arrow.append(pa.total_allocated_bytes()))
        for _ in result if call == "predict_batches" else ():
            pass
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most + max(arrow) - start

    peak(1)  # Imports and compiles.
    assert peak(30) < 1.5 * peak(3)


def test_new_categories_are_counted_over_all_files_and_warned_of_once(models, tmp_path):
    rows = rows_of(1200).drop_columns("plan").append_column("plan", [["a", "b", "c"] * 400])
    folder = folder_of(rows, tmp_path / "parts")
    with warnings.catch_warnings(record=True, action="always", category=PilzwaldWarning) as caught:
        assert len(list(models[2].predict_batches(folder))) > 1
    assert ['"plan" has a new category in 33% of rows' in str(one.message) for one in caught] == [True]
    assert models[2].drift(folder).to_dict() == models[2].drift(rows).to_dict()
    assert models[2].drift(folder).columns[0].new_categories == {"c": 400}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_files_are_verified_in_duckdb(models, tmp_path, suffix):
    folder = folder_of(rows_of(1000), tmp_path / "parts", suffix)
    verdict = models[3].verify(folder, rows=700, key="id", reasons=1)
    assert (verdict.ok, verdict.engine, verdict.rows) == (True, "DuckDB", 700)


def test_a_comma_parts_kept_names_unless_a_column_has_that_name(models):
    rows = rows_of(3).append_column("a,b", [[1, 2, 3]])
    assert models[2].predict_table(rows, ["id, plan", "a,b"]).column_names[:3] == ["id", "plan", "a,b"]
    assert models[2].to_sql("t", keep="id,plan") == models[2].to_sql("t", keep=["id", "plan"])


def test_a_table_cannot_be_written_beside_a_frame(models):
    with pytest.raises(PilzwaldError, match="only beside rows in a database"):
        models[2].predict_into(rows_of(3), "scores")


def test_the_commands_write_one_result_for_many_files_or_none_at_all(models, command, tmp_path):
    models[2].save(tmp_path / "m.json")
    rows = rows_of(1000)
    folder_of(rows, tmp_path / "parts", ".csv")
    records = list(csv.DictReader(io.StringIO(command("explain", "m.json", "parts/*.csv", "--keep", "id,plan").out)))
    reasons = [record["reason_1"].removeprefix("'") or None for record in records]
    assert reasons == models[2].explain(rows)["reason_1"].to_pylist()
    assert command("predict", "m.json", "parts", "-o", "s.parquet").code == 0
    assert "also an input" in command("predict", "m.json", "parts", "-o", "parts/000000300.csv").err
    (tmp_path / "parts/last.csv").write_text("id,x,z,plan,y,w\n1,1.5,2.5,a,7,1\n2,many,2.5,a,7,1\n")
    code, _, said = command("predict", "m.json", "parts", "-o", "s.parquet")
    assert (code, 'last.csv holds "many" in row 2' in said) == (2, True)
    assert pyarrow.parquet.read_table(tmp_path / "s.parquet") == models[2].predict_table(rows)
    assert {path.name for path in tmp_path.iterdir()} == {"m.json", "parts", "s.parquet"}


def test_a_terminal_shows_each_pass(models, tmp_path):
    models[2].save(tmp_path / "m.json")
    folder_of(rows_of(1000), tmp_path / "parts")
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "pilzwald", "evaluate", "m.json", "parts", "--report", "r.html"]
    environment, shown = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=terminal, env=environment):
        os.close(terminal)
        with suppress(OSError):  # That is how a terminal ends.
            while part := os.read(screen, 65536):
                shown += part
    os.close(screen)
    for words in (b"Scoring: 1,000", b"Finding examples", b"Saved r.html"):
        assert words in shown
