"""What every objective must answer.

A model has one *score* for each of its outputs: whole points times a scale. The link turns scores into *means*,
such as probabilities. As is usual in boosting, a *gradient* is the negative one: it points to a lower loss.
"""

from typing import Any, ClassVar, NamedTuple, Protocol

import msgspec

from pilzwald.arrays import Array
from pilzwald.objectives.metrics import Quality

Label = bool | int | float | str


class Targets(Protocol):
    """Rows as an objective sees them."""

    @property
    def labels(self) -> Array: ...
    @property
    def values(self) -> Array | None: ...
    @property
    def standardised(self) -> Array: ...
    @property
    def row_weights(self) -> Array: ...
    @property
    def row_entities(self) -> Array: ...
    @property
    def prior(self) -> Array: ...


class Sql(Protocol):
    """The part of a dialect that an objective needs."""

    @property
    def greatest(self) -> str: ...
    @property
    def least(self) -> str: ...
    @property
    def ln(self) -> str: ...
    def typed_double(self, value: float) -> str: ...
    def label(self, label: Label) -> str: ...
    def greatest_of(self, terms: list[str]) -> str: ...
    def sum_of(self, terms: list[str]) -> str: ...


class ResultSql(NamedTuple):
    """On the aliases `s0`, `s1`... of each output's points."""

    steps: list[tuple[str, str, dict[str, str], list[str]]]  # A name, a purpose, new aliases, and those it reads.
    columns: list[str]  # As in `result_names`.
    reads: list[str]  # The aliases that `columns` read.


class Scores(Protocol):
    """The scores of the training rows while terms are added. Each output may be used by one thread at a time."""

    state: Array  # float32 [output, row], in a form of the objective's choice

    def fill(self, output: int, start: int, weights: Array, gradients: Array, hessians: Array) -> None:
        """Both, times `weights`, for as many rows from `start` on. A gradient of 0 keeps its sign."""

    def add(self, output: int, start: int, cells: Array, steps: Array) -> None:
        """Add `steps[cell]` to the scores of as many rows from `start` on."""

    def end_round(self) -> None:
        """Outputs see each other's changes only after this."""

    def first_size(self, output: int) -> float:
        """About the mean size of a gradient before any term."""

    def cell_sums(self, output: int, cells: Array, weights: Array, by_sign: Array) -> Array:
        """Each cell's weighted sum of targets. `by_sign[cell]` parts its weight by the gradients' sign."""

    def losses(self, state: Array, rows: Targets) -> Array:
        """[row], for a part of `state`."""

    def scores(self, state: Array) -> Array:
        """[output, row], for a part of `state`."""


class Objective(msgspec.Struct, frozen=True, tag_field="loss", forbid_unknown_fields=True):
    """Its fields are saved in the model. Scores and means are [output, row]."""

    metric: ClassVar[str]  # The name of the `figure` of a mean loss.
    longest_step: ClassVar[float]  # Of one term, in scores.
    usual_loss: ClassVar[float] = float("inf")  # What lies above it comes from outliers, and no term can save it.
    fineness: ClassVar[float] = 1.0  # A factor on the score of one point.

    @classmethod
    def name(cls) -> str:
        return str(cls.__struct_config__.tag)

    @property
    def aim(self) -> str:
        """What is predicted of the target."""
        return "the mean"

    def figure(self, loss: float) -> float:
        return loss

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def n_strata(self) -> int:
        """The groups of rows that samples and holdouts keep in balance. `Targets.labels` numbers them."""
        raise NotImplementedError

    def targets(self, rows: Targets) -> Array:
        """[output, row] what the means are to be."""
        raise NotImplementedError

    def start(self, rows: Targets) -> Array:
        """[output] the scores of the best constant."""
        raise NotImplementedError

    def running(self, rows: Targets, start: Array) -> Scores:
        raise NotImplementedError

    def gradient_sizes(self, scores: Array, rows: Targets) -> Array:
        """[row] how wrong the scores are, as samples are drawn by it."""
        raise NotImplementedError

    def quality(self, scores: Array, rows: Targets, training: Targets) -> Quality:
        """Beside that of the constant of the `training` rows."""
        raise NotImplementedError

    def expected(self, scores: Array) -> Array:
        """The means, in the units of `targets`."""
        return self.means(scores)

    # The link. Its cumulant has the means as its slope, so a fit to means lowers `cumulant - scores * means`.

    def means(self, scores: Array) -> Array:
        raise NotImplementedError

    def variances(self, means: Array) -> Array:
        raise NotImplementedError

    def cumulant(self, scores: Array) -> Array:
        """[row]"""
        raise NotImplementedError

    def cumulant_step(self, scores: Array, output: int, step: float, shift: float) -> Array:
        """[row] what `step` adds to the cumulant, if the output's scores are first lowered by `shift`."""
        raise NotImplementedError

    # What a model gives for each row.

    def point_size(self, scale: float) -> float:
        """What one point adds, as users read it: log-odds, the target's units, or the log of a factor."""
        return scale

    def effects(self, points: Array, scale: float) -> Array:
        """Of rules and reasons, as users read them. 35 / 100 prints as 0.35, and 35 * 0.01 does not."""
        size = self.point_size(scale)
        return points * size if size > 1 else points / (1 / size)

    def effect_sql(self, points: str, scale: float, sql: Sql) -> str:
        size = self.point_size(scale)
        return f"{points}*{sql.typed_double(size)}" if size > 1 else f"{points}/{sql.typed_double(1 / size)}"

    def result_names(self) -> list[str]:
        raise NotImplementedError

    def predict(self, points: Array, scale: float) -> Array:
        """[row], the first result."""
        raise NotImplementedError

    def results(self, points: Array, scale: float, exposures: Array | None = None) -> list[Any]:
        """Arrays, as in `result_names`."""
        raise NotImplementedError

    def results_sql(self, scale: float, sql: Sql) -> ResultSql:
        raise NotImplementedError
