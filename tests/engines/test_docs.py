"""The examples of the manual that need PostgreSQL or Spark."""

import re
import shlex
from pathlib import Path

import pyarrow.parquet
import pytest

from tests.engines.engine import missing
from tests.engines.servers import MissingEngineError, need_program
from tests.pages import ROOT, SOME_DATABASE, blocks, run_shell


@pytest.fixture
def in_empty_database(engine, tmp_path):
    """Runs commands with a new database in the place of the example's."""
    try:
        psql = need_program("psql", "postgresql")
    except MissingEngineError as error:
        missing(error)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    name = engine.new_name()
    engine.execute(f"CREATE DATABASE {name}")
    url = f"{engine.url.rpartition('/')[0]}/{name}"
    on_path = f"PATH={shlex.quote(str(Path(psql).parent))}:$PATH\n"
    yield lambda commands: run_shell(on_path + commands.replace(SOME_DATABASE, url), tmp_path)
    engine.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.only("postgres")
def test_five_commands_make_a_verified_view_and_the_page_on_deploying_makes_it_again(engine, in_empty_database):
    (commands,) = (block for block in blocks("README.md", "sh") if "psql" in block)
    install, _, others = commands.partition("\n")
    assert install == 'pip install ".[postgres]"'  # The tests' own environment stands in for that.
    assert len(re.findall(r"(?m)^\S", commands)) == 5
    agrees = "PostgreSQL agrees with Python on 3,000 of your 3,000 rows"
    assert agrees in in_empty_database(others)

    assert in_empty_database("".join(blocks("docs/deploying.md", "sh"))).count(agrees) == 2


@pytest.mark.only("spark")
def test_the_spark_example_writes_a_score_for_every_customer(engine, churn_model, churn_csv, tmp_path):
    (example,) = (block for block in blocks("docs/predicting.md", "python") if "predict_spark" in block)
    customers = engine.connection.read.csv(str(churn_csv), header=True, inferSchema=True)
    # Spark's working folder is not the test's.
    exec(example.replace('"scores"', repr(str(tmp_path / "scores"))), {"model": churn_model, "customers": customers})
    scores = pyarrow.parquet.read_table(tmp_path / "scores").sort_by("customer_id")
    assert scores["prediction"].to_pylist() == churn_model.predict(churn_csv).tolist()
