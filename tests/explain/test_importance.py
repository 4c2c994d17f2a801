import numpy as np
import pytest

import pilzwald
from pilzwald import PilzwaldError
from pilzwald.explain.importance import column_effect
from pilzwald.model.terms import Bins
from tests.engines.forests import feature, model_of, node_of, tree_of
from tests.tables import mixed_table, parity_table


def worked_model():
    """Even chances of each flag. `a` alone gives -1 or +1, and `b` and `c` only together give -0.5 or +0.5."""
    a, b, c = (Bins(number, 2, bytes([0, 1, 0, 1])) for number in range(3))
    alone = tree_of([node_of([a], [0, 1], [~0, ~1])], [-100, 100])
    together = tree_of([node_of([b, c], [0, 1, 1, 0], [~0, ~1])], [-50, 50])
    return model_of([feature(name, "flag") for name in "abc"], [alone, together])


def test_a_worked_model():
    rows = worked_model().importance().to_pylist()
    assert [(row["name"], row["kind"]) for row in rows[::3]] == [("a", "column"), ("b × c", "combination")]
    assert [row["importance"] for row in rows] == pytest.approx([1, 0.25, 0.25, 0.5], abs=0.02)
    effect = {row["value"]: row["score"] for row in column_effect(worked_model().forest, "a").to_pylist()}
    assert (effect["a is no"], effect["a is yes"]) == (-1, 1)


@pytest.mark.parametrize("method", ["boosted", "classic"])
def test_the_causes_of_an_exclusive_or_lead_both_lists(method):
    rows = pilzwald.train(parity_table(2, n_noise=6), "y", method=method).importance().to_pylist()
    assert {row["name"] for row in rows[:2]} == {"cause0", "cause1"}
    assert next(row["columns"] for row in rows if row["kind"] == "combination") == ["cause0", "cause1"]


def test_importance_and_effect_are_close_to_those_of_the_training_rows():
    rows = mixed_table(3000)
    model = pilzwald.train(rows, "y")
    table, scale = model.explain(rows), model.forest.scale
    for row in model.importance().to_pylist()[: len(model.features)]:
        size = np.sqrt(np.mean((table[f"points_{row['name']}"].to_numpy() * scale) ** 2))
        assert row["importance"] == pytest.approx(size, rel=0.1)
    effect = column_effect(model.forest, "size").to_pylist()
    assert sum(row["rows"] for row in effect) == 3000
    assert effect[0]["score"] < -1 < 1 < effect[-2]["score"]
    assert effect[-1]["value"] == "size is missing"


def test_each_class_has_its_own_effect():
    effect = column_effect(pilzwald.train(mixed_table(n_classes=3), "y").forest, "size").to_pylist()
    lowest = {row["class"]: row["score"] for row in effect if row["value"] == effect[0]["value"]}
    assert lowest["a"] > 0 > lowest["c"]


def test_no_columns_and_a_misspelt_one():
    assert model_of([], []).importance().num_rows == 0
    with pytest.raises(PilzwaldError, match='closest name is "a"'):
        column_effect(worked_model().forest, "aa")


def test_the_command_prints_bars_or_writes_a_table(command, tmp_path):
    worked_model().save(tmp_path / "m.json")
    assert command("importance", "m.json").out.splitlines()[1] == f" 1.000  {'#' * 30}  a"
    assert command("importance", "m.json", "-o", "i.csv").code == 0
    assert (tmp_path / "i.csv").read_text("utf-8").splitlines()[:2] == ["name,kind,importance", "a,column,1"]
