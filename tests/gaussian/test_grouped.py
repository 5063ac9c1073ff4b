import numpy as np
import pytest
from numpy.testing import assert_allclose

from ppl_estimation.gaussian.stats import stats_by_group


def table():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=130_000)
    codes[-1] = 3
    return rng.normal(size=(len(codes), 9)) + codes[:, None], codes


def summarised(rows, codes):
    return stats_by_group(rows, codes, [np.flatnonzero(codes == code) for code in range(4)])


@pytest.mark.parametrize(("offset", "order"), [(0, "C"), (1e9, "F")])
def test_the_statistics_are_those_of_each_group_alone(offset, order):
    rows, codes = table()
    rows[:, 0] = 0.1
    rows = np.array(rows + offset, order=order)
    found = summarised(rows, codes)
    assert [each.n for each in found] == np.bincount(codes).tolist()
    for code, each in enumerate(found):
        own = rows[codes == code] - offset
        assert_allclose(each.mean, own.mean(axis=0) + offset, rtol=1e-15, atol=1e-12)
        assert_allclose(each.scatter / each.n, np.cov(own.T, ddof=0), atol=1e-12)
        assert not each.scatter[0].any()


@pytest.mark.parametrize(("row", "value"), [(-5, np.nan), (-5, np.inf), (-5, 1e200), (0, 1e9)])
def test_what_it_cannot_do_exactly_is_left_to_the_caller(row, value):
    rows, codes = table()
    rows[row, 2] = value
    assert summarised(rows, codes) == []
