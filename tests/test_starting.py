"""Start-up is mostly imports, so what a job does not need must stay unimported."""

import graphlib
import subprocess
import sys

import grimp
import pytest

NEVER = {"bs4", "chardet", "duckdb", "jinja2", "sklearn", "sqlalchemy"}
# Arrow imports pandas and numba imports SciPy, wherever those are installed.
FOR_ROWS = {"numba", "pandas", "pyarrow", "scipy"}
LOAD = "import pilzwald; model = pilzwald.load('m.json'); model.to_sql('t'); model.trees[0].get_sql()"


@pytest.fixture
def imported(churn_model, churn_csv, tmp_path):
    churn_model.save(tmp_path / "m.json")
    (tmp_path / "rows.csv").write_bytes(churn_csv.read_bytes())

    def run(*arguments, again=True):
        command = [sys.executable, "-v", *arguments]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
        if again and "Compiling for this machine" in log:  # The compiler imports more.
            return run(*arguments, again=False)
        return {line.split("'")[1] for line in log.splitlines() if line.startswith("import '")}

    return run


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("--help", FOR_ROWS | {"numpy"}),
        ("train --help", FOR_ROWS | {"numpy"}),
        ("sql m.json --table t", FOR_ROWS),
        ("rules m.json", FOR_ROWS),
        ("predict m.json rows.csv", set()),
        ("train rows.csv --target churned --drop last_login --n-trees 4", set()),
    ],
)
def test_a_command_imports_only_what_it_needs(imported, command, unused):
    modules = imported("-m", "pilzwald", *command.split())
    assert "pilzwald.cli" in modules
    assert not modules & (NEVER | unused)


def test_loading_a_model_and_writing_sql_need_neither_numba_nor_arrow(imported):
    modules = imported("-c", LOAD)
    assert "pilzwald.sql" in modules
    assert not modules & (NEVER | FOR_ROWS)


def test_no_modules_import_each_other():
    """Imports inside functions and for type checking count too."""
    graph = grimp.build_graph("pilzwald", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # Its error names a cycle.
    assert order.index("pilzwald.errors") < order.index("pilzwald.cli")
