"""The data of the charts that follow one class: gains with its slider, ROC and calibration."""

import shlex
from typing import Any

import numpy as np

from pilzwald.evaluation.evaluate import USUAL_SHARE
from pilzwald.evaluation.figures import bands
from pilzwald.evaluation.totals import Totals, class_sought
from pilzwald.explain.words import class_words
from pilzwald.report.html import clip

MOST_CLASSES = 30
RARE = 0.02


def class_curves(totals: Totals, first: int) -> list[dict[str, Any]]:
    """For class number `first`, and with more than two classes for the commonest others too."""
    class_rows = np.array([own.by_prediction.weight.sum() for own in totals.sums.values()])
    commonest = np.argsort(-class_rows, kind="stable")[: MOST_CLASSES - 1 if len(class_rows) > 2 else 0]
    targets = sorted({first, *(int(target) for target in commonest if class_rows[target])})
    return [_curves(totals, target) | {"first": target == first} for target in targets]


def _curves(totals: Totals, target: int) -> dict[str, Any]:
    forest, ranking = totals.forest, totals.ranking(target)
    rows, targets = float(ranking.flagged[-1]), float(ranking.hits[-1])
    # The slider stops only where a cut-off can: `pilzwald cutoff --share` flags the same rows.
    shares = [i / 1000 for i in range(1, 10) if targets < RARE * rows] + [i / 100 for i in range(1, 101)]
    stops = {share: ranking.step_within(share) for share in shares}
    start = USUAL_SHARE
    cutoff = forest.cutoff if forest.cutoff and forest.cutoff.target == target else None
    if cutoff or not stops[start]:  # As in the headline.
        step = ranking.step_of(cutoff.lead) if cutoff else 1
        start = next((share for share, own in stops.items() if own == step), float(ranking.flagged[step]) / rows)
        stops[start] = step
    # Where a class is rare, its whole curve lies between the slider's first stops.
    rises = ranking.hits.searchsorted(np.linspace(0, targets, 51))
    steps = np.unique([0, *stops.values(), *rises]).tolist()
    calibration = bands(totals.sums[target].by_probability)
    usual = target == class_sought(forest, None)
    option = "" if usual else f" --class={shlex.quote(str(forest.classes[target]))}"
    return {
        "sought": clip(class_words(forest.target, forest.classes[target]), 100),
        "option": clip(option, 100),
        "rows": rows,
        "targets": targets,
        "steps": [_short(ranking.flagged[step], ranking.hits[step], ranking.tied(step)) for step in steps],
        "stops": [(share, steps.index(stops[share])) for share in sorted(stops)],
        "start": sorted(stops).index(start),
        "calibration": [_short(band.predicted, band.rate, band.rows) for band in calibration],
    }


def _short(*values: float) -> list[float]:
    return [int(value) if value == int(value) else round(float(value), 4) for value in values]
