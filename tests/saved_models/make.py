"""Write the JSON Schema, and add the models of a new format: `python -m tests.saved_models.make`.

A folder that exists is never made again. It stands for the files that users have saved.
"""

import json
import warnings
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import pilzwald
from pilzwald.model.format import FORMAT_VERSION, json_schema
from tests.tables import mixed_table

KINDS = {"shop": "code"}


def every_kind(n_rows, seed, n_classes=2):
    """`y` depends on a column of each kind. The generator of NumPy may change, so the rows are saved too."""
    table, rng = mixed_table(n_rows, seed, n_classes), np.random.default_rng(seed)
    lean = np.unique(table["y"].to_numpy(), return_inverse=True)[1] + rng.normal(0, 0.5 * n_classes, (4, n_rows))
    start = datetime(2025, 1, 1)
    columns = {
        "shop": (lean[0].round().clip(-1, 5) * 10).astype(int),
        "seen at": [start + timedelta(hours=round(9 * value)) for value in lean[1]],
        "paid at": [start.replace(tzinfo=UTC) + timedelta(minutes=round(30 * value)) for value in lean[2]],
        "Größe": np.array(["O'Neil", 'a"b', "ä", "c\\"])[lean[3].round().clip(0, 3).astype(int)],
    }
    for name, values in columns.items():
        table = table.append_column(name, pa.array(values, mask=rng.random(n_rows) < 0.1))
    return table


def models():
    two, many = every_kind(1500, 0), every_kind(1500, 0, n_classes=4)
    numbers = np.array([-3, 2, 7, 10])[np.unique(many["y"].to_numpy(), return_inverse=True)[1]]
    is_b, weights = two["y"].to_numpy() == "b", 1 + np.arange(1500) % 3
    yield "boosted", pilzwald.train(two, "y", kinds=KINDS, n_trees=12, monotone={"size": 1})
    classic = {"method": "classic", "n_trees": 2, "max_nodes": 8, "spore_diff": 0.4, "sample_weight": weights}
    yield "classic", pilzwald.train(two.drop_columns("y"), is_b, kinds=KINDS, **classic)
    yield "many_classes", pilzwald.train(many.drop_columns("y"), numbers, kinds=KINDS, n_trees=4)
    rules = pilzwald.train(two, "y", kinds=KINDS, max_rules=12)
    rules.choose_cutoff(two, share=0.2)
    yield "rules_with_cutoff", rules
    amounts, rows = np.random.default_rng(0).gamma(2, 10 + 30 * is_b), two.drop_columns("y")
    yield "quantile", pilzwald.train(rows, amounts, kinds=KINDS, n_trees=6, quantile=0.9)
    insured = {"exposure": "years", "power": 1.4, "interval": 0.8}
    yield "tweedie", pilzwald.train(with_years(rows), amounts * (weights > 1), kinds=KINDS, n_trees=6, **insured)


def with_years(rows):
    return rows.append_column("years", pa.array(0.5 + np.arange(len(rows)) % 4))


def save_models(folder):
    folder.mkdir()
    rows = every_kind(40, 1).drop_columns("y")
    unseen = pa.Table.from_pylist([{}, {"colour": "pink", "shop": 99, "size": np.inf}], rows.schema)
    rows = with_years(pa.concat_tables([rows, unseen]))
    pyarrow.parquet.write_table(rows, folder / "rows.parquet")
    for name, model in models():
        model.save(folder / f"{name}.json")
        pyarrow.csv.write_csv(model.predict_table(rows), folder / f"{name}.csv")


if __name__ == "__main__":
    warnings.simplefilter("ignore", pilzwald.PilzwaldWarning)
    Path(pilzwald.__file__).parent.joinpath("model/format.schema.json").write_text(
        json.dumps(json_schema(), indent=2) + "\n"
    )
    if not (folder := Path(__file__).with_name(f"format_{FORMAT_VERSION}")).exists():
        save_models(folder)
