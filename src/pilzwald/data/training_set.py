"""A table made ready for training: every usable column encoded once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pilzwald.arrays import Array
from pilzwald.model.features import Feature
from pilzwald.objectives import NumberLoss, Objective


class Population(NamedTuple):
    """The table that a sample stands for."""

    class_weights: Array
    n_rows: int


@dataclass(frozen=True)
class TrainingSet:
    features: tuple[Feature, ...]
    codes: Array  # uint16 [feature, row]
    labels: Array  # int16 [row], class numbers. For a numeric target, 0 for low values and 1 for high ones.
    weights: Array | None  # float64 [row], all above 0. An exposure is multiplied in.
    objective: Objective
    population: Population | None = None  # If this is a sample, whose weights undo the chances of its draw.
    entities: Array | None = None  # int32 [row]. Rows of one number, such as a customer's, are held back together.
    values: Array | None = None  # float64 [row], of a numeric target, for one unit of exposure.
    exposures: Array | None = None

    @cached_property
    def standardised(self) -> Array:
        assert isinstance(self.objective, NumberLoss) and self.values is not None
        return self.objective.standardised(self.values)

    def varies(self, rows: Array | slice = slice(None)) -> bool:
        """Whether these rows have more than one target."""
        return bool(np.ptp((self.labels if self.values is None else self.values)[rows]))

    @property
    def n_classes(self) -> int:
        return self.objective.n_strata

    @property
    def n_rows(self) -> int:
        return len(self.labels)

    @cached_property
    def prior(self) -> Array:
        """Each class's share of the weight."""
        totals = (
            self.population.class_weights if self.population else np.bincount(self.labels, self.weights, self.n_classes)
        )
        totals = np.where(totals > 0, totals, self.mean_weight / 2)  # A part of the rows may lack a class.
        return np.asarray(totals / totals.sum())

    @cached_property
    def mean_weight(self) -> float:
        """Of a row of the table. In a sample, one row stands for many such."""
        if self.population:
            return float(self.population.class_weights.sum() / self.population.n_rows)
        return float(self.weights.mean()) if self.weights is not None and self.n_rows else 1.0

    @property
    def row_weights(self) -> Array:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def row_entities(self) -> Array:
        return np.arange(self.n_rows, dtype=np.int32) if self.entities is None else self.entities

    @cached_property
    def design_effect(self) -> float:
        """How many rows tell as much as one, since those of an entity tend to have the same label."""
        if self.entities is None:
            return 1.0
        errors = ((self.labels == self.prior.argmax()) - self.prior.max()) * self.row_weights
        ratio = np.square(np.bincount(self.entities, errors)).sum() / np.square(errors).sum()
        return float(np.clip(ratio, 1, 16))  # Large entities also differ by what the columns can explain.

    @cached_property
    def noise(self) -> float:
        """How far chance moves a sum of gradients, beside that of as many independent rows of weight 1."""
        return self.design_effect * float(np.square(self.row_weights).sum() / self.row_weights.sum())

    def joined(self, other: "TrainingSet") -> "TrainingSet":
        codes, labels = np.hstack([self.codes, other.codes]), np.append(self.labels, other.labels)
        weights, entities = np.append(self.row_weights, other.row_weights), None
        if self.entities is not None or other.entities is not None:
            entities = np.append(self.row_entities, other.row_entities + self.row_entities.max() + 1)
        names = (name for name in ("values", "exposures") if getattr(self, name) is not None)
        numbers: dict[str, Any] = {name: np.append(getattr(self, name), getattr(other, name)) for name in names}
        return replace(self, codes=codes, labels=labels, weights=weights, entities=entities, **numbers)

    def recounted(self, times: Array | None = None) -> "TrainingSet":
        """With features that count these rows, each so many times."""
        features = tuple(
            replace(feature, counts=tuple(np.bincount(codes, times, feature.n_codes).astype(int).tolist()))
            for feature, codes in zip(self.features, self.codes, strict=True)
        )
        return replace(self, features=features)

    def take(self, rows: Array | slice) -> "TrainingSet":
        names = ("labels", "weights", "entities", "values", "exposures")
        taken = {name: own[rows] for name in names if (own := getattr(self, name)) is not None}
        codes = self.codes[:, rows].copy() if isinstance(rows, slice) else self.codes.take(rows, axis=1)
        return replace(self, codes=codes, **taken)
