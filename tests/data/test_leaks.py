import numpy as np
import pyarrow.csv
import pytest

import pilzwald
from pilzwald import PilzwaldWarning


def leaks(columns, y, **settings):
    return pilzwald.train(columns, y, n_trees=2, **settings).forest.summary.leaks


@pytest.mark.parametrize("method", ["boosted", "classic"])
@pytest.mark.parametrize("rate", [0.3, 0.002])
def test_a_column_that_gives_the_label_away_is_named_and_kept(method, rate):
    rng = np.random.default_rng(0)
    y = rng.random(30_000) < rate
    columns = {
        "honest": rng.normal(y, 1),
        "survey": np.where(y ^ (rng.random(len(y)) < 0.01), "leaving", "none"),
        "refund": np.where(y, rng.uniform(5, 90, len(y)), 0),
        "closed_on": np.where(y, rng.uniform(1, 365, len(y)), np.nan),
    }
    with pytest.warns(PilzwaldWarning, match=r'Likely leak: "(\w+)".*drop="\1"'):
        model = pilzwald.train(columns, y, method=method, n_trees=2)
    assert model.forest.summary.leaks == pytest.approx({"survey": 0.99, "refund": 1, "closed_on": 1}, abs=0.03)
    assert len(model.forest.features) == 4


@pytest.mark.parametrize("rows", [100, 3000])
def test_many_values_or_a_rare_class_alone_are_no_leak(rows):
    rng = np.random.default_rng(0)
    columns = {"shop": rng.integers(rows // 2, size=rows).astype(str), "amount": rng.normal(size=rows)}
    assert not leaks(columns, rng.random(rows) < 0.5)
    assert not leaks(columns, np.arange(rows) < 11)


def test_the_share_is_that_of_a_lookup_made_on_the_other_half():
    y, x = np.arange(400) % 200 >= 100, np.where(np.arange(400) % 200 >= 104, "b", "a")
    with pytest.warns(PilzwaldWarning):
        assert leaks({"x": x}, y) == {"x": 0.98}  # All of one class, and 192 of the other's 200.


def test_the_command_names_the_flag_that_drops_it(command, churn_csv, tmp_path):
    table = pyarrow.csv.read_csv(churn_csv)
    pyarrow.csv.write_csv(table.append_column("exit survey", table["churned"]), tmp_path / "leaky.csv")
    told = command("train", "leaky.csv", "-t", "churned").err
    assert "Likely leak  exit survey  alone gives 100% of the labels; --drop 'exit survey'" in told
    assert "leak " not in command("train", "leaky.csv", "-t", "churned", "--drop", "exit survey").err
