"""Generated tables. Each maker takes a number of rows and a seed, and gives a frame and its labels."""

from functools import partial

import numpy as np
import pandas as pd


def _frame(numbers):
    return pd.DataFrame(numbers.T, columns=[f"x{index}" for index in range(len(numbers))], copy=False)


def _draw(log_odds, rng):
    return (rng.logistic(size=len(log_odds)) < log_odds).astype(int)


def _category(codes, count):
    return pd.Categorical.from_codes(codes, [f"c{index:05}" for index in range(count)])


def mixed(rows, seed, shift=0.0):
    """24 numbers and one category: smooth effects, interactions, and labels drawn from their odds."""
    rng = np.random.default_rng(seed)
    x, group = rng.standard_normal((24, rows)), rng.integers(20, size=rows)
    effects = np.random.default_rng(0).normal(0, 0.5, 20)
    smooth = 0.8 * x[0] + np.sin(2 * x[1]) + 0.4 * (x[2] ** 2 - 1) + np.tanh(x[3]) + 0.15 * x[10:16].sum(axis=0)
    together = 0.7 * x[4] * x[5] + 1.2 * ((x[6] > 0.3) & (x[7] < 0)) + 0.5 * x[8] * (group % 3 == 0)
    together += 0.8 * ((x[0] > 0) & (x[4] > 0) & (x[9] > 0))
    return _frame(x).assign(group=_category(group, 20)), _draw(smooth + together + effects[group] - 0.8 + shift, rng)


def parity(rows, seed, columns, numeric=False):
    """The label is the parity of some yes/no columns, or of some numbers' signs, among 50 noise columns."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((50 + columns, rows))
    places = np.random.default_rng(columns).choice(len(x), columns, replace=False)
    y = (x[places] > 0).sum(axis=0) % 2
    return _frame(x if numeric else x > 0), y


def many_categories(rows, seed, count=3000, strength=0.7):
    rng = np.random.default_rng(seed)
    x, shop = rng.standard_normal((5, rows)), rng.integers(count, size=rows)
    effects = np.random.default_rng(0).normal(0, strength, count)
    return _frame(x).assign(shop=_category(shop, count)), _draw(x[0] + 0.5 * x[1] * x[2] + effects[shop], rng)


def many_columns(rows, seed, count=3000):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((count, rows), np.float32)
    return _frame(x), _draw(0.5 * x[::200].sum(axis=0) + x[0] * x[200] + 1.5 * (x[7] > 1), rng)


def many_classes(rows, seed, count=100):
    rng = np.random.default_rng(seed)
    y = rng.integers(count, size=rows)
    return _frame(np.random.default_rng(0).normal(0, 1.2, (12, count))[:, y] + rng.standard_normal((12, rows))), y


# name -> maker and training rows
TABLES = {
    "xor-flags": (partial(parity, columns=2), 5000),
    "xor-signs": (partial(parity, columns=2, numeric=True), 5000),
    "parity-3": (partial(parity, columns=3), 5000),
    "rare-0.1%": (partial(mixed, shift=-8.25), 300_000),
    "3000-categories": (many_categories, 100_000),
    "3000-columns": (many_columns, 5000),
    "100-classes": (many_classes, 20_000),
    "1-million": (mixed, 1_000_000),
    "10-million": (mixed, 10_000_000),
}


def generate(name):
    """Training rows, their labels, as many test rows up to a million, and theirs."""
    make, rows = TABLES[name]
    return *make(rows, seed=1), *make(min(rows, 1_000_000), seed=2)
