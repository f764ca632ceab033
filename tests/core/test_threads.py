"""Threads and teams by themselves."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fivefold import InputError
from fivefold.core import threads
from fivefold.core.kernel import kernel
from fivefold.core.spans import Int64s
from fivefold.core.team import Member, run_team, wait_for_team
from fivefold.core.threads import blocks, parallel_map, thread_count, usable_cores


@pytest.mark.parametrize(
    ("n_jobs", "count"), [(None, 8), (-1, 8), (-2, 7), (-99, 1), (1, 1), (np.int64(3), 3), (99, 8)]
)
def test_n_jobs(n_jobs, count, monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 8)
    assert thread_count(n_jobs) == count


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_bad_n_jobs(n_jobs):
    with pytest.raises(InputError, match="n_jobs"):
        thread_count(n_jobs)


@pytest.mark.parametrize(("limit", "count"), [("", 4), ("2", 2), ("9", 4), ("0", 1), ("many", 4)])
def test_cores_follow_the_affinity_and_the_environment(limit, count, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _process: {0, 2, 4, 6}, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert usable_cores() == count


@pytest.mark.parametrize("length", [0, 1, 6, 7])
def test_blocks_cover_the_range_once(length):
    assert [index for block in blocks(length, 3) for index in range(block.start, block.stop)] == list(range(length))


def test_a_map_runs_at_once_keeps_order_and_leaves_no_thread():
    before, meeting = threading.enumerate(), threading.Barrier(3, timeout=60)

    def negate(item):
        meeting.wait()
        return -item

    assert parallel_map(negate, range(30), 3) == [-item for item in range(30)]
    assert threading.enumerate() == before


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failure_stops_the_map(failure):
    done, before = [], threading.enumerate()

    def work(item):
        if item == 5:
            raise failure
        done.append(item)
        threading.Event().wait(0.001)

    with pytest.raises(failure):
        parallel_map(work, range(10_000), 2)
    assert len(done) < 5000 and threading.enumerate() == before


@kernel
def count_stale_reads(member: Member, slots: Int64s, n_steps: int) -> int:
    stale = 0
    for step in range(1, n_steps + 1):
        slots[member.rank] = step
        wait_for_team(member)
        for rank in range(member.size):
            stale += slots[rank] != step
        wait_for_team(member)
    return stale


def stale_reads(size):
    slots, counts = np.zeros(size, np.int64), []
    run_team(lambda member: counts.append(count_stale_reads(member, slots, 300)), size)
    return counts


@pytest.mark.parametrize("size", [1, 2, 5])
def test_after_the_barrier_all_see_what_each_wrote(size):
    assert stale_reads(size) == [0] * size


def test_concurrent_teams_share_nothing():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(stale_reads, [2, 2, 2])) == [[0, 0]] * 3


@pytest.mark.parametrize("failing", range(3))
def test_a_failing_member_frees_the_others_and_its_error_is_the_one_seen(failing):
    slots, before = np.zeros(3, np.int64), threading.enumerate()

    def work(member):
        count_stale_reads(member, slots, 5)
        if member.rank == failing:
            raise MemoryError
        count_stale_reads(member, slots, 5)

    with pytest.raises(MemoryError):
        run_team(work, 3)
    assert threading.enumerate() == before


def test_a_thread_that_cannot_start_frees_those_that_did(monkeypatch):
    start, before = threading.Thread.start, threading.enumerate()

    def start_only_one(thread):
        if threading.active_count() > len(before):
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_only_one)
    with pytest.raises(RuntimeError, match="can't start"):
        stale_reads(3)
    assert threading.enumerate() == before
