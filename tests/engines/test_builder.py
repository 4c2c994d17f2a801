"""Layers, joins and sums of any formula, on real engines."""

import numpy as np
import pyarrow as pa
import pytest

from pilzwald.execution.aggregate import EXPECTED, POINTS, WEIGHT, Aggregate, Scored, formula
from pilzwald.model.features import Spelling
from pilzwald.scoring.scorer import Scorer
from pilzwald.sources.frames import frame_table
from pilzwald.sql.aggregates import aggregate_query, labelled
from pilzwald.sql.builder import Join, Layer, Query, column_sql
from pilzwald.sql.dialects import DIALECTS
from tests.engines.forests import feature, random_model


def reading(engine, columns):
    dialect = DIALECTS[engine.name]
    aliases = {alias: column_sql(alias.upper(), dialect) for alias in columns}
    return Query(dialect, engine.load(pa.table({alias.upper(): own for alias, own in columns.items()})), aliases)


def test_a_layer_joins_grouped_queries(engine):
    def total(name, alias):
        orders = reading(engine, {"who": [1, 1, 3, 9], "amount": [10, 20, 5, 7]})
        sums = Layer("sums", "each one's orders", {alias: "sum(amount)"}, ["amount"], where=name, group_by=["who"])
        return orders.then(sums)

    joins = [Join(total("amount>0", "spent"), "a", "a.who=k0"), Join(total("amount>10", "large"), "b", "b.who=k0")]
    joined = Layer("joined", "the features", {"x0": "coalesce(a.spent,0)", "x1": "coalesce(b.large,0)"}, ["k0"], joins)
    sql = (
        reading(engine, {"k0": [1, 2, 3]})
        .then(joined)
        .select({"id": "k0", "all": "x0", "x1": "x1"}, ["k0", "x0", "x1"])
    )
    assert sorted(zip(*engine.ask(sql).values(), strict=True)) == [(1, 30, 20), (2, 0, 0), (3, 5, 0)]


def test_an_alias_rises_only_as_far_as_it_is_read():
    query = Query(DIALECTS["duckdb"], "rows", {"a0": "1", "b0": "2"}).then(
        Layer("one", "", {"c0": "'a0 b0'"}), Layer("two", "", {"d0": "a0"}, ["a0"]), Layer("three", "", {"e0": "3"})
    )
    sql = query.select({"result": "d0"}, ["d0"])
    assert [sql.count(f"\n {alias},") for alias in ("a0", "b0", "c0", "d0")] == [1, 0, 0, 1]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_engine_and_numpy_add_up_a_formula_on_any_values_that_rows_bring(engine, n_classes):
    model = random_model(0, n_classes=n_classes, n_trees=6, features=[feature(v, "number", [-1, 0, 1]) for v in "ab"])
    forest, dialect, rng = model.forest, DIALECTS[engine.name], np.random.default_rng(0)
    given = dict(zip(("weight", "target", "exposure"), rng.random((3, 200)), strict=True))
    rows = pa.table(given | {"a": rng.normal(size=200), "b": rng.normal(size=200)})
    error = formula("weight target mean exposure", lambda w, y, m, e: w * abs(y - m * e), "{0}*abs({1}-{2}*{3})")
    asked = Aggregate([WEIGHT, EXPECTED, error], forest.single_terms, [POINTS], forest.classifier.output_classes)

    query = labelled(engine.load(rows), dialect, {name: column_sql(name, dialect) for name in given})
    sql = aggregate_query(query, forest, asked.measures, asked.terms, asked.keys, asked.classes)
    found = asked.answer(list(engine.ask(sql).values()))
    codes = (scorer := Scorer(forest)).encode(frame_table(rows, Spelling()))
    add = asked.adding({feature: row for row, feature in enumerate(forest.used_features)})
    expected = add(Scored(forest, scorer.points(codes), given), codes)
    assert found.leaves[:, 0].sum() == 200 * len(forest.single_terms)
    np.testing.assert_allclose(found.leaves, expected.leaves, atol=1e-9)
    for name, groups in expected.groups.items():
        np.testing.assert_allclose(np.vstack(found.groups[name]), np.vstack(groups), atol=1e-9)
