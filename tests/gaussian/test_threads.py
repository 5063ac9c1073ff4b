import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ppl_estimation.gaussian.linalg import one_thread_if_narrow


def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.mark.parametrize(("dim", "inside"), [(10, 1), (1000, 2)])
def test_the_users_setting_comes_back_even_after_an_error(dim, inside):
    seen = []

    def work():
        with one_thread_if_narrow(dim):
            seen.append(threads())
            raise KeyError

    with threadpool_limits(2, user_api="blas"):
        with pytest.raises(KeyError):
            work()
        assert (seen, threads()) == ([{inside}], {2})
