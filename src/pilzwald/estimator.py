"""The scikit-learn estimator: a thin shell around `train`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pilzwald.api.train import train
from pilzwald.arrays import Array
from pilzwald.objectives.base import Label
from pilzwald.training.positive import SECOND


class PilzClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A pilzwald model for `Pipeline`, `GridSearchCV` and the rest of scikit-learn.

    The parameters are the settings of `pilzwald.train`, and its arguments about columns; None leaves one to its
    default. The positive one of two classes is the second, as is usual in scikit-learn.
    After `fit`, `model_` is the `pilzwald.Model`, which has the SQL and the rules.
    """

    def __init__(
        self,
        *,
        method: str | None = None,
        effort: int | None = None,
        n_trees: int | None = None,
        n_dims: int | None = None,
        n_cat: int | None = None,
        n_rep: int | None = None,
        max_eval_fit: int | None = None,
        min_eval_fit: int | None = None,
        calcs_per_dim: int | None = None,
        max_depth: int | None = None,
        max_nodes: int | None = None,
        spore_diff: float | None = None,
        neutral_faktor: float | None = None,
        max_rules: int | None = None,
        monotone: dict[str, int] | None = None,
        memory: str | int | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        drop: list[str] | None = None,
        kinds: dict[str, str] | None = None,
        id: str | list[str] | bool | None = None,
        time: str | bool | None = None,
        gap: Any = None,
        positive: Label | None = None,
    ) -> None:
        self.method = method
        self.effort = effort
        self.n_trees = n_trees
        self.n_dims = n_dims
        self.n_cat = n_cat
        self.n_rep = n_rep
        self.max_eval_fit = max_eval_fit
        self.min_eval_fit = min_eval_fit
        self.calcs_per_dim = calcs_per_dim
        self.max_depth = max_depth
        self.max_nodes = max_nodes
        self.spore_diff = spore_diff
        self.neutral_faktor = neutral_faktor
        self.max_rules = max_rules
        self.monotone = monotone
        self.memory = memory
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.drop = drop
        self.kinds = kinds
        self.id = id
        self.time = time
        self.gap = gap
        self.positive = positive

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Any = None, groups: Any = None) -> Self:
        """`validation` is a tuple of rows and their labels, to judge the model on in place of a share of `X`.

        `groups` has an id for each row. Rows of one id are held back together.
        """
        table = self._table(X, reset=True)
        if not _is_column(y):
            y = column_or_1d(y, warn=True)
            if y.dtype.kind == "f":
                check_classification_targets(y)
        if sample_weight is not None and not _is_column(sample_weight):
            sample_weight = np.asarray(sample_weight)
        options = {name: value for name, value in self.get_params().items() if value is not None}
        if isinstance(self.random_state, np.random.RandomState):
            options["random_state"] = self.random_state.randint(2**31)
        if groups is not None:
            options["id"] = groups if _is_column(groups) else column_or_1d(groups)
        options.setdefault("positive", SECOND)
        self.model_ = train(table, y, sample_weight=sample_weight, validation=validation, **options)
        own_type = y.dtype if isinstance(getattr(y, "dtype", None), np.dtype) else None
        self.classes_ = np.array(self.model_.classes, own_type)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict(self._table(X, reset=False)).astype(self.classes_.dtype, copy=False)

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict_proba(self._table(X, reset=False))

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


def _is_column(values: Any) -> bool:
    """A pandas, polars or Arrow column, which keeps its name and its missing values."""
    return hasattr(values, "to_numpy") and not hasattr(values, "columns")
