"""The limits that settings and a table pass only together. They are checked before a tree is grown."""

import warnings

from pilzwald.data.training_set import TrainingSet
from pilzwald.errors import PilzwaldError, PilzwaldWarning
from pilzwald.limits import MAX_CATEGORIES, MAX_NODES
from pilzwald.model.features import OTHER
from pilzwald.settings import Settings


def check_bounds(data: TrainingSet, settings: Settings) -> None:
    _check_nodes(data, settings)
    for feature in data.features:
        if len(feature.categories) == MAX_CATEGORIES and feature.counts[OTHER]:
            message = (
                f'"{feature.name}" has more categories than the limit of {MAX_CATEGORIES:,}. The rarest, '
                f"in {feature.counts[OTHER]:,} of {sum(feature.counts):,} rows, are read as one, "
                "like a category never seen."
            )
            warnings.warn(message, PilzwaldWarning, stacklevel=5)


def _check_nodes(data: TrainingSet, settings: Settings) -> None:
    n_trees = (settings.n_trees or 1) * data.objective.n_outputs
    each, remedy, n_rows = 1, "n_trees", data.population.n_rows if data.population else data.n_rows
    if settings.method == "classic":
        # A node needs rows of both sides, so a high `max_nodes` is a fair way to say "no limit".
        each = min(settings.integer("max_nodes"), max(1, n_rows // (2 * settings.integer("min_eval_fit"))))
        remedy = "n_trees or max_nodes"
    if n_trees * each > MAX_NODES:
        raise PilzwaldError(
            f"{n_trees:,} trees for {data.n_classes:,} classes may take {n_trees * each:,} nodes, "
            f"and the limit is {MAX_NODES:,}. Lower {remedy}."
        )
