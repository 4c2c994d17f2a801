"""Made-up tables with a numeric target `y`."""

import numpy as np
import pyarrow as pa

LOSSES = {
    "squared": {},
    "absolute": {},
    "quantile": {"quantile": 0.9},
    "poisson": {"exposure": "years"},
    "gamma": {},
    "tweedie": {"power": 1.4, "exposure": "years"},
}


def policies(loss="squared", n_rows=4000, seed=0):
    """The rows, and what the loss is to predict for each. The noise of `squared` grows with `risk`."""
    rng = np.random.default_rng(seed)
    age, size, risk = rng.integers(18, 80, n_rows), rng.normal(size=n_rows).round(2), rng.random(n_rows).round(2)
    region, years = rng.choice(["north", "south", "it's"], n_rows), rng.uniform(0.1, 2, n_rows).round(2)
    signal = (age < 30) + 0.4 * size + 0.7 * (region == "south") * (size > 0)
    mean, spread = np.exp(signal) * (years if "exposure" in LOSSES[loss] else 1), 1 + 9 * risk**2
    amounts = 100 + 30 * signal + spread * rng.normal(size=n_rows)
    y, truth = {
        "squared": (amounts, 100 + 30 * signal),
        "absolute": (amounts, 100 + 30 * signal),
        "quantile": (amounts, 100 + 30 * signal + 1.2816 * spread),
        "poisson": (rng.poisson(mean), mean),
        "gamma": (rng.gamma(4, 250 * mean), 1000 * mean),
        "tweedie": (rng.gamma(2 * rng.poisson(mean), 50), 100 * mean),
    }[loss]
    columns = {"age": age, "size": size, "risk": risk, "region": region, "years": years, "y": y}
    return pa.table(columns), truth


def changed(rows, **columns):
    return pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | columns)
