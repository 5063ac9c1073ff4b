import numpy as np
import pytest
from scipy import stats

import ppl_estimation as pe

DRAWS = np.random.default_rng(0).normal(10, 2, (4, 1000))
RIGHT = {"mu": stats.norm(10, 2)}


def test_right_draws_pass():
    assert pe.testing.assert_agrees({"mu": DRAWS}, RIGHT).status == "agree"


def test_the_failure_names_the_variable_the_fault_and_its_size():
    with pytest.raises(AssertionError, match=r"(?s)centre of mu is 0\.[45].* too high.*ess = "):
        pe.testing.assert_agrees({"mu": DRAWS + 1}, RIGHT)


def test_too_few_draws_fail_unless_a_coarser_resolution_is_asked_for():
    few = {"mu": DRAWS[:, :50]}
    with pytest.raises(AssertionError, match=r"(?s)inconclusive.*times as many draws"):
        pe.testing.assert_agrees(few, RIGHT)
    assert pe.testing.assert_agrees(few, RIGHT, resolution=1)
