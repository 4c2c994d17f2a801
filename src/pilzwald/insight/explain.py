"""Why each row got its score."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.data.table import Table
from pilzwald.errors import PilzwaldError
from pilzwald.insight.reasons import reasons_of
from pilzwald.model.forest import Forest
from pilzwald.model.shares import Phrases, forest_shares
from pilzwald.scoring.contributions import Contributor, strongest
from pilzwald.scoring.flags import flags
from pilzwald.scoring.results import result_columns
from pilzwald.scoring.scorer import Scorer, best_classes
from pilzwald.sql.outputs import output_names


def explain_table(scorer: Scorer, table: Table, top: int, keep: Sequence[str], n_jobs: int | None = None) -> pa.Table:
    """What the SQL with `top` reasons gives, then `points`, `base_points`, and `points_<column>` for each column."""
    forest, reasons = scorer.forest, reasons_of(scorer.forest, top)
    own_names = ["points", "base_points", *(f"points_{forest.features[f].name}" for f in forest.used_features)]
    if twice := set(keep).intersection(own_names):
        raise PilzwaldError(f'Cannot keep "{min(twice)}": the result has a column of that name already.')
    names = output_names(forest, keep, reasons=top) + own_names
    kept = [table.column(name).values for name in keep]
    scores = forest_shares(forest)
    contributors = [Contributor(score, forest.used_features) for score in scores]
    bases = np.array([score.base for score in scores], np.int32)
    wording = _Wording(reasons.phrases if reasons else [])

    def explain(rows: slice, codes: Array) -> pa.Table:
        points = scorer.points(codes)
        classes = _explained_classes(forest, points)
        if len(scores) == 1:
            own, signs, parts = np.zeros_like(classes), 2 * classes - 1, contributors[0].contributions(codes)
        else:
            own, signs, parts = classes, np.ones_like(classes), np.empty(codes.shape, np.int32)
            for score in np.unique(classes):
                parts[:, own == score] = contributors[score].contributions(codes[:, own == score])
        columns = [*(values[rows] for values in kept), *result_columns(forest, points)]
        for features in strongest(parts, signs, top):
            columns += wording.reason(features, codes, parts, forest.scale)
        return pa.table([*columns, points[own, np.arange(len(own))], bases[own], *parts], names=names)

    return pa.concat_tables(scorer.map(explain, table, n_jobs))


def _explained_classes(forest: Forest, points: Array) -> Array:
    """The class that a row is flagged for, or else the predicted one."""
    best = best_classes(points)
    return np.where(flags(points, forest.cutoff), forest.cutoff.target, best) if forest.cutoff else best


class _Wording:
    """The words of all used features in one list."""

    def __init__(self, phrases: list[Phrases]) -> None:
        self._words = pa.array([words for own in phrases for words in own.words], pa.string())
        firsts = np.cumsum([0, *(len(own.words) for own in phrases)])
        self._starts = np.cumsum([0, *(len(own.bins.of_code) for own in phrases)])
        self._of_code = np.concatenate(
            [np.empty(0, int), *(own.bins.array() + first for own, first in zip(phrases, firsts, strict=False))]
        )

    def reason(self, features: Array, codes: Array, parts: Array, scale: float) -> list[pa.Array]:
        """The words and the score of each row's reason, which is about one of the features, or -1 for none."""
        if not len(codes):
            return [pa.nulls(len(features), pa.string()), pa.nulls(len(features), pa.float64())]
        none, chosen = features < 0, np.maximum(features, 0).astype(np.intp)
        places = chosen * len(features) + np.arange(len(features))
        words = self._of_code[self._starts[chosen] + codes.take(places)]
        scores = parts.take(places) / (1 / scale)  # 35 / 100 prints as 0.35, and 35 * 0.01 does not.
        return [self._words.take(pa.array(words, mask=none)), pa.array(scores, mask=none)]
