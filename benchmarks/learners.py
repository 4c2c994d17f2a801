"""The learners that benchmarks compare. Each takes the same pandas frame, with text as categories."""

from functools import partial

import numpy as np

from benchmarks.peer_sql import lightgbm_trees, xgboost_trees
from pilzwald.threads import allowed_cores


class Pilzwald:
    def __init__(self, **settings):
        self.settings = settings

    def fit(self, X, y):
        import pilzwald

        self.model = pilzwald.train(X, y, **self.settings)
        return self

    def predict_proba(self, X):
        return self.model.predict_proba(X)

    def size(self, X):
        """Rules, and bytes of SQL."""
        from pilzwald.insight.rules import count_rules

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
        self.model = catboost.CatBoostClassifier(verbose=0, cat_features=text, allow_writing_files=False)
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
}
