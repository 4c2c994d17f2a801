"""Counting inside a database gives what counting in Python gives."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pilzwald
from pilzwald import Model, PilzwaldError
from pilzwald.model.forest import ScoreHistogram
from tests.engines.forests import feature, model_of, random_model, random_rows, telling_model
from tests.engines.servers import PASSWORD
from tests.engines.test_tables import trained


@pytest.mark.parametrize("n_classes", [2, 3])
def test_generated_models_count_alike(engine, n_classes):
    forest = random_model(n_classes, n_classes, n_trees=12, depths=(1, 1, 3), most_axes=3).forest
    model = Model(
        replace(forest, histograms=(ScoreHistogram((-100, -1, 0, 60), (5, 4, 3, 2, 1)),) * len(forest.intercepts))
    )
    rows = random_rows(model, 0)
    assert model.drift(engine.connection, table=engine.load(rows)).to_dict() == model.drift(rows).to_dict()


def test_a_renamed_category_and_a_price_rise_are_found_there(engine):
    model, rows = trained("example", "boosted")
    columns = {name: rows[name] for name in rows.column_names}
    columns["contract"] = pc.replace_substring(rows["contract"], "Month-to-month", "Monthly")
    columns["monthly_charges"] = pc.multiply(rows["monthly_charges"], 1.15)
    found = model.drift(engine.connection, query=f"SELECT * FROM {engine.load(pa.table(columns))}", where="id < 900")
    assert found.rows == 900
    assert [column.name for column in found.columns if column.findings] == ["contract", "monthly_charges"]
    assert list(found.columns[0].new_categories) == ["Monthly"]


def test_new_categories_that_differ_only_in_case_are_told_apart(engine):
    rows = pa.table({"plan": ["Pro", "Pro", "Pro", "PRO", "PRO", "pro ", "pro", None]})
    found = telling_model(feature("plan", "text", ["pro"])).drift(engine.connection, table=engine.load(rows))
    assert found.columns[0].new_categories == {"Pro": 3, "PRO": 2, "pro ": 1}


@pytest.mark.only("duckdb", "postgres")
def test_a_model_without_columns_is_calm_and_no_rows_are_an_error(engine):
    model, table = model_of([], []), engine.load(pa.table({"id": [1, 2]}))
    assert model.drift(engine.connection, table=table).calm
    with pytest.raises(PilzwaldError, match="no rows"):
        model.drift(engine.connection, table=table, where="id > 2")


@pytest.mark.only("postgres")
def test_the_command_takes_a_url_and_never_shows_its_password(engine, command, tmp_path):
    model, rows = trained("example", "boosted")
    model.save(tmp_path / "m.json")
    table = engine.load(rows)
    calm = command("drift", "m.json", engine.url, "--table", table, "--json")
    assert (calm.code, json.loads(calm.out)["rows"]) == (0, 1000)
    failed = [
        command("drift", "m.json", engine.url),
        command("drift", "m.json", engine.url + PASSWORD, "--table", table),
        command("drift", "m.json", engine.url.replace("://", ":")),
        command("drift", "m.json", table, engine.url),
    ]
    assert [ended.code for ended in failed] == [2] * 4
    assert not any(PASSWORD in ended.out + ended.err for ended in [calm, *failed])


def test_padding_and_words_for_a_gap_are_no_new_categories(engine):
    model = pilzwald.train({"v": ["a", "b"] * 100}, [0, 1] * 100)
    rows = pa.table({"v": ["a ", " b", "NULL", "c", " c"] * 20})
    for found in (model.drift(rows), model.drift(engine.connection, table=engine.load(rows))):
        assert (found.columns[0].new_categories, found.columns[0].missing) == ({"c": 40}, 0.2)
