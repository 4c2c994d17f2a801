"""A chosen cut-off is the best of all that there are, and is kept with the model."""

import numpy as np
import pytest

import pilzwald
from pilzwald import PilzwaldError
from tests.tables import mixed_table

# Three scores: 10 rows with 9 of class 1, then 20 with 10, then 70 with 7.
STEPS = {"x": ["p"] * 10 + ["q"] * 20 + ["r"] * 70, "y": [1] * 9 + [0] * 11 + [1] * 17 + [0] * 63}


@pytest.fixture
def steps():
    return pilzwald.train({name: values * 30 for name, values in STEPS.items()}, "y")


@pytest.fixture(scope="module", params=[(2, "a"), (2, "b"), (4, "c")], ids=str)
def case(request):
    """A model, rows, a class, which rows have it, and every set of rows that some cut-off flags."""
    n_classes, label = request.param
    model, rows = (
        pilzwald.train(mixed_table(2000, n_classes=n_classes), "y", n_trees=12),
        mixed_table(400, 1, n_classes),
    )
    logs, own = np.log(model.predict_proba(rows)), model.classes.index(label)
    lead = (logs[:, own] - np.delete(logs, own, axis=1).max(axis=1)).round(9)
    return model, rows, label, np.array(rows["y"]) == label, [lead >= edge for edge in np.unique(lead)]


def test_a_share_flags_the_most_rows_within_it_and_needs_no_labels(case):
    model, rows, label, _, sets = case
    choice = model.choose_cutoff(rows.drop_columns("y"), share=0.29, positive=label)
    best = max((chosen for chosen in sets if chosen.sum() <= 116), key=np.sum)
    assert model.flag(rows).tolist() == best.tolist()
    assert (choice.flagged, choice.reach) == (best.sum(), None)


def test_a_precision_flags_the_most_rows_that_keep_it(case):
    model, rows, label, has_it, sets = case
    choice = model.choose_cutoff(rows, precision=0.55, positive=label)
    best = max((chosen for chosen in sets if has_it[chosen].mean() >= 0.55), key=np.sum)
    assert model.flag(rows).tolist() == best.tolist()
    assert choice.reach.precision == has_it[best].mean()


def test_costs_flag_the_cheapest_rows(case):
    model, rows, label, has_it, sets = case
    weights = np.random.default_rng(0).integers(1, 4, len(rows))
    choice = model.choose_cutoff(rows, false_alarm_cost=2, miss_cost=7, positive=label, sample_weight=weights)

    def cost(chosen):
        return 2 * weights[chosen & ~has_it].sum() + 7 * weights[~chosen & has_it].sum()

    assert cost(model.flag(rows)) == choice.costs["cutoff"] == min(map(cost, sets))


@pytest.mark.parametrize(
    ("goal", "counts"),
    [
        ({"share": 0.29}, (10, 10, 20)),
        ({"share": 0.3}, (30, 20, 70)),
        ({"share": 1}, (100, 70, 0)),
        ({"precision": 0.9}, (10, 10, 20)),
        ({"false_alarm_cost": 100, "miss_cost": 1}, (0, 0, 10)),
    ],
)
def test_ties_at_the_edge_are_counted(steps, goal, counts):
    choice = steps.choose_cutoff(STEPS, **goal)
    assert (choice.flagged, choice.tied_at_edge, choice.tied_below_edge) == counts
    assert steps.flag(STEPS).sum() == counts[0]


def test_a_share_counts_the_rows_without_a_label_too(steps):
    choice = steps.choose_cutoff(STEPS, STEPS["y"][:40] + [None] * 60, share=0.3)
    assert (choice.flagged, choice.rows_without_label, choice.reach.rows, choice.reach.hits) == (30, 60, 40, 19)


@pytest.mark.filterwarnings("ignore:Too few rows")
def test_the_cutoff_is_saved_used_and_cleared(steps, tmp_path):
    steps.choose_cutoff(STEPS, share=0.3)
    steps.save(tmp_path / "m.json")
    loaded = pilzwald.load(tmp_path / "m.json")
    scores = loaded.predict_table(STEPS)
    assert (scores.column_names[-1], scores["flagged"].to_pylist()) == ("flagged", [1] * 30 + [0] * 70)
    assert str(loaded.evaluate(STEPS)).startswith("Flag 30 of 100 rows and reach 19 of the 26 with y = 1, against 8")
    loaded.clear_cutoff()
    assert "flagged" not in loaded.predict_table(STEPS).column_names
    with pytest.raises(PilzwaldError, match="no cut-off"):
        loaded.flag(STEPS)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({}, "in one way"),
        ({"share": 0.1, "precision": 0.5}, "in one way"),
        ({"share": 10}, "0.1 for 10%"),
        ({"share": float("nan")}, "above 0"),
        ({"miss_cost": 5}, "both"),
        ({"miss_cost": 5, "false_alarm_cost": -1}, "above 0"),
        ({"share": 0.05}, "at least 10%"),
        ({"precision": 0.95}, "The best is 90%"),
        ({"precision": 0.5, "target": [0] * 100}, "No row .* has y = 1"),
    ],
)
def test_a_goal_that_cannot_be_met_is_refused_and_the_cutoff_stays(steps, goal, message):
    before = steps.choose_cutoff(STEPS, share=0.3).cutoff
    with pytest.raises(PilzwaldError, match=message):
        steps.choose_cutoff(STEPS, **goal)
    assert steps.cutoff == before


def test_one_of_many_classes_must_be_named():
    rows = mixed_table(n_classes=3)
    with pytest.raises(PilzwaldError, match="Name the one to flag"):
        pilzwald.train(rows, "y", n_trees=3).choose_cutoff(rows, share=0.2)
