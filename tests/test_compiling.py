"""The cache of compiled kernels, tried on two small modules in processes of their own."""

import os
import subprocess
import sys
from collections import Counter

import pytest

SOURCES = {
    "constants": "STEP = 1",
    "callee": """
from constants import STEP
from pilzwald.compiling import kernel
@kernel
def raised(x):
    return x + STEP
""",
    "caller": """
from callee import raised
from pilzwald.compiling import kernel
@kernel
def both(x):
    return raised(x) + raised(10)
print(both(100))
""",
}


@pytest.fixture
def call(tmp_path):
    """Gives the result, and what was said."""
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    usual = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}

    def run(**variables):
        command = [sys.executable, "-B", "-c", "import caller"]
        done = subprocess.run(command, cwd=tmp_path, env=usual | variables, capture_output=True, text=True, check=True)
        return int(done.stdout), done.stderr

    return run


def test_compiling_is_announced_once_and_a_changed_callee_or_constant_is_noticed(call, tmp_path):
    notice = "Compiling for this machine. That takes some seconds, only on first use.\n"
    assert call() == (112, notice)
    assert call() == (112, "")
    (tmp_path / "callee.py").write_text(SOURCES["callee"].replace("x + STEP", "x - STEP"))
    assert call() == (108, notice)
    (tmp_path / "constants.py").write_text("STEP = 2")
    assert call() == (106, notice)
    assert call(NUMBA_BOUNDSCHECK="1") == (106, notice)


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on the size of files.")
def test_a_full_disk_does_not_stop_a_kernel(call, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))"
    (tmp_path / "constants.py").write_text(f"import numba; {limit}; STEP = 1")
    assert call()[0] == 112
    assert not list(tmp_path.glob("__pycache__/*.nbc"))


def test_other_users_of_numba_are_left_alone(call, tmp_path):
    source = "import numba, pilzwald.compiling; print(numba.njit(lambda: 7)())"
    (tmp_path / "caller.py").write_text(source)
    assert call() == (7, "")


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_compiled_anew(call, tmp_path, suffix):
    call()
    paths = list(tmp_path.glob(f"__pycache__/*.{suffix}"))
    assert paths
    for path in paths:
        path.write_bytes(path.read_bytes()[:40])
    assert call()[0] == 112
    assert call() == (112, "")


@pytest.mark.skipif(sys.platform == "win32", reason="HOME does not name the user's folder.")
def test_an_install_that_cannot_be_written_caches_in_the_users_folder_or_says_what_to_do(call, tmp_path):
    (tmp_path / "__pycache__").touch()  # Permissions would not stop root.
    home = str(tmp_path / "home")
    assert call(HOME=home)[0] == 112
    assert call(HOME=home) == (112, "")
    result, said = call(HOME=os.devnull)
    assert result == 112
    assert said.count("\n") == 1
    assert "NUMBA_CACHE_DIR" in said


EVERY_USE = """
import sys, numpy, pilzwald
from numba.core import event
event.register("numba:compile", recorder := event.RecordingListener())
weights = numpy.arange(3000) % 3
for settings in ({}, {"sample_weight": weights}, {"method": "classic"}, {"max_rules": 8}, {"monotone": {"tenure": 1}}):
    model = pilzwald.train(sys.argv[1], "churned", n_trees=4, **settings)
    model.predict(sys.argv[1]), model.explain(sys.argv[1])
rows = numpy.random.default_rng(0).random((600, 3), numpy.float32)
model = pilzwald.train(rows, (rows[:, 0] * 3).astype(int), n_trees=4)
model.predict(rows[:1]), model.explain(rows)
for _, compiling in recorder.buffer:
    if compiling.is_start and (function := compiling.data["dispatcher"].py_func).__module__.startswith("pilzwald"):
        print(f"{function.__module__}.{function.__name__}", compiling.data["args"])
"""


def test_no_kernel_is_compiled_for_two_sets_of_types(churn_csv, tmp_path):
    """Only with an empty cache is each kernel compiled, and its callees with it."""
    command = [sys.executable, "-W", "ignore", "-c", EVERY_USE, churn_csv]
    lines = subprocess.check_output(command, text=True, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    compiled = Counter(line.split()[0] for line in set(lines.splitlines()))
    assert compiled["pilzwald.learners.classic.binning.rising_order"]  # Only other kernels call it.
    assert [name for name, times in compiled.items() if times > 1] == []
