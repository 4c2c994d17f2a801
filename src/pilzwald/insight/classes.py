"""The class that an evaluation or a cut-off is about."""

from pilzwald.insight.words import text_words
from pilzwald.model.forest import Forest, class_number, label_text
from pilzwald.model.schema import Label


def class_sought(forest: Forest, positive: Label | None) -> int | None:
    """The class that is named, else that of the cut-off, else the model's positive class."""
    if positive is None:
        return forest.cutoff.target if forest.cutoff else forest.positive
    return class_number(forest.classes, positive)


def class_words(target: str, label: Label) -> str:
    return f"{text_words(target)} = {text_words(label_text(label))}"
