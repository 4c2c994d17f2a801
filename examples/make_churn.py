"""Made-up customers of a made-up phone company. No real person is among them.

Without an argument, this writes churn.csv beside itself. With a folder, it writes the walk-through's tables there.
"""

import csv
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np


def customers(count, seed, first_id=1):
    rng = np.random.default_rng(seed)
    contract = rng.choice(["Month-to-month", "One year", "Two years"], count, p=[0.55, 0.25, 0.2])
    internet = rng.choice(["Fibre", "DSL", "None"], count, p=[0.45, 0.35, 0.2])
    region = rng.choice(["North", "East", "South", "West"], count)
    tenure = np.minimum(rng.exponential(24, count).astype(int) + 1, 96)
    charges = np.round(25 + 25 * (internet == "DSL") + 50 * (internet == "Fibre") + rng.gamma(2, 7, count), 2)
    calls = rng.poisson(1.2, count)
    autopay = rng.random(count) < 0.45
    satisfaction = rng.integers(1, 6, count)
    idle_days = rng.exponential(20, count).astype(int)

    monthly = contract == "Month-to-month"
    log_odds = (
        -3.0
        + 1.0 * monthly
        + 1.7 * (monthly & (tenure <= 6))
        + 1.6 * ((internet == "Fibre") & (calls >= 2))
        + 1.1 * ((charges > 85) & ~autopay)
        - 0.45 * (satisfaction - 3)
        + 0.9 * (idle_days > 45)
    )
    churned = rng.random(count) < 1 / (1 + np.exp(-log_odds))
    answered = rng.random(count) < 0.8
    return {
        "customer_id": [f"C{number:05}" for number in range(first_id, first_id + count)],
        "contract": contract,
        "tenure": tenure,
        "internet": internet,
        "monthly_charges": charges,
        "support_calls": calls,
        "autopay": np.where(autopay, "Yes", "No"),
        "satisfaction": np.where(answered, satisfaction.astype(str), ""),
        "region": region,
        "last_login": [date(2026, 6, 30) - timedelta(int(days)) for days in idle_days],
        "churned": np.where(churned, "Yes", "No"),
    }


def next_month(count, seed, first_id):
    """Without labels, and after two changes that break no query: a renamed contract, and prices up by 15%."""
    columns = customers(count, seed, first_id)
    del columns["churned"]
    columns["contract"] = np.where(columns["contract"] == "Month-to-month", "Monthly", columns["contract"])
    columns["monthly_charges"] = np.round(columns["monthly_charges"] * 1.15, 2)
    return columns


def snapshots(count, seed, n_months=6):
    """The same customers at the start of each month. Whether one is about to leave seldom changes."""
    rng, columns = np.random.default_rng(seed), customers(count, seed)
    del columns["last_login"]
    columns = {name: np.tile(values, n_months) for name, values in columns.items()}
    month, changed = np.arange(n_months).repeat(count), rng.random(n_months * count) < 0.1
    columns["tenure"] += month
    columns["churned"] = np.where(changed, rng.permutation(columns["churned"]), columns["churned"])
    return {"as_of": [date(2026, 1 + int(own), 1) for own in month], **columns}


def write(path, columns):
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    write(folder / "churn.csv", customers(3000, seed=0))
    if sys.argv[1:]:
        write(folder / "test.csv", customers(2000, seed=1, first_id=3001))
        write(folder / "next_month.csv", next_month(2000, seed=2, first_id=5001))
        write(folder / "snapshots.csv", snapshots(2000, seed=3))
