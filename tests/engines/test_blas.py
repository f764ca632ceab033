import multiprocessing
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fivefold.engines.blas import one_blas_thread


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def held_by_another_thread():
    """Gives the function that makes the other thread leave."""
    entered, may_leave = threading.Event(), threading.Event()

    def hold():
        with one_blas_thread():
            entered.set()
            may_leave.wait()

    def release():
        may_leave.set()
        thread.join()

    with threadpool_limits(2):
        thread = threading.Thread(target=hold)
        thread.start()
        entered.wait()
        yield release
        release()


def test_the_last_to_leave_restores_the_setting(held_by_another_thread):
    with pytest.raises(KeyError), one_blas_thread():
        held_by_another_thread()
        assert blas_threads() == {1}
        raise KeyError
    assert blas_threads() == {2}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_not_held_by_its_parents_threads(held_by_another_thread):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(blas_threads).get(30) == {2}
    assert blas_threads() == {1}
