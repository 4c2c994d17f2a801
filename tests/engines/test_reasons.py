"""Property tests: reasons and flags in SQL are those of Python."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from pilzwald import Model
from pilzwald.model.forest import Cutoff
from tests.engines.forests import feature, model_of, random_model, random_rows, telling_model
from tests.engines.test_limits import numbers
from tests.engines.test_tables import CASES, trained

SHAPES = {
    "tables": {"n_trees": 12, "most_axes": 6},
    "deep trees": {"n_trees": 5, "depths": (0, 1, 3, 9), "most_axes": 3},
    "many classes": {"n_classes": 3, "n_trees": 9, "depths": (1, 1, 2), "most_axes": 3},
}


def with_cutoff(model, target, lead):
    return Model(replace(model.forest, cutoff=Cutoff(target, lead, "a test\n*/")))


def answer_to(engine, model, rows, **form):
    answer = engine.ask(model.to_sql(engine.load(rows), engine.name, keep="id", **form))
    order = np.argsort(answer["id"])
    return {name: [column[row] for row in order] for name, column in answer.items()}


def assert_same_reasons(engine, model, rows, top, **form):
    answer = answer_to(engine, model, rows, reasons=top, **form)
    expected = model.explain(rows, top, "id").to_pydict()
    assert list(expected)[len(answer)] == "points"
    for (name, ours), theirs in zip(expected.items(), answer.values(), strict=False):
        assert theirs == (pytest.approx(ours, abs=1e-9) if name.startswith("p_") else ours), name
    return answer


@pytest.mark.parametrize("shape", SHAPES)
def test_generated_models_give_the_same_reasons(engine, shape):
    for seed in range(1 if engine.name == "spark" else 3):
        model = random_model([seed, len(shape)], **SHAPES[shape])
        model = model if seed == 1 else with_cutoff(model, seed // 2, -20)
        answer = assert_same_reasons(engine, model, random_rows(model, seed), 3)
        assert len(set(answer["reason_2"])) > 3


def test_a_tie_goes_to_the_first_column_and_a_reason_that_is_lacking_is_null(engine):
    twins = telling_model(feature("b", "number", [0]), feature("a", "number", [0]))
    trees = [tree._replace(points=twins.forest.terms[0].points) for tree in twins.forest.terms]
    rows = pa.table({"id": [1, 2], "a": [-1, -1], "b": [-1, None]})
    answer = assert_same_reasons(engine, model_of(twins.forest.features, trees), rows, 3)
    assert [answer[f"reason_{rank}"] for rank in (1, 2, 3)] == [["b <= 0", "a <= 0"], ["a <= 0", None], [None, None]]


def test_a_model_without_columns_has_no_reasons(engine):
    answer = assert_same_reasons(engine, model_of([], [], intercepts=(5,)), pa.table({"id": [1]}), 2)
    assert answer["reason_1"] == answer["reason_2_score"] == [None]


@pytest.mark.only("duckdb", "sqlite", "postgres", "mysql", "clickhouse")
def test_the_readable_form_and_a_view_give_reasons(engine):
    model = with_cutoff(random_model(1, n_trees=4, depths=(1, 9), most_axes=2), 1, 10)
    rows, view = random_rows(model, 0), engine.new_name()
    assert_same_reasons(engine, model, rows, 2, readable=True)
    table = engine.load(rows)
    engine.execute(model.to_sql(table, engine.name, keep="id", view=view, reasons=2))
    assert model.verify(engine.connection, table, key="id", deployed=view, reasons=2)


LARGE = [
    pytest.param(name, marks=pytest.mark.only("clickhouse", "sqlite"))
    for name in CASES
    if name in ("long_tail", "adult")
]


@pytest.mark.parametrize("method", ["boosted", "classic"])
@pytest.mark.parametrize("name", ["example", *LARGE])
def test_default_models_give_reasons_at_default_settings(engine, name, method):
    assert_same_reasons(engine, *trained(name, method), 3)


@pytest.mark.only("clickhouse")
def test_tables_too_long_for_lists_are_spelt_as_text_and_need_no_setting(engine):
    model = random_model(0, n_trees=100, most_axes=8, features=numbers(12))
    small = [tree._replace(points=tree.points // 4) for tree in model.forest.terms]
    model = Model(replace(model.forest, terms=tuple(small)))
    assert "ascii(" in model.to_sql("t", "clickhouse", reasons=3)
    assert_same_reasons(engine, model, random_rows(model, 0), 3)


@pytest.mark.parametrize("target", [0, 1])
def test_a_row_just_at_the_cutoff_is_flagged(engine, target):
    model = with_cutoff(telling_model(feature("v", "number", [1, 2])), target, 7)  # -14, -7, 0, and 7 if missing.
    rows = pa.table({"id": [1, 2, 3, 4], "v": [1, 2, 3, None]})
    for readable in (False, True):
        assert answer_to(engine, model, rows, readable=readable)["flagged"] == [[1, 1, 0, 0], [0, 0, 0, 1]][target]


@pytest.mark.only("sqlite")
def test_verify_catches_a_stale_cutoff_and_a_wrong_reason(engine):
    model = with_cutoff(telling_model(feature("v", "number", [1, 2])), 1, 7)
    table = engine.load(pa.table({"id": [1, 2, 3, 4], "v": [1, 2, 3, None]}))
    for right, wrong, row in [("s0>=7", "s0>=0", 3), ("'v <= 1'", "'v < 1'", 1)]:
        view = engine.new_name()
        engine.execute(model.to_sql(table, "sqlite", keep="id", view=view, reasons=1).replace(right, wrong))
        verdict = model.verify(engine.connection, table, key="id", deployed=view, reasons=1)
        assert [difference.row["id"] for difference in verdict.differences] == [row]
        assert "flagged=" in str(verdict)
