"""The class that an evaluation or a cut-off is about."""

from pilzwald.model.forest import Forest
from pilzwald.objectives.base import Label
from pilzwald.objectives.log_loss import class_number


def class_sought(forest: Forest, positive: Label | None) -> int | None:
    """The class that is named, else that of the cut-off, else the model's positive class."""
    if positive is None:
        return forest.cutoff.target if forest.cutoff else forest.classifier.positive
    return class_number(forest.classes, positive)
