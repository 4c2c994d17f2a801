import numpy as np
import pytest

from pilzwald.learners.classic.sampling import sample_side, uniform

NO_WEIGHTS = np.empty(0)


def rows(start, stop):
    return np.arange(start, stop, dtype=np.uint32)


def test_the_generator_gives_the_reference_stream_of_splitmix64():
    reference = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert [uniform(0, index) for index in range(3)] == [(word >> 11) / 2**53 for word in reference]


def test_a_draw_equals_a_naive_shuffle():
    deck, expected = list(range(100, 150)), []
    for repetition in range(3):
        for i in range(20):
            other = i + int(uniform(7, repetition * 20 + i) * (50 - i))
            deck[i], deck[other] = deck[other], deck[i]
        expected.append(deck[:20])
    assert sample_side(rows(100, 150), NO_WEIGHTS, 20, 3, 7).tolist() == expected


def test_a_weighted_draw_equals_a_naive_one():
    weights = np.random.default_rng(0).integers(1, 9, 60).astype(float)
    reach = weights[10:].cumsum()
    expected = 10 + np.searchsorted(reach, [uniform(7, index) * reach[-1] for index in range(60)], "right")
    assert sample_side(rows(10, 60), weights, 20, 3, 7).ravel().tolist() == expected.tolist()


def test_a_small_side_is_taken_whole():
    assert np.sort(sample_side(rows(0, 5), NO_WEIGHTS, 1000, 2, 0)).tolist() == [[0, 1, 2, 3, 4]] * 2


def test_a_row_of_weight_two_is_drawn_twice_as_often():
    drawn = sample_side(rows(0, 3), np.array([2.0, 1.0, 1.0]), 3, 5000, 0)
    assert np.bincount(drawn.ravel()) / drawn.size == pytest.approx([0.5, 0.25, 0.25], abs=0.02)
