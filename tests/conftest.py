"""Fixtures for all tests, and a cache of compiled kernels that cannot go stale."""

import hashlib
import os
import sys
import warnings
from pathlib import Path
from subprocess import run
from typing import NamedTuple

import pytest

import pilzwald

ROOT = Path(__file__).parents[1]


def kernel_cache():
    """numba does not notice when a kernel's callee in another file changes, so any change gets a new folder."""
    sources = (path.read_bytes() for path in sorted(Path(pilzwald.__file__).parent.rglob("*.py")))
    # Kernels also hold the constants of the schema.
    kernels = b"".join(source for source in sources if b"kernel\n" in source or b"\nMISSING = " in source)
    return ROOT / ".numba_cache" / hashlib.sha256(kernels).hexdigest()[:16]


os.environ.setdefault("NUMBA_CACHE_DIR", str(kernel_cache()))


class Ended(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path):
    """Runs `pilzwald` as a process of its own, in `tmp_path`."""

    def call(*arguments, **options):
        done = run(
            [sys.executable, "-m", "pilzwald", *map(str, arguments)], capture_output=True, cwd=tmp_path, **options
        )
        return Ended(done.returncode, done.stdout.decode(), done.stderr.decode())

    return call


@pytest.fixture(scope="session")
def churn_csv():
    return ROOT / "examples" / "churn.csv"


@pytest.fixture(scope="session")
def churn_model(churn_csv):
    """A small classic model of the example."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Left out")
        return pilzwald.train(churn_csv, "churned", method="classic", n_trees=3, max_nodes=6)
