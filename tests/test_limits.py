"""Each limit of docs/limits.md, on it and just past it. `benchmarks/limits.py` adds caps on memory and time."""

import json
import os
import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import pilzwald
from pilzwald import Model, PilzwaldError, PilzwaldWarning, limits
from pilzwald.model.file import checksum, from_json
from pilzwald.model.terms import Bins
from pilzwald.settings import Settings
from tests.engines.forests import feature, model_of, node_of, tree_of
from tests.tables import file_bytes, mixed_table, train_quickly

CLASSIC = {"method": "classic"}


class GrowingError(Exception):
    """Training has passed every check."""


def start(table, **settings):
    def stop(doing, _):
        if doing == "Growing trees":
            raise GrowingError

    pilzwald.train(table, "y", progress=stop, n_jobs=1, **settings)


def classes(count, n_rows=3000):
    return pa.table({"x": np.arange(n_rows) % 7, "y": np.arange(n_rows) % count})


def test_the_page_states_every_limit():
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text("utf-8")
    stated = set(re.findall(r"\d[\d,]*\d", page))
    assert {f"{value:,}" for name, value in vars(limits).items() if name.startswith("MAX_")} <= stated


def test_classes():
    with pytest.raises(GrowingError):
        start(classes(1000), **CLASSIC)
    with pytest.raises(PilzwaldError, match="limit is 1,000 classes"):
        start(classes(1001), loss="log_loss")


@pytest.mark.parametrize(
    ("allowed", "step", "message"),
    [
        ({"n_dims": 3, "n_cat": 39}, {"n_cat": 40}, "68,921 cells, and the limit is 65,536"),
        ({"n_dims": 8, "calcs_per_dim": 762}, {"calcs_per_dim": 763}, "calcs_per_dim is 763, and the limit is 762"),
        ({"n_dims": 6}, {"n_dims": 7}, "search too long"),
        ({"n_rep": 50, "max_eval_fit": 200_000}, {"n_rep": 51}, "10,200,000 rows .* limit is 10,000,000"),
        ({"max_depth": 100}, {"max_depth": 101}, "from 1 to 100"),
    ],
)
def test_classic_settings_that_would_explode_are_refused_before_the_table_is_opened(allowed, step, message):
    Settings.of(CLASSIC | allowed)
    with pytest.raises(PilzwaldError, match=message):
        pilzwald.train("no such file.csv", "y", **CLASSIC | allowed | step)


def test_boosting_keeps_its_tables_small_whatever_the_settings_allow():
    most = {"n_dims": 12, "n_cat": 64, "max_eval_fit": 10**6, "calcs_per_dim": 10**8, "max_nodes": 10**9}
    model = pilzwald.train(mixed_table(5000), "y", n_trees=5, effort=5, **most)
    assert max(len(table.points) for table in model.forest.terms) < 1000


@pytest.mark.parametrize(
    ("n_classes", "settings", "n_trees"),
    [(10, {}, 50_000), (2, CLASSIC, 10_000), (2, CLASSIC | {"max_nodes": 10**9}, 3333)],
)
def test_nodes(n_classes, settings, n_trees):
    with pytest.raises(GrowingError):
        start(classes(n_classes), n_trees=n_trees, **settings)
    with pytest.raises(PilzwaldError, match=r"nodes, and the limit is 500,000\. Lower n_trees"):
        start(classes(n_classes), n_trees=n_trees + 1, **settings)


def test_many_classes_in_many_rows_need_their_memory():
    with pytest.raises(GrowingError):
        start(classes(500), memory="13MB")
    with pytest.raises(PilzwaldError, match="500 classes and 1 columns need at least 13MB, and memory is 12MB"):
        start(classes(500), memory="12MB")


def test_the_rarest_categories_past_the_limit_are_read_as_one_and_the_user_is_told():
    common = np.char.add("c", np.arange(65_000).astype(str)).repeat(2)
    table = pa.table({"shop": np.append(common, ["rare", "rarer"]), "y": np.arange(130_002) // 2 % 2})
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "Likely leak")
        train_quickly(table.slice(0, 130_000))
        with pytest.warns(PilzwaldWarning, match='"shop" has more categories than the limit of 65,000.* 2 of 130,002'):
            model = Model(from_json(file_bytes(train_quickly(table)), "m"))
    assert set(model.forest.features[0].categories) == set(common)


def deep_model(depth):
    bins = Bins(0, 2, bytes([0, 0, 1]))
    nodes = [node_of([bins], [0, 1], [~level, level + 1 if level + 1 < depth else ~depth]) for level in range(depth)]
    return model_of([feature("x", "number", [0])], [tree_of(nodes, range(depth + 1))])


def test_depth_of_a_loaded_tree():
    assert deep_model(100).predict_proba({"x": [1.0]})[0, 1] == pytest.approx(1 / (1 + np.exp(-1)))
    with pytest.raises(PilzwaldError, match="more than 100 nodes deep"):
        deep_model(101)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    (tmp_path / "m.json").touch()
    os.truncate(tmp_path / "m.json", 500_000_001)
    with pytest.raises(PilzwaldError, match="larger than the limit of 500,000,000 bytes"):
        pilzwald.load(tmp_path / "m.json")


def test_a_small_file_that_unpacks_past_the_limit_is_refused():
    document = json.loads(file_bytes(model_of([feature("x", "code", map(float, range(65_000)))], [])))
    document["bins"] = [{"feature": 0, "size": 1, "missing": 0, "groups": [[]]}] * 7693
    with pytest.raises(PilzwaldError, match="unpack to more than 500,000,000 bytes"):
        from_json(json.dumps(document | {"checksum": checksum(document)}).encode(), "m")


def test_a_model_that_could_not_be_loaded_is_not_saved(tmp_path, monkeypatch):
    model = deep_model(2)
    monkeypatch.setattr("pilzwald.model.file.MAX_MODEL_BYTES", len(file_bytes(model)))
    model.save(tmp_path / "m.json")
    with pytest.raises(PilzwaldError, match="limit for a model file"):
        Model(replace(model.forest, target="one longer")).save(tmp_path / "m.json")
    assert pilzwald.load(tmp_path / "m.json").forest.target == "label"


@pytest.mark.parametrize("depth", [8, 500, 990, 1_000_000])
@pytest.mark.parametrize("place", [b'"settings":{', b'"summary":{'])
def test_json_nested_deeper_than_the_format_is_refused(place, depth):
    nested = place + b'"x":' + b"[" * depth + b"]" * depth + b"," * (b"summary" in place)
    with pytest.raises(PilzwaldError, match=r"damaged|nested too deeply"):
        from_json(file_bytes(deep_model(1)).replace(place, nested), "m")
