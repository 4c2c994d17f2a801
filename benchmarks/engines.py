"""Time of the SQL on each engine beside LightGBM as nested CASE and orbital, and time of export.

python -m benchmarks.engines FOLDER    # FOLDER/<table>/{train,test}.parquet; those of two classes are run

Each query sums one probability over the table, on one thread, and its time includes planning.
Ours always reads all rows. On the row stores a peer's time grows in line with the rows, so it is
scaled up from --peer-rows, unless PostgreSQL's JIT is on.
"""

import argparse
import dataclasses
import os
import threading
import time
import warnings
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

import pilzwald
from benchmarks.engine_peers import Orbital, lightgbm_sql
from benchmarks.learners import LightGBM
from benchmarks.measuring import geometric_mean, read_table, table_folders, timed
from pilzwald.sources.engines.database import connected
from pilzwald.sql.dialects import get_dialect
from tests.engines.loading import execute, load
from tests.engines.servers import SERVERS, started

ROW_STORES = ("sqlite", "postgres", "mysql")
TABLE = "the_timed_table"
TIME_LIMITS = {
    "postgres": "SET statement_timeout = '{}s'",
    "mysql": "SET max_statement_time = {}",
    "clickhouse": "SET max_execution_time = {}",
}


class Case:
    """One table, with its models. In an engine, its rows are repeated up to `n_rows`."""

    def __init__(self, folder, model, n_rows, with_orbital):
        self.name, self.model, self.n_rows = folder.name, model, n_rows
        self.X, y, X_test, _ = read_table(folder)
        self.rows = pd.concat([X_test, self.X])[:n_rows]
        self.lightgbm = LightGBM().fit(self.X, y)
        self.orbital = attempt(f"orbital on {self.name}", Orbital, self.X, y) if with_orbital else None
        self.chances = {
            "pilzwald": model.predict_proba(self.rows)[:, 1],
            "lightgbm": self.lightgbm.predict_proba(self.rows)[:, 1],
        }

    def load(self, engine, connection, folder, n_rows):
        table, name = pa.Table.from_pandas(self.rows[:n_rows], preserve_index=False), f"{self.name}_{n_rows}"
        table = table.cast(pa.schema((f.name, getattr(f.type, "value_type", f.type)) for f in table.schema))
        if engine not in ROW_STORES:
            load(engine, connection, folder, name, table.take(np.arange(n_rows) % len(table)))
            return
        # Drivers are slow to insert, so the engine makes the copies. A join could put equal rows side by side.
        copies, rest = divmod(n_rows, len(table))
        load(engine, connection, folder, f"{name}_once", table)
        load(engine, connection, folder, name, table.slice(0, rest))
        for _ in range(copies):
            execute(engine, connection, f"INSERT INTO {name} SELECT * FROM {name}_once")
        if engine == "postgres":
            execute(engine, connection, f"VACUUM ANALYZE {name}")

    def queries(self, engine, with_orbital):
        """For each learner, its query over `TABLE`."""
        yield "pilzwald", f"SELECT p_1 AS p FROM ({self.model.to_sql(TABLE, engine)}) s"
        yield "lightgbm", lightgbm_sql(self.lightgbm, self.X, TABLE, get_dialect(engine))
        if with_orbital and self.orbital and (sql := attempt("orbital", self.orbital.sql, TABLE, engine)):
            yield "orbital", sql

    def time(self, engine, connection, learner, sql, cap, n_rows):
        expected = np.resize(self.chances[learner], n_rows).mean() if learner in self.chances else None
        return time_query(engine, connection, sql.replace(TABLE, f"{self.name}_{n_rows}"), expected, cap)

    def warm_up(self, engine):
        """A query like the timed ones, but of other trees, so that no compiled code is reused."""
        forest = self.model.forest
        other = pilzwald.Model(dataclasses.replace(forest, terms=forest.terms[::3]))
        return f"SELECT avg(p_1) FROM ({other.to_sql(f'{self.name}_{self.n_rows}', engine)}) w"


def attempt(what, work, *arguments):
    """A peer that fails is reported and left out."""
    try:
        return work(*arguments)
    except Exception as error:
        print(f"{what} failed: {str(error)[:120]}")
        return None


@contextmanager
def time_limit(engine, connection, seconds):
    if engine in TIME_LIMITS:
        execute(engine, connection, TIME_LIMITS[engine].format(seconds))
        yield
        execute(engine, connection, TIME_LIMITS[engine].format(0))
        return
    timer = threading.Timer(
        seconds, connection.sparkContext.cancelAllJobs if engine == "spark" else connection.interrupt
    )
    timer.start()
    yield
    timer.cancel()


def time_query(engine, connection, sql, expected, cap):
    """Seconds, and whether the query was stopped. Spark keeps compiled code, so its first run counts."""
    with connected(connection) as database, time_limit(engine, connection, cap):
        start = time.perf_counter()
        try:
            ask = partial(database.ask, f"SELECT avg(p) AS p FROM ({sql}) q")
            answer, seconds = timed(ask, most=1 if engine == "spark" else 3, seconds=1)
        except pilzwald.PilzwaldError as error:
            if time.perf_counter() - start >= cap:
                return cap, True
            print(str(error)[:120])
            return np.nan, False
    if expected is not None and abs(answer.columns[0][0] - expected) > 1e-6:
        print(f"The next query's mean is {answer.columns[0][0]:.6f}, but Python's is {expected:.6f}.")
    return seconds, False


