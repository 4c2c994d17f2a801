"""The rows to hold back: one share of a table or, of a small one, each of a few folds in turn."""

import numpy as np

from pilzwald.arrays import Array
from pilzwald.data.training_set import TrainingSet

FEWEST_ROWS = 40  # Fewer would measure nothing but chance.
FOLDS = 5
FEW_ROWS, FEW_ENTITIES = 2000, 2500  # Up to here, the figure of a single holdout is too uncertain.
MOST_FOLDED_ROWS = 20_000  # Without entities. With them, trees stop early, and folds cost a fifth as much.


def held_share(data: TrainingSet) -> float:
    """An eighth of the rows or a fifth of the entities; more of a tiny table, and less where that leaves plenty."""
    if data.n_rows < FEWEST_ROWS:
        return 0
    n_entities = _effective_entities(data)
    plenty = max(25_000, 1000 / data.prior.min()) / n_entities
    return min(plenty, max(0.2 if _repeats(data) else 0.125, min(0.25, 150 / n_entities)))


def make_folds(data: TrainingSet, seed: int, single: bool = False) -> list[Array]:
    """For each fold, a mark on its rows. There is none for a tiny table, and one unless the table is small."""
    if not (share := held_share(data)):
        return []
    folds = all_folds(data, seed) if _is_small(data) else [_places(data, seed) < share]
    folds = [held for held in folds if held.any() and data.varies(~held)]
    return folds[:1] if single else folds


def all_folds(data: TrainingSet, seed: int) -> list[Array]:
    """Five, however large the table is."""
    places = np.floor(_places(data, seed) * FOLDS)
    return [held for fold in range(FOLDS) if (held := places == fold).any() and not held.all()]


def _repeats(data: TrainingSet) -> bool:
    """Whether entities of several rows are the rule. A few copies do not make it so."""
    return data.entities is not None and int(np.count_nonzero(np.bincount(data.entities))) <= data.n_rows / 1.5


def _effective_entities(data: TrainingSet) -> float:
    """Entities of unequal size tell as much as fewer equal ones."""
    if data.entities is None or not _repeats(data):
        return data.n_rows
    return float(data.n_rows**2 / np.square(np.bincount(data.entities), dtype=float).sum())


def _is_small(data: TrainingSet) -> bool:
    if _repeats(data) and _effective_entities(data) <= FEW_ENTITIES:
        return data.n_rows <= 5 * MOST_FOLDED_ROWS
    rows_of_rarer = data.n_rows - np.bincount(data.labels).max()
    return bool(data.n_rows <= MOST_FOLDED_ROWS and min(data.n_rows, 4 * rows_of_rarer) <= FEW_ROWS)


def _places(data: TrainingSet, seed: int) -> Array:
    """Each row's entity gets a random place from 0 to 1, spread evenly among those of the same rarest class.

    The place 1 is never held back. It goes to a class's only entity, and to one that is too large for any share.
    """
    strata = np.argsort(np.argsort(np.bincount(data.labels), kind="stable")).astype(np.int16)[data.labels]
    if data.entities is not None:
        rarest = np.full(data.entities.max() + 1, data.n_classes, np.int16)
        np.minimum.at(rarest, data.entities, strata)
        if not _is_small(data):
            rarest[np.bincount(data.entities) > data.n_rows / FOLDS] = data.n_classes
        strata = rarest
    places, rng = np.ones(len(strata), np.float32), np.random.default_rng([seed, 1])
    for stratum in np.flatnonzero(np.bincount(strata)[: data.n_classes] > 1):
        own = np.flatnonzero(strata == stratum)
        rng.shuffle(own)
        places[own] = np.linspace(0.5, len(own) - 0.5, len(own), dtype=np.float32) / (len(own) + 1e-3)
    return places if data.entities is None else places[data.entities]
