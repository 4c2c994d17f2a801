"""Models that are made up rather than trained, so that they hold what training seldom gives, and rows for them."""

import datetime
import math

import numpy as np
import pyarrow as pa

from pilzwald import Model
from pilzwald.model.features import Feature, Kind
from pilzwald.model.file import from_json, to_json
from pilzwald.model.forest import Forest, Summary
from pilzwald.model.terms import Bins, Node, Statistics, TableTerm, Tree, numbered
from pilzwald.objectives import LogLoss

ODD_TEXT = ("O'Neil", 'a"b', "c\\", "${x}", "%s", "{{ x }}", "{% endraw %}", "{#", "*/", "--", "two\nlines", "\r\n")
ODD_TEXT += ("\U0001f344", "", "a", "A", "á", "a ", "?", ":name", "\\n", "NULL", "0", "\\'")
TIME_TYPES = {Kind.DATE: pa.date32(), Kind.TIMESTAMP: pa.timestamp("us"), Kind.ZONED: pa.timestamp("us", "UTC")}


def feature(name, kind, values=()):
    kind = Kind(kind)
    values = ("no", "yes") if kind is Kind.FLAG else tuple(values)
    own = {"categories": values} if kind.categorical else {"cuts": tuple(map(float, values))}
    return Feature(name, kind, counts=(1,) * (2 + len(values)), **own)


def tree_of(nodes, points, output=0):
    """One node becomes a table."""
    points = np.array(points, np.int32)
    if len(nodes) == 1:
        points = points[~nodes[0].children][nodes[0].branch_of_cell]
    statistics = Statistics(np.full(len(points), 2.0), np.ones(len(points)))
    if len(nodes) == 1:
        return TableTerm(output, nodes[0].bins, points, statistics)
    return Tree(output, tuple(nodes), points, statistics)


def for_all_outputs(table, n_outputs, rng):
    points, (weights, sums) = rng.integers(-90, 90, (n_outputs, len(table.points)), np.int32), table.statistics
    return TableTerm(None, table.bins, points, Statistics(weights, np.tile(sums / n_outputs, (n_outputs, 1))))


def node_of(axes, cells, children):
    return Node(tuple(axes), np.array(cells, np.int32), np.array(children, np.int32), numbered(len(children)))


def model_of(features, trees, classes=("no", "yes"), intercepts=None, scale=0.01):
    """Through the file format, so that it is a model which could have been loaded."""
    objective, names = LogLoss(tuple(classes), 1 if len(classes) == 2 else None), tuple(one.name for one in features)
    intercepts, summary = intercepts or (0,) * objective.n_outputs, Summary((1,) * len(classes))
    forest = Forest("label", objective, names, tuple(features), tuple(trees), intercepts, scale, {}, summary)
    return Model(from_json(to_json(forest), "the generated model"))


