"""Choosing a cut-off: by share of rows, by precision or by costs."""

import math
from dataclasses import dataclass

import numpy as np

from pilzwald.errors import PilzwaldError
from pilzwald.evaluation.keys import OTHER, OWN, UNLABELLED
from pilzwald.evaluation.ranking import Ranking, Reach, amount_words
from pilzwald.evaluation.totals import add_up, class_sought
from pilzwald.execution.aggregate import ScoredRows
from pilzwald.explain.words import class_words
from pilzwald.model.forest import Cutoff
from pilzwald.objectives.base import Label


@dataclass(frozen=True)
class Goal:
    """What a cut-off should achieve: a share, a precision, or the least of two costs."""

    share: float | None = None
    precision: float | None = None
    false_alarm_cost: float | None = None
    miss_cost: float | None = None

    def __post_init__(self) -> None:
        costs = self.false_alarm_cost, self.miss_cost
        if any(isinstance(value, str) for value in (self.share, self.precision, *costs)):
            raise PilzwaldError("Give a number, not text: 0.1 for 10%.")
        if (self.share is not None) + (self.precision is not None) + (costs != (None, None)) != 1:
            raise PilzwaldError("Choose the cut-off in one way: by a share, by a precision, or by the two costs.")
        for name, value in (("share", self.share), ("precision", self.precision)):
            if value is not None and not 0 < value <= 1:
                raise PilzwaldError(f"The {name} should be above 0 and at most 1, such as 0.1 for 10%, not {value:g}.")
        if costs != (None, None) and not all(cost is not None and 0 < cost < math.inf for cost in costs):
            raise PilzwaldError("Give both the cost of a false alarm and that of a miss, each above 0.")

    def __str__(self) -> str:
        if self.share:
            return f"at most {100 * self.share:g}% of rows"
        if self.precision:
            return f"a precision of at least {100 * self.precision:g}%"
        return f"the least cost, at {self.false_alarm_cost:g} for a false alarm and {self.miss_cost:g} for a miss"


@dataclass(frozen=True, repr=False)
class Choice:
    """A cut-off, and what it does on the rows that it was chosen from. Rows are counted by weight."""

    cutoff: Cutoff
    sought: str
    rows: float
    flagged: float
    tied_at_edge: float  # Flagged rows that share the lowest flagged score.
    tied_below_edge: float  # Rows that share the highest score that is not flagged.
    reach: Reach | None  # On the rows that have a label.
    rows_without_label: int
    costs: dict[str, float] | None  # Of this cut-off, of flagging no row, and of flagging all.
    unit: str  # What the counts are: "rows" or "weight".

    def __repr__(self) -> str:
        tie = "Rows that tie" if self.unit == "rows" else "Weight that ties"
        lines = [
            f"Cut-off for {self.sought}, chosen for {self.cutoff.chosen_by}.",
            f"It flags {self.flagged:,.0f} of {amount_words(self.rows, self.unit)} ({self.flagged / self.rows:.1%}).",
            f"{tie} at the edge: {self.tied_at_edge:,.0f} on the last score that is flagged, "
            f"{self.tied_below_edge:,.0f} on the first that is not.",
        ]
        if self.reach:
            if self.rows_without_label:
                lines.append(f"Rows without a label, left out below: {self.rows_without_label:,}.")
            lines.append(self.reach.sentence(self.sought, self.unit))
        if self.costs:
            text = "Cost {cutoff:,.10g}, against {none:,.10g} for flagging no row and {all:,.10g} for flagging all."
            lines.append(text.format_map({name: round(cost, 2) for name, cost in self.costs.items()}))
        return "\n".join(lines)


def choose_cutoff(scored: ScoredRows, goal: Goal, positive: Label | None) -> Choice:
    forest = scored.forest
    target = class_sought(forest, positive)
    if target is None:
        raise PilzwaldError(f"The model has {len(forest.classes)} classes. Name the one to flag (--class, positive=).")
    sought = class_words(forest.target, forest.classes[target])
    totals = add_up(scored, [target])
    everyone, known = (
        totals.ranking(target, unlabelled=True),
        totals.ranking(target) if totals.rows(OWN, OTHER) else None,
    )
    costs = None
    if goal.share:
        margin = _by_share(everyone, goal.share)
    elif known is None or not known.hits[-1]:
        raise PilzwaldError(f"No row of {totals.counts.origin} has {sought}. Without labels, choose by share.")
    elif goal.precision:
        margin = _by_precision(known, goal.precision)
    else:
        margin, costs = _by_costs(known, goal.false_alarm_cost or 0, goal.miss_cost or 0)
    step = everyone.step_of(margin)
    return Choice(
        cutoff=Cutoff(target, margin, str(goal)),
        sought=sought,
        rows=float(everyone.flagged[-1]),
        flagged=float(everyone.flagged[step]),
        tied_at_edge=everyone.tied(step),
        tied_below_edge=everyone.tied(step + 1),
        reach=known and known.reach(known.step_of(margin)),
        rows_without_label=totals.rows(UNLABELLED),
        costs=costs,
        unit=totals.counted,
    )


def _by_share(ranking: Ranking, share: float) -> int:
    """A budget is never overrun: rows that tie across its edge are all left out."""
    if step := ranking.step_within(share):
        return int(ranking.margins[step - 1])
    least = math.ceil(1e4 * ranking.flagged[1] / ranking.flagged[-1]) / 100
    raise PilzwaldError(
        f"No cut-off flags so few rows: the highest score alone is held by {ranking.flagged[1]:,.0f} of "
        f"{ranking.flagged[-1]:,.0f}. Ask for a share of at least {least:g}%, or train a model with more rules."
    )


def _by_precision(ranking: Ranking, precision: float) -> int:
    """As many rows as keep that precision."""
    each = ranking.hits[1:] / ranking.flagged[1:]
    if len(enough := np.flatnonzero(each >= precision - 1e-12)):
        return int(ranking.margins[enough[-1]])
    best = math.floor(1e3 * each.max()) / 10
    raise PilzwaldError(f"No cut-off reaches a precision of {100 * precision:g}% on these rows. The best is {best:g}%.")


def _by_costs(ranking: Ranking, false_alarm: float, miss: float) -> tuple[int, dict[str, float]]:
    """Of equally cheap cut-offs, the one that flags the fewest rows, which may be none."""
    each = false_alarm * (ranking.flagged - ranking.hits) + miss * (ranking.hits[-1] - ranking.hits)
    step = int(each.argmin())
    margin = ranking.margins[step - 1] if step else ranking.margins[0] + 1
    return int(margin), {"cutoff": float(each[step]), "none": float(each[0]), "all": float(each[-1])}
