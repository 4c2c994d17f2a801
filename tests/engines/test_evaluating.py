"""Adding up labelled rows inside an engine gives the figures, cut-offs and report that the same rows give in memory."""

import re
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import pilzwald
from pilzwald import PilzwaldError
from pilzwald.evaluation import totals
from pilzwald.sources.engines.database import Database
from tests.engines.forests import feature, model_of, telling_model
from tests.tables import flattened

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")

CLASSES = np.array(["a", "A", "it's"])  # MySQL would take the first two for one.


def rows_of(n_classes, seed, n_rows=500):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n_rows))
    labels = CLASSES[((x > 0) + (z > 0) * 1 + (rng.random(n_rows) < 0.2)) % n_classes]
    return pa.table(
        {
            "id": np.arange(n_rows),
            "x": pa.array(x, mask=rng.random(n_rows) < 0.05),
            "z": z,
            "y": pa.array(labels, mask=rng.random(n_rows) < 0.05),
            "w": rng.choice([0, 0.5, 1.25, 3], n_rows),
        }
    )


@cache
def trained(n_classes):
    return pilzwald.train(rows_of(n_classes, 0).drop_columns(["id", "w"]), "y", n_trees=3)


@pytest.mark.parametrize(("n_classes", "most_points"), [(2, 0), (3, 10_000), (3, 0)], ids=["two", "many", "levels"])
def test_figures_and_cutoffs_are_those_of_the_rows_in_memory(engine, monkeypatch, n_classes, most_points):
    monkeypatch.setattr(totals, "MOST_POINTS", most_points)
    model, rows = pilzwald.Model(trained(n_classes).forest), rows_of(n_classes, 1)
    there = {"table": engine.load(rows), "sample_weight": "w"}
    found, expected = model.evaluate(engine.connection, **there), model.evaluate(rows, sample_weight="w")
    assert flattened(found.to_dict()) == pytest.approx(flattened(expected.to_dict()))
    choice = model.choose_cutoff(engine.connection, share=0.4, positive="A", **there)
    assert str(choice) == str(model.choose_cutoff(rows, share=0.4, positive="A", sample_weight="w"))
    assert choice.cutoff == model.cutoff


def test_the_report_is_that_of_the_rows_in_memory(engine, tmp_path):
    model, rows = trained(3), rows_of(3, 0)
    model.evaluate(rows, report=tmp_path / "here.html", keep="y")
    model.evaluate(engine.connection, table=engine.load(rows), report=tmp_path / "there.html", keep="y")
    here, there = ((tmp_path / name).read_text("utf-8") for name in ("here.html", "there.html"))
    assert all(part in there for part in ("look like the training rows", 'class="heat"', "in fact"))
    # Of rows with the same lead, an engine may give any as the example.
    examples = re.compile('<section id="examples">.*?</section>', re.DOTALL)
    assert examples.sub("", there) == examples.sub("", here)
    assert re.findall("<p><b>(.*?)</b></p>", there) == re.findall("in fact (.*?)</p>", there)
    assert there.count("in fact") == here.count("in fact")


@pytest.mark.parametrize(("classes", "type_"), [(("No", "Yes"), pa.bool_()), ((0, 1), pa.float64())], ids=str)
def test_labels_of_any_type_find_their_class(engine, classes, type_):
    model = telling_model(feature("age", "number", [30]), classes=classes)
    rows = pa.table({"age": [20, 40, 40, 40], "LABEL": pa.array([0, 1, 0, None]).cast(type_)})
    found = model.evaluate(engine.connection, table=engine.load(rows))
    assert (found.confusion, found.rows_without_label) == ([[2, 0], [1, 0]], 1)
    assert model.evaluate(rows).confusion == found.confusion


@pytest.mark.only("duckdb", "postgres")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": "id < 0"}, "no rows"),
        ({"where": "y IS NULL"}, "has a label"),
        ({"where": "w = 0", "sample_weight": "w"}, "All weights are zero"),
        ({"sample_weight": "z"}, "a weight of 0 or more"),
        ({"sample_weight": "y"}, "where numbers should be"),
        ({"target": "id"}, "not a class"),
        ({"target": "yy"}, 'closest name is "y"'),
        ({"target": ["a"] * 500}, "name the columns"),
    ],
)
def test_rows_that_cannot_be_judged_are_refused(engine, arguments, message):
    with pytest.raises(PilzwaldError, match=message):
        trained(2).evaluate(engine.connection, table=engine.load(rows_of(2, 1)), **arguments)


@pytest.mark.only("duckdb", "postgres")
@pytest.mark.parametrize("classes", [("a", "b"), ("a", "b", "c")])
def test_a_model_without_columns_and_a_cutoff_without_labels(engine, monkeypatch, tmp_path, classes):
    monkeypatch.setattr(totals, "MOST_POINTS", 0)
    model, table = model_of([], [], classes), engine.load(pa.table({"y": ["a", "b", "b"]}))
    assert model.evaluate(engine.connection, "y", table=table, report=tmp_path / "r.html").confusion[1][0] == 2
    assert model.choose_cutoff(engine.connection, share=1, positive="b", table=table).flagged == 3


@pytest.mark.only("duckdb")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_only_sums_leave_the_engine(engine, monkeypatch, tmp_path, n_classes):
    moved, ask = [], Database.ask

    def counted(database, sql):
        answer = ask(database, sql)
        moved.append(len(answer.columns[0]))
        return answer

    monkeypatch.setattr(Database, "ask", counted)
    monkeypatch.delattr(Database, "stream")
    query = "SELECT sin(i) AS x, cos(7*i) AS z, if(i%2=0, 'a', 'A') AS y FROM range(200000) r(i)"
    assert trained(n_classes).evaluate(engine.connection, query=query, report=tmp_path / "r.html").rows == 200_000
    assert sum(moved) < 2000
