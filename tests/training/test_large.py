"""Files and frames that do not fit the budget."""

import copy
import tempfile
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import pilzwald
from benchmarks.generated import mixed
from pilzwald.training import counting
from pilzwald.training.passes import Passes, fair_share
from pilzwald.training.samples import Sampler
from tests.tables import file_bytes, mixed_table, recounted

SMALL = {"memory": "1MB"}


@pytest.fixture
def samples(monkeypatch):
    """Every sample that the engine draws."""
    drawn, draw = [], Passes.draw
    monkeypatch.setattr(Passes, "draw", lambda *given: drawn.append(draw(*given)) or drawn[-1])
    return drawn


def generated(n_rows, seed, shift=0.0):
    frame, labels = mixed(n_rows, seed, shift)
    return pa.Table.from_pandas(frame.iloc[:, :8].assign(y=labels))


def loss(model, rows):
    return model.evaluate(rows).log_loss.model


def test_every_form_and_any_number_of_threads_give_one_model_and_leave_no_file(tmp_path, monkeypatch):
    rows, scratch = mixed_table(25_000), tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    pyarrow.csv.write_csv(rows, tmp_path / "rows.csv")
    pyarrow.parquet.write_to_dataset(rows, tmp_path / "parts", max_rows_per_file=9000, row_group_size=3000)
    models = [
        pilzwald.train(source, "y", n_trees=20, n_jobs=n_jobs, **SMALL)
        for source, n_jobs in (
            (tmp_path / "parts", 1),
            (tmp_path / "parts/*.parquet", 3),
            (tmp_path / "rows.csv", 2),
            (rows, 2),
        )
    ]
    assert len(set(map(file_bytes, models))) == 1
    assert (models[0].forest.summary.passes, models[0].forest.settings["memory"]) == (5, 10**6)
    assert list(scratch.iterdir()) == []


def test_a_rare_class_keeps_all_its_rows_and_that_beats_a_plain_sample(samples):
    rows, test = generated(400_000, 0, -7), generated(400_000, 1, -7)
    model = pilzwald.train(rows, "y", **SMALL)
    rare = np.count_nonzero(rows["y"])
    assert len(samples) > 1
    assert [np.count_nonzero(sample.weights[sample.labels == 1] == 1) for sample in samples] == [rare] * len(samples)
    assert loss(model, test) < 0.95 * loss(pilzwald.train(rows[:17_000], "y", **SMALL), test)
    assert model.predict_proba(test)[:, 1].mean() == pytest.approx(rare / len(rows), rel=0.15)


def test_the_second_sample_favours_mistakes_and_still_stands_for_the_table(samples):
    rows = mixed_table(60_000, gaps=0)
    model = pilzwald.train(rows, "y", **SMALL)

    def gradients(sample):
        values = {name: sample.table.column(name).values for name in model.features}
        return 1 - model.predict_proba(values)[sample.rows, sample.labels]

    first, second = samples[:2]
    assert gradients(second).mean() > 1.5 * gradients(first).mean()
    assert second.weights.sum() == pytest.approx(len(rows), rel=0.05)
    assert len(second.rows) == pytest.approx(len(first.rows), rel=0.1)


def test_the_count_of_all_rows_improves_the_points_that_a_sample_gave(monkeypatch):
    rows, test = generated(300_000, 0), generated(200_000, 1)
    model = pilzwald.train(rows, "y", **SMALL)
    monkeypatch.setattr(Sampler, "count", lambda *_: [])
    assert loss(model, test) < loss(pilzwald.train(rows, "y", **SMALL), test) - 0.001


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_kernel_counts_what_the_sql_counts(monkeypatch, n_classes):
    both, count_rows = [], counting.count_rows

    def count_twice(passes, *given):
        in_sql = copy.copy(passes)
        in_sql.rows = replace(passes.rows, dialect=replace(passes.rows.dialect))
        both.extend([count_rows(in_sql, *given), count_rows(passes, *given)])
        return both[-1]

    monkeypatch.setattr("pilzwald.training.samples.count_rows", count_twice)
    pilzwald.train(
        mixed_table(25_000, n_classes=n_classes), "y", sample_weight=np.arange(25_000) % 3, n_trees=20, **SMALL
    )
    in_sql, local = (np.hstack([[*own.statistics, own.gradients] for own in counted]) for counted in both)
    assert local[0].sum() > 25_000
    np.testing.assert_allclose(in_sql, local, atol=2e-3)


def test_deep_classic_nodes_get_rows_of_their_own_at_one_pass_a_level(samples):
    rows, test = generated(300_000, 0), generated(50_000, 1)
    settings = {"method": "classic", "n_trees": 2, "max_nodes": 40, "max_depth": 7}
    model = pilzwald.train(rows, "y", memory="3MB", **settings)
    assert [len(tree.nodes) for tree in model.forest.terms] == [40, 40]
    assert 1 < len(samples) <= 7
    assert loss(model, test) < 1.015 * loss(pilzwald.train(rows, "y", **settings), test)


@pytest.mark.parametrize("seed", range(3))
def test_classic_probabilities_of_a_very_rare_class_add_up_to_its_rows(seed):
    rows = generated(150_000, 0, -8.8)
    model = pilzwald.train(rows, "y", method="classic", n_trees=3, memory="2MB", random_state=seed)
    assert model.predict_proba(rows)[:, 1].sum() == pytest.approx(np.count_nonzero(rows["y"]), rel=0.2)


