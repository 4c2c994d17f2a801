"""The learners that benchmarks compare. Each takes the same pandas frame, with text as categories."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.peer_sql import lightgbm_trees, xgboost_trees
from pilzwald.threads import allowed_cores


class Pilzwald:
    def __init__(self, **settings):
        self.settings = settings

    def fit(self, X, y):
        import pilzwald

        with warnings.catch_warnings(action="ignore", category=pilzwald.PilzwaldWarning):
            self.model = pilzwald.train(X, y, **self.settings)
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(X)

    def size(self, X):
        """Rules, and bytes of SQL."""
        from pilzwald.explain.rules import count_rules

        return count_rules(self.model.forest), len(self.model.to_sql("t").encode())


class Peer:
    def predict_proba(self, X):
        return self.model.predict_proba(X)

    def size(self, X):
        return np.nan, np.nan


def _size(trees):
    return sum(tree.count(" THEN ") + 1 for tree in trees), len("+".join(trees).encode())


class LightGBM(Peer):
    """At its defaults or, given `leaves`, with early stopping on a fifth of the rows and then a fit on all."""

    def __init__(self, leaves=None):
        self.leaves = leaves

    def fit(self, X, y):
        import lightgbm

        make = partial(lightgbm.LGBMClassifier, verbose=-1, n_jobs=allowed_cores())
        if self.leaves:
            from sklearn.model_selection import train_test_split

            X1, X2, y1, y2 = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
            trial = make(num_leaves=self.leaves, n_estimators=5000)
            trial.fit(X1, y1, eval_X=X2, eval_y=y2, callbacks=[lightgbm.early_stopping(50, verbose=False)])
            make = partial(make, num_leaves=self.leaves, n_estimators=trial.best_iteration_)
        self.model = make().fit(X, y)
        return self

    def size(self, X):
        return _size(lightgbm_trees(self.model.booster_, X))


class XGBoost(Peer):
    def fit(self, X, y):
        import xgboost

        self.model = xgboost.XGBClassifier(enable_categorical=True, n_jobs=allowed_cores()).fit(X, y)
        return self

    def size(self, X):
        return _size(xgboost_trees(self.model.get_booster(), X))


class CatBoost(Peer):
    def fit(self, X, y):
        import catboost

        text = list(X.select_dtypes("category"))
        self.model = catboost.CatBoostClassifier(
            verbose=0, cat_features=text, allow_writing_files=False, thread_count=allowed_cores()
        )
        self.model.fit(self._filled(X), y)
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(self._filled(X))

    def size(self, X):
        return int(self.model.get_tree_leaf_counts().sum()), np.nan

    @staticmethod
    def _filled(X):
        return X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})


class EBM(Peer):
    def fit(self, X, y):
        from interpret.glassbox import ExplainableBoostingClassifier

        self.model = ExplainableBoostingClassifier(n_jobs=allowed_cores()).fit(X, y)
        return self

    def size(self, X):
        return sum(scores.size for scores in self.model.term_scores_), np.nan


class SmallPeer(Peer):
    """A learner of few rules that takes only numbers: categories are spread over columns, and gaps get the median."""

    def __init__(self, rules):
        self.rules = rules

    def numbers(self, X):
        return pd.get_dummies(X).astype(float).fillna(self.medians).to_numpy()

    def fit(self, X, y):
        self.medians = pd.get_dummies(X).astype(float).median()
        self.model = self.fit_numbers(self.numbers(X), y)
        return self


class DecisionTree(SmallPeer):
    """With the least size of a leaf chosen by cross-validation, so that no leaf says 0 or 1 by chance."""

    def fit_numbers(self, X, y):
        from sklearn.model_selection import GridSearchCV, StratifiedKFold
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(criterion="log_loss", max_leaf_nodes=self.rules, random_state=0)
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        search = GridSearchCV(tree, {"min_samples_leaf": [1, 5, 20, 50, 150]}, scoring="neg_log_loss", cv=folds)
        return search.fit(X, y).best_estimator_

    def predict_proba(self, X):
        leaves, tree = self.model.apply(self.numbers(X)), self.model.tree_
        counts = tree.value[leaves, 0] * tree.n_node_samples[leaves, None] + tree.value[0, 0]
        return counts / counts.sum(axis=1, keepdims=True)

    def size(self, X):
        return self.model.get_n_leaves(), np.nan


class FIGS(SmallPeer):
    """Recalibrated on out-of-fold scores. It gets as many splits as we get rules, and so a few more leaves."""

    def fit_numbers(self, X, y):
        from imodels import FIGSRegressor
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import StratifiedKFold

        unseen = np.empty(len(y))
        for learn, judge in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
            unseen[judge] = FIGSRegressor(max_rules=self.rules).fit(X[learn], y[learn]).predict(X[judge]).ravel()
        self.calibration = LogisticRegression(C=100).fit(unseen[:, None], y)
        return FIGSRegressor(max_rules=self.rules).fit(X, y)

    def predict_proba(self, X):
        return self.calibration.predict_proba(self.model.predict(self.numbers(X)).reshape(-1, 1))

    def size(self, X):
        return self.model.complexity_ + len(self.model.trees_), np.nan


LEARNERS = {
    "lightgbm": LightGBM,
    "boosted": Pilzwald,
    **{f"effort-{effort}": partial(Pilzwald, effort=effort) for effort in (1, 2, 4, 5)},
    "one-column": partial(Pilzwald, n_dims=1),
    "classic": partial(Pilzwald, method="classic"),
    "lightgbm-4": partial(LightGBM, 4),
    "lightgbm-8": partial(LightGBM, 8),
    "lightgbm-31": partial(LightGBM, 31),
    "xgboost": XGBoost,
    "catboost": CatBoost,
    "ebm": EBM,
    **{f"rules-{rules}": partial(Pilzwald, max_rules=rules) for rules in (16, 64)},
    **{f"tree-{rules}": partial(DecisionTree, rules) for rules in (16, 64)},
    **{f"figs-{rules}": partial(FIGS, rules) for rules in (16, 64)},
}
