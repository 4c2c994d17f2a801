"""The whole model.

A class's points are its intercept plus the points of the spore that a row reaches in each of its
trees, and its score is `scale` times that. Two classes have one score, the log-odds of the positive one;
more classes have one each, for a softmax. The prediction is decided on the whole points, and a tie
goes to the first class.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from pilzwald.errors import PilzwaldError, closest
from pilzwald.model.schema import Feature, Kind, Label
from pilzwald.model.tree import Bins, Tree

NAMED_ID, NAMED_TIME = "it was named as the id", "it was named as the time"


@dataclass(frozen=True)
class Quality:
    """How the model did on rows that it had not learnt from."""

    rows: int
    auc: float | None
    log_loss: float
    guessing_log_loss: float
    auc_interval: tuple[float, float] | None = None  # 95%, like the next.
    log_loss_interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Holdout:
    """How the rows of `Summary.quality` were held back. The texts are for people."""

    folds: int  # 0 for validation rows.
    by: str = ""  # What was held back together. Empty for single rows.
    why: str = ""
    shared_rows: int = 0  # Validation rows that were taken out of training.


@dataclass(frozen=True)
class Backtest:
    """How a model of the earlier rows alone did on the latest ones."""

    column: str
    kind: Kind
    why: str
    last_earlier: float
    first_latest: float
    quality: Quality


@dataclass(frozen=True)
class Summary:
    """What training read, and what it left out."""

    class_rows: tuple[int, ...]
    rows_without_label: int
    rows_without_weight: int
    left_out: dict[str, str]  # column -> reason
    quality: Quality | None
    leaks: dict[str, float] = field(default_factory=dict)  # column -> the share of labels that it gives alone
    class_weights: tuple[float, ...] = ()  # Only if the rows had weights.
    passes: int = 0  # That an engine made over a table too large for memory.
    holdout: Holdout | None = None
    backtest: Backtest | None = None
    cap: str | None = None  # The limit that ended training while the model was still improving.
    contradicted: dict[str, int] = field(default_factory=dict)  # monotone column -> the direction in the data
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
class Spread:
    """How one class's points lay over training rows: `counts[i]` had `edges[i - 1] < points <= edges[i]`."""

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


@dataclass(frozen=True, eq=False)
class Forest:
    target: str
    classes: tuple[Label, ...]
    columns: tuple[str, ...]  # All input columns in their order, to name those of a bare array.
    features: tuple[Feature, ...]
    trees: tuple[Tree, ...]
    intercepts: tuple[int, ...]
    scale: float
    settings: dict[str, Any]
    summary: Summary
    spreads: tuple[Spread, ...] = ()  # One for each score, if there are trees.
    cutoff: Cutoff | None = None
    positive: int | None = None  # The number of the class that is sought. Of two, the second unless it is given.

    def __post_init__(self) -> None:
        if self.positive is None and len(self.classes) == 2:
            object.__setattr__(self, "positive", 1)

    @cached_property
    def fingerprint(self) -> str:
        """Of all that decides a row's probabilities."""
        features = [(own.name, own.kind, own.cuts, own.categories) for own in self.features]
        digest = hashlib.sha256(
            json.dumps([self.classes, self.positive, self.scale, self.intercepts, features]).encode()
        )
        for tree in self.trees:
            digest.update(b"%d:%b" % (tree.target, tree.points.astype("<i4").tobytes()))
            for node in tree.nodes:
                digest.update(b"".join(b"%d:%b" % (bins.feature, bins.of_code) for bins in node.bins))
                digest.update(node.branch_of_cell.astype("<i4").tobytes() + node.children.astype("<i4").tobytes())
        return digest.hexdigest()[:16]

    def described_by(self, summary: Summary) -> "Forest":
        """With a summary whose figures are this model's."""
        return replace(self, summary=replace(summary, fingerprint=self.fingerprint))

    @property
    def sign(self) -> int:
        """-1 if the one score of two classes speaks for the first, and else 1."""
        return -1 if self.positive == 0 and len(self.classes) == 2 else 1

    @property
    def scored_classes(self) -> range:
        """The classes that have a score, in the order of `intercepts`."""
        return scored_classes(len(self.classes), self.positive)

    @cached_property
    def all_bins(self) -> tuple[Bins, ...]:
        """Each different way in which a node bins a feature, in order of first use."""
        return tuple(dict.fromkeys(bins for tree in self.trees for node in tree.nodes for bins in node.bins))

    @cached_property
    def used_features(self) -> tuple[int, ...]:
        """The features that a table must have to be scored."""
        return tuple(sorted({bins.feature for bins in self.all_bins}))


def scored_classes(n_classes: int, positive: int | None = 1) -> range:
    if n_classes > 2:
        return range(n_classes)
    return range(1) if positive == 0 else range(1, 2)


def class_number(classes: Sequence[Label], label: Label) -> int:
    """Its text matches too, and another letter case where only one class can be meant."""
    texts = [label_text(own) for own in classes]
    if label in classes:
        return classes.index(label)
    if label_text(label) in texts:
        return texts.index(label_text(label))
    alike = [number for number, text in enumerate(texts) if text.casefold() == label_text(label).casefold()]
    if len(alike) == 1:
        return alike[0]
    raise PilzwaldError(f'There is no class "{label}". {closest(label_text(label), texts)}')


def label_text(label: Label) -> str:
    """A class as it is written in `p_<class>` and for people."""
    return str(label)
