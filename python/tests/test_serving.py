"""A server's limits: the cap on helpers, the idle time, timeouts and shutting down."""

import math
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from conftest import make_scene
from test_process import eventually, posix, status, wait_until_working, work

import crfine
from crfine import _helpers, _memory, _process
from crfine._engine import Lazy
from crfine._settings import choose_options
from crfine._tiles import Plan

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")


@pytest.fixture(autouse=True)
def fresh_limits(monkeypatch):
    for name in ("_max_helpers", "_idle_seconds", "_timeout"):
        monkeypatch.setattr(_helpers, name, getattr(_helpers, name))
    crfine.shutdown()
    yield
    crfine.shutdown(wait=False)


def endless(**options):
    image, logits, _ = make_scene(400, 400)
    return crfine.refine(image, logits=logits, preset="deeplab", iterations=100_000, **options)


@pytest.mark.parametrize("cap", [None, 1, 3])
def test_24_threads_keep_within_the_cap_and_the_helpers_then_go(cap):
    expected = [work(seed) for seed in range(4)]
    crfine.configure(max_helpers=cap)
    with ThreadPoolExecutor(24) as threads:
        answers = list(threads.map(lambda i: (work(i % 4), status()["pid"]), range(96)))
    np.testing.assert_array_equal([probs for probs, _ in answers], expected * 24)
    pids = {pid for _, pid in answers}
    assert len(pids) <= (cap or max(2, psutil.cpu_count()))
    crfine.configure(idle_seconds=0.05)
    eventually(lambda: not any(map(psutil.pid_exists, pids)) and not _memory._idle)
    eventually(lambda: "crfine" not in [thread.name for thread in threading.enumerate()])
    np.testing.assert_array_equal(work(0), expected[0])


def test_a_prepared_image_outlives_its_helper(scene):
    prepared = crfine.prepare(scene[0])
    before = prepared.refine(logits=scene[1])
    crfine.shutdown()
    np.testing.assert_array_equal(prepared.refine(logits=scene[1]).probs, before.probs)


def test_a_timeout_ends_the_work_and_the_next_call_succeeds():
    helper = status()["pid"]
    with pytest.raises(TimeoutError, match=r"0\.05 s"):
        endless(timeout=0.05)
    assert not psutil.pid_exists(helper)
    crfine.configure(timeout=0.05)
    with pytest.raises(TimeoutError):
        endless()
    image, logits, _ = make_scene()
    assert len(crfine.refine_batch([image], logits=[logits], timeout=600)) == 1


def test_a_timeout_counts_the_wait_and_shutdown_ends_calls():
    crfine.configure(max_helpers=1)
    helper = status()["pid"]
    with ThreadPoolExecutor(2) as threads:
        calls = [threads.submit(endless) for _ in range(2)]
        wait_until_working(helper)
        eventually(lambda: _helpers._pool.queue)
        with pytest.raises(TimeoutError, match="no helper was free"):
            endless(timeout=0.05)
        assert psutil.pid_exists(helper)
        crfine.shutdown(wait=False)
        assert not psutil.pid_exists(helper)
        for call in calls:
            with pytest.raises(crfine.EngineError, match="shutdown"):
                call.result()


def plan_reading(errand):
    image, logits, _ = make_scene()

    def lazy(array):
        return Lazy(array.shape, array.dtype, lambda index: (errand(), array[index])[1], 1 << 20)

    return Plan.of({"image": lazy(image), "scores": lazy(logits)}, choose_options({}))


def test_shutdown_lets_calls_finish():
    begun = threading.Event()
    with ThreadPoolExecutor(1) as threads:
        helper = status()["pid"]
        call = threads.submit(plan_reading, lambda: (begun.set(), time.sleep(0.05)))
        begun.wait()
        crfine.shutdown()
        assert not psutil.pid_exists(helper)
        assert call.result().ids == [0, 1, 2]


def test_a_call_within_a_call_does_not_wait_for_ever(monkeypatch):
    monkeypatch.setattr(_helpers, "_STALL", 0)
    crfine.configure(max_helpers=1, timeout=60)
    with ThreadPoolExecutor(1) as other:
        assert plan_reading(lambda: other.submit(status).result()).ids == [0, 1, 2]
    assert len(_helpers._pool.helpers) == 1


def test_ctrl_c_gives_up_its_place(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    crfine.configure(max_helpers=1, timeout=60)
    for name in ("__init__", "read_greeting", "send"):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(_process.Helper, name, interrupt)
            status()
    assert status()["pid"]


def times_out():
    with pytest.raises(TimeoutError, match="did not finish"):
        endless(timeout=0.05)
    return status()["pid"]


@posix
def test_a_fork_has_its_own_cap_and_timeouts():
    crfine.configure(max_helpers=1)
    with _helpers.helper(), multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(times_out)


@pytest.mark.parametrize(
    "wrong", [{"max_helpers": 0}, {"max_helpers": 1.5}, {"timeout": "3"}, {"timeout": math.nan}]
)
def test_wrong_limits_change_nothing(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        crfine.configure(idle_seconds=1, **wrong)
    assert _helpers._idle_seconds == 60
