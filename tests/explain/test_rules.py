"""Rules are read here as a person would read them: from the printed words alone."""

import math
import re
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

import pilzwald
from pilzwald.explain.rules import count_rules, rules_text
from tests.tables import mixed_table

LINE = re.compile(r"([-+][\d.]+) +([\d,]+) rows, +(\d+)% (\w) +(.*)")


def meets(row, words):
    if words == "every row starts here":
        return True
    if "[" in words:
        steps = re.split(r" and (?![^\[]*\])", words)
        return all(any(meets(row, way) for way in step.strip("[]").split("; or ")) for step in steps)
    return all(passes(row, condition) for condition in words.split(" and "))


def passes(row, words):
    if words in ("always", "never"):
        return words == "always"
    value = row[re.search(r"size|count|colour|flag|day", words)[0]]
    if value is None:
        return words.endswith(("missing)", "is missing"))
    if words.endswith((" is missing", " is not missing")):
        return words.endswith("not missing")
    words = words.removeprefix("(").removesuffix(" or missing)").removesuffix(", or is missing)")
    if listed := re.fullmatch(r"\w+ is (not |none of |one of |)\{?(.*?)\}?", words):
        value = {True: "yes", False: "no"}.get(value, value)
        return (value in listed[2].split(", ")) != (listed[1] in ("not ", "none of "))
    read = date.fromisoformat if isinstance(value, date) else float
    low, high = re.search(r"^(\S+) < |> (\S+)$", words), re.search(r"<= (\S+)$", words)
    return (not low or value > read(low[1] or low[2])) and (not high or value <= read(high[1]))


MODELS = [{"n_trees": 6}, {"max_rules": 10}, {"method": "classic", "n_trees": 2, "max_nodes": 4}]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("options", MODELS)
def test_adding_up_the_printed_rules_gives_the_score(options, n_classes):
    model = pilzwald.train(mixed_table(n_classes=n_classes), "y", **options)
    lines = [LINE.fullmatch(line).groups() for line in rules_text(model.forest).splitlines()]
    fresh = mixed_table(40, seed=5, gaps=0.2)
    for row, chances in zip(fresh.to_pylist(), model.predict_proba(fresh), strict=True):
        scores = dict.fromkeys(model.classes, Decimal(0))
        for score, _, _, label, words in lines:
            scores[label] += Decimal(score) * meets(row, words)
        odds = np.array([math.exp(score) for score in scores.values()])
        assert odds / odds.sum() == pytest.approx(chances, abs=1e-12)


@pytest.mark.parametrize("options", MODELS)
def test_each_rule_tells_its_rows_and_their_rate(options, tmp_path):
    table = mixed_table(300)
    pilzwald.train(table, "y", **options).save(tmp_path / "model.json")
    model, rows = pilzwald.load(tmp_path / "model.json"), table.to_pylist()
    assert count_rules(model.forest) == len(model.rules()) > 3
    for rule in model.rules(25).to_pylist():
        covered = [row["y"] == rule["class"] for row in rows if meets(row, rule["rule"])]
        assert (rule["rows"], rule["target_rate"]) == (len(covered), pytest.approx(np.mean(covered)))


def test_the_most_important_rule_comes_first():
    rng = np.random.default_rng(0)
    weak, strong = rng.random((2, 9000)) < 0.4
    y = rng.logistic(size=9000) < 0.6 * weak - 2 * strong
    rules = pilzwald.train({"weak": weak, "strong": strong}, y, max_rules=2).rules()
    assert [words.split()[0] for words in rules["rule"].to_pylist()] == ["strong", "weak"]


def test_trees_that_repeat_a_rule_give_it_once():
    rng = np.random.default_rng(0)
    plan = rng.choice(["a", "b"], 4000)
    model = pilzwald.train({"plan": plan}, rng.random(4000) < np.where(plan == "a", 0.2, 0.7), n_trees=10)
    assert len(model.rules()) == 2
