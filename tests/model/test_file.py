import copy
import hashlib
import json
import pickle
from dataclasses import replace
from datetime import date

import duckdb
import numpy as np
import pyarrow.parquet
import pytest

import pilzwald
from pilzwald import PilzwaldError
from pilzwald.model.file import to_json
from pilzwald.model.forest import Origin
from tests.engines.forests import random_model, random_rows
from tests.tables import file_bytes, mixed_table, train_quickly

TABLE = mixed_table()


@pytest.fixture(scope="module")
def model():
    return train_quickly(TABLE)


@pytest.fixture
def document(model):
    return json.loads(file_bytes(model))


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        (tmp_path / "m.json").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return pilzwald.load(tmp_path / "m.json")

    return write_and_load


def edited(document, place, value):
    """With the checksum made right again, as docs/model-file.md describes it."""
    inner = document = copy.deepcopy(document)
    for key in place[:-1]:
        inner = inner[key]
    inner[place[-1]] = value
    text = json.dumps(document | {"checksum": ""}, sort_keys=True, separators=(",", ":"))
    return document | {"checksum": hashlib.sha256(text.encode()).hexdigest()}


def places(value, place=()):
    """Where each value of a document is, but of a long list only the first few."""
    inner = value.items() if isinstance(value, dict) else enumerate(value[:3]) if isinstance(value, list) else ()
    return [place] * bool(place) + [found for key, item in inner for found in places(item, (*place, key))]


@pytest.mark.parametrize(
    "settings", [{}, {"neutral_faktor": 0.1}, {"sample_weight": np.linspace(0.1, 1, 600)}, {"kinds": {"count": "code"}}]
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_saved_model_is_the_same_model(tmp_path, n_classes, settings):
    model = train_quickly(mixed_table(n_classes=n_classes), **settings)
    model.save(tmp_path / "m.json")
    for loaded in (pilzwald.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))):
        assert loaded.predict_proba(TABLE).tolist() == model.predict_proba(TABLE).tolist()
        assert (loaded.to_sql("t"), loaded.summary()) == (model.to_sql("t"), model.summary())
        assert loaded.rules() == model.rules()
        assert repr(loaded.trees[0].spores) == repr(model.trees[0].spores)
        assert (loaded.origin, loaded.fingerprint) == (model.origin, model.fingerprint)
        assert to_json(loaded.forest) == (tmp_path / "m.json").read_bytes()


def test_other_indentation_key_order_and_line_ends_do_no_harm(model, document, load):
    text = json.dumps(document, indent=4, sort_keys=True).replace("\n", "\r\n")
    assert load(text.encode("utf-8-sig")).to_sql("t") == model.to_sql("t")


def test_a_file_cut_short_anywhere_is_refused(model, load):
    whole = file_bytes(model)
    for length in [*range(0, len(whole), 499), len(whole) - 2]:
        with pytest.raises(PilzwaldError, match="cut short"):
            load(whole[:length])


@pytest.mark.parametrize("content", [b"[]", b'{"trees": []}', b"[" * 100_000, pickle.dumps({})], ids=len)
def test_another_kind_of_file_is_refused(load, content):
    with pytest.raises(PilzwaldError, match=r"is not a (pilzwald )?model file"):
        load(content)


def test_an_edited_file_is_refused(document, load):
    document["terms"][0]["points"][0][0] += 1
    with pytest.raises(PilzwaldError, match="edited or damaged"):
        load(document)


def test_a_newer_file_asks_for_an_upgrade(document, load):
    with pytest.raises(PilzwaldError, match=r"format 999, from a newer pilzwald.*upgrade"):
        load(document | {"version": 999, "novelty": 1})


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("terms", 0, "nodes", 0, "children", 0), 0, "do not form a tree"),
        (("terms", 0, "nodes", 0, "cells", 0), 99, "cells and branches do not match"),
        (("terms", 0, "nodes", 0, "cells"), [0], "one branch for each cell"),
        (("terms", 0, "nodes", 0, "bins", 0), 999, "bins that do not exist"),
        (("terms", 0, "points", 0, 0), 2**31 - 1, "would overflow"),
        (("terms", 0, "points", 0, 0), "1 + other_column", "Expected `int`"),
        (("terms", 0, "output"), 1, "points for no output"),
        (("bins", 0, "feature"), 99, "a feature that does not exist"),
        (("bins", 0, "missing"), 200, "a bin that does not exist"),
        (("features", 0, "cuts", 0), 1e9, "cuts do not rise"),
        (("features", 0, "kind"), "python", r"features\[0\].kind"),
        (("statistics", 0, "weights"), [1], "lack their statistics"),
        (("objective", "loss"), "hinge", "objective"),
        (("objective", "classes"), ["b", "a"], "not sorted"),
        (("scale",), 0, "scale"),
        (("intercepts",), [], "one intercept for each output"),
        (("sql",), "SELECT 1", "unknown field `sql`"),
    ],
)
def test_an_invalid_file_is_refused_even_with_a_right_checksum(document, load, place, value, message):
    with pytest.raises(PilzwaldError, match=f"is damaged.*{message}"):
        load(edited(document, place, value))


def test_any_one_changed_value_is_refused_or_gives_a_model_that_scores(document, load):
    rng, rows, n_loaded = np.random.default_rng(0), TABLE.slice(0, 20), 0
    values = [-1, 0, 1, 3, 255, 2**31, 2**70, 0.5, 1e308, "", None, True, [], {}]
    for place in places(document):
        for pick in rng.choice(len(values), 3, replace=False):
            try:
                loaded = load(edited(document, place, values[pick]))
                chances = loaded.predict_proba(rows)
            except PilzwaldError:
                continue
            n_loaded += 1
            assert chances.sum(axis=1) == pytest.approx(1), (place, values[pick])
            assert "Read" in loaded.summary()
    assert n_loaded > 10


def test_a_category_that_looks_like_sql_stays_text(document, load):
    loaded = load(edited(document, ("features", 2, "categories", 3), "red') OR 1=1 --"))
    with duckdb.connect() as connection:
        connection.from_arrow(TABLE).create("t")
        in_sql = connection.sql(loaded.to_sql("t")).fetchnumpy()["p_b"]
    assert in_sql == pytest.approx(loaded.predict_proba(TABLE)[:, 1], abs=1e-9)


def test_a_model_records_where_it_came_from_but_its_fingerprint_does_not(model, tmp_path):
    pyarrow.parquet.write_table(TABLE, tmp_path / "rows.parquet")
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.from_arrow(TABLE).create("customers")
    from_file = train_quickly(tmp_path / "rows.parquet")
    from_table = train_quickly(f"duckdb:///{tmp_path}/shop.duckdb", table="customers", where="1 = 1")
    assert from_file.origin == Origin("rows.parquet", "", date.today().isoformat(), pilzwald.__version__)
    assert (from_table.origin.source, from_table.origin.filter) == ("customers", "1 = 1")
    assert str(tmp_path).encode() not in to_json(from_table.forest) + to_json(from_file.forest)
    assert from_file.fingerprint == from_table.fingerprint == model.fingerprint
    assert train_quickly(TABLE, random_state=1).fingerprint != model.fingerprint


def test_a_table_for_all_classes_is_saved_once_and_scores_like_one_for_each():
    shared = random_model(0, n_classes=3)
    split, rows = pilzwald.Model(replace(shared.forest, terms=shared.forest.single_terms)), random_rows(shared, 0)
    assert len(shared.forest.terms) + 6 == len(split.forest.terms) == len(shared.trees)
    assert shared.explain(rows).equals(split.explain(rows))
    assert shared.rules().equals(split.rules())
