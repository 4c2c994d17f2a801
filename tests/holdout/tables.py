"""Made-up tables in which customers come back every month."""

from datetime import date

import numpy as np
import pyarrow as pa
from sklearn.metrics import log_loss, roc_auc_score


def snapshots(n_customers=1500, n_months=10, seed=0, traits="fine"):
    """Whether a customer stays is mostly luck, which lasts. A model can only learn that by heart.

    `traits` says what else lasts: "fine" amounts, "coarse" answers, amounts with a little "noise", or running "totals".
    """
    rng, n_rows = np.random.default_rng(seed), n_customers * n_months
    own, luck = rng.normal(size=(6, n_customers)), rng.logistic(size=n_customers)
    label = np.repeat(0.8 * own[0] + luck, n_months) + rng.normal(0, 0.4, n_rows) > 0.8
    if traits == "coarse":
        own = (own * np.array([[10], [10], [3], [2], [1], [1]])).round()
    own = np.repeat(own, n_months, axis=1)
    if traits == "noise":
        own += rng.normal(0, 0.03, own.shape)
    if traits == "totals":
        steps = rng.exponential(0.2, own.shape) * (rng.random(n_rows) < 0.3)
        own += steps.reshape(6, n_customers, n_months).cumsum(axis=2).reshape(6, -1)
    months = [date(2025 + month // 12, 1 + month % 12, 1) for month in range(n_months)]
    columns = {f"x{place}": values for place, values in enumerate([*own, rng.normal(size=n_rows)])}
    who = np.repeat(rng.permutation(10 * n_customers)[:n_customers], n_months)
    return pa.table({"who": who, "when": months * n_customers, **columns, "y": label}).take(rng.permutation(n_rows))


def on_fresh_customers(model, traits="fine"):
    """The log loss, and by how much the reported AUC is too high."""
    rows = snapshots(8000, 10, seed=99, traits=traits).slice(0, 20_000)
    chances, labels = model.predict_proba(rows)[:, 1], rows["y"].to_numpy()
    return log_loss(labels, chances), model.forest.summary.quality.auc - roc_auc_score(labels, chances)