def telling_model(*features, classes=("no", "yes")):
    """Gives each code of each feature its own points, so that no misreading goes unseen."""
    trees = []
    for number, one in enumerate(features):
        n = one.n_codes
        of_code = range(n) if one.kind.categorical else [n - 1, *range(n - 1)]
        node = node_of([Bins(number, n, bytes(of_code))], range(n), [~spore for spore in range(n)])
        trees.append(
            tree_of([node], [(spore - n // 2) * (7 + 4 * number) for spore in range(n)], int(len(classes) > 2))
        )
    return model_of(features, trees, classes)


def random_features(rng):
    def cuts(scale):
        return np.unique(rng.normal(size=6) * scale)

    return [
        feature("x1", "number", cuts(1)),  # Names that the query's own aliases have too.
        feature("x0", "number", cuts(10.0 ** rng.integers(-30, 30))),
        feature("count", "number", [-3, 0, 1, 7, 2**31, 2**53]),
        feature("c3", "text", ODD_TEXT),
        feature("colour", "text", ["red", "green", "blue", "Red", "it's", 'a "b"', "c\\", "grün", ""]),
        feature("town", "text", [f"town {number}" for number in range(300)]),
        feature("zip", "code", [-1.5, 0.0, 3.0, 10115.0, 1e15]),
        feature("flag", "flag"),
        feature("day", "date", np.unique(np.floor(cuts(9000))) * 86400),
        feature("time", "timestamp", np.unique(np.floor(cuts(1e9)))),
        feature("instant", "zoned", np.unique(np.floor(1e9 + cuts(1e8)))),
    ]


def random_bins(rng, number, one):
    size = int(rng.choice([2, 2, 2, 3, 4]))
    if one.kind.categorical:
        return Bins(number, size, rng.integers(size, size=one.n_codes, dtype=np.uint8).tobytes())
    chosen = np.sort(rng.choice(len(one.cuts), min(len(one.cuts), size - int(rng.integers(1, 3))), replace=False))
    missing = int(rng.integers(len(chosen) + 2)) if len(chosen) else 1
    of_code = [missing, *np.searchsorted(chosen, np.arange(len(one.cuts) + 1)).tolist()]
    return Bins(number, max(of_code) + 1, bytes(of_code))


def random_tree(rng, pools, target, depth, most_axes):
    """One path is `depth` nodes long. `pools` holds some bins for each feature, so that nodes share them."""
    nodes, spores = [], 0
    for level in range(depth):
        chosen = rng.choice(len(pools), rng.integers(1, min(most_axes, len(pools)) + 1), replace=False)
        axes = [pools[number][rng.integers(len(pools[number]))] for number in chosen]
        n_cells = math.prod(bins.size for bins in axes)
        n_branches = min(n_cells, int(rng.integers(2, 9 if depth == 1 else 4)))
        cells = rng.permutation(np.arange(n_cells) % n_branches)
        goes_on = level + 1 < depth
        if goes_on:  # Most rows must go on, or none would reach the bottom.
            cells = np.zeros(n_cells, int)
            cells[rng.choice(n_cells, n_branches - 1, replace=False)] = range(1, n_branches)
        children = [level + 1] * goes_on + [~(spores + spore) for spore in range(n_branches - goes_on)]
        spores += n_branches - goes_on
        nodes.append(node_of(axes, cells, children))
    return tree_of(nodes, rng.integers(-60, 140, max(spores, 1)) - 40, target)


def random_model(seed, n_classes=2, n_trees=20, depths=(1,), most_axes=5, features=None):
    rng = np.random.default_rng(seed)
    features = features or random_features(rng)
    pools = [[random_bins(rng, number, one) for _ in range(5)] for number, one in enumerate(features)]
    scored = range(n_classes if n_classes > 2 else 1)
    trees = [
        random_tree(rng, pools, scored[number % len(scored)], int(rng.choice(depths)), most_axes)
        for number in range(n_trees)
    ]
    trees += [
        for_all_outputs(term, len(scored), rng) for term in trees[:3] if isinstance(term, TableTerm) and n_classes > 2
    ]
    intercepts = tuple(rng.integers(-50, 50, len(scored)).tolist())
    return model_of(features, trees, [f"class {k:03}" for k in range(n_classes)], intercepts, 0.05 / math.sqrt(n_trees))


def random_rows(model, seed, n_rows=400):
    """On and beside the cuts, with missing and unseen values."""
    rng = np.random.default_rng(seed)
    columns = {"id": pa.array(range(n_rows))}
    for one in model.forest.features:
        columns[one.name] = _interesting(one).take(rng.integers(len(_interesting(one)), size=n_rows))
    return pa.table(columns)


def _interesting(one):
    if one.kind is Kind.FLAG:
        return pa.array([True, False, None])
    if one.kind is Kind.TEXT:
        return pa.array([*one.categories, *["unseen", None] * (1 + len(one.categories) // 20)])
    if one.kind is Kind.CODE:
        return pa.array([*one.categories, -0.0, 4.0, math.nan, None])
    if one.kind is Kind.NUMBER:
        near = [
            math.nextafter(cut, side) if cut else math.copysign(1e-9, side)
            for cut in one.cuts
            for side in (-1e99, 1e99)
        ]
        return pa.array([*one.cuts, *near, math.nan, math.inf, -math.inf, None])
    steps = (0, 86400) if one.kind is Kind.DATE else (-0.000001, 0, 0.999999, 1)
    start = datetime.datetime(1970, 1, 1)
    times = [start + datetime.timedelta(seconds=cut) + datetime.timedelta(seconds=s) for cut in one.cuts for s in steps]
    return pa.array([*times, None], pa.timestamp("us")).cast(TIME_TYPES[one.kind])
