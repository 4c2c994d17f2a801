"""What fuzzing has found, kept so that it stays mended."""

import json
import os

import numpy as np
import pytest

from pilzwald import PilzwaldError
from pilzwald.data.encoding import count_codes
from pilzwald.model.features import Kind
from pilzwald.model.file import from_json
from tests.fuzz import model_file, parsing
from tests.model.test_file import edited
from tests.tables import column_of, train_quickly

pytestmark = pytest.mark.filterwarnings("ignore::pilzwald.PilzwaldWarning")


def saved(name, place, value):
    document = json.loads((model_file.SAVED / f"{name}.json").read_text())
    return json.dumps(edited(document, place, value)).encode()


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="Bounds checks are off.")
def test_bounds_checks_reach_the_kernels():
    with pytest.raises(IndexError):
        count_codes(np.array([2], np.uint16), 2)


@pytest.mark.parametrize("text", model_file.TEXTS, ids=len)
def test_the_fuzzer_starts_from_models_that_serve_every_use(text):
    model = model_file.Model(from_json(text, "m"))
    for use in model_file.USES:
        use(model)


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("many_classes", ("classes", 3), 10**30, "does not fit 64 bits"),
        ("boosted", ("features", 8, "counts"), [0] * 6, "no training rows"),
    ],
)
def test_a_model_file_that_once_loaded_and_then_failed_is_refused(name, place, value, message):
    with pytest.raises(PilzwaldError, match=message):
        from_json(saved(name, place, value), "m")


def test_a_class_that_no_model_file_can_hold_is_refused_before_training():
    with pytest.raises(PilzwaldError, match="9223372036854775808, too large for a class"):
        train_quickly({"x": [1, 2], "y": np.array([1, 2**63], np.uint64)})


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        (Kind.NUMBER, ["1", "1e999", "1e-999", "9" * 400, "−inf", "+1"]),
        (Kind.ZONED, ["1969-12-31 23:59:59.5", "9999-12-31T23:59:59-12:00", "0001-01-01"]),
    ],
)
def test_the_edges_of_numbers_and_times_are_read_as_python_reads_them(kind, texts):
    for text in texts:
        parsing.check_ordered(column_of([text]), kind)


def test_a_lone_decimal_comma_is_no_number_and_not_missing():
    """It once became a lone point, which spells a missing value."""
    with pytest.raises(PilzwaldError, match='holds "," in row 2, where a number is expected'):
        parsing.check_ordered(column_of(["0,5", ","], decimal=","), Kind.NUMBER)
