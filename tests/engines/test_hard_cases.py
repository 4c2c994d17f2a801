"""Inputs on which other tools' SQL has differed from their models."""

import datetime
import decimal
import math

import numpy as np
import pyarrow as pa
import pytest

import pilzwald
from pilzwald import PilzwaldError
from pilzwald.model.terms import Bins
from tests.engines.forests import ODD_TEXT, feature, model_of, node_of, random_rows, telling_model, tree_of
from tests.engines.loading import quoted

both_methods = pytest.mark.parametrize("method", ["boosted", "classic"])


def rows_of(**columns):
    return pa.table({"id": range(len(next(iter(columns.values())))), **columns})


def trained(method, labels, **columns):
    table = pa.table(columns).take(np.arange(100 * len(labels)) % len(labels))
    return pilzwald.train(table, labels * 100, method=method, n_trees=3, n_jobs=1)


def test_single_floats_and_the_neighbours_of_cuts(engine):
    cuts = sorted([0.1, 0.2, float(np.float32(0.1)), float(np.float32(0.2)), 1234567.875])
    values = [*cuts, *(math.nextafter(cut, side) for cut in cuts for side in (0, 1e9))]
    model = telling_model(feature("single", "number", cuts), feature("double", "number", cuts))
    engine.agrees(model, rows_of(single=pa.array(values, pa.float32()), double=values))


def test_cuts_of_seventeen_digits_are_read_exactly(engine):
    rng = np.random.default_rng(0)
    cuts = np.sort(rng.normal(size=200) * 10.0 ** rng.integers(-20, 20, 200))
    engine.agrees(telling_model(feature("v", "number", cuts)), rows_of(v=[*cuts, *np.nextafter(cuts, np.inf)]))


@both_methods
def test_classes_that_are_a_hundred_millionth_apart(engine, method):
    values = [1.00000001, 1.00000002]
    assert engine.agrees(trained(method, ["a", "b"], v=values), rows_of(v=values))["prediction"] == ["a", "b"]


def test_each_missing_value_of_a_pair_has_its_own_cell(engine):
    axes = [Bins(number, 3, bytes([2, 0, 1])) for number in range(2)]
    tree = tree_of([node_of(axes, range(9), [~spore for spore in range(9)])], range(0, 90, 10))
    model = model_of([feature("a", "number", [0]), feature("b", "number", [0])], [tree])
    answer = engine.agrees(model, rows_of(a=[None, 1, None, 0], b=[1, None, None, 0]))
    assert answer["p_yes"] == pytest.approx([1 / (1 + math.exp(-score)) for score in (0.7, 0.5, 0.8, 0)])


@both_methods
def test_missing_and_unseen_values_that_training_never_met(engine, method):
    model = trained(method, [0, 1, 1, 0], v=[1.0, 2.0, 1.0, 2.0], word=["a", "a", "b", "b"])
    assert set(model.features) == {"v", "word"}
    engine.agrees(model, rows_of(v=[None, 1.0, None, 2.0], word=["a", None, "new", "new"]))


def test_nan_made_by_sql_is_missing(engine):
    infinity = {"sqlite": "9e999", "postgres": "'Infinity'::float8", "clickhouse": "inf", "mysql": "1e308"}
    huge = infinity.get(engine.name, "CAST('Infinity' AS DOUBLE)")
    nan = "NULL" if engine.name == "mysql" else f"{huge} - {huge}"  # MySQL has neither.
    query = f"SELECT id, CASE id WHEN 0 THEN {nan} WHEN 1 THEN {huge} WHEN 2 THEN -({huge}) END AS v FROM "
    model, rows = telling_model(feature("v", "number", [-1, 1])), rows_of(v=[math.nan, math.inf, -math.inf, None])
    chances = engine.ask(model.to_sql(query=query + engine.load(rows), dialect=engine.name))["p_yes"]
    assert sorted(chances) == pytest.approx(sorted(model.predict_proba(rows)[:, 1]), abs=1e-9)
    assert len(set(chances)) == 3


@pytest.mark.parametrize("readable", [False, True])
def test_odd_categories_stay_text_and_stay_apart(engine, readable):
    printable = [name for name in ODD_TEXT if name.isprintable()]
    model = telling_model(feature("any", "text", ODD_TEXT), feature("printable", "text", printable))
    rows = rows_of(any=[*ODD_TEXT, "new", None], printable=[*ODD_TEXT, "new", None])
    assert len(set(engine.agrees(model, rows, readable=readable)["p_yes"])) == len(rows)


@both_methods
def test_categories_that_look_alike_get_their_own_labels(engine, method):
    words = ["a", "A", "á", "a\t"]
    assert engine.agrees(trained(method, [1, 2, 3, 4], w=words), rows_of(w=words))["prediction"] == [1, 2, 3, 4]


@pytest.mark.only("duckdb", "sqlite", "mysql", "spark")
def test_a_column_that_ignores_case_is_still_compared_exactly(engine):
    type_ = {"spark": "STRING COLLATE UTF8_LCASE", "mysql": "VARCHAR(9) CHARSET latin1"}.get(engine.name)
    table, words = engine.new_name(), ["a", "A", "á", "a "]
    engine.execute(f"CREATE TABLE {table} (id INT, w {type_ or 'TEXT COLLATE NOCASE'})")
    engine.execute(f"INSERT INTO {table} VALUES (0, 'a'), (1, 'A'), (2, 'á'), (3, 'a ')")
    for readable in (False, True):
        engine.agrees(telling_model(feature("w", "text", words)), rows_of(w=words), table, readable=readable)


