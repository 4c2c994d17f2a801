"""How good a model is on labelled rows, each figure beside what guessing gives."""

import numpy as np

from pilzwald.errors import PilzwaldError
from pilzwald.evaluation.auc import areas
from pilzwald.evaluation.diagnostics import diagnostics
from pilzwald.evaluation.figures import Figure, bands, class_figures, deciles
from pilzwald.evaluation.keys import OTHER, OWN, UNLABELLED
from pilzwald.evaluation.ranking import Ranking, amount_words, ratio
from pilzwald.evaluation.result import Evaluation
from pilzwald.evaluation.totals import Totals, class_sought
from pilzwald.execution.aggregate import ScoredRows
from pilzwald.explain.words import class_words
from pilzwald.model.forest import Cutoff
from pilzwald.objectives.base import Label
from pilzwald.sql.aggregates import LEAST_PROBABILITY

USUAL_SHARE = 0.1


def evaluate(scored: ScoredRows, totals: Totals, positive: Label | None) -> Evaluation:
    forest, n_classes = scored.forest, len(scored.forest.classes)
    if not totals.rows(OWN, OTHER):
        raise PilzwaldError(f"No row of {totals.counts.origin} has a label, so there is nothing to judge by.")
    prior = np.array(forest.summary.class_totals) / sum(forest.summary.class_totals)
    by_prediction = [own.by_prediction for own in totals.sums.values()]
    confusion = np.array([np.bincount(own.keys, own.weight, n_classes) for own in by_prediction])
    class_rows, total = confusion.sum(axis=1), float(confusion.sum())
    aucs, mean_auc, interval = areas(totals)

    sought = class_sought(forest, positive)
    target = int(class_rows.argmax()) if sought is None else sought
    ranking = totals.ranking(target)
    step, flagged_by = _flagged(ranking, forest.cutoff, target)
    reach, calibration = ranking.reach(step), bands(totals.sums[target].by_probability)
    right, right_by_guessing = float(confusion.trace()), float(class_rows[prior.argmax()])
    if sought is None:
        headline = (
            f"The model names the right class for {right:,.0f} of {amount_words(total, totals.counted)}, "
            f"against {right_by_guessing:,.0f} by always naming the commonest."
        )
    else:
        headline = reach.sentence(class_words(forest.target, forest.classes[target]), totals.counted)
    losses = (
        sum(own.loss.sum() for own in by_prediction),
        class_rows @ -np.log(np.maximum(prior, LEAST_PROBABILITY)),
    )
    loss = Figure(*(float(own / total) for own in losses))
    gap = sum(band.rows * abs(band.predicted - band.rate) for band in calibration) / total
    return Evaluation(
        headline=headline,
        warnings=list(diagnostics(scored, totals, target, loss)),
        target=forest.target,
        positive=forest.classes[target],
        rows=totals.rows(OWN, OTHER),
        weight=total,
        unit=totals.counted,
        rows_without_label=totals.rows(UNLABELLED),
        rows_without_weight=totals.counts.rows - totals.rows(OWN, OTHER, UNLABELLED),
        log_loss=loss,
        auc=Figure(mean_auc, 0.5),
        auc_interval=interval,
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


def _flagged(ranking: Ranking, cutoff: Cutoff | None, target: int) -> tuple[int, str]:
    """The step of the ranking up to which rows count as flagged, and words for that."""
    if cutoff and cutoff.target == target:
        return ranking.step_of(cutoff.lead), f"the model's cut-off, chosen for {cutoff.chosen_by}"
    if step := ranking.step_within(USUAL_SHARE):
        return step, "the highest scores, up to a tenth of the rows"
    return 1, "the highest score, which more than a tenth of the rows share"
