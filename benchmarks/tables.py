"""Accuracy, size, time and memory on real tables, beside LightGBM.

python -m benchmarks.tables FOLDER    # FOLDER/<table>/{train,test}.parquet, with the class in `label`
python -m benchmarks.tables generated # the tables of benchmarks/generated.py
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.generated import TABLES, generate
from benchmarks.learners import LEARNERS
from benchmarks.measuring import added_memory, apart, geometric_mean, read_table, table_folders, timed

LARGE_ROWS = 20_000


def measure(name, table, load, with_times):
    """`load` gives training rows, their labels, test rows and theirs."""
    X, y, X_test, y_test = load()
    make = LEARNERS[name]
    if with_times:  # Libraries and kernels load on first use.
        few = np.concatenate([np.flatnonzero(y == label)[:50] for label in np.unique(y)])
        make().fit(X.iloc[few], y[few]).predict_proba(X_test[:100])
    (learner, fit), memory = added_memory(lambda: timed(lambda: make().fit(X, y), most=1))
    chances = learner.predict_proba(X_test)
    rules, sql_bytes = learner.size(X)
    figures = {
        "table": table,
        "learner": name,
        "rows": len(X),
        "log_loss": log_loss(y_test, chances),
        "auc": roc_auc_score(y_test, chances[:, 1] if chances.shape[1] == 2 else chances, multi_class="ovr"),
        "accuracy": (chances.argmax(axis=1) == y_test).mean(),
        "rules": rules,
        "sql_bytes": sql_bytes,
    }
    if not with_times:
        return figures
    one_row = X_test[:1].copy()
    return figures | {
        "fit_s": fit if fit > 3 else timed(lambda: make().fit(X, y))[1],
        "predict_s": timed(lambda: learner.predict_proba(X_test))[1],
        "one_row_ms": 1000 * timed(lambda: learner.predict_proba(one_row), most=200, seconds=0.3)[1],
        "peak_mb": memory,
    }


def against_lightgbm(results):
    """For each learner: geometric means of its ratios to LightGBM, and the mean difference in AUC."""
    base = results[results.learner == "lightgbm"].set_index("table")
    lines = {}
    for name, own in results.groupby("learner", sort=False):
        own = own.set_index("table")
        figures = own.columns.intersection(["log_loss", "rules", "sql_bytes", "fit_s", "predict_s", "one_row_ms"])
        ratios, large = own[figures] / base.loc[own.index, figures], own.rows >= LARGE_ROWS
        lines[name] = {figure: geometric_mean(ratios[figure]) for figure in figures}
        lines[name] |= {"worst_log_loss": ratios.log_loss.max(), "auc_less_lightgbm": (own.auc - base.auc).mean()}
        if "fit_s" in ratios:
            lines[name]["fit_large"] = geometric_mean(ratios.fit_s[large])
            lines[name]["fit_small"] = geometric_mean(ratios.fit_s[~large])
    return pd.DataFrame(lines).T


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", help='a folder of tables, or "generated"')
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=["boosted", "classic"])
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--untimed", action="store_true", help="only accuracy and size, which need no idle machine")
    parser.add_argument("--save", help="also write the figures to this CSV file")
    arguments = parser.parse_args()
    if arguments.folder == "generated":
        loaders = {name: partial(generate, name) for name in arguments.tables or TABLES}
    else:
        loaders = {path.name: partial(read_table, path) for path in table_folders(arguments.folder, arguments.tables)}
    if not loaders:
        parser.error(f"no */train.parquet in {arguments.folder}")
    names = dict.fromkeys(["lightgbm", *arguments.learners])
    results = pd.DataFrame(
        [apart(measure, name, table, load, not arguments.untimed) for table, load in loaders.items() for name in names]
    )
    print(results.to_string(index=False, float_format=lambda value: f"{value:.4f}".removesuffix(".0000")))
    print("\nAgainst LightGBM, as geometric means:")
    print(against_lightgbm(results).to_string(float_format="{:.3f}".format))
    if arguments.save:
        results.to_csv(arguments.save, index=False)


if __name__ == "__main__":
    main()
