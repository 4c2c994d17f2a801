"""The walk-through's commands run in a shell as they are written, and print what the page shows."""

import csv
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

ROOT = Path(__file__).parents[1]
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/walkthrough.md").read_text("utf-8"), re.DOTALL)


def lines(language):
    return [line for own, block in BLOCKS if own == language for line in block.splitlines()]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The folder that the commands worked in, and all that they printed."""
    folder = tmp_path_factory.mktemp("walkthrough")
    (folder / "examples").symlink_to(ROOT / "examples")
    script = [f'python() {{ {shlex.quote(sys.executable)} "$@"; }}', 'pilzwald() { python -m pilzwald "$@"; }']
    for line in lines("sh"):
        script += [line, f"[ $? = {int(line.endswith('# exits with 1'))} ] || exit 9"]
    done = subprocess.run(
        ["sh", "-c", "\n".join(script)],
        cwd=folder,
        env=os.environ | {"PYTHONUTF8": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout
    return folder / "churn", done.stdout


def test_the_page_shows_what_the_commands_print(job):
    def forms(lines):
        """Without the figures and the rules' conditions, which may differ a little from one machine to the next."""
        return {re.sub(r"[\d,. ]+", " ", re.sub(r"^[-+](.*% Yes)  .*", r"\1", line)) for line in lines}

    assert forms(lines("text")) - forms(job[1].splitlines()) == set()


def test_python_and_the_deployed_view_call_the_same_customers(job):
    with (job[0] / "calls.csv").open() as file:
        calls = {row["customer_id"] for row in csv.DictReader(file) if row["flagged"] == "1"}
    with duckdb.connect(job[0] / "crm.duckdb") as database:
        assert {row[0] for row in database.sql("SELECT * FROM scores WHERE flagged = 1").fetchall()} == calls
    assert 100 < len(calls) <= 200


@pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")
def test_the_python_example_flags_as_many_and_finds_the_drift(job, monkeypatch):
    monkeypatch.chdir(job[0])
    names = {}
    exec("\n".join(lines("python")), names)
    assert f"It flags {names['model'].flag('test.csv').sum()} of" in job[1]
    assert not names["calm"]
