"""The queries that `engines.py` times beside ours. Each gives the second class's probability as `p`."""

import re

import numpy as np

from benchmarks.peer_sql import lightgbm_trees
from pilzwald.sql.dialect import grouped_sum


def lightgbm_sql(learner, X, table, dialect):
    """Nested CASE. Its numbers are doubles, since decimals would slow it down on several engines."""
    trees = lightgbm_trees(learner.model.booster_, X, dialect.name)
    if dialect.title == "SQLite":
        trees = [_shallow(iter(re.split(r" ?\b(CASE WHEN|THEN|ELSE|END)\b ?", tree)))[0] for tree in trees]
    doubles = re.sub(
        r"(THEN|ELSE|<=) (-?\d[\d.e+-]*)",
        lambda found: f"{found[1]} {dialect.float_literal.format(found[2] + 'e0' * ('e' not in found[2]))}",
        grouped_sum(trees),
    )
    return f"SELECT 1/(1+exp(-({doubles}))) AS p FROM {table}"


def _shallow(parts):
    """The same tests with the deeper side as further WHENs, and the depth. SQLite's parser overflows otherwise."""
    if leaf := next(parts):
        return leaf, 0
    _, test, _ = next(parts), next(parts), next(parts)
    passed = _shallow(parts)
    next(parts)
    failed = _shallow(parts)
    next(parts), next(parts)
    if passed[1] > failed[1]:
        test, passed, failed = f"({test}) IS NOT TRUE", failed, passed
    rest = failed[0].removeprefix("CASE ") if failed[1] else f"ELSE {failed[0]} END"
    return f"CASE WHEN {test} THEN {passed[0]} {rest}", max(passed[1] + 1, failed[1])


class Orbital:
    """scikit-learn's default gradient boosting (100 trees of depth 3) as orbital converts it."""

    MOST_CATEGORIES = 200

    def __init__(self, X, y):
        import orbital
        from sklearn.compose import ColumnTransformer
        from sklearn.ensemble import GradientBoostingClassifier
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import Pipeline
        from sklearn.preprocessing import OneHotEncoder

        text = list(X.select_dtypes("category"))
        if any(len(X[name].cat.categories) > self.MOST_CATEGORIES for name in text):
            raise ValueError(f"a column has more than {self.MOST_CATEGORIES} categories to encode")
        X = X.astype({name: object if name in text else np.float64 for name in X})
        X = X.fillna(dict.fromkeys(text, "missing"))
        gaps = [name for name in X if X[name].isna().any()]
        parts = [("text", OneHotEncoder(handle_unknown="ignore"), text), ("gaps", SimpleImputer(), gaps)]
        encoder = ColumnTransformer([part for part in parts if part[2]], remainder="passthrough")
        steps = [("encode", encoder)] * bool(text or gaps) + [("boost", GradientBoostingClassifier(random_state=0))]
        types = {n: orbital.types.StringColumnType() if n in text else orbital.types.DoubleColumnType() for n in X}
        self.parsed = orbital.parse_pipeline(Pipeline(steps).fit(X[:20_000], y[:20_000]), types)

    def sql(self, table, engine):
        import orbital

        inner = orbital.export_sql(table, self.parsed, dialect=engine)
        mark = "`" if engine in ("mysql", "spark") else '"'
        return f"SELECT {mark}output_probability.1{mark} AS p FROM ({inner}) o"