def test_kinds_and_weights_that_need_reading_work_as_they_do_in_memory(tmp_path):
    rows = mixed_table(25_000).rename_columns({"size": "pilzwald_class"})
    pyarrow.parquet.write_table(rows.append_column("w", pa.array(np.arange(25_000) % 9 > 0)), tmp_path / "r.parquet")
    for asked in ({"kinds": {"day": "text"}}, {"kinds": {"flag": "number"}}, {"sample_weight": "w"}):
        large, whole = (pilzwald.train(tmp_path / "r.parquet", "y", n_trees=20, **asked | own) for own in (SMALL, {}))
        assert large.forest.summary.passes
        assert [own.kind for own in large.forest.features] == [own.kind for own in whole.forest.features]


def test_classic_trees_end_where_every_branch_is_pure_or_empty():
    x = np.random.default_rng(0).integers(2, size=(60_000, 2))
    model = pilzwald.train(x, x[:, 0] ^ x[:, 1], method="classic", n_trees=2, **SMALL)
    assert model.forest.summary.passes
    assert model.predict(np.array([[0, 0], [0, 1], [1, 0], [1, 1]])).tolist() == [0, 1, 1, 0]


def test_counts_add_up_where_only_a_rare_class_has_most_categories():
    rng = np.random.default_rng(0)
    shop, y = np.char.add("s", rng.integers(3, size=40_000).astype(str)).astype(object), np.arange(40_000) < 500
    shop[y] = [f"rare{number}" for number in range(500)]
    for seed in range(4):
        model = pilzwald.train({"shop": shop, "y": y}, "y", n_trees=2, random_state=seed, **SMALL)
        (feature,) = model.forest.features
        assert (feature.counts[0], sum(feature.counts)) == (0, 40_000)


def test_a_column_that_a_text_file_gains_late_is_still_read_as_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr("pilzwald.data.table.PART_ROWS", 5000)
    x = np.random.default_rng(0).normal(size=30_000)
    pyarrow.csv.write_csv(pa.table({"x": pa.array(x, mask=np.arange(30_000) < 12_000), "y": x > 0}), tmp_path / "r.csv")
    assert pilzwald.train(tmp_path / "r.csv", "y", n_trees=4, **SMALL).features == {"x": "number"}


def test_labels_and_weights_beside_a_frame_replace_no_column_and_keep_their_names():
    x, noise = np.random.default_rng(0).normal(size=(2, 30_000))
    model = pilzwald.train({"weight": x, "Target": noise}, x > noise, sample_weight=noise**2, n_trees=8, **SMALL)
    assert model.predict({"weight": [2.0, 0], "Target": [1.0, 1]}).tolist() == [True, False]
    with pytest.raises(pilzwald.PilzwaldError, match=r'"w" of .* a weight of 0 or more'):
        pilzwald.train({"x": x, "w": noise, "y": x > 0}, "y", sample_weight="w", **SMALL)


def test_few_rules_are_counted_on_all_rows():
    rows = mixed_table(25_000)
    model = pilzwald.train(rows, "y", max_rules=4, **SMALL)
    assert (len(model.rules()), model.forest.summary.passes > 0) == (4, True)
    counted = [term.statistics for term in model.forest.terms]
    np.testing.assert_array_equal(np.hstack(counted), np.hstack(list(recounted(model, rows))))


@pytest.mark.parametrize("unit", [1, 1e-7])
def test_weights_and_labels_beside_an_array(unit):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40_000, 2)), rng.random(40_000) < 0.5
    model = pilzwald.train(x, y, sample_weight=np.where(y & (x[:, 0] > 0), 3, 1) * unit, **SMALL)
    assert (model.classes, model.forest.summary.passes > 0) == ([False, True], True)
    np.testing.assert_allclose(model.predict_proba(np.array([[-1.0, 0], [1, 0]]))[:, 1], [0.5, 0.75], atol=0.04)


def test_columns_are_left_out_for_what_all_rows_show():
    n_rows, rng = 40_000, np.random.default_rng(0)
    x = rng.normal(size=n_rows)
    rows = pa.table(
        {
            "x": x,
            "same": np.ones(n_rows),
            "none": pa.nulls(n_rows, pa.float64()),
            "id": np.char.add("c", np.arange(n_rows).astype(str)),
            "list": [[1]] * n_rows,
            "y": pa.array(x + rng.logistic(size=n_rows) > 0, mask=np.arange(n_rows) < 70),
        }
    )
    with pytest.warns(pilzwald.PilzwaldWarning, match='Left out "id"'):
        summary = pilzwald.train(rows, "y", **SMALL).forest.summary
    assert [reason.split()[1] for reason in summary.left_out.values()] == ["same", "values", "id", "type,"]
    assert (summary.rows_without_label, sum(summary.class_rows)) == (70, n_rows - 70)


def test_categories_that_the_sample_missed_raise_no_alarm_later():
    def shops(seed):
        rng = np.random.default_rng(seed)
        shop = (rng.random(60_000) ** 3 * 20_000).astype(int)
        return pa.table({"shop": np.char.add("s", shop.astype(str)), "y": rng.random(60_000) < 0.2 + 0.6 * (shop % 2)})

    model = pilzwald.train(shops(0), "y", **SMALL)
    assert "shop" in model.features
    assert model.drift(shops(1)).calm


@pytest.mark.parametrize(
    ("sizes", "total", "share"), [([10, 500, 900], 310, 150), ([50, 50], 40, 20), ([5, 6], 99, 99)]
)
def test_small_groups_get_all_their_rows_and_the_rest_share_alike(sizes, total, share):
    assert fair_share(np.array(sizes), total) == share
