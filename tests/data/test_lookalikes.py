import warnings

import pytest

from pilzwald import PilzwaldWarning
from tests.tables import train_quickly

ROWS = "x,y\n" + "Café noir,a\nTea,b\n" * 50
SLIPS = ["CAFÉ NOIR", "Café  noir", "Café\u00a0noir", "Cafe\u0301 noir", "Café noir."]


@pytest.fixture
def file_of(tmp_path):
    def write(text):
        (tmp_path / "a.csv").write_text(text, "utf-8")
        return tmp_path / "a.csv"

    return write


@pytest.mark.parametrize("slip", SLIPS)
def test_training_keeps_a_near_spelling_apart_and_says_so(file_of, slip):
    with pytest.warns(PilzwaldWarning, match='Column "x" .* count as different values'):
        model = train_quickly(file_of(f"{ROWS}{slip},a\n"))
    assert set(model.forest.features[0].categories) == {"Café noir", "Tea", slip}


def test_the_warning_shows_letters_that_a_person_can_read(file_of):
    with pytest.warns(PilzwaldWarning, match="holds 'омск', which differs from 'Омск'"):
        train_quickly(file_of(f"{ROWS}Омск,a\nомск,a\n"))


def test_a_near_spelling_of_a_label_is_told(file_of):
    with pytest.warns(PilzwaldWarning, match="Column \"y\" .* holds 'a', which differs from 'A'"):
        train_quickly(file_of(f"{ROWS}Tea,A\n"))


def test_scoring_tells_of_a_near_spelling_but_not_of_a_new_category(file_of):
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "Likely leak")
        model = train_quickly(file_of(ROWS))
        model.predict(file_of("x,z\nCocoa,1\n"))
    with pytest.warns(PilzwaldWarning, match="holds 'TEA', which differs from 'Tea'"):
        model.predict(file_of("x,z\nTEA,1\n"))
