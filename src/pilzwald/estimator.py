"""The scikit-learn estimators: thin shells around `train`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pilzwald.api.train import train
from pilzwald.arrays import Array
from pilzwald.errors import PilzwaldError
from pilzwald.objectives.base import Label
from pilzwald.training.positive import SECOND


@dataclass(kw_only=True, eq=False, repr=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    method: str | None = None
    effort: int | None = None
    n_trees: int | None = None
    n_dims: int | None = None
    n_cat: int | None = None
    max_eval_fit: int | None = None
    calcs_per_dim: int | None = None
    spore_diff: float | None = None
    max_rules: int | None = None
    monotone: dict[str, int] | None = None
    memory: str | int | None = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    drop: list[str] | None = None
    kinds: dict[str, str] | None = None
    id: str | list[str] | bool | None = None
    time: str | bool | None = None
    gap: Any = None

    def _train(self, table: Any, y: Any, weights: Any, validation: Any, groups: Any, **defaults: Any) -> None:
        if weights is not None and not _is_column(weights):
            weights = np.asarray(weights)
        options = defaults | {name: value for name, value in self.get_params().items() if value is not None}
        if isinstance(self.random_state, np.random.RandomState):
            options["random_state"] = self.random_state.randint(2**31)
        if groups is not None:
            options["id"] = groups if _is_column(groups) else column_or_1d(groups)
        self.model_ = train(table, y, sample_weight=weights, validation=validation, **options)

    def _table(self, X: Any, reset: bool) -> Any:
        """Frames pass as they are, and are matched by name. All else is checked as scikit-learn expects."""
        is_frame = hasattr(X, "columns")
        if not is_frame:
            mixed = isinstance(X, list)  # NumPy would turn the numbers of such rows into text.
            X = check_array(np.array(X, object) if mixed else X, dtype=None, ensure_all_finite=False, estimator=self)
        if reset or not (is_frame and hasattr(self, "feature_names_in_")):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if is_frame and not reset and self.model_.forest.columns[0] not in map(str, X.columns):
                return np.asarray(X)  # Fitted without names, so positions are all there is.
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class PilzClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A pilzwald model of classes for `Pipeline`, `GridSearchCV` and the rest of scikit-learn.

    The parameters are the settings of `pilzwald.train`, and its arguments about columns; None leaves one to its
    default. The positive one of two classes is the second, as is usual in scikit-learn.
    After `fit`, `model_` is the `pilzwald.Model`, which has the SQL and the rules.
    """

    n_rep: int | None = None
    min_eval_fit: int | None = None
    max_depth: int | None = None
    max_nodes: int | None = None
    neutral_faktor: float | None = None
    positive: Label | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Any = None, groups: Any = None) -> Self:
        """`validation` is a tuple of rows and their labels, to evaluate the model on in place of a share of `X`.

        `groups` has an id for each row. Rows of one id are held back together.
        """
        table = self._table(X, reset=True)
        if not _is_column(y):
            y = column_or_1d(y, warn=True)
            if y.dtype.kind == "f":
                check_classification_targets(y)
        self._train(table, y, sample_weight, validation, groups, positive=SECOND, loss="log_loss")
        own_type = y.dtype if isinstance(getattr(y, "dtype", None), np.dtype) else None
        self.classes_ = np.array(self.model_.classes, own_type)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict(self._table(X, reset=False)).astype(self.classes_.dtype, copy=False)

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict_proba(self._table(X, reset=False))


@dataclass(kw_only=True, eq=False, repr=False)
class PilzRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A pilzwald model of a number, with parameters as those of `PilzClassifier`. `exposure` names a column of `X`."""

    loss: str | None = None
    quantile: float | None = None
    power: float | None = None
    exposure: str | None = None
    interval: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Any = None, groups: Any = None) -> Self:
        """As for `PilzClassifier`."""
        table = self._table(X, reset=True)
        if not _is_column(y):
            y = check_array(column_or_1d(y, warn=True), ensure_2d=False, input_name="y")
        if self.loss == "log_loss":
            raise PilzwaldError("The loss log_loss is for classes. Use PilzClassifier.")
        is_implied = self.quantile or self.power or self.exposure
        self._train(table, y, sample_weight, validation, groups, loss=None if is_implied else "squared")
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict(self._table(X, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags


def _is_column(values: Any) -> bool:
    """A pandas, polars or Arrow column, which keeps its name and its missing values."""
    return hasattr(values, "to_numpy") and not hasattr(values, "columns")
