"""Log loss against bytes of SQL, from figures that `benchmarks.tables --save` wrote.

python -m benchmarks.plot figures.csv [more.csv ...] -o docs/size-and-loss.svg
"""

import argparse

import matplotlib.pyplot as plt
import pandas as pd

from benchmarks.tables import against_lightgbm

# A line for each family: its colour, and the label of each learner on it.
FAMILIES = {
    "pilzwald": (
        "#b4451f",
        {"effort-1": "effort 1", "effort-2": "2", "boosted": "3 (default)", "effort-4": "4", "effort-5": "5"},
    ),
    "pilzwald, n_dims=1": ("#d9a066", {"one-column": ""}),
    "pilzwald, classic": ("#7a5c3e", {"classic": ""}),
    "LightGBM, stopped early": ("#2a6f97", {"lightgbm-4": "4 leaves", "lightgbm-8": "8", "lightgbm-31": "31"}),
    "LightGBM, default": ("#012a4a", {"lightgbm": ""}),
    "XGBoost, default": ("#52796f", {"xgboost": ""}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("figures", nargs="+")
    parser.add_argument("-o", "--output", required=True)
    arguments = parser.parse_args()
    results = pd.concat(map(pd.read_csv, arguments.figures)).drop_duplicates(["table", "learner"])
    means = against_lightgbm(results)

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "pilzwald", "font.size": 10})
    figure, axes = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
    for family, (colour, labels) in FAMILIES.items():
        own = means.reindex(labels).dropna(subset="log_loss")
        axes.plot(own.sql_bytes, own.log_loss, "o-" if len(own) > 1 else "s", color=colour, label=family)
        for name, point in own.iterrows():
            place = (point.sql_bytes, point.log_loss)
            axes.annotate(labels[name], place, (4, 5), textcoords="offset points", color=colour)
    if "catboost" in means.index:
        axes.axhline(means.log_loss["catboost"], color="grey", linestyle=":", label="CatBoost, default (no SQL)")
    axes.set(xscale="log", xlabel="bytes of SQL, against default LightGBM", ylabel="log loss, against default LightGBM")
    axes.set_title(f"Geometric means over {results.table.nunique()} tables. Lower and further left is better.")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(arguments.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
