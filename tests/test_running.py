"""Threads, forks, cores, interruptions and passwords."""

import multiprocessing
import os
import resource
import signal
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

import pilzwald
from pilzwald import PilzwaldError
from pilzwald.threads import Threads
from tests.tables import file_bytes, mixed_table, train_quickly

METHODS = [{"method": "classic", "n_trees": 4}, {"method": None, "n_trees": 8, "max_nodes": None}]
each_method = pytest.mark.parametrize("settings", METHODS, ids=["classic", "default"])
URL = "sqlite://user:s3cret@/rows.db"  # It names no host.


def fit(settings, **more):
    table = mixed_table(12_000, n_classes=3)
    tied = table.append_column("twin", table["size"])
    return file_bytes(train_quickly(tied, **{"n_jobs": 2} | settings | more))


@each_method
def test_one_seed_gives_one_file_on_any_number_of_threads(settings):
    assert fit(settings, n_jobs=1) == fit(settings, n_jobs=2) == fit(settings, n_jobs=3)


def test_another_seed_gives_other_trees():
    first, second = (train_quickly(mixed_table(), random_state=seed).trees[0].get_sql() for seed in (0, 1))
    assert first != second


@each_method
def test_two_threads_can_fit_at_once(settings):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fit, [settings] * 2)) == [fit(settings)] * 2


@each_method
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit_after_its_parent(settings):
    before = fit(settings)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit, [settings]).get(timeout=120) == before
    assert fit(settings) == before


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="This system cannot limit a process's cores.")
def test_only_the_allowed_cores_are_used():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert Threads().count == Threads(-1).count == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_the_limit_that_joblib_finds_for_a_container_holds(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # It counts as a CPU quota does.
    assert Threads().count == 1


@each_method
def test_ctrl_c_ends_a_fit_and_all_its_threads(settings):
    calls = []

    def press(*_):
        calls.append(None)
        if len(calls) == 1:
            os.kill(os.getpid(), signal.SIGINT)

    before, handler = set(threading.enumerate()), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fit(settings, n_trees=2000, progress=press)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert len(calls) < 1000
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("name", ["model.json", "report.html"])
def test_a_disk_that_fills_up_leaves_the_earlier_model_or_report(tmp_path, name):
    model, path = train_quickly(mixed_table()), tmp_path / name
    write = model.save if name == "model.json" else lambda path: model.evaluate(mixed_table(seed=1), report=path)
    write(path)
    earlier, room = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(PilzwaldError, match=f"Cannot write .*{name}: File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, room[1]))
        try:
            write(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, room)
    assert [found.read_bytes() for found in tmp_path.iterdir()] == [earlier]


@pytest.mark.parametrize(
    "call",
    [
        lambda model: pilzwald.load(URL),
        lambda model: pilzwald.train(URL, "y"),
        lambda model: pilzwald.train(mixed_table(), URL),
        lambda model: model.predict(URL),
        lambda model: model.save(URL),
        lambda model: model.to_sql("t", URL),
    ],
)
def test_a_url_in_the_wrong_place_shows_no_password_in_any_traceback(churn_model, call):
    with pytest.raises(PilzwaldError) as caught:
        call(churn_model)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("arguments", [[URL], ["rules", "m.json", URL], ["train", "a", "-t", "y", "--settings", URL]])
def test_a_wrong_command_line_shows_no_password(command, arguments):
    code, out, err = command(*arguments)
    assert code == 2
    assert "user:***@" in err
    assert "s3cret" not in out + err
