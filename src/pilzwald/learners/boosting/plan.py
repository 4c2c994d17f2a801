"""The boosted method's own choices. They follow from the table's size and the effort alone."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pilzwald.data.grid import MOST_RANGES
from pilzwald.data.training_set import TrainingSet
from pilzwald.settings import Settings

FEWEST_SAMPLED = 200
DEFAULT_BYTES = 230_000  # ClickHouse reads no query above 256 KiB, and a default two-class model must run everywhere.


class Effort(NamedTuple):
    learning_rate: float  # Factors on what the table's size suggests.
    cells: float
    sample: float
    min_gain: float  # The share of the loss that one more tree for each class must save.
    scale: float  # The score of one point.


EFFORTS = {
    1: Effort(learning_rate=2.2, cells=0.5, sample=0.7, min_gain=1e-3, scale=0.02),
    2: Effort(learning_rate=1.5, cells=1, sample=1, min_gain=3e-4, scale=0.01),
    3: Effort(learning_rate=1, cells=1, sample=1, min_gain=1e-4, scale=0.01),
    4: Effort(learning_rate=0.5, cells=1.5, sample=1.5, min_gain=2e-5, scale=0.005),
    5: Effort(learning_rate=0.2, cells=2, sample=2, min_gain=0.0, scale=0.002),
}


class Limits(NamedTuple):
    """How one table is grown. Penalties are in units of the noise: what chance alone gains on one cut."""

    n_dims: int
    n_cat: int
    cells: int
    steps: int  # Places at which the search may cut one feature.
    l2: float  # Added to a cell's hessian, which draws small cells towards 0.
    min_cell_gain: float  # What a cut must gain for each cell that it splits.
    min_cut_gain: float  # And once more for the choice among very many features, of which some gain by chance.
    min_category_gain: float  # What a cut on categories must gain for each of them.


class StepRule(NamedTuple):
    """How a table's sums become points."""

    learning_rate: float
    scale: float
    longest: float
    l2: float
    merge_below: float  # A loss in units of the noise or, with `by_diff`, a gap between diffs.
    by_diff: bool


@dataclass(frozen=True)
class Plan:
    limits: Limits
    step_rule: StepRule
    sample_rows: int
    trees_a_round: int  # For each class. They are searched at the same time, from the same gradients.
    min_gain: float
    patience: float  # An eighth of the sum of the learning rates that may pass without a gain.
    calcs_per_dim: int
    most_bytes: float  # Of SQL, as far as that can be told while growing.


def make_plan(data: TrainingSet, settings: Settings) -> Plan:
    effort, n_rows = EFFORTS[settings.integer("effort")], data.n_rows
    # What a tree can learn is limited by the smaller side, so a table with a rare class counts as a small one.
    effective_rows = min(n_rows, 4 * int(np.sort(np.bincount(data.labels, minlength=2))[-2]) + 1)
    repeats = data.design_effect  # So does one whose entities repeat.
    # More rows bear larger tables and longer steps: 0 up to 2,000 rows, and 1 from 200,000.
    size = min(1.0, max(0.0, math.log10(effective_rows / repeats / 2000) / 2)) ** 2
    sample_rows = max(FEWEST_SAMPLED, int(min(0.4 * n_rows, 80 * math.sqrt(n_rows), 60_000) * effort.sample))
    if settings.max_eval_fit:
        sample_rows = min(sample_rows, 2 * settings.max_eval_fit)
    is_default = data.n_classes == 2 and settings.integer("effort") <= 3 and settings.n_trees is None
    # A number's gradients have no bound, so one row can sway a cell. Shorter steps and more penalty make up for it.
    rate, l2, gain = (0.17 + 0.2 * size, 1, 1) if data.values is None else (0.1 + 0.27 * size, 3, 0.3 + 0.7 * size)
    return Plan(
        Limits(
            n_dims=settings.integer("n_dims"),
            n_cat=settings.integer("n_cat"),
            cells=int(80 * effort.cells * 3.25**size),
            steps=64 if sample_rows > 4000 else 32,
            l2=2.0 * l2,
            min_cell_gain=0.2,
            min_cut_gain=4 * math.log(max(1, len(data.features) / 60)),
            min_category_gain=0.4 * repeats,
        ),
        StepRule(
            learning_rate=rate * effort.learning_rate,
            scale=round(effort.scale * data.objective.fineness, 12),
            longest=data.objective.longest_step,
            l2=1.5 * repeats * l2,
            merge_below=0.5 if settings.spore_diff is None else settings.spore_diff,
            by_diff=settings.spore_diff is not None,
        ),
        sample_rows=sample_rows,
        trees_a_round=1 if data.n_classes > 2 else 2 if n_rows < 10_000 else 4,
        min_gain=effort.min_gain * gain,
        patience=0.4 if data.values is None else 1 - 0.6 * size,
        calcs_per_dim=settings.calcs_per_dim or max(30_000, min(n_rows * len(data.features) // 4, 5_000_000)),
        most_bytes=DEFAULT_BYTES if is_default else math.inf,
    )


def grid_ranges(n_rows: int, settings: Settings) -> int:
    """Few rows cannot place a cut finely, and fewer places make shorter SQL."""
    return MOST_RANGES if settings.method == "classic" else min(MOST_RANGES, max(62, n_rows // 32))
