"""Whole processes, against a script that reads the same CSV with pandas and fits LightGBM.

    python -m benchmarks.processes           # the commands, with warm caches
    python -m benchmarks.processes --first   # and the first runs after an install, which compile kernels

Both sides run from bytecode, as after `pip install`. Runs take turns, so that a busy moment hits all alike.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.generated import mixed

PEER = """
import lightgbm, pandas
rows = pandas.read_csv("rows.csv", dtype={"group": "category"})
labels = rows.pop("label")
lightgbm.LGBMClassifier(verbose=-1).fit(rows, labels).booster_.save_model("lightgbm.txt")
"""
TRAIN = "train rows.csv --target label"
# command -> the most that it may take, as a share of the peer's time
COMMANDS = {
    TRAIN: 0.8,
    "predict model.json rows.csv": 0.6,
    "sql model.json --table rows": 0.4,
    "rules model.json": 0.4,
    "--help": 0.4,
}
FIRST_RUNS = [
    TRAIN,
    "predict model.json rows.csv",
    "explain model.json rows.csv",
    f"{TRAIN} --method classic -o other.json",
    f"{TRAIN} --max-rules 16 -o other.json",
]


def run(arguments, folder, limit=None, **variables):
    """Seconds on the clock, and of the processors."""
    environment = {"PYTHONPYCACHEPREFIX": f"{folder}/bytecode"} | os.environ | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    start, before = time.perf_counter(), os.times()
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=limit)
    if done.returncode:
        raise ChildProcessError(done.stderr or done.stdout)
    after = os.times()
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, used


def pilzwald(command):
    return ["-m", "pilzwald", *command.split()]


def warm_runs(folder, repeats):
    programs = {"peer": ["-c", PEER]} | {command: pilzwald(command) for command in COMMANDS}
    rounds = [[run(program, folder) for program in programs.values()] for _ in range(repeats + 1)][1:]
    (peer, peer_used), *own = (
        [statistics.median(times) for times in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)
    )
    print("| process | seconds | ratio | target | CPU seconds | CPU ratio |\n|---|--:|--:|--:|--:|--:|")
    print(f"| pandas and LightGBM | {peer:.2f} | | | {peer_used:.2f} | |")
    for (command, target), (seconds, used) in zip(COMMANDS.items(), own, strict=True):
        print(
            f"| `{command}` | {seconds:.2f} | {seconds / peer:.2f} | {target} | {used:.2f} | {used / peer_used:.2f} |"
        )


def first_runs(folder):
    print("\n| first runs, in this order | seconds | CPU seconds |\n|---|--:|--:|")
    for command in FIRST_RUNS:
        seconds, used = run(pilzwald(command), folder, NUMBA_CACHE_DIR=f"{folder}/kernels")
        print(f"| `{command}` | {seconds:.1f} | {used:.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--first", action="store_true", help="also time the runs that compile")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        frame, labels = mixed(5000, seed=3)
        frame.round(4).assign(label=labels).to_csv(Path(folder, "rows.csv"), index=False)
        warm_runs(folder, options.repeats)
        if options.first:
            first_runs(folder)


if __name__ == "__main__":
    main()
