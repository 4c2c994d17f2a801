"""How good a model is on labelled rows, each figure beside what guessing gives."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pilzwald.errors import PilzwaldError
from pilzwald.insight.doubts import doubts
from pilzwald.insight.evaluation_text import evaluation_lines
from pilzwald.insight.figures import Band, ClassFigures, Decile, Figure, bands, class_figures, deciles
from pilzwald.insight.ranking import Reach, ratio
from pilzwald.insight.scored import Scored, class_sought, class_words
from pilzwald.model.schema import Label
from pilzwald.scoring.metrics import Area, area, auc_interval, log_loss
from pilzwald.scoring.scorer import best_classes

USUAL_SHARE = 0.1


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`print` it for the text. `reach`, `deciles` and the calibration are those of the class `positive`."""

    headline: str
    warnings: list[str]
    target: str
    positive: Label
    rows: int
    weight: float
    rows_without_label: int
    rows_without_weight: int
    log_loss: Figure
    auc: Figure  # With more than two classes, the mean of each class against the rest.
    auc_interval: tuple[float, float] | None
    accuracy: Figure
    calibration_error: Figure
    flagged_by: str
    reach: Reach
    classes: list[ClassFigures]
    deciles: list[Decile]
    calibration: list[Band]
    confusion: list[list[float]]  # [true class][predicted class]
    guessing_confusion: list[list[float]]

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)

    def __repr__(self) -> str:
        return "\n".join(evaluation_lines(self))


def evaluate(given: Scored, positive: Label | None, earlier_warnings: Iterable[str]) -> Evaluation:
    forest, scored = given.forest, given.labelled()
    if not len(scored.rows):
        raise PilzwaldError(f"No row of {scored.table.origin} has a label, so there is nothing to judge by.")
    labels, weights, chances = scored.labels, scored.weights, scored.probabilities
    n_classes, total = len(forest.classes), float(weights.sum())
    prior = np.array(forest.summary.class_totals) / sum(forest.summary.class_totals)
    pairs = labels.astype(np.intp) * n_classes + best_classes(scored.points)
    confusion = np.bincount(pairs, weights, n_classes**2).reshape(n_classes, n_classes)
    class_rows = confusion.sum(axis=1)
    aucs, mean_area = _areas(scored)

    sought = class_sought(forest, positive)
    target = int(class_rows.argmax()) if sought is None else sought
    ranking = scored.ranking(target)
    if forest.cutoff and forest.cutoff.target == target:
        step = ranking.step_of(forest.cutoff.lead)
        flagged_by = f"the model's cut-off, chosen for {forest.cutoff.chosen_by}"
    else:
        step = max(1, ranking.step_within(USUAL_SHARE))
        flagged_by = "the highest scores, up to a tenth of the rows"
        if not ranking.step_within(USUAL_SHARE):
            flagged_by = "the highest score, which more than a tenth of the rows share"
    reach, calibration = ranking.reach(step), bands(chances[:, target], labels == target, weights)
    right, right_by_guessing = float(confusion.trace()), float(class_rows[prior.argmax()])
    if sought is None:
        headline = (
            f"The model names the right class for {right:,.0f} of {total:,.0f} rows, "
            f"against {right_by_guessing:,.0f} by always naming the commonest."
        )
    else:
        headline = reach.sentence(class_words(forest.target, forest.classes[target]))
    loss = Figure(log_loss(chances, labels, weights), log_loss(np.broadcast_to(prior, chances.shape), labels, weights))
    gap = sum(band.rows * abs(band.predicted - band.rate) for band in calibration) / total
    return Evaluation(
        headline=headline,
        warnings=[*doubts(scored, target, loss), *earlier_warnings],
        target=forest.target,
        positive=forest.classes[target],
        rows=len(labels),
        weight=total,
        rows_without_label=len(given.rows) - len(labels),
        rows_without_weight=given.table.n_rows - len(given.rows),
        log_loss=loss,
        auc=Figure(mean_area and mean_area.value, 0.5),
        auc_interval=mean_area and auc_interval(mean_area, weights),
        accuracy=Figure(ratio(right, total), ratio(right_by_guessing, total)),
        calibration_error=Figure(gap, float(abs(prior[target] - class_rows[target] / total))),
        flagged_by=flagged_by,
        reach=reach,
        classes=[class_figures(label, k, aucs[k], confusion) for k, label in enumerate(forest.classes)],
        deciles=deciles(ranking),
        calibration=calibration,
        confusion=confusion.astype(float).tolist(),
        guessing_confusion=np.outer(class_rows, confusion.sum(axis=0) / total).tolist(),
    )


def _areas(scored: Scored) -> tuple[list[float | None], Area | None]:
    """Each class's AUC, and their mean."""
    aucs: list[float | None] = []
    influence = np.zeros(len(scored.rows))
    two = len(scored.points) == 1
    for k in scored.forest.scored_classes:
        # Points keep their order where probabilities have been rounded to 1.
        found = area(scored.points[0] if two else scored.probabilities[:, k], scored.labels == k, scored.weights)
        aucs.append(found and found.value)
        influence += found.influence if found else 0
    known = [value for value in aucs if value is not None]
    return aucs * (2 if two else 1), Area(sum(known) / len(known), influence / len(known)) if known else None
