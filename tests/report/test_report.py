"""The report and the notebook summary, in headless Chromium."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import pilzwald
from tests.numbers.tables import LOSSES, policies
from tests.tables import mixed_table, train_quickly

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")

PAINTED = "all => all.map(svg => [...svg.querySelectorAll('.dot, polygon')].some(mark => mark.getBBox().width > 0))"
MARKUP = ["<script>alert(1)</script>", "</script><img src=x onerror=alert(2)>", "<!--<script>", "{{ 7 * 7 }} &amp;"]


def report(model, rows, folder, **arguments):
    model.evaluate(rows, report=folder / "report.html", **arguments)
    assert (folder / "report.html").stat().st_size < 1_000_000
    return folder / "report.html"


def numbers(page):
    return [int(page.inner_text(f"#{name}").replace(",", "")) for name in ("flagged", "hits", "random")]


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", [1200, 375])
@pytest.mark.parametrize("method", ["boosted", "classic"])
def test_every_part_is_drawn_offline_and_fits_the_screen(show, tmp_path, method, width):
    model = train_quickly(mixed_table(), method=method, n_trees=8)
    page, faults = show(report(model, mixed_table(seed=1), tmp_path), width)
    parts = page.eval_on_selector_all("section", "all => all.map(one => one.id)")
    painted = page.eval_on_selector_all("svg", PAINTED)
    assert parts == ["budget", "quality", "rules", "effects", "combinations", "tree", "examples", "sql"]
    assert painted == [True] * (3 + len(model.features))
    assert fits(page)
    assert faults == []


@pytest.mark.parametrize(("loss", "factor", "sign"), [("squared", 1e-9, "+"), ("poisson", 1, "×")])
def test_a_number_is_shown_in_its_units_or_as_factors(show, tmp_path, loss, factor, sign):
    first, second = (policies(loss, 2000, seed)[0] for seed in (0, 1))
    model = pilzwald.train(first.drop_columns("y"), first["y"].to_numpy() * factor, loss=loss, **LOSSES[loss])
    page, faults = show(report(model, second, tmp_path, target=second["y"].to_numpy() * factor), 375)
    parts = page.eval_on_selector_all("section", "all => all.map(one => one.id)")
    assert parts == ["quality", "rules", "effects", "combinations", "tree", "examples", "sql"]
    assert (page.locator("#lorenz circle").count(), page.locator("#deciles .dot").count()) == (101, 10)
    assert page.locator(".effect").first.evaluate("svg => svg.querySelector('polygon').getBBox().height") > 20
    shown = page.locator("#rules .up").first.inner_text()
    first_up = next(score for score in model.rules()["score"].to_pylist() if score > (sign == "×"))
    assert (shown[0], float(shown[1:])) == (sign, pytest.approx(first_up, rel=0.01))
    assert shown in model._repr_html_()
    assert (fits(page), faults) == (True, [])


def test_the_slider_starts_at_the_cutoff_and_shows_what_a_cutoff_would_flag(show, tmp_path):
    model, rows = pilzwald.train(mixed_table(), "y", n_trees=8), mixed_table(seed=1)

    def counted(share):
        model.choose_cutoff(rows, share=share)
        flagged = model.flag(rows)
        return [flagged.sum(), (np.array(rows["y"])[flagged] == "b").sum(), round(flagged.sum() / 2)]

    at_start = counted(0.4)
    page, faults = show(report(model, rows, tmp_path))
    assert numbers(page) == at_start
    assert page.inner_text("h1").startswith(f"Flag {at_start[0]} of 600 rows and reach {at_start[1]} of the 300")
    page.press("#slider", "End")
    assert numbers(page) == [600, 300, 300]
    for _ in range(25):
        page.press("#slider", "ArrowLeft")
    assert (page.inner_text("#share"), numbers(page)) == ("75%", counted(0.75))
    flagged, hits, _ = numbers(page)
    marker, axes = (page.locator(f"#gains {mark}").last for mark in (".dot", ".diagonal"))
    for axis, share in (("x", flagged / 600), ("y", hits / 300)):
        start, end = (float(axes.get_attribute(f"{axis}{number}")) for number in (1, 2))
        assert float(marker.get_attribute(f"c{axis}")) == pytest.approx(start + share * (end - start))
    assert faults == []


def test_a_heat_map_counts_the_rows_and_the_sql_runs(show, tmp_path):
    rows = {"a": ["p", "p", "q", "q"] * 100, "b": ["r", "s"] * 200, "y": [1, 0, 0, 0] * 90 + [0, 1, 0, 0] * 10}
    model = pilzwald.train(rows, "y")
    page, _ = show(report(model, rows, tmp_path))
    cells = page.locator(".heat td[style]").all_text_contents()
    assert sorted(cells) == ["0%100 rows", "0%100 rows", "10%100 rows", "90%100 rows"]
    with duckdb.connect() as database:
        database.register("input_rows", pa.table(rows))
        scores = database.execute(page.text_content("#sql pre")).fetchnumpy()
    assert scores["p_1"] == pytest.approx(model.predict_proba(rows)[:, 1])


def test_markup_in_names_categories_and_classes_stays_text(show, tmp_path):
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 4, (2, 800))
    values = np.array(MARKUP)
    rows = {MARKUP[0]: values[first], MARKUP[1]: values[second], MARKUP[2]: values[(first + (second > 1)) % 4]}
    model = pilzwald.train(rows, MARKUP[2], n_trees=4)
    page, faults = show(report(model, rows, tmp_path, positive=MARKUP[1], keep=MARKUP[0]))
    for part in ("budget", "quality", "rules", "effects", "combinations", "tree", "examples", "sql"):
        assert "<script>" in page.text_content(f"#{part}")
    assert MARKUP[3] in page.text_content("#sql")
    assert (page.locator("img").count(), page.locator("script").count(), faults) == (0, 2, [])

    notebook = f"<meta charset=utf-8><body data-ready>{model._repr_html_()}"
    (tmp_path / "notebook.html").write_text(notebook, "utf-8")
    page, faults = show(tmp_path / "notebook.html")
    assert MARKUP[0] in page.inner_text("pre")
    assert page.locator("tr").count() == 1 + 5
    assert (page.locator("img, script").count(), faults) == (0, [])


def test_a_large_model_of_26_classes_stays_small_and_each_class_can_be_chosen(show, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 6))
    y = np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))[(x @ rng.normal(size=(6, 26))).argmax(axis=1)]
    rows = pa.table({f"x{i}": x[:, i] for i in range(6)} | {"y": y})
    model = train_quickly(rows, n_trees=6, max_nodes=20)
    page, faults = show(report(model, rows, tmp_path), 375)
    assert len(model.to_sql("t")) > 150_000
    assert "the start only" in page.inner_text("#sql summary")
    assert f"right class for {(model.predict(rows) == y).sum():,} of 3,000 rows" in page.inner_text("h1")
    page.select_option("#class", "y = Q")
    page.press("#slider", "End")
    assert numbers(page)[:2] == [3000, (y == "Q").sum()]
    assert fits(page)
    assert faults == []


def test_a_model_without_rules_has_a_report_that_starts_with_its_warnings(show, tmp_path):
    model = pilzwald.train({"x": [1] * 40, "y": [0, 1] * 20}, "y")
    page, faults = show(report(model, {"x": [1] * 3, "y": [0] * 3}, tmp_path))
    assert "Too few rows to trust the figures: 0 with y = 1" in page.inner_text("header")
    assert "NaN" not in page.inner_text("body")
    assert faults == []


def test_example_rows_are_read_as_their_whole_column_is(show, tmp_path):
    # Only the last row, which has no label, shows that the day comes first.
    days = [f"{day:02}/{month:02}/2026,{int(month > 6)}" for day in range(1, 13) for month in range(1, 13)]
    (tmp_path / "d.csv").write_text("\n".join(["day,y", *days * 2, "25/01/2026,"]))
    page, _ = show(report(pilzwald.train(tmp_path / "d.csv", "y"), tmp_path / "d.csv", tmp_path))
    assert "in fact 1\n\nWhy 1:" in page.inner_text("#examples .box >> nth=0")
