import csv
import io
import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import pilzwald
from pilzwald import Model, PilzwaldError
from pilzwald.model.contributions import table_contributions
from pilzwald.model.forest import Cutoff
from tests.engines.forests import feature, model_of, telling_model
from tests.tables import QUICK, mixed_table, parity_table

METHODS = {"boosted": {}, "classic": QUICK, "few rules": {"max_rules": 8}}


def parts_of(table):
    return {name[7:]: table[name].to_numpy() for name in table.column_names if name.startswith("points_")}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", METHODS)
def test_contributions_add_up_to_the_points_that_give_the_probabilities(method, n_classes):
    model = pilzwald.train(mixed_table(n_classes=n_classes), "y", **METHODS[method])
    rows = mixed_table(9000, seed=1)
    table = model.explain(rows)
    points = table["points"].to_numpy()
    assert list(parts_of(table)) == list(model.features)
    assert (table["base_points"].to_numpy() + sum(parts_of(table).values()) == points).all()
    assert table.select(range(1 + n_classes)).equals(model.predict_table(rows))
    if n_classes == 2:
        assert 1 / (1 + np.exp(-points * model.forest.scale)) == pytest.approx(model.predict_proba(rows)[:, 1])


@pytest.mark.parametrize("method", METHODS)
def test_the_base_is_the_score_of_the_average_training_row(method):
    rows = mixed_table(3000)
    model = pilzwald.train(rows, "y", **METHODS[method])
    table = model.explain(rows)
    gap = table["base_points"][0].as_py() - table["points"].to_numpy().mean()
    assert abs(gap * model.forest.scale) < 0.06  # Some rows were held back.


def test_the_leading_columns_get_their_shapley_values():
    rng = np.random.default_rng(0)
    points, rows = rng.integers(-50, 50, (2, 3, 2)), rng.random((2, 3, 2))

    def mean_knowing(cell, known):
        mixed = (tuple(cell[a] if a in known else other[a] for a in range(3)) for other in np.ndindex(rows.shape))
        return np.average([points[place] for place in mixed], weights=rows.ravel())

    for axis, (share,) in enumerate(table_contributions(points[None], rows[None])):
        for cell in np.ndindex(points.shape):
            earlier = [order[: order.index(axis)] for order in permutations(range(3))]
            gains = [mean_knowing(cell, (*known, axis)) - mean_knowing(cell, known) for known in earlier]
            assert share[cell] == pytest.approx(np.mean(gains))


def test_in_a_wide_table_that_only_adds_each_column_gets_its_own_term():
    rng = np.random.default_rng(0)
    shape = (2, 3, 2, 2, 3, 2)
    terms, rows = np.ix_(*(rng.integers(-50, 50, size) for size in shape)), rng.random(shape)
    for term, share in zip(terms, table_contributions(sum(terms)[None], rows[None]), strict=True):
        assert np.allclose(share, term - (term * rows).sum() / rows.sum())


@pytest.mark.parametrize("method", ["boosted", "classic"])
def test_both_causes_of_an_exclusive_or_are_the_reasons(method):
    rows = parity_table(2, n_noise=6)
    table = pilzwald.train(rows, "y", method=method).explain(rows, 2)
    for first, second in zip(table["reason_1"].to_pylist(), table["reason_2"].to_pylist(), strict=True):
        assert {first.split()[0], second.split()[0]} == {"cause0", "cause1"}


@pytest.mark.parametrize("n_classes", [2, 3])
def test_reasons_are_the_largest_pushes_towards_the_prediction_and_are_true_of_the_row(n_classes):
    model, rows = pilzwald.train(mixed_table(n_classes=n_classes), "y"), mixed_table(300, seed=1)
    for row, given in zip(model.explain(rows, 4).to_pylist(), rows.to_pylist(), strict=True):
        sign = -1 if n_classes == 2 and row["prediction"] == "a" else 1
        pushing = [name for name in model.features if sign * row[f"points_{name}"] > 0]
        pushing.sort(key=lambda name: -sign * row[f"points_{name}"])
        for rank, name in enumerate([*pushing, None, None, None, None][:4], 1):
            words, score = row[f"reason_{rank}"], row[f"reason_{rank}_score"]
            assert score == (name and pytest.approx(row[f"points_{name}"] * model.forest.scale))
            assert is_true(words, name, given[name]) if name else words is None


def is_true(words, name, value):
    if value is None or isinstance(value, str | bool):
        return words == f"{name} is { {None: 'missing', True: 'yes', False: 'no'}.get(value, value) }"
    read = type(value).fromisoformat if name == "day" else float
    low, high, above = re.fullmatch(rf"(?:(\S+) < )?{name} (?:<= (\S+)|> (\S+))", words).groups()
    return all(read(bound) < value for bound in (low, above) if bound) and (not high or value <= read(high))


def test_a_flagged_row_is_explained_towards_its_flag():
    model = telling_model(feature("v", "number", [1, 2]), feature("w", "number", [1, 2]))
    rows = {"v": [None], "w": [1]}  # 7 and -22 points, where the averages are -3.5 and -5.5.
    flagging = Model(replace(model.forest, cutoff=Cutoff(1, -15, "a test")))
    assert model.explain(rows, 1)["reason_1"].to_pylist() == ["w <= 1"]
    (row,) = flagging.explain(rows, 1).to_pylist()
    assert (row["prediction"], row["flagged"], row["reason_1"]) == ("no", 1, "v is missing")


def test_a_new_category_is_called_so():
    seen = replace(feature("plan", "text", ["a", "b", "c", "d"]), counts=(0, 0, 5, 5, 5, 5))
    assert telling_model(seen).explain({"plan": ["e"]}, 1)["reason_1"].to_pylist() == ["plan is new to the model"]


def test_no_rows_no_columns_and_no_reasons():
    model = telling_model(feature("v", "number", [1]))
    assert model.explain(pa.table({"v": pa.array([], pa.float64())})).num_rows == 0
    assert model.explain({"v": [1]}, 0).column_names[3:] == ["points", "base_points", "points_v"]
    (row,) = model_of([], [], intercepts=(5,)).explain({"v": [1]}, 1).to_pylist()
    assert (row["reason_1"], row["points"], row["base_points"]) == (None, 5, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"top": -1}, "from 0 to 20"),
        ({"top": 1.5}, "whole number"),
        ({"keep": "points"}, "Cannot keep"),
        ({"keep": "reason_1"}, "Cannot keep"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(PilzwaldError, match=message):
        telling_model(feature("v", "number", [1])).explain({"v": [1], "points": [1], "reason_1": [1]}, **arguments)


def test_the_command_writes_a_csv_in_which_text_stays_text(command, tmp_path):
    telling_model(feature("=v", "number", [-2, 2, 4])).save(tmp_path / "m.json")
    pyarrow.csv.write_csv(pa.table({"id": ["@1", "2"], "=v": [0, 9]}), tmp_path / "rows.csv")
    short = command("explain", "m.json", "rows.csv", "--keep", "id", "--top", 1)
    rows = list(csv.DictReader(io.StringIO(short.out)))
    assert (short.code, "Put ' before 3 of the fields" in short.err) == (0, True)
    assert [(row["id"], row["reason_1"]) for row in rows] == [("'@1", "'-2 < =v <= 2"), ("2", "'=v > 4")]
    assert list(rows[0])[-1] == "reason_1_score"
    assert rows[0]["reason_1_score"] == "-0.07"
    assert command("explain", "m.json", "rows.csv", "--points").out.partition("\n")[0].endswith("points_=v")
