"""Property tests: on generated models and rows, every engine gives Python's answer."""

import math

import pytest

from tests.engines.forests import random_model, random_rows

SHAPES = {
    "tables": {"n_trees": 40},
    "wide tables": {"n_trees": 6, "most_axes": 8},
    "tables that merge": {"n_trees": 60, "most_axes": 2},
    "deep trees": {"n_trees": 6, "depths": (0, 1, 3, 9), "most_axes": 3},
    "many classes": {"n_classes": 5, "n_trees": 20, "depths": (1, 1, 2), "most_axes": 3},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_generated_models_agree(engine, shape):
    for seed in range(1 if engine.name == "spark" else 4):
        model = random_model([seed, len(shape)], **SHAPES[shape])
        engine.agrees(model, random_rows(model, seed))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_readable_form_agrees(engine, n_classes):
    model = random_model(n_classes, n_classes, n_trees=5, depths=(1, 9), most_axes=2)
    engine.agrees(model, random_rows(model, 0), readable=True)


def test_a_row_passes_the_cuts_of_one_spore_and_gets_its_score(engine):
    model = random_model(7, n_trees=1, depths=(3,), most_axes=3)
    rows, (tree,) = random_rows(model, 0), model.trees
    reached = " + ".join(f"CASE WHEN {' AND '.join(s.get_cuts(engine.name))} THEN 1 ELSE 0 END" for s in tree.spores)
    sql = f"SELECT {reached} AS reached, {tree.get_sql(engine.name)} AS score FROM {engine.load(rows)} ORDER BY id"
    answer = engine.ask(sql)
    chances = model.predict_proba(rows)
    base = model.forest.intercepts[0] * model.forest.scale
    assert set(answer["reached"]) == {1}
    assert [math.exp(base + score) for score in answer["score"]] == pytest.approx(chances[:, 1] / chances[:, 0])
