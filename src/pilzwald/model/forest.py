"""The whole model.

An output's points are its intercept plus, from each of its terms, those of the leaf that a row reaches. Its score is
`scale` times that, and the objective says what the scores mean.
"""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError
from pilzwald.model.features import Feature, Kind
from pilzwald.model.terms import Bins, Term, split_by_output
from pilzwald.objectives import LogLoss, NumberLoss, Objective
from pilzwald.objectives.base import Label
from pilzwald.objectives.metrics import Quality

NAMED_ID, NAMED_TIME = "it was named as the id", "it was named as the time"


@dataclass(frozen=True)
class Holdout:
    """How the rows of `Summary.quality` were held back. The texts are for people."""

    folds: int  # 0 for validation rows.
    by: str = ""  # What was held back together. Empty for single rows.
    why: str = ""
    shared_rows: int = 0  # Validation rows that were taken out of training.
    known_share: float = 0.0  # Of the validation rows, if their entities have training rows too.
    validation: Quality | None = None  # On those rows, which then did not decide when to stop.


@dataclass(frozen=True)
class Backtest:
    """How a model of the earlier rows alone did on the latest ones."""

    column: str
    kind: Kind
    why: str
    last_earlier: float
    first_latest: float
    quality: Quality
    below: float | None = None  # The share of the latest rows that lie at or below a quantile.
    widening: float = 1.0  # That an interval needed to hold its share of them, and that the final one has too.


@dataclass(frozen=True)
class Summary:
    """What training read, and what it left out."""

    class_rows: tuple[int, ...] = ()
    rows_without_label: int = 0
    rows_without_weight: int = 0
    left_out: dict[str, str] = field(default_factory=dict)  # column -> reason
    quality: Quality | None = None
    leaks: dict[str, float] = field(default_factory=dict)  # column -> the share of labels that it gives alone
    class_weights: tuple[float, ...] = ()  # Only if the rows had weights.
    passes: int = 0  # That an engine made over a table too large for memory.
    holdout: Holdout | None = None
    backtest: Backtest | None = None
    cap: str | None = None  # The limit that ended training while the model was still improving.
    contradicted: dict[str, int] = field(default_factory=dict)  # monotone column -> the direction in the data
    mean: float | None = None  # Of a numeric target, which has one count of rows and of weight, as one class would.
    suggested_loss: str | None = None
    fingerprint: str = ""  # Of the model that these figures describe.

    @property
    def unit(self) -> str:
        """What the counts of cells and spores are."""
        return "weight" if self.class_weights else "rows"

    @property
    def class_totals(self) -> tuple[float, ...]:
        """Each class's rows, by weight."""
        return self.class_weights or self.class_rows


@dataclass(frozen=True)
class ScoreHistogram:
    """How one output's points lay over training rows: `counts[i]` had `edges[i - 1] < points <= edges[i]`."""

    edges: tuple[int, ...]
    counts: tuple[int, ...]


@dataclass(frozen=True)
class Cutoff:
    """A row is flagged if class number `target` leads the best other class by at least `lead` points.

    With two classes, the positive one leads by its points and the other by their negative.
    """

    target: int
    lead: int
    chosen_by: str  # For people.


@dataclass(frozen=True)
class Origin:
    """Where a model came from. Its rows and its holdout are in the `Summary`."""

    source: str = ""  # The name of the file or the table, or the query.
    filter: str = ""
    date: str = ""
    version: str = ""  # Of pilzwald.


@dataclass(frozen=True, eq=False)
class Forest:
    target: str
    objective: Objective
    columns: tuple[str, ...]  # All input columns in their order, to name those of a bare array.
    features: tuple[Feature, ...]
    terms: tuple[Term, ...]
    intercepts: tuple[int, ...]  # One for each output.
    scale: float
    settings: dict[str, Any] = field(default_factory=dict)
    summary: Summary = field(default_factory=Summary)
    histograms: tuple[ScoreHistogram, ...] = ()  # One for each output, if there are terms.
    cutoff: Cutoff | None = None
    origin: Origin = field(default_factory=Origin)

    @cached_property
    def fingerprint(self) -> str:
        """Of all that decides a row's results, but for the cut-off."""
        features = [(own.name, own.kind, own.cuts, own.categories) for own in self.features]
        plain = [msgspec.to_builtins(self.objective), self.scale, self.intercepts, features]
        digest = hashlib.sha256(json.dumps(plain).encode())
        for term in self.terms:
            branching = [own for node in getattr(term, "nodes", ()) for own in (node.branch_of_cell, node.children)]
            digest.update(
                f"{term.output}:".encode() + np.concatenate([term.points, *branching], None).astype("<i4").tobytes()
            )
            digest.update(b"".join(b"%d:%b" % (own.feature, own.of_code) for axes in term.combinations for own in axes))
        return digest.hexdigest()[:16]

    def described_by(self, summary: Summary) -> "Forest":
        """With a summary whose figures are this model's."""
        return replace(self, summary=replace(summary, fingerprint=self.fingerprint))

    @property
    def classifier(self) -> LogLoss:
        """The objective, for work that only classes allow."""
        if not isinstance(self.objective, LogLoss):
            raise PilzwaldError(
                f'This model predicts the number "{self.target}", so it has no classes, probabilities or cut-off.'
            )
        return self.objective

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.classifier.classes

    @cached_property
    def subjects(self) -> list[Label]:
        """What each output that rules and reasons tell of speaks for: a class, or the name of a numeric target."""
        own = self.objective
        return [own.classes[number] for number in own.output_classes] if isinstance(own, LogLoss) else [self.target]

    @property
    def exposure(self) -> str | None:
        """The column that scoring needs beside the features."""
        return self.objective.exposure if isinstance(self.objective, NumberLoss) else None

    @property
    def inputs(self) -> list[Feature]:
        """The columns that scoring reads."""
        used = [self.features[number] for number in self.used_features]
        return used + ([Feature(self.exposure, Kind.NUMBER)] if self.exposure else [])

    @property
    def point_size(self) -> float:
        return self.objective.point_size(self.scale)

    @cached_property
    def single_terms(self) -> tuple[Term, ...]:
        """The terms, each for one output."""
        return tuple(own for term in self.terms for own in split_by_output(term))

    @cached_property
    def explained_terms(self) -> tuple[Term, ...]:
        """The single terms, but for those that only set the width of an interval. They come last."""
        return tuple(term for term in self.single_terms if (term.output or 0) < len(self.subjects))

    def terms_of(self, output: int) -> list[Term]:
        return [term for term in self.single_terms if term.output == output]

    @cached_property
    def all_bins(self) -> tuple[Bins, ...]:
        """Each different way in which a term bins a feature, in order of first use."""
        return tuple(dict.fromkeys(bins for term in self.terms for axes in term.combinations for bins in axes))

    @cached_property
    def used_features(self) -> tuple[int, ...]:
        """The features that a table must have to be scored."""
        return tuple(sorted({bins.feature for bins in self.all_bins}))

    def flags(self, points: Array) -> Array:
        """[output, row] to one boolean for each row. It is decided on whole points, so that Python and SQL agree."""
        classifier = self.classifier
        if self.cutoff is None:
            raise PilzwaldError("The model has no cut-off. Choose one first, as in choose_cutoff(rows, share=0.1).")
        return classifier.margins(points, self.cutoff.target) >= self.cutoff.lead
