"""Made-up tables, and ways to look at a model, that several test files share."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

import pilzwald
from pilzwald.data.encoding import Encoder, encode_table
from pilzwald.model.features import Spelling
from pilzwald.model.file import to_json
from pilzwald.model.forest import Origin
from pilzwald.scoring.routing import find_leaves, lay_out
from pilzwald.sources.frames import frame_table

QUICK = {"method": "classic", "n_trees": 2, "max_nodes": 6}


def train_quickly(data, target="y", **settings):
    return pilzwald.train(data, target, **QUICK | settings)


def file_bytes(model):
    """But for where the model came from."""
    return to_json(replace(model.forest, origin=Origin()))


def column_of(values, **spelling):
    """The values as column "x" of a typed table."""
    return frame_table({"x": values}, Spelling(**spelling)).column("x")


def mixed_table(n_rows=600, seed=0, n_classes=2, gaps=0.1):
    """A column of each common kind, with a share `gaps` of missing values, and a label `y` that depends on all."""
    rng = np.random.default_rng(seed)
    size, count = rng.normal(size=n_rows).round(2), rng.poisson(3, n_rows)
    colour, flag = rng.choice(["red", "green", "blue", "grey"], n_rows), rng.random(n_rows) < 0.5
    days = rng.integers(0, 400, n_rows)
    lean = size + (count > 3) - 2.0 * ((colour == "red") ^ flag) + days / 200 + rng.normal(0, 0.5, n_rows)
    columns = {
        "size": size,
        "count": count,
        "colour": colour,
        "flag": flag,
        "day": np.array([date(2025, 1, 1) + timedelta(int(day)) for day in days]),
    }
    columns = {name: pa.array(values, mask=rng.random(n_rows) < gaps) for name, values in columns.items()}
    ranks = lean.argsort().argsort() * n_classes // n_rows
    return pa.table(columns | {"y": np.array(list("abcdefgh"))[ranks]})


def parity_table(n_causes, n_noise=20, n_rows=4000, seed=0):
    """Yes/no columns; `y` is the parity of those named `cause...`, which come last."""
    rng = np.random.default_rng(seed)
    noise = {f"noise{i}": rng.random(n_rows) < 0.5 for i in range(n_noise)}
    causes = {f"cause{i}": rng.random(n_rows) < 0.5 for i in range(n_causes)}
    return pa.table(noise | causes | {"y": sum(causes.values()) % 2})


def holds(cond, row):
    """Whether a row, given as a dict, meets a `Cond`. It is written from the documentation, with no codes."""
    return any(all(_passes(one, row[one.feature.name]) for one in box) for box in cond.alternatives)


def _passes(condition, value):
    if value is None or value != value or value in condition.feature.spelling.gaps:
        return condition.missing
    if isinstance(value, bool):
        value = "yes" if value else "no"
    if isinstance(value, date):
        value = (value - date(1970, 1, 1)).days * 86_400
    if hasattr(condition, "categories"):
        return (value in condition.categories) != condition.negated
    above = condition.low is None or value > condition.low
    return condition.present and above and (condition.high is None or value <= condition.high)


def spores_reached(tree, row):
    return [spore for spore in tree.spores if all(holds(cond, row) for cond in spore.cond)]


def flattened(value):
    """The leaves of nested dicts, lists and tuples, which `pytest.approx` can compare."""
    if isinstance(value, dict | list | tuple):
        return [leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in flattened(part)]
    return [value]


def recounted(model, rows):
    """For each term, all rows and those of its class in each leaf, as Python routes them."""
    forest, labels = model.forest, np.array(rows["y"].to_pylist())
    codes = encode_table([Encoder(feature) for feature in forest.features], frame_table(rows, Spelling()))
    for term in forest.terms:
        leaves, label = np.empty(len(labels), np.uint32), forest.classes[forest.classifier.output_classes[term.output]]
        find_leaves(lay_out([term], range(len(codes))), 0, codes, 0, leaves)
        yield [np.bincount(leaves[side], minlength=len(term.points)) for side in (slice(None), labels == label)]
