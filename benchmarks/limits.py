"""Each limit, on it and just past it, as a command with capped memory and CPU time (Linux only).

    python -m benchmarks.limits [NAME ...]

On a limit the command must succeed. Past it, it must end with our error, and sooner. The exit code is 1 otherwise.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks import generated
from benchmarks.measuring import apart
from pilzwald import limits
from pilzwald.model.file import checksum
from pilzwald.settings import Settings
from pilzwald.training.budget import Budget

MEMORY = 4 * 10**9
MEMORY_TO_LOAD = 10 * 10**9  # The largest model file.
SECONDS = 300
ONE_NODE = ["--method", "classic", "--n-trees", "1", "--max-nodes", "1"]
SAVED = Path(__file__).parents[1] / "tests/saved_models/format_1/boosted.json"


def train(table, *flags):
    frame, labels = table
    pyarrow.parquet.write_table(pa.Table.from_pandas(frame.assign(y=labels)), "rows.parquet")
    return ["train", "rows.parquet", "-t", "y", *flags]


def classes(past):
    return train(generated.many_classes(20_000, 0, limits.MAX_CLASSES + past), "--loss", "log_loss")


def class_memory(past):
    """The least budget that has room for samples of 500 classes."""
    memory = Budget.of(Settings.of({}), 20, 500, validated=False).row_bytes * 250_000 - past * 10**6
    frame, labels = generated.many_classes(260_000, 0, 500)
    return train((frame.reindex(columns=[f"x{n}" for n in range(20)]), labels), "--n-trees", "2", "--memory", memory)


def columns(past):
    numbers = np.random.default_rng(0).integers(4, size=(100, limits.MAX_COLUMNS + past))
    names = ",".join(f"x{index}" for index in range(numbers.shape[1]))
    np.savetxt("rows.csv", numbers, "%d", ",", header=names, comments="")
    return ["train", "rows.csv", "-t", "x0", "--n-trees", "2"]


def field(past):
    long = "a" * (limits.MAX_FIELD_BYTES - len(",1") + past)
    Path("rows.csv").write_text("note,y\n" + "a,0\nb,1\n" * 100 + f"{long},1\n")
    return ["train", "rows.csv", "-t", "y"]


def categories(past):
    frame, labels = generated.many_categories(400_000, 0)
    shops = np.arange(len(frame)) % (limits.MAX_CATEGORIES + past)
    return train((frame.assign(shop=np.char.add("s", shops.astype(str))), labels))


def nodes(past):
    return train(generated.many_classes(200, 0, 10), "--n-trees", limits.MAX_NODES // 10 + past)


def cells(past):
    return train(generated.mixed(20_000, 0), *ONE_NODE, "--n-dims", 4, "--n-cat", 15 + past)


def draws(past):
    flags = ["--n-rep", 50 + past, "--max-eval-fit", limits.MAX_DRAWS // 50]
    return train(generated.mixed(600_000, 0), *ONE_NODE, *flags)


def search(past):
    return train(generated.mixed(20_000, 0), *ONE_NODE, "--n-dims", 8, "--calcs-per-dim", 762 + past)


def boosted_settings(past):
    flags = ["--n-dims", 12, "--n-cat", 64 + past, "--max-eval-fit", 10**6, "--calcs-per-dim", 10**8]
    return train(generated.mixed(100_000, 0), *flags)


def model_size(past):
    """Real trees, and as many spaces as fill the file up."""
    document = json.loads(SAVED.read_text())
    size = len(json.dumps([document["terms"], document["statistics"]], separators=(",", ":")))
    for key in ("terms", "statistics"):
        document[key] *= limits.MAX_MODEL_BYTES // size - 2
    text = json.dumps(document | {"checksum": checksum(document)}, separators=(",", ":"))
    Path("m.json").write_text(text.ljust(limits.MAX_MODEL_BYTES + past))
    return ["predict", "m.json", SAVED.with_name("rows.parquet")]


def nesting(past):
    deep = '"x":' + "[" * 10**7 + "]" * 10**7 + ","
    Path("m.json").write_text(SAVED.read_text().replace('"settings":{', '"settings":{' + deep * past))
    return ["sql", "m.json", "--table", "t"]


TRIALS = [classes, class_memory, columns, field, categories, nodes, cells, draws, search, boosted_settings]
TRIALS += [model_size, nesting]


def prepare(trial, past, folder):
    os.chdir(folder)
    return trial(past)


def capped(arguments, folder, memory):
    """The exit code, the messages, CPU seconds and peak MB."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    command = [sys.executable, "-m", "pilzwald", *map(str, arguments)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, preexec_fn=cap, **pipes) as process:
        messages = process.stderr.read()
        _, status, used = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), messages, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def main(names):
    all_right = True
    print("| limit | | right | CPU s | MB | message |\n|---|---|---|---|---|---|")
    for trial in (trial for trial in TRIALS if trial.__name__ in names or not names):
        for past in (0, 1):
            with tempfile.TemporaryDirectory() as folder:
                cap = MEMORY_TO_LOAD if trial is model_size and not past else MEMORY
                code, messages, seconds, memory = capped(apart(prepare, trial, past, folder), folder, cap)
            if past and trial is categories:
                right = code == 0 and "more categories than the limit" in messages
            else:
                right = (code == 2 and "Error: " in messages and "Traceback" not in messages) if past else code == 0
            all_right &= right
            last = f"{code}: {messages.strip().rpartition(chr(10))[2][:160]}"
            print(f"| {trial.__name__} | {('on', 'past')[past]} | {right} | {seconds:.1f} | {memory:.0f} | {last} |")
    return not all_right


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
