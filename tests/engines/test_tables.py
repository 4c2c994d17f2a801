"""Default models of both methods, trained on whole tables.

Real tables are used too if PILZWALD_TABLES names a folder of <table>/{train,test}.parquet, with the class in `label`.
"""

import os
import warnings
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import pilzwald
from pilzwald import PilzwaldWarning
from tests.engines.engine import assert_same

ROOT = Path(__file__).parents[2]
FOLDER = Path(os.environ.get("PILZWALD_TABLES", ROOT.parent / "shared" / "datasets"))
TABLES = ["example", *sorted(path.parent.name for path in FOLDER.glob("*/train.parquet"))]
# Planning a large model takes seconds, so only a run that asks for the tables tries all of them on every engine.
EVERYWHERE = TABLES if "PILZWALD_TABLES" in os.environ else ["example", "adult", "hpc_jobs"]
CASES = [
    pytest.param(name, marks=() if name in EVERYWHERE else pytest.mark.only("sqlite", "postgres")) for name in TABLES
]


@cache
def trained(name, method):
    if name == "example":
        train = test = pyarrow.csv.read_csv(ROOT / "examples" / "churn.csv")
    else:
        train, test = (pyarrow.parquet.read_table(FOLDER / name / f"{part}.parquet") for part in ("train", "test"))
    rows = test.slice(0, 1000)
    model = pilzwald.train(train, "churned" if name == "example" else "label", method=method)
    return model, rows.select(list(model.features)).append_column("id", pa.array(range(len(rows))))


@pytest.mark.parametrize("method", ["boosted", "classic"])
@pytest.mark.parametrize("name", CASES)
def test_default_models_agree(engine, name, method):
    model, rows = trained(name, method)
    with warnings.catch_warnings(record=True, action="always", category=PilzwaldWarning) as caught:
        sql = model.to_sql(engine.load(rows), engine.name, keep="id")
    assert not caught or len(model.classes) > 2, "A default model of two classes must need no engine setting."
    with engine.remedied(sql) if caught else nullcontext():
        assert_same(engine.ask(sql), model, rows)
