"""Accuracy, size, time and memory on real tables, beside LightGBM.

python -m benchmarks.tables FOLDER    # FOLDER/<table>/{train,test}.parquet, with the class in `label`
"""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.learners import LEARNERS
from benchmarks.measuring import added_memory, apart, geometric_mean, read_table, table_folders, timed

LARGE_ROWS = 20_000
WARMED = ("catboost", "ebm")  # These take so long that a first run's extra cost is lost in it.


def measure(name, folder):
    X, y, X_test, y_test = read_table(folder)
    if name not in WARMED:
        few = np.concatenate([np.flatnonzero(y == label)[:100] for label in np.unique(y)])
        LEARNERS[name]().fit(X.iloc[few], y[few]).predict_proba(X_test[:100])
    start = time.perf_counter()
    learner, memory = added_memory(lambda: LEARNERS[name]().fit(X, y))
    fit = time.perf_counter() - start
    if fit < 3:
        _, fit = timed(lambda: LEARNERS[name]().fit(X, y))
    chances, predict = timed(lambda: learner.predict_proba(X_test))
    rules, sql_bytes = learner.size(X)
    return {
        "table": folder.name,
        "learner": name,
        "rows": len(X),
        "log_loss": log_loss(y_test, chances),
        "auc": roc_auc_score(y_test, chances[:, 1] if chances.shape[1] == 2 else chances, multi_class="ovr"),
        "rules": rules,
        "sql_bytes": sql_bytes,
        "fit_s": fit,
        "predict_s": predict,
        "peak_mb": memory,
    }


def against_lightgbm(results):
    """For each learner: geometric means of its ratios to LightGBM, and the mean difference in AUC."""
    base = results[results.learner == "lightgbm"].set_index("table")
    lines = {}
    for name, own in results.groupby("learner", sort=False):
        own = own.set_index("table")
        figures = ["log_loss", "rules", "sql_bytes", "fit_s", "predict_s"]
        ratios, large = own[figures] / base.loc[own.index, figures], own.rows >= LARGE_ROWS
        lines[name] = {figure: geometric_mean(ratios[figure]) for figure in figures} | {
            "worst_log_loss": ratios.log_loss.max(),
            "auc_less_lightgbm": (own.auc - base.auc).mean(),
            "fit_large": geometric_mean(ratios.fit_s[large]),
            "fit_small": geometric_mean(ratios.fit_s[~large]),
        }
    return pd.DataFrame(lines).T


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=["boosted", "classic"])
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--save", help="also write the figures to this CSV file")
    arguments = parser.parse_args()
    folders = table_folders(arguments.folder, arguments.tables)
    if not folders:
        parser.error(f"no */train.parquet in {arguments.folder}")
    names = dict.fromkeys(["lightgbm", *arguments.learners])
    results = pd.DataFrame([apart(measure, name, folder) for folder in folders for name in names])
    print(results.to_string(index=False, float_format=lambda value: f"{value:.4f}".removesuffix(".0000")))
    print("\nAgainst LightGBM, as geometric means:")
    print(against_lightgbm(results).to_string(float_format="{:.3f}".format))
    if arguments.save:
        results.to_csv(arguments.save, index=False)


if __name__ == "__main__":
    main()
