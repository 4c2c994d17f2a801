"""Files that earlier releases saved open in this one, and give the scores that they gave then."""

import bisect
import json
import math
import pickle
from datetime import UTC, date, datetime, time
from importlib.resources import files
from pathlib import Path

import duckdb
import jsonschema
import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest

import pilzwald
from pilzwald.model.features import Kind
from pilzwald.model.file import to_json
from pilzwald.model.format import json_schema
from pilzwald.model.migration import migrated
from tests.saved_models.make import every_kind
from tests.tables import QUICK, file_bytes

FILES = sorted(Path(__file__).parent.glob("format_*/*.json"))
SCHEMA = json.loads(files("pilzwald.model").joinpath("format.schema.json").read_text())
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")


def rows_for(path):
    return pyarrow.parquet.read_table(path.with_name("rows.parquet"))


def scores_for(path):
    return pyarrow.csv.read_csv(path.with_suffix(".csv")).to_pydict()


@each_file
def test_a_saved_model_gives_its_saved_scores_in_python_and_in_sql(path):
    model, rows, expected = pilzwald.load(path), rows_for(path), scores_for(path)
    with duckdb.connect() as connection:
        connection.from_arrow(rows).create("t")
        in_sql = connection.sql(model.to_sql("t")).to_arrow_table()
    for found in (model.predict_table(rows), in_sql):
        assert found.column_names == list(expected)
        for name, values in found.to_pydict().items():
            is_computed = pyarrow.types.is_floating(found[name].type)
            assert values == (pytest.approx(expected[name], rel=1e-12, abs=1e-12) if is_computed else expected[name])


def bin_of(bins, feature, value):
    if value is None:
        return bins["missing"]
    if "groups" in bins:
        value = ("no", "yes")[value] if feature["kind"] == "flag" else value
        named = {feature["categories"][place]: bin_ for bin_, group in enumerate(bins["groups"]) for place in group}
        return named.get(value, bins["other"])
    if isinstance(value, date):
        value = value if isinstance(value, datetime) else datetime.combine(value, time())
        value = value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    return bisect.bisect_left(bins["cuts"], value)


def cell_of(document, places, row):
    cell = 0
    for bins in (document["bins"][place] for place in places):
        feature = document["features"][bins["feature"]]
        cell = cell * bins["size"] + bin_of(bins, feature, row[feature["name"]])
    return cell


def leaf_of(document, term, row):
    if term["type"] == "table":
        return cell_of(document, term["bins"], row)
    child = 0 if term["nodes"] else -1
    while child >= 0:
        node = term["nodes"][child]
        child = node["children"][node["cells"][cell_of(document, node["bins"], row)]]
    return -1 - child


@each_file
def test_a_reader_written_from_the_documentation_gets_the_saved_scores(path):
    document = json.loads(file_bytes(pilzwald.load(path)))
    scores = scores_for(path)
    for number, row in enumerate(rows_for(path).to_pylist()):
        points = list(document["intercepts"])
        for term in document["terms"]:
            for output, own in enumerate(term["points"], term["output"] or 0):
                points[output] += own[leaf_of(document, term, row)]
        for name, value in results_of(document, points, row).items():
            assert value == pytest.approx(scores[name][number], rel=1e-12, abs=1e-12)


def results_of(document, points, row):
    objective, scale = document["objective"], document["scale"]
    if classes := objective.get("classes"):
        odds = [1] * (len(classes) == 2) + [math.exp(scale * own) for own in points]
        return {f"p_{classes[objective['positive'] if len(classes) == 2 else -1]}": odds[-1] / sum(odds)}
    if objective["loss"] == "quantile":
        return {"prediction": objective["base"] + objective["unit"] * scale * points[0]}
    exposure, interval = row[objective["exposure"]], objective["interval"]
    total = objective["base"] * math.exp(scale * points[0]) * exposure
    return {
        "prediction": total,
        "high": total + interval["high"] * math.exp(interval["scale"] * points[1]) * exposure**0.5,
    }


def test_the_saved_models_use_every_kind_of_column():
    assert {kind for path in FILES for kind in pilzwald.load(path).features.values()} == set(Kind)


def test_the_shipped_schema_is_the_loaders():
    assert json.loads(json.dumps(json_schema())) == SCHEMA, "Write it again: python -m tests.saved_models.make"


@each_file
def test_files_meet_the_schema_as_saved_then_and_as_saved_now(path):
    for text in (path.read_bytes(), file_bytes(pilzwald.load(path))):
        jsonschema.validate(migrated(json.loads(text), ""), SCHEMA)


@pytest.mark.parametrize(
    "change",
    [{"scale": 0}, {"objective": {"loss": "log_loss", "classes": ["a"]}}, {"intercepts": [0.5]}, {"sql": "SELECT 1"}],
)
def test_the_schema_refuses_wrong_shapes(change):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(migrated(json.loads(FILES[0].read_text()), "") | change, SCHEMA)


def test_a_pickled_estimator_holds_the_model_file_and_no_class_of_the_model():
    frame = every_kind(300, 0).to_pandas()
    labels = frame.pop("y")
    fitted = pilzwald.PilzClassifier(**QUICK).fit(frame, labels)
    before, pickled = fitted.predict_proba(frame), pickle.dumps(fitted)
    assert to_json(fitted.model_.forest) in pickled
    assert b"pilzwald.model." not in pickled
    assert np.array_equal(pickle.loads(pickled).predict_proba(frame), before)
    with pytest.raises(pilzwald.PilzwaldError, match="edited or damaged"):
        pickle.loads(pickled.replace(b'"random_state":0', b'"random_state":1'))
