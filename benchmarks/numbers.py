"""Numeric targets: deviance, size, time, intervals and quantiles, beside LightGBM and CatBoost.

python -m benchmarks.numbers FOLDER   # FOLDER/<table>/{train,test}.parquet, with the target in `label`

A table with a column `exposure` gets the loss poisson if its targets are whole numbers, and else tweedie.
"""

import argparse
import warnings

import duckdb
import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

import pilzwald
from benchmarks.measuring import apart, geometric_mean, table_folders, timed
from benchmarks.peer_sql import lightgbm_trees
from pilzwald.sql.dialect import grouped_sum
from pilzwald.threads import allowed_cores

POWERS = {"squared": 0, "poisson": 1, "tweedie": 1.5}
SQL_ROWS = 300_000


class Table:
    def __init__(self, folder):
        train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
        both = pd.concat([train, test], ignore_index=True)
        both = both.astype(dict.fromkeys(both.select_dtypes(exclude=["number", "bool"]), "category"))
        self.train, self.test = both[: len(train)], both[len(train) :]
        self.exposure = "exposure" if "exposure" in both else None
        self.loss = "squared" if not self.exposure else "tweedie" if (both.label % 1).any() else "poisson"

    def for_peers(self, rows):
        """The features, the rates and their weights."""
        weights = rows.exposure.to_numpy() if self.exposure else np.ones(len(rows))
        return rows.drop(columns=["label", "exposure"], errors="ignore"), rows.label.to_numpy() / weights, weights

    def deviance(self, rates):
        _, truth, weights = self.for_peers(self.test)
        return mean_tweedie_deviance(truth, rates, sample_weight=weights, power=POWERS[self.loss])

    def seconds_in_duckdb(self, query):
        with duckdb.connect(config={"threads": 1}) as database:
            database.execute("SET enable_progress_bar = false")
            database.from_df(self.test.sample(SQL_ROWS, replace=True, random_state=0)).create("sampled")
            text = ", ".join(f'"{name}"::VARCHAR AS "{name}"' for name in self.test.select_dtypes("category"))
            database.execute(f"CREATE TABLE t AS SELECT * {f'REPLACE ({text})' * bool(text)} FROM sampled")
            return timed(lambda: database.execute(f"SELECT sum(prediction) FROM ({query})").fetchall(), seconds=1)[1]


def of_pilzwald(folder):
    table = Table(folder)
    warnings.simplefilter("ignore", pilzwald.PilzwaldWarning)

    def fit(rows=table.train, **more):
        return pilzwald.train(rows, "label", loss=table.loss, exposure=table.exposure, **more)

    fit(table.train[:3000]).predict(table.test[:100])
    model, seconds = timed(fit)
    predictions, predict_seconds = timed(lambda: model.predict(table.test))
    query, found, y = (
        model.to_sql("t"),
        fit(interval=0.9).predict_table(table.test).to_pandas(),
        table.test.label.values,
    )
    figures = {
        "deviance": table.deviance(predictions / table.for_peers(table.test)[2]),
        "fit": seconds,
        "predict": predict_seconds,
        "bytes": len(query.encode()),
        "sql": table.seconds_in_duckdb(query),
        "covered": np.mean((found.low <= y) & (y <= found.high)),
    }
    if not table.exposure:
        quantiles = pilzwald.train(table.train, "label", quantile=0.9).predict(table.test)
        figures["pinball"] = mean_pinball_loss(y, quantiles, alpha=0.9)
    return figures


def of_lightgbm(folder):
    from lightgbm import LGBMRegressor

    table = Table(folder)
    (X, y, weights), (X_test, y_test, _) = table.for_peers(table.train), table.for_peers(table.test)

    def fit(**options):
        return LGBMRegressor(verbose=-1, n_jobs=allowed_cores(), **options).fit(X, y, sample_weight=weights)

    model, seconds = timed(lambda: fit(objective=table.loss.replace("squared", "l2")))
    rates, predict_seconds = timed(lambda: model.predict(X_test))
    total = grouped_sum(lightgbm_trees(model.booster_, X))
    query = f"SELECT {f'exposure*exp({total})' if table.exposure else total} AS prediction FROM t"
    figures = {"deviance": table.deviance(rates), "fit": seconds, "predict": predict_seconds}
    figures |= {"bytes": len(query.encode()), "sql": table.seconds_in_duckdb(query)}
    if not table.exposure:
        quantiles = fit(objective="quantile", alpha=0.9).predict(X_test)
        figures["pinball"] = mean_pinball_loss(y_test, quantiles, alpha=0.9)
    return figures


def of_catboost(folder):
    from catboost import CatBoostRegressor

    table = Table(folder)
    (X, y, weights), X_test = table.for_peers(table.train), table.for_peers(table.test)[0]
    text = list(X.select_dtypes("category"))
    X, X_test = (rows.assign(**{name: rows[name].cat.codes for name in text}) for rows in (X, X_test))
    loss = {"squared": "RMSE", "poisson": "Poisson", "tweedie": "Tweedie:variance_power=1.5"}[table.loss]
    model = CatBoostRegressor(loss_function=loss, cat_features=text, verbose=0, allow_writing_files=False)
    mean = np.average(y, weights=weights)
    unit = mean if table.loss == "tweedie" else 1  # It starts from a mean of 1, and diverges far from that.
    rates = model.fit(X, y / unit, sample_weight=weights).predict(X_test) * unit
    return table.deviance(rates), table.deviance(np.full(len(X_test), mean)), len(X)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--tables", nargs="+", help="only these tables")
    arguments, lines = parser.parse_args(), {}
    for folder in table_folders(arguments.folder, arguments.tables):
        ours, theirs, (catboost, constant, rows) = (
            apart(measure, folder) for measure in (of_pilzwald, of_lightgbm, of_catboost)
        )
        lines[folder.name] = {"rows": rows, "of_catboost": ours["deviance"] / catboost}
        lines[folder.name] |= {"of_constant": ours["deviance"] / constant, "covered": ours["covered"]}
        lines[folder.name] |= {name: ours[name] / value for name, value in theirs.items()} | {"fit_s": ours["fit"]}
    results = pd.DataFrame(lines).T
    results.loc["geometric mean"] = results.apply(lambda column: geometric_mean(column.dropna()))
    print("From deviance to pinball, each is ours over LightGBM's.")
    print(results.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
