"""Spores' scores, and the promise that any row reaches exactly one spore of each tree."""

from datetime import date

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from pilzwald.model.terms import spore_score
from tests.tables import mixed_table, spores_reached, train_quickly

SHAPES = {
    "two branches": {},
    "no merging": {"spore_diff": 0, "n_dims": 2, "max_nodes": 3},
    "some merging": {"spore_diff": 0.2, "n_cat": 5, "n_dims": 2, "max_nodes": 4},
    "three ways": {"neutral_faktor": 0.1},
    "one column": {"n_dims": 1, "n_cat": 2},
    "default method": {"method": None, "max_nodes": None},
}


@pytest.mark.parametrize(
    ("t", "u", "expected"),
    [(0, 0, 0), (1, 0, 0.5), (5, 5, 0), (9, 1, 0.615793), (90, 10, 0.763159), (2, 40, -0.824245)],
)
def test_balanced_spores_have_the_worked_scores(t, u, expected):
    assert spore_score(t, u, 500, 500) == pytest.approx(expected, abs=5e-7)


def test_a_rare_target_is_scored_as_if_the_classes_were_balanced():
    assert spore_score(10, 90, 200, 9800) == pytest.approx(0.657895, abs=5e-7)


@pytest.fixture(scope="module", params=[(shape, gaps) for shape in SHAPES for gaps in (0, 0.15)], ids=str)
def model(request):
    shape, gaps = request.param
    seed = list(SHAPES).index(shape)
    return train_quickly(mixed_table(1500, seed, 2 + seed % 2, gaps), n_trees=1, **SHAPES[shape])


@pytest.fixture(scope="module")
def hard_rows(model):
    """Missing and unseen values, and values on and beside the cuts, in random company."""
    rng = np.random.default_rng(0)
    cuts = np.array(next(feature.cuts for feature in model.forest.features if feature.name == "size"))
    used = [
        bound
        for tree in model.trees
        for spore in tree.spores
        for cond in spore.cond[-1:]
        for box in cond.alternatives
        for one in box
        if one.feature.name == "size" and (bound := one.high) is not None
    ]
    edges = np.array(sorted({*used, *cuts[::60]}))
    pools = {
        "size": [None, np.nan, np.inf, -np.inf, 0.0, *edges, *np.nextafter(edges, 9), *np.nextafter(edges, -9)],
        "count": [None, -5, 0, 1, 2, 3, 4, 5, 10**12],
        "colour": [None, "red", "green", "blue", "grey", "Red", "", "never seen"],
        "flag": [None, True, False],
        "day": [None, date(1900, 1, 1), date(2025, 3, 1), date(2025, 8, 1), date(2026, 1, 1), date(2999, 1, 1)],
    }
    columns = {name: [None, *(pool[i] for i in rng.integers(len(pool), size=250))] for name, pool in pools.items()}
    return pa.table(columns | {"id": range(251)})


def test_any_row_meets_the_conditions_of_one_spore_and_gets_its_points(model, hard_rows):
    forest = model.forest
    points = np.zeros((len(hard_rows), len(model.classes)))
    points[:, forest.classifier.output_classes] = forest.intercepts
    assert model.features
    for tree in model.trees:
        for row in hard_rows.to_pylist():
            (spore,) = spores_reached(tree, row)
            points[row["id"], model.classes.index(tree.target)] += spore.points
    odds = np.exp(points * forest.scale)
    assert model.predict_proba(hard_rows) == pytest.approx(odds / odds.sum(axis=1, keepdims=True), abs=1e-12)


def test_in_duckdb_any_row_passes_the_cuts_of_that_spore_alone_and_gets_its_score(model, hard_rows):
    tree = model.trees[-1]
    tests = ", ".join(" AND ".join(spore.get_cuts()) for spore in tree.spores)
    with duckdb.connect() as connection:
        connection.from_arrow(hard_rows).create("hard")
        answers = connection.sql(f"SELECT {tree.get_sql()}, {tests} FROM hard ORDER BY id").fetchall()
    for row, (score, *passed) in zip(hard_rows.to_pylist(), answers, strict=True):
        (reached,) = spores_reached(tree, row)
        assert passed == [spore is reached for spore in tree.spores]
        assert score == reached.score
