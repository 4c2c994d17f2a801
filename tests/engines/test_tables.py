"""Default models of both methods, trained on whole tables.

Real tables are used too if PILZWALD_TABLES names a folder of <table>/{train,test}.parquet, with the class in `label`.
"""

import os
import warnings
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import pilzwald
from pilzwald import PilzwaldWarning
from tests.engines.engine import assert_same
from tests.tables import mixed_table

FOLDER = os.environ.get("PILZWALD_TABLES")
REAL = sorted(path.parent.name for path in Path(FOLDER).glob("*/train.parquet")) if FOLDER else []
assert REAL or not FOLDER, f"PILZWALD_TABLES names {FOLDER}, which holds no table."


def with_long_tail(n_rows):
    """Hundreds of categories that matter, beside the usual columns."""
    table, rng = mixed_table(n_rows), np.random.default_rng(1)
    shops = rng.zipf(1.3, n_rows) % 400 * 2 + ((table["y"].to_numpy() == "a") ^ (rng.random(n_rows) < 0.3))
    return table.append_column("shop", pa.array([f"shop {number}" for number in shops]))


BUILT_IN = {
    "example": lambda: (pyarrow.csv.read_csv(Path(__file__).parents[2] / "examples" / "churn.csv"), "churned"),
    "long_tail": lambda: (with_long_tail(20_000), "y"),
    "four_classes": lambda: (mixed_table(4000, n_classes=4), "y"),
}
CASES = [*BUILT_IN, *REAL]


@cache
def trained(name, method):
    if name in BUILT_IN:
        train, target = BUILT_IN[name]()
        test = train
    else:
        train, test = (pyarrow.parquet.read_table(Path(FOLDER, name, f"{part}.parquet")) for part in ("train", "test"))
        target = "label"
    model, rows = pilzwald.train(train, target, method=method), test.slice(0, 1000)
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
