"""`pilzwald evaluate` and `pilzwald cutoff`."""

import csv
import json

import pytest


@pytest.fixture
def saved(churn_model, tmp_path):
    churn_model.save(tmp_path / "m.json")
    return tmp_path / "m.json"


def test_evaluate_writes_json_to_standard_output_and_warnings_to_standard_error(command, saved, churn_csv):
    code, out, err = command("evaluate", saved, churn_csv, "--json", "--class", "No", "--report", "r.html")
    found = json.loads(out)
    assert (code, found["rows"], found["positive"]) == (0, 3000, "No")
    assert found["reach"]["targets"] == churn_csv.read_text().count(",No\n")
    assert "Warning: These look like the training rows" in err
    assert found["headline"] in saved.with_name("r.html").read_text("utf-8")


def test_predict_flags_as_many_rows_as_cutoff_said_until_it_is_cleared(command, saved, churn_csv):
    before = saved.read_bytes()
    said = command("cutoff", saved, churn_csv, "--share", "10%").out
    flagged = sum(int(row["flagged"]) for row in csv.DictReader(command("predict", saved, churn_csv).out.splitlines()))
    assert 0 < flagged <= 300
    assert f"It flags {flagged} of 3,000 rows" in said
    assert command("cutoff", saved, "--clear").code == 0
    assert saved.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cutoff", "m.json", "d.csv", "--share", "ten"], "such as 0.1 or 10%"),
        (["cutoff", "m.json", "d.csv", "--share", "10"], "0.1 for 10%"),
        (["cutoff", "m.json", "--share", "10%", "--clear"], "--clear alone"),
        (["cutoff", "m.json", "d.csv", "--share", "10%", "-o", "d.csv"], "also an input"),
        (["evaluate", "m.json", "d.csv", "--report", "m.json"], "also an input"),
        (["evaluate", "m.json", "d.csv", "--report", "r", "-o", "r"], "two names"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(command, saved, churn_csv, tmp_path, arguments, message):
    (tmp_path / "d.csv").write_bytes(churn_csv.read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    code, out, err = command(*arguments)
    assert (code, out) == (2, "")
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
