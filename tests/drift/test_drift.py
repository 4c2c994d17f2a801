import json
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest

import pilzwald
from pilzwald import PilzwaldError
from pilzwald.drift.stability import stability
from tests.tables import QUICK, mixed_table


@pytest.fixture(scope="module")
def churn(churn_csv):
    """A model of the first 2,000 rows, and the other 1,000."""
    rows = pyarrow.csv.read_csv(churn_csv)
    return pilzwald.train(rows[:2000], "churned", drop="customer_id"), rows[2000:]


def changed(rows, **columns):
    return pa.table({name: columns.get(name, rows[name]) for name in rows.column_names})


def next_month(rows):
    renamed = pc.replace_substring(rows["contract"], "Month-to-month", "Monthly")
    return changed(rows, contract=renamed, monthly_charges=pc.multiply(rows["monthly_charges"], 1.15))


def drifted(found):
    return {column.name: column for column in found.columns if column.findings}


def test_the_index_is_that_of_the_textbook():
    psi, limit = stability(np.array([5e6, 3e6, 2e6]), np.array([3e6, 3e6, 4e6]), 0.001)
    assert psi == pytest.approx(0.2 * np.log(5 / 3) + 0.2 * np.log(2), abs=1e-5)
    assert limit == pytest.approx(0.1, abs=1e-5)


@pytest.mark.parametrize("n_rows", [1000, 200])
def test_a_renamed_category_and_a_price_rise_are_both_named(churn, n_rows):
    model, rows = churn
    found = model.drift(next_month(rows[:n_rows]))
    assert model.drift(rows[:n_rows]).calm
    assert not found.calm
    assert list(drifted(found)) == ["contract", "monthly_charges"]
    renamed = rows["contract"][:n_rows].to_pylist().count("Month-to-month")
    assert found.columns[0].new_categories == {"Monthly": renamed}
    assert found.columns[0].vanished_categories == ["Month-to-month"]


def test_the_score_drifts_when_the_riskier_rows_are_chosen(churn):
    model, rows = churn
    (score,) = model.drift(rows.filter(model.predict_proba(rows)[:, 1] > 0.2)).scores
    assert score.label == "Yes"
    assert score.psi > score.limit
    assert score.findings


@pytest.mark.parametrize("n_rows", [1, 20, 200, 5000])
@pytest.mark.parametrize("settings", [{}, QUICK], ids=["boosted", "classic"])
def test_fresh_rows_of_the_same_source_are_calm(settings, n_rows):
    model = pilzwald.train(mixed_table(n_classes=3), "y", **settings)
    assert all(model.drift(mixed_table(n_rows, seed)).calm for seed in range(1, 26))


@pytest.mark.parametrize("n_rows", [200, 20_000])
def test_a_long_tail_of_categories_is_calm_though_it_brings_new_ones(n_rows):
    def shops(count, seed):
        return {"shop": np.random.default_rng(seed).zipf(1.2, count).astype(str)}

    rows = shops(2000, 0)
    model = pilzwald.train(rows, rows["shop"] == "1")
    found = model.drift(shops(n_rows, 1))
    assert found.columns[0].new > 0.1
    assert not drifted(found)


def test_missing_rates_and_a_shift_among_known_categories():
    model, rows = pilzwald.train(mixed_table(3000), "y"), mixed_table(2000, 1)
    colours = np.random.default_rng(0).choice(["red", "green", "blue", "grey"], 2000, p=[0.7, 0.1, 0.1, 0.1])
    colours = pa.array(colours, mask=rows["colour"].is_null().to_numpy())
    found = drifted(model.drift(changed(rows, size=mixed_table(2000, 1, gaps=0.2)["size"], colour=colours)))
    assert set(found) == {"size", "colour"}
    assert (found["size"].training_missing, found["size"].missing) == pytest.approx((0.1, 0.2), abs=0.03)
    assert [words.split()[0] for column in found.values() for words in column.findings] == ["red", "missing"]


@pytest.mark.parametrize("name", ["size", "colour", "day"])
def test_a_column_that_is_empty_now(name):
    rows = mixed_table(gaps=0)
    with warnings.catch_warnings(action="error"):
        found = drifted(pilzwald.train(rows, "y").drift(changed(rows, **{name: pa.nulls(len(rows))})))
    assert found[name].findings[-1] == "missing in 100% of rows, against 0% in training"


def test_bad_requests_are_refused(churn):
    model, rows = churn
    with pytest.raises(PilzwaldError, match="no rows"):
        model.drift(rows[:0])
    with pytest.raises(PilzwaldError, match="needs a database"):
        model.drift(rows, where="tenure > 3")


def test_the_command_and_its_exit_codes(churn, command, tmp_path):
    model, rows = churn
    model.save(tmp_path / "m.json")
    for name, table in {"same": rows, "next": next_month(rows), "short": rows.drop_columns("tenure")}.items():
        pyarrow.csv.write_csv(table, tmp_path / f"{name}.csv")
    calm, text = command("drift", "m.json", "same.csv"), command("drift", "m.json", "next.csv")
    assert (calm.code, calm.out[:5], text.code, text.err) == (0, "Calm.", 1, "")
    assert "vanished: Month-to-month" in text.out
    data = command("drift", "m.json", "next.csv", "--json")
    assert (data.code, json.loads(data.out)) == (1, model.drift(next_month(rows)).to_dict())
    failed = command("drift", "m.json", "short.csv")
    assert (failed.code, failed.out, '"tenure" is missing' in failed.err) == (2, "", True)
    scored = command("predict", "m.json", "next.csv")
    assert (scored.code, scored.err.count('"contract" has a new category')) == (0, 1)