def scaled(time_on, n_rows, fewer):
    """The time for `n_rows`, on the line through the times for one row and for `fewer`."""
    (planning, _), (seconds, stopped) = time_on(1), time_on(fewer)
    return planning + (seconds - planning) * (n_rows - 1) / (fewer - 1), stopped


def measure(engine, cases, arguments):
    n_rows, fewer = arguments.rows, min(arguments.rows, arguments.peer_rows)
    scales = engine in ROW_STORES and fewer < n_rows
    with started(engine) as (connection, _, folder):
        if engine == "clickhouse":  # LightGBM's query can be longer than the default allows.
            execute(engine, connection, get_dialect(engine).more_bytes.format(1 << 24))
        for number, case in enumerate(cases):
            for size in (1, fewer, n_rows) if scales else (n_rows,):
                case.load(engine, connection, folder, size)
            if number == 0:  # So that no learner pays for the engine's start.
                execute(engine, connection, case.warm_up(engine))
            queries = list(case.queries(engine, engine in arguments.orbital))
            for jit in ("on", "off") if engine == "postgres" else (None,):
                title = f"{engine} jit={jit}" if jit else engine
                if jit:
                    execute(engine, connection, f"SET jit = {jit}")
                for learner, sql in queries:
                    ours = learner == "pilzwald"
                    time_on = partial(case.time, engine, connection, learner, sql, 3600 if ours else arguments.cap)
                    linear = scales and not ours and jit != "on"  # Whether the JIT starts depends on the rows.
                    seconds, stopped = scaled(time_on, n_rows, fewer) if linear else time_on(n_rows)
                    print(f"{title:17}{case.name:16}{learner:9}{'>' if stopped else ' '}{seconds:7.3f} s", flush=True)
                    yield {"engine": title, "table": case.name, "learner": learner, "s": seconds, "stopped": stopped}


def speed_ups(results):
    """How many times as fast as each peer. Where a peer was stopped, that is a lower bound."""
    times = results.pivot(index=["engine", "table"], columns="learner", values="s")
    for (engine, peer), own in results[results.learner != "pilzwald"].groupby(["engine", "learner"], sort=False):
        ratios = (times.loc[engine, peer] / times.loc[engine, "pilzwald"]).dropna()
        mean = geometric_mean(ratios) if len(ratios) else np.nan
        bound = "at least " if own.stopped.any() else ""
        yield f"{engine:17}{bound}{mean:.1f} times as fast as {peer}, over {len(ratios)} tables"


def export_times(name, model, engines):
    """For the slowest dialect, and for DuckDB with more and more of the model's trees."""

    def seconds(trees, engine):
        def export():  # From a fresh forest, which has nothing cached.
            return pilzwald.Model(dataclasses.replace(model.forest, terms=trees)).to_sql("t", engine)

        return timed(export, most=3)[1]

    trees = model.forest.terms
    return {
        "table": name,
        "trees": len(trees),
        "duckdb_bytes": len(model.to_sql("t").encode()),
        "slowest_s": max(seconds(trees, engine) for engine in engines),
    } | {f"1/{part}_s": seconds(trees[: len(trees) // part], "duckdb") for part in (8, 4, 2, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--engines", nargs="+", choices=SERVERS, default=list(SERVERS))
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--peer-rows", type=int, default=30_000, help="as many as --rows for no scaling")
    parser.add_argument("--method", default="boosted")
    parser.add_argument("--cap", type=int, default=120, help="seconds after which a peer is stopped, once planned")
    parser.add_argument("--orbital", nargs="*", choices=SERVERS, default=[], help="engines to run orbital on")
    parser.add_argument("--save", help="also write the times to this CSV file")
    arguments = parser.parse_args()
    folders = table_folders(arguments.folder, arguments.tables)
    models = {folder: pilzwald.train(*read_table(folder)[:2], method=arguments.method) for folder in folders}
    with_orbital = bool(set(arguments.orbital) & set(arguments.engines))
    cases = [Case(f, model, arguments.rows, with_orbital) for f, model in models.items() if len(model.classes) == 2]
    if not cases:
        parser.error(f"no */train.parquet of two classes in {arguments.folder}")
    # LightGBM's longest query does not fit Spark's default heap.
    os.environ.setdefault("PYSPARK_SUBMIT_ARGS", "--driver-memory 4g pyspark-shell")
    warnings.simplefilter("ignore", pilzwald.PilzwaldWarning)  # Models of many classes are too long for ClickHouse.
    exports = pd.DataFrame(export_times(folder.name, model, arguments.engines) for folder, model in models.items())
    print("Export:", exports.to_string(index=False, float_format="{:.3f}".format), "", sep="\n")
    results = pd.DataFrame([line for engine in arguments.engines for line in measure(engine, cases, arguments)])
    print("\nGeometric means:", *speed_ups(results), sep="\n")
    if arguments.save:
        results.to_csv(arguments.save, index=False)


if __name__ == "__main__":
    main()
