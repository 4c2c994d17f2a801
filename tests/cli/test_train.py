import dataclasses
import json
import os
import pty
import re
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

import pilzwald
from pilzwald.settings import Settings
from tests.tables import file_bytes

QUICK = ["--method", "classic", "--n-trees", "3", "--max-nodes", "6"]


@contextmanager
def on_a_terminal(folder, *arguments):
    """The process, and an iterator over what it shows."""
    screen, terminal = pty.openpty()

    def shown():
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            yield from iter(lambda: os.read(screen, 4096), b"")

    with subprocess.Popen(
        [sys.executable, "-m", "pilzwald", *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A job in the background ignores Ctrl-C.
    ) as process:
        os.close(terminal)
        try:
            yield process, shown()
        finally:
            process.kill()
            os.close(screen)


def is_saved_as(model, path):
    """But for where and when it was trained."""
    model.save(expected := path.with_name("expected.json"))
    return file_bytes(pilzwald.load(path)) == file_bytes(pilzwald.load(expected))


def test_train_saves_the_model_and_tells_what_it_read_left_out_and_reached(command, churn_csv, churn_model, tmp_path):
    code, out, err = command("train", churn_csv, "--target", "churned", "-o", "m.json", *QUICK)
    assert (code, out) == (0, "")
    assert is_saved_as(churn_model, tmp_path / "m.json")
    share = churn_csv.read_text().count(",Yes\n") / 3000
    assert err.startswith(f"Read 3,000 rows. Predicting churned = Yes ({share:.1%} of rows).")
    assert re.search(r"Left out +customer_id +an id or free text", err)
    assert re.search(
        r"Holdout \(375 rows\): AUC 0\.[6-9]\d+ \(95% interval .*, log loss 0\.\d+ \(.*guessing: 0\.5\d+\)", err
    )
    assert "\x1b" not in err


def test_the_time_zone_and_the_locale_do_not_change_the_model(command, churn_csv, churn_model, tmp_path):
    abroad = os.environ | {"TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert command("train", churn_csv, "-t", "churned", *QUICK, env=abroad).code == 0
    assert is_saved_as(churn_model, tmp_path / "model.json")


def test_a_terminal_shows_progress(churn_csv, tmp_path):
    with on_a_terminal(tmp_path, "train", churn_csv, "-t", "churned", *QUICK) as (process, shown):
        screen = b"".join(shown)
        assert (process.wait(), process.stdout.read()) == (0, b"")
    assert re.search(b"Encoding the columns.*Growing trees: [123]", screen, re.DOTALL)
    assert b"Saved model.json" in screen


def test_ctrl_c_stops_training_and_leaves_the_earlier_file(churn_csv, tmp_path):
    (tmp_path / "model.json").write_text("earlier")
    endless = ["--method", "classic", "--n-trees", "10000"]
    with on_a_terminal(tmp_path, "train", churn_csv, "-t", "churned", *endless) as (process, shown):
        assert any(b"Growing trees" in piece for piece in shown)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in b"".join(shown)
        assert process.wait() == 130
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_disk_that_fills_up_leaves_the_earlier_file(command, churn_csv, churn_model, tmp_path):
    churn_model.save(tmp_path / "m.json")
    (tmp_path / "scores.csv").write_text("earlier")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert command("predict", "m.json", churn_csv).code == 0  # Kernels are compiled and cached while there is room.
    code, _, err = command("predict", "m.json", churn_csv, "-o", "scores.csv", preexec_fn=little_room)
    assert (code, err) == (2, "Error: Cannot write scores.csv: File too large.\n")
    assert (tmp_path / "scores.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.json", "scores.csv"]


def test_every_setting_is_a_flag_with_its_help(command):
    code, out, err = command("train", "--help")
    assert (code, err) == (0, "")
    squeezed = "".join(out.split())
    for field in dataclasses.fields(Settings):
        assert f"--{field.name.replace('_', '-')} " in out
        assert "".join(field.metadata["help"].split()) in squeezed


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.toml", 'method = "classic"\nn-trees = 9\nn_dims = 2\n'),
        ("s.json", '{"method": "classic", "n_trees": 9, "n_dims": 2}'),
    ],
)
def test_settings_come_from_a_file_and_flags_overrule_it(command, churn_csv, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert command("train", churn_csv, "-t", "churned", "--settings", name, "--n-trees", "1").code == 0
    stored = json.loads((tmp_path / "model.json").read_text())["settings"]
    assert (stored["method"], stored["n_trees"], stored["n_dims"]) == ("classic", 1, 2)


def test_flags_set_kinds_leave_columns_out_and_name_the_weights(command, churn_csv, tmp_path):
    flags = ["--kind", "satisfaction=code", "--drop", "region", "--drop", "tenure", "--weight", "support_calls"]
    code, _, err = command("train", churn_csv, "-t", "churned", *flags, *QUICK)
    assert code == 0
    kinds = {feature.name: feature.kind for feature in pilzwald.load(tmp_path / "model.json").forest.features}
    assert kinds["satisfaction"] == "code"
    assert not {"region", "tenure", "support_calls"} & set(kinds)
    assert re.search(r"Left out +region +dropped on request", err)
    assert "rows of weight 0" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv -t label", "Cannot read absent.csv: No such file"),
        ("good.csv -t lable", 'The closest name is "label"'),
        ("one.csv -t label", 'one class only, "a"'),
        ("header.csv -t label", "no rows in header.csv"),
        ("empty.csv -t label", "empty.csv is empty"),
        ("good.csv -t label --n-dims 0", "Setting n_dims is 0, but should be a whole number from 1 to 12"),
        ("good.csv -t label --spore-diff -0.1", "Setting spore_diff is -0.1"),
        ("good.csv -t label --n-dimz 2", "--n-dims"),
        ("good.csv -t label --settings typo.toml", 'no setting "n_dimz". The closest name is "n_dims"'),
        ("good.csv -t label --settings good.csv", "good.csv is not a settings file"),
        ("good.csv -t label --settings absent.toml", "absent.toml"),
        ("good.csv -t label --kind x", "--kind takes COLUMN=KIND"),
        ("good.csv -t label -o good.csv", "is also an input"),
        ("good.csv -t label -o absent/m.json", "its folder does not exist"),
    ],
)
def test_a_mistake_gives_one_message_and_changes_no_file(command, tmp_path, arguments, message):
    files = {
        "good.csv": "x,label\n1,a\n2,b\n",
        "one.csv": "x,label\n1,a\n2,a\n",
        "header.csv": "x,label\n",
        "empty.csv": "",
        "typo.toml": "n_dimz = 2",
        "model.json": "earlier",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    code, out, err = command("train", *arguments.split())
    assert (code, out) == (2, "")
    assert message in err.splitlines()[-1]
    assert err.count("Error") == 1
    assert "Traceback" not in err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files
