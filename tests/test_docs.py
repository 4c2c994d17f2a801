"""The manual's examples run and show what they say, its links lead somewhere, and its references miss nothing.

Examples that need a server are in `engines/test_docs.py`.
"""

import ast
import dataclasses
import inspect
import re
import runpy
import shutil

import duckdb
import pytest
from markdown_it import MarkdownIt

import pilzwald
from pilzwald.api.arguments import Reading
from pilzwald.settings import METHOD_DEFAULTS, Settings
from pilzwald.verify.verdict import Difference, Score
from tests.numbers.tables import policies
from tests.pages import PAGES, ROOT, blocks, run_shell, text_of

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")
REFERENCE = "docs/python.md"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Those that the pages speak of."""
    folder = tmp_path_factory.mktemp("pages")
    (folder / "examples").symlink_to(ROOT / "examples")
    run_shell("python examples/make_churn.py .; mkdir exports", folder)
    (folder / "small.toml").write_text(blocks("docs/settings.md", "toml")[0])
    pilzwald.train(folder / "churn.csv", "churned", max_rules=16).save(folder / "churn.json")
    with duckdb.connect(folder / "shop.duckdb") as shop:
        shop.read_csv(folder / "test.csv").create("customers")
        shop.table("customers").to_parquet(str(folder / "exports/all.parquet"))
    return folder


@pytest.fixture
def follow(files, tmp_path, monkeypatch):
    """Runs a page's commands and then its Python. Gives what the first printed, and the names that the second set."""
    shutil.copytree(files, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(page):
        printed, names = run_shell("".join(blocks(page, "sh")), tmp_path), {}
        exec("".join(block for block in blocks(page, "python") if "predict_spark" not in block), names)
        return printed, names

    return run


def test_the_readme_shows_just_what_its_commands_print(follow, tmp_path):
    session = "".join(blocks("README.md", "console") + blocks("README.md", "sql"))
    commands = "".join(re.findall(r"^\$ (.*\n)", session, re.MULTILINE))
    assert run_shell(commands, tmp_path) == re.sub(r"(?m)^\$ .*\n", "", session)


def test_the_python_of_the_readme_scores_every_customer(follow):
    names = {}
    exec(blocks("README.md", "python")[0], names)
    assert names["probabilities"].shape == (3000, 2)


def test_the_demo_prints_rules_and_its_sql_agrees_with_python(capsys):
    assert runpy.run_path(str(ROOT / "examples/score_churn.py"))["gap"] < 1e-9
    assert len(re.findall(r"^[-+]\d\.\d\d  \S", capsys.readouterr().out, re.MULTILINE)) == 12


def test_a_flag_overrules_the_file_of_settings(follow):
    follow("docs/settings.md")
    assert pilzwald.load("small.json").forest.settings.items() >= {"max_rules": 8, "monotone": {"tenure": -1}}.items()


def test_the_example_of_validation_is_judged_on_its_validation_rows(follow):
    printed = follow("docs/holdout.md")[0]
    assert "Validation (2,000 rows)" in printed
    assert blocks("docs/holdout.md", "text")[0].partition("AUC")[0].splitlines()[0] in printed


def test_the_examples_of_numbers_give_factors_and_a_quantile(follow):
    printed, names = follow("docs/numbers.md")
    assert printed.count("×") == 4
    charges = duckdb.read_csv("test.csv").fetchnumpy()["monthly_charges"]
    assert (charges <= names["highest"]).mean() == pytest.approx(0.9, abs=0.03)


def test_the_example_of_the_classic_method_reaches_a_spore(follow):
    spore = follow("docs/method.md")[1]["spore"]
    assert len(spore.cond) == len(spore.get_cuts()) == len(spore.depth.split("."))


def test_the_examples_of_predicting_score_every_customer(follow):
    names = follow("docs/predicting.md")[1]
    assert (names["written"], names["at_risk"]) == (2000, (names["model"].predict("test.csv") == "Yes").sum())


def test_the_examples_of_explaining_give_reasons_in_words(follow):
    assert "contract is Month-to-month" in follow("docs/explaining.md")[1]["reasons"]["reason_1"].to_pylist()


def test_the_examples_of_evaluating_give_the_same_figures_in_the_shell_and_in_python(follow):
    printed, names = follow("docs/evaluating.md")
    assert str(names["found"]) in printed


def test_the_examples_of_drift_tell_changed_rows_from_calm_ones(follow):
    printed, _ = follow("docs/drift.md")
    assert "Drift in the score" in printed
    assert '{\n  "calm": true' in printed


def test_the_examples_of_the_reference_score_a_file_and_a_table_alike(follow):
    names = follow(REFERENCE)[1]
    assert names["scores"].sort_by("customer_id")["p_Yes"].to_pylist() == pytest.approx(names["probabilities"][:, 1])


def test_the_documented_file_loads_and_scores_as_worked(tmp_path):
    (tmp_path / "m.json").write_text(blocks("docs/model-file.md", "json")[0])
    model, rows = pilzwald.load(tmp_path / "m.json"), {"plan": ["basic", "plus", "plus"], "age": [60, 60, 40]}
    assert model.predict(rows).tolist() == ["yes", "no", "yes"]
    assert model.predict_proba(rows)[0, 1] == pytest.approx(0.995, abs=5e-4)


def code_in(text):
    return re.findall(r"`([^`\n]+)`", text)


def section(title):
    """Of the reference, up to the next heading of its rank or a higher one."""
    found = re.search(rf"(?ms)^(#+) `?{title}`?$(.*?)(?=^(?!\1#)#+ |\Z)", text_of(REFERENCE))
    return code_in(found[2])


def members(thing):
    """Its public names, but for those that a library's base class brings."""
    own = {*vars(type(thing)), *getattr(thing, "__dict__", ())}
    return {name for name in own if not name.startswith("_") and not name.endswith("_request")}


def call_of(function):
    signature = inspect.signature(function)
    bare = [part.replace(annotation=part.empty) for part in signature.parameters.values()]
    return function.__name__ + str(inspect.Signature(bare)).replace("'", '"')


def test_the_reference_has_every_public_name_and_every_way_to_read_rows():
    assert {*pilzwald.__all__, *Reading.__annotations__} <= set(code_in(text_of(REFERENCE)))
    assert {call_of(pilzwald.train), call_of(pilzwald.load)} <= set(section("Training and loading"))


def test_the_reference_has_every_call_with_its_arguments_and_every_field_of_a_result(files):
    model, rows = pilzwald.load(files / "churn.json"), files / "test.csv"
    choice, found, drift = model.choose_cutoff(rows, share=0.1), model.evaluate(rows), model.drift(rows)
    conds = [spore.cond[0] for tree in model.trees for spore in tree.spores]
    number = pilzwald.train(policies(n_rows=300)[0], "y", n_trees=2, interval=0.8).evaluate(policies(seed=1)[0])
    things = {
        "NumberEvaluation": [number, number.deciles[0], number.interval],
        "Model": [model],
        "Evaluation": [found, found.auc, found.classes[0], found.deciles[0], found.calibration[0]],
        "Reach": [found.reach],
        "Choice": [choice],
        "Cutoff": [choice.cutoff],
        "Drift": [drift, drift.scores[0], drift.columns[0]],
        "Verdict": [model.verify(rows, rows=1), Difference(False, {}, None, None), Score("Yes", ())],
        "Pilz": [model.trees[0]],
        "Spore": [model.trees[0].spores[0]],
        "Cond": [conds[0], *(part for cond in conds for parts in cond.alternatives for part in parts)],
        "PilzClassifier": [pilzwald.PilzClassifier(n_trees=1).fit([[0], [1]] * 50, [0, 1] * 50)],
    }
    needed = {("Model", name) for name in model.rules().column_names + model.importance().column_names}
    for title, own in things.items():
        for thing in own:
            for name in members(thing) - set(thing.get_params() if title == "PilzClassifier" else ()):
                value = getattr(thing, name)
                needed.add((title, call_of(value) if inspect.ismethod(value) else name))
    assert {(title, code) for title, code in needed if code not in section(title)} == set()


def test_the_page_of_settings_has_every_setting_with_its_default():
    rows = dict(re.findall(r"(?m)^\| `(\w+)` (\|.*)", text_of("docs/settings.md")))
    assert {field.name for field in dataclasses.fields(Settings)} <= rows.keys()
    for defaults in METHOD_DEFAULTS.values():
        assert [name for name, value in defaults.items() if f"| {value:,g} |" not in rows[name]] == []


def anchors(path):
    """As GitHub makes them of the headings."""
    tokens = MarkdownIt().parse(path.read_text("utf-8"))
    titles = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page))


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_every_path_of_the_project_leads_somewhere(page):
    for name, anchor in links(page):
        path = (ROOT / page).parent / name if name else ROOT / page
        assert path.exists()
        assert not anchor or anchor in anchors(path)
    paths = [code for code in code_in(text_of(page)) if re.fullmatch(r"(src|tests|benchmarks|examples)/\S*", code)]
    modules = [name.replace(".", "/") + ".py" for name in re.findall(r"-m ((?:tests|benchmarks)[\w.]+)", text_of(page))]
    assert [path for path in paths + modules if not (ROOT / path).exists()] == []


def test_the_readme_links_every_page():
    assert set(PAGES) - {name for name, _ in links("README.md")} == {"README.md"}


def test_the_architecture_draws_every_package_and_names_only_code_that_exists():
    page, package = "docs/architecture.md", ROOT / "src/pilzwald"
    assert set(re.findall(r"(\w+)/", blocks(page, "text")[0])) == {
        path.parent.name for path in package.glob("*/__init__.py")
    }
    files = [*package.rglob("*.py"), *ROOT.glob("tests/engines/*.py")]
    known = {"pilzwald"}.union(*map(names_in, files), *(path.relative_to(ROOT).with_suffix("").parts for path in files))
    assert [name for name in code_in(text_of(page)) if name.isidentifier() and name not in known] == []


def names_in(path):
    """What a module defines, imports or refers to, and its environment variables. A comment names nothing."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    variables = {node.value for node in nodes if isinstance(node, ast.Constant) and str(node.value).isupper()}
    return variables | {getattr(node, field, None) for node in nodes for field in ("name", "id", "attr", "arg")}
