"""What can be said of the SQL without running it."""

import subprocess
import sys

import pytest
import sqlglot

from pilzwald import PilzwaldError
from pilzwald.execution.aggregate import EXPECTED, POINTS
from pilzwald.model.terms import Bins
from pilzwald.sql.aggregates import aggregate_query, labelled
from pilzwald.sql.dialects import DIALECTS
from tests.engines.forests import feature, model_of, node_of, random_model, telling_model, tree_of

MODEL = telling_model(feature("age\n*/", "number", [30]), feature("plan", "text", ["pro"]))


@pytest.mark.parametrize("readable", [False, True])
@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "tsql"])
def test_dialects_that_cannot_be_run_here_at_least_parse(dialect, readable):
    sql = random_model(0, n_classes=3, depths=(1, 9), most_axes=3).to_sql("a.b", dialect, "id", readable=readable)
    (query,) = sqlglot.parse(sql, dialect)
    assert query.named_selects[:2] == ["id", "prediction"]


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "tsql"])
def test_their_reasons_and_counts_parse_too(dialect):
    model = random_model(0, depths=(1, 3), most_axes=3)
    (query,) = sqlglot.parse(model.to_sql("t", dialect, reasons=2), dialect)
    assert query.named_selects[-2:] == ["reason_2", "reason_2_score"]
    rows = labelled("t", DIALECTS[dialect], {"weight": "1"})
    sql = aggregate_query(rows, model.forest, [EXPECTED], model.forest.single_terms, [POINTS], [0, 1])
    (query,) = sqlglot.parse(sql, dialect)
    assert query.named_selects[-2:] == ["f0", "f1"]


def test_bigquery_refuses_a_view_sooner_than_a_query():
    def model(length):
        return telling_model(feature("v", "text", ["a" * length]))

    assert len(model(300_000).to_sql("a.b", "bigquery")) > 300_000
    with pytest.raises(PilzwaldError, match=r"takes 256,000 in a view\. Store its result as a table"):
        model(300_000).to_sql("a.b", "bigquery", view="a.v")
    with pytest.raises(PilzwaldError, match=r"takes 1,024,000.*max_rules"):
        model(1_100_000).to_sql("a.b", "bigquery")


def test_tables_that_start_with_the_same_test_make_it_once():
    features = [feature(name, "number", [7]) for name in "abcd"]
    first, *others = (Bins(number, 2, bytes([0, 0, 1])) for number in range(4))
    trees = [tree_of([node_of([first, other], range(4), [~0, ~1, ~2, ~3])], [1, 2, 4, 8]) for other in others]
    assert model_of(features, trees).to_sql("t", "sqlite").count("x0>7") == 1


def test_writing_reasons_needs_neither_numba_nor_arrow(tmp_path):
    MODEL.save(tmp_path / "m.json")
    code = "import sys, pilzwald; pilzwald.load('m.json').to_sql('t', reasons=3); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True).stdout.split()
    assert not {b"numba", b"pyarrow", b"sklearn"}.intersection(modules)


def test_the_header_names_the_model_and_its_columns():
    assert MODEL.to_sql("t").splitlines()[:4] == [
        "-- pilzwald model of 'label' for DuckDB: 2 trees.",
        "-- It reads:",
        r"--  'age\n*\x2f' number",
        "--  'plan' text",
    ]


def test_the_readable_form_has_a_commented_case_for_each_tree():
    sql = MODEL.to_sql("t", readable=True)
    assert "-- tree 2 of s0, on 'plan'\n  CASE\n" in sql
    assert "WHEN x1_plan IN ('pro') THEN 11" in sql


def test_tables_on_the_same_columns_become_one_lookup():
    cuts = [Bins(0, 2, bytes([0, 0, 1, 1])), Bins(0, 2, bytes([0, 0, 0, 1]))]
    trees = [tree_of([node_of([bins], [0, 1], [~0, ~1])], [0, step]) for bins, step in zip(cuts, (2, 5), strict=True)]
    sql = model_of([feature("v", "number", [1, 2])], trees).to_sql("t")
    assert sql.count("INT[]") == 1
    assert "[0,2,7]" in sql


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a table or a query"),
        ({"table": "t", "query": "SELECT 1"}, "either a table or a query"),
        ({"table": "a..b"}, "not the name of a table"),
        ({"table": "t", "dialect": "postgre"}, 'closest name is "postgres"'),
        ({"table": "t", "keep": ["Prediction"]}, "Cannot keep"),
        ({"table": "t", "keep": ["id", "id"]}, "Cannot keep"),
        ({"table": "t", "view": "v", "dbt": True}, "not for both"),
        ({"table": "t", "replace": True}, "goes with --view"),
        ({"table": "a.b.c", "dbt": True}, "source.table"),
        ({"table": "${t}", "dialect": "spark"}, "variable"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(PilzwaldError, match=message):
        MODEL.to_sql(**arguments)
