"""An evaluation of a number: its figures, and these as tables of text.

Errors and deciles are for one unit of exposure, and count each row by its weight times its exposure.
"""

from dataclasses import dataclass

from pilzwald.evaluation.figures import Figure
from pilzwald.evaluation.result import Judgement, TextTable, left_out_words
from pilzwald.explain.words import number_words, text_words


@dataclass(frozen=True)
class NumberDecile:
    """The means of a tenth of the rows, or of the exposure."""

    actual: float
    predicted: float
    share_below: float
    coverage: float | None


@dataclass(frozen=True)
class IntervalFigures:
    level: float
    coverage: float  # The share of the rows from `low` to `high`, by weight alone.
    mean_width: float


@dataclass(frozen=True, repr=False)
class NumberEvaluation(Judgement):
    """`print` it for the text. `guessing` is always the figure of `constant`."""

    target: str
    exposure: str | None
    rows: int
    weight: float
    rows_without_label: int
    rows_without_weight: int
    constant: float  # Of the training rows.
    metric: str  # The name of `loss`.
    loss: Figure
    mean_absolute_error: Figure
    root_mean_squared_error: Figure
    actual_total: float
    predicted_total: Figure
    deciles: list[NumberDecile]  # From the lowest predictions to the highest.
    gini: float | None  # None if a target is below 0, or all are 0. So is the next.
    lorenz: list[float] | None  # The share of the total in the lowest 0%, 1%... 100% of the predictions.
    quantile: float | None  # What `share_below` should be.
    share_below: float  # Of the rows, whose target lies below their prediction.
    interval: IntervalFigures | None

    def basis(self) -> str:
        weight = f", of weight {number_words(self.weight)} in all" * (self.weight != self.rows)
        left_out = left_out_words(
            {"without a target": self.rows_without_label, "of weight 0": self.rows_without_weight}
        )
        each = f" Errors and means are for one unit of {text_words(self.exposure)}." if self.exposure else ""
        why = "a target is below 0" if self.actual_total or any(d.actual for d in self.deciles) else "the total is 0"
        lorenz = f" There is no Lorenz curve or Gini: they rest on shares of the total, and {why}."
        constant = f"The constant is {number_words(self.constant, self._spread)}, from training."
        return f"Judged on {self.rows:,} rows{weight}.{left_out} {constant}{each}{lorenz * (self.gini is None)}"

    def tables(self) -> list[TextTable]:
        return [self._overall(), self._by_decile()]

    @property
    def _spread(self) -> float:
        return self.mean_absolute_error.guessing or 0

    def _overall(self) -> TextTable:
        def pair(figure: Figure, spread: float = 0) -> tuple[str, str]:
            return number_words(figure.model or 0, spread), number_words(figure.guessing or 0, spread)

        errors = {
            "mean absolute error": self.mean_absolute_error,
            "root mean squared error": self.root_mean_squared_error,
        }
        rows = [(name, *pair(figure)) for name, figure in ({self.metric: self.loss} | errors).items()]
        spread = self._spread * self.weight
        rows.append((f"total (actual: {number_words(self.actual_total, spread)})", *pair(self.predicted_total, spread)))
        if self.gini is not None:
            rows.append(("Gini", f"{self.gini:z.3f}", "0.000"))
        if self.quantile:
            rows.append((f"below the prediction (aim: {self.quantile * 100:g}%)", f"{self.share_below:.1%}", "-"))
        if own := self.interval:
            rows.append((f"within the interval (aim: {own.level * 100:g}%)", f"{own.coverage:.1%}", "-"))
            rows.append(("mean width of the interval", number_words(own.mean_width), "-"))
        return TextTable("Overall", [("", "model", "constant"), *rows])

    def _by_decile(self) -> TextTable:
        rows = [("decile", "actual mean", "predicted", "below", "within")] + [
            (
                str(number),
                *(number_words(mean, self._spread) for mean in (own.actual, own.predicted)),
                *(f"{share or 0:.1%}" for share in (own.share_below, own.coverage)),
            )
            for number, own in enumerate(self.deciles, 1)
        ]
        shown = [0, 1, 2, *[3] * bool(self.quantile), *[4] * bool(self.interval)]
        title = f"By tenth of the {'exposure' if self.exposure else 'rows'}, from the lowest prediction up"
        return TextTable(title, [tuple(row[place] for place in shown) for row in rows])
