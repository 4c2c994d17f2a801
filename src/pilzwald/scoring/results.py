"""From points to the columns that the SQL gives too."""

import numpy as np
import pyarrow as pa

from pilzwald.arrays import Array
from pilzwald.model.forest import Forest
from pilzwald.scoring.flags import flags
from pilzwald.scoring.scorer import best_classes, class_probabilities


def result_columns(forest: Forest, points: Array) -> list[pa.Array | Array]:
    """For `points[score, row]`: the prediction, each probability and, with a cut-off, `flagged`."""
    flagged = [flags(forest, points).view(np.int8)] if forest.cutoff else []
    return [
        pa.array(forest.classes).take(best_classes(forest, points)),
        *class_probabilities(forest, points).T,
        *flagged,
    ]
