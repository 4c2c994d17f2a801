"""Spark with two executor processes. It runs in a process of its own, since one Java process has one master."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet

import pilzwald
from tests.engines.engine import missing
from tests.engines.servers import MissingEngineError, need_module, need_program, spark
from tests.tables import mixed_table, recounted

N_ROWS = 120_000
MOST_RESULT = 1_000_000  # Bytes that the executors may send the driver for one job. The table is four times that.


def on_the_cluster(folder):
    with spark(folder, "local-cluster[2,1,1024]", {"driver.maxResultSize": MOST_RESULT}) as (session, _):
        frame, steps = session.read.parquet(f"{folder}/parts"), {}
        model = pilzwald.train(frame, "y", memory="1MB", n_trees=20, progress=steps.__setitem__)
        model.save(f"{folder}/model.json")
        found = {
            "steps": steps,
            "loss": model.evaluate(frame).log_loss.model,
            "views": [table.name for table in session.catalog.listTables()],
            "cached": session.sparkContext._jsc.getPersistentRDDs().size(),
            "executors": session.sparkContext._jsc.sc().getExecutorIds().size(),
        }
        try:
            frame.toArrow()
        except Exception as error:
            found["collecting"] = str(error)
    Path(folder, "found.json").write_text(json.dumps(found))


def test_two_executors_train_and_judge_a_table_that_the_driver_may_not_collect(tmp_path):
    try:
        need_module("pyspark"), need_program("java", "default-jre-headless")
    except MissingEngineError as error:
        missing(error)
    rows = mixed_table(N_ROWS)
    pyarrow.parquet.write_to_dataset(rows, tmp_path / "parts", max_rows_per_file=N_ROWS // 2, row_group_size=10_000)
    script = f"from tests.training.test_spark_cluster import on_the_cluster; on_the_cluster({str(tmp_path)!r})"
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]

    found, model = json.loads((tmp_path / "found.json").read_text()), pilzwald.load(tmp_path / "model.json")
    assert (found["executors"], found["views"], found["cached"]) == (2, [], 0)
    assert "maxResultSize" in found["collecting"]
    assert sum(count for step, count in found["steps"].items() if step.startswith("Pass")) < N_ROWS / 5
    assert np.isclose(found["loss"], model.evaluate(rows).log_loss.model, rtol=1e-9)
    for tree, counts in zip(model.forest.terms, recounted(model, rows), strict=True):
        np.testing.assert_array_equal(tree.statistics, counts)