def test_a_flag_in_any_type(engine):
    columns = {
        "plain": [True, False, True, False],
        "nullable": [True, False, None, None],
        "whole": [1, 0, None, 2],
        "real": [1.0, 0.0, None, math.nan],
        "words": [" YES ", "f", None, "perhaps"],
    }
    engine.agrees(telling_model(*(feature(name, "flag") for name in columns)), rows_of(**columns))


@both_methods
def test_a_flag_learnt_from_zeros_and_ones_scores_booleans(engine, method):
    model = trained(method, ["a", "b"], v=[0, 1])
    assert engine.agrees(model, rows_of(v=[False, True, None]))["prediction"][:2] == ["a", "b"]
    engine.agrees(model, rows_of(v=[0, 1, None]))


def test_large_integers_and_long_decimals(engine):
    rng = np.random.default_rng(0)
    decimals = [decimal.Decimal(f"{rng.integers(10**6)}.{rng.integers(10**18):018}") for _ in range(60)]
    cuts = sorted(near for value in decimals for near in (math.nextafter(float(value), 0), float(value)))
    model = telling_model(feature("big", "number", [2**53]), feature("long", "number", cuts))
    engine.agrees(
        model, rows_of(big=[2**53, 2**53 + 1, 2**53 + 2] * 20, long=pa.array(decimals, pa.decimal128(38, 18)))
    )


def test_dates_and_times_in_tokyo(engine):
    noon = datetime.datetime(2024, 3, 31, 12, tzinfo=datetime.UTC).timestamp()
    model = telling_model(
        feature("day", "date", [-86400 * 400, noon - 43200]),
        feature("naive", "timestamp", [-5, noon]),
        feature("zoned", "zoned", [noon]),
    )
    rows = random_rows(model, 0, 100)
    table = engine.load(rows)
    with engine.in_tokyo():
        engine.agrees(model, rows, table)
        assert model.verify(engine.connection, table)


@pytest.mark.parametrize(
    ("classes", "intercepts", "first"), [(("a", "b"), (0,), "a"), (("a", "b", "c"), (3, 5, 5), "b")]
)
def test_a_tie_goes_to_the_first_class(engine, classes, intercepts, first):
    assert engine.agrees(model_of([], [], classes, intercepts), rows_of(v=[1]))["prediction"] == [first]


@pytest.mark.parametrize("labels", [["yes", "no"], [7, 2], [True, False], ["it's ${x}\\", "*/ \U0001f344"]], ids=str)
def test_each_probability_is_its_own_class(engine, labels):
    answer = engine.agrees(trained("boosted", labels, v=[0.0, 5.0]), rows_of(v=[0.0, 5.0]))
    assert answer["prediction"] == labels
    _, _, of_second, of_first = answer.values()  # Each pair of labels is in falling order.
    assert of_first[0] > 0.5 > of_second[0]
    if "$" not in str(labels):
        assert list(answer)[2:] == [f"p_{label}" for label in sorted(labels)]


def test_classes_that_look_alike_get_columns_that_a_view_can_have(engine):
    classes = sorted(["a", "A", "a ", "long" * 20 + "1", "long" * 20 + "2"])
    model, view = model_of([], [], classes, (1, 2, 3, 5, 4)), engine.new_name()
    engine.execute(model.to_sql(engine.load(rows_of(v=[1])), engine.name, view=view))
    answer = engine.ask(f"SELECT * FROM {view}")
    assert list(answer)[:3] == ["prediction", "p_A", "p_a_2"]
    assert [column[0] for column in answer.values()][1:] == pytest.approx(model.predict_proba(rows_of(v=[1]))[0])


@pytest.mark.parametrize("classes", [("a", "b"), ("a", "b", "c")])
def test_scores_of_eight_hundred(engine, classes):
    tree = tree_of([node_of([Bins(0, 2, bytes([0, 0, 1]))], [0, 1], [~0, ~1])], [-800, 800], int(len(classes) > 2))
    model = model_of([feature("v", "number", [0])], [tree], classes, scale=1.0)
    assert engine.agrees(model, rows_of(v=[-1, 1]))["p_b"] == pytest.approx([0, 1])


def test_odd_names_of_columns_and_tables(engine):
    names = ["a b", "x.y", "order", "Größe", 'q"`]', "back\\", "s1", "t", "k0"]
    model = telling_model(*(feature(name, "number", [0]) for name in names))
    rows = random_rows(model, 0, 20).set_column(3, "order", pa.array(range(-10, 10)))
    create = {"sqlite": "ATTACH ':memory:' AS sales", "clickhouse": "CREATE DATABASE sales"}
    engine.execute(create.get(engine.name, "CREATE SCHEMA sales"))
    engine.load(rows, f"sales.{quoted(engine.name, 'Customers')}")
    answer = engine.ask(model.to_sql("sales.Customers", engine.name, keep=["id", *names]))
    assert list(answer) == ["id", *names, "prediction", "p_no", "p_yes"]
    assert [number - 10 for number in answer["id"]] == answer["order"]
    assert answer["p_yes"] == pytest.approx(model.predict_proba(rows)[answer["id"], 1], abs=1e-9)


@pytest.mark.parametrize(
    "absent", [feature("gone", "text", ["gone"]), feature("x0", "number", [0])], ids=["text", "x0"]
)
def test_an_absent_column_is_an_error(engine, absent):
    model = telling_model(feature("v", "number", [0]), absent)
    with pytest.raises(PilzwaldError, match=absent.name):
        engine.ask(model.to_sql(engine.load(rows_of(v=[1])), engine.name))


@pytest.mark.only("sqlite")
def test_blanks_among_numbers_are_missing_in_sqlite(engine):
    engine.agrees(telling_model(feature("v", "number", [-1, 5])), rows_of(v=["10", "", "NA", "4.5", None]))
