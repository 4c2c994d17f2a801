"""Tables with a row for each customer and date: is the default as good, and as honest, as with `id` and `time` named?

python -m benchmarks.snapshots FOLDER   # FOLDER/<database>/<events>.parquet, for the databases of `TASKS`

A quarter of the entities is kept out of training. They show the true AUC on the training dates, and the last fifth
of the dates, after a gap of one label window, shows the log loss on later rows.
"""

import argparse
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import duckdb
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

import pilzwald
from benchmarks.learners import LightGBM


class Task(NamedTuple):
    events: str
    entity: str
    time: str
    numbers: tuple[str, ...]
    label: str  # An aggregate of the events in the window.
    window: int  # Days, as are the next two.
    active: int
    unit: int  # The shortest window of the features.
    where: str = "true"


TASKS = {
    "gifts": Task("lines", "CustomerID", "at", ("Quantity", "UnitPrice", "Amount"), "count(e.t) > 0", 42, 365, 14),
    "grocery": Task(
        "purchases", "household_id", "at", ("quantity", "sales_value", "retail_disc"), "count(e.t) = 0", 28, 56, 7
    ),
    "racing": Task(
        "results", "driverId", "at", ("grid", "positionOrder", "points", "laps"), "min(e.points) = 0", 60, 365, 60
    ),
    "courses": Task("clicks", "enrolment", "day", ("clicks",), "count(e.t) = 0", 28, 56, 7, "enrolment % 8 = 0"),
}


def snapshot_table(folder, task, step):
    """A row for each active entity every `step` days, with aggregates of its earlier events."""
    path, age = Path(folder, f"{task.events}.parquet"), "(d.as_of - e.t)"
    daily = ", ".join(f"sum({name}) AS {name}, max({name}) AS top_{name}" for name in task.numbers)
    figures = [f"min({age}) AS since_last", f"max({age}) AS since_first"]
    for days in (task.unit, 4 * task.unit, 12 * task.unit, 99_999):
        within = f"FILTER ({age} <= {days})"
        figures.append(f"count(*) {within} AS days_{days}")
        figures += [f"round(coalesce(sum({name}) {within}, 0), 2)::DOUBLE AS {name}_{days}" for name in task.numbers]
    for name in task.numbers:
        figures += [f"max(top_{name})::DOUBLE AS most_{name}", f"round(avg({name}), 2) AS mean_{name}"]
        figures.append(f"round(arg_max({name}, e.t), 2)::DOUBLE AS last_{name}")
    query = f"""
        WITH e AS (SELECT "{task.entity}" AS entity, "{task.time}"::DATE AS t, {daily} FROM '{path}'
                   WHERE {task.where} GROUP BY ALL),
        d AS (SELECT unnest(range(min(t) + {4 * task.unit}, max(t) - {task.window}, INTERVAL {step} DAY))::DATE AS as_of
              FROM e),
        past AS (SELECT entity, as_of, {", ".join(figures)} FROM d JOIN e ON e.t < d.as_of GROUP BY ALL
                 HAVING since_last <= {task.active}),
        future AS (SELECT p.entity, p.as_of, ({task.label})::INT AS label FROM past p LEFT JOIN e
                   ON e.entity = p.entity AND e.t >= p.as_of AND e.t < p.as_of + {task.window} GROUP BY ALL)
        SELECT * FROM past JOIN future USING (entity, as_of) WHERE label IS NOT NULL ORDER BY as_of, entity"""
    return duckdb.sql(query).df()


def parts(table, task):
    """Training rows, other entities on the same dates, and later rows."""
    first_later = table.as_of.quantile(0.8, interpolation="lower")
    earlier = table[table.as_of <= first_later - pd.Timedelta(days=task.window)]
    fresh = earlier.entity.isin(earlier.entity.drop_duplicates().sample(frac=0.25, random_state=0))
    return earlier[~fresh], earlier[fresh], table[table.as_of >= first_later]


def ways(train):
    """How a user may bring the table."""
    shuffled = train.sample(frac=1, random_state=0)
    return {
        "named": (train, {"id": "entity", "time": "as_of"}),
        "no options": (train, {}),
        "id dropped": (train, {"drop": "entity"}),
        "shuffled": (shuffled, {}),
        "no id, shuffled": (shuffled.drop(columns="entity"), {}),
        "no id or date": (shuffled.drop(columns=["entity", "as_of"]), {}),
    }


def measure(train, fresh, later):
    features = train.columns.difference(["entity", "as_of", "label"])
    peer = log_loss(later.label, LightGBM().fit(train[features], train.label).predict_proba(later[features]))
    named = None
    for way, (rows, options) in ways(train).items():
        with warnings.catch_warnings(action="ignore", category=pilzwald.PilzwaldWarning):
            model = pilzwald.train(rows, "label", **options)
            loss = log_loss(later.label, model.predict_proba(later))
            true = roc_auc_score(fresh.label, model.predict_proba(fresh)[:, 1])
        named, reported = named or loss, float(re.search(r"AUC (\d\.\d+)", model.summary())[1])
        yield {"way": way, "loss": loss, "/named": loss / named, "/lightgbm": loss / peer} | {
            "reported_auc": reported,
            "fresh_auc": true,
            "excess": reported - true,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    folder, results = parser.parse_args().folder, []
    for name, task in TASKS.items():
        for pace, step in (("weekly", 7), ("monthly", 30)):
            split = parts(snapshot_table(Path(folder, name), task, step), task)
            results += [{"table": f"{name}, {pace}", "rows": len(split[0])} | own for own in measure(*split)]
    print(pd.DataFrame(results).to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
