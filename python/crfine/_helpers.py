"""The pool of helpers: its cap, the queue for it, time limits, and surviving forks."""

from __future__ import annotations

import atexit
import contextlib
import math
import numbers
import os
import sys
import threading
import time
from collections.abc import Iterator

from crfine import _memory
from crfine._process import EngineError, Helper

_SPELL = 0.25
"""Waits last this many seconds at a time, since Ctrl-C does not interrupt them on Windows."""

_STALL = 1.0
"""Helpers that have all waited this long for Python code may be waiting for a queued call."""

_max_helpers: int | None = None
_idle_seconds = 60.0
_timeout = math.inf

_cores = 0
_budget = 0
"""Both are as the engine finds them, allowing for containers, and 0 until one has started."""


def configure(
    *,
    max_helpers: int | None = None,
    idle_seconds: float | None = None,
    timeout: float | None = None,
) -> None:
    """Set limits for this process and its forks. What is left out stays as it is.

    Args:
        max_helpers: The most helper processes. Further calls wait their turn. At first it is the
            number of cores, and at least 2.
        idle_seconds: How long an unused helper stays. At first it is 60; `math.inf` keeps it.
        timeout: Seconds after which a call raises TimeoutError, unless it has a `timeout=` of its
            own. At first it is `math.inf`.
    """
    global _max_helpers, _idle_seconds, _timeout
    if max_helpers is not None and not (
        isinstance(max_helpers, numbers.Integral) and max_helpers >= 1
    ):
        raise ValueError(f"max_helpers: found {max_helpers!r}, expected a whole number from 1")
    with _lock:
        _idle_seconds, _timeout = (
            _seconds("idle_seconds", idle_seconds, _idle_seconds),
            _seconds("timeout", timeout, _timeout),
        )
        _max_helpers = max_helpers or _max_helpers
        _pool.settle()
        _pool.watch(time.monotonic())


def _seconds(name: str, value: object, default: float) -> float:
    if value is None:
        return default
    if not isinstance(value, numbers.Real) or not float(value) > 0:
        raise ValueError(f"{name}: found {value!r}, expected a number of seconds above 0")
    return float(value)


def shutdown(*, wait: bool = True) -> None:
    """End the helper processes, and free their shared memory. A later call starts another.

    Calls that other threads have begun finish first, or with `wait=False` raise EngineError.
    """
    with _lock:
        begun = set(_pool.turns)
        for turn in begun:
            if not wait or turn.thread == threading.get_ident():  # as in a signal's handler
                _pool.cancel(turn, EngineError("crfine.shutdown() ended the call"))
        while any(turn in begun and not turn.error for turn in _pool.turns):
            _pool.turn_ended.wait(_SPELL)
        _pool.stop_idle()


class _Turn:
    """One call's claim on a helper."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.deadline = time.monotonic() + timeout
        self.thread = threading.get_ident()
        self.helper: Helper | None = None
        self.error: Exception | None = None
        """Why another thread ended the call."""
        self.wakeup: threading.Condition | None = None


class _Pool:
    """One process's helpers. `_lock` guards it all."""

    def __init__(self) -> None:
        self.helpers: set[Helper] = set()
        self.idle: list[Helper] = []
        """The one that was last used is last, and is lent first, so that spare ones grow old."""
        self.turns: list[_Turn] = []
        self.queue: list[_Turn] = []
        self.turn_ended = threading.Condition(_lock)
        self._alarm = threading.Condition(_lock)
        self._alarm_time: float | None = None
        """When the watching thread will next wake, or None if there is none."""

    def begin(self, turn: _Turn) -> Helper:
        """Wait for a helper, behind the calls that came earlier."""
        self.turns.append(turn)
        self.queue.append(turn)
        self.watch(turn.deadline)
        while not turn.error and not (self.queue[0] is turn and self._has_room()):
            turn.wakeup = turn.wakeup or threading.Condition(_lock)
            turn.wakeup.wait(_SPELL)
        if turn.error:
            raise turn.error
        if self.idle:
            turn.helper = self.idle[-1]
            self.idle.pop()
        else:
            turn.helper = Helper()
            self.helpers.add(turn.helper)
        self.queue.remove(turn)
        self.settle()
        return turn.helper

    def _has_room(self) -> bool:
        while self.idle and not self.idle[-1].alive():
            self._stop(self.idle[-1])
        if self.idle or len(self.helpers) < cap():
            return True
        # Reading a Dask array, say, may itself call crfine, and would wait for ever.
        return all(h.errand_since < time.monotonic() - _STALL for h in self.helpers)

    def end(self, turn: _Turn, reuse: bool) -> None:
        """Take back a turn's helper. It may be run again, if Ctrl-C cuts it short."""
        if turn.helper and reuse and not turn.error:
            turn.helper.idle_since = time.monotonic()
            self.idle.append(turn.helper)
            self.watch(turn.helper.idle_since + _idle_seconds)
        elif turn.helper:
            self._stop(turn.helper)
        turn.helper = None
        for turns in self.queue, self.turns:
            if turn in turns:
                turns.remove(turn)
        self.settle()
        self.turn_ended.notify_all()

    def settle(self) -> None:
        """End idle helpers that are past the cap, and wake the call that is next."""
        while self.idle and sum(h.errand_since == math.inf for h in self.helpers) > cap():
            self._stop(self.idle[0])
        if self.queue and self.queue[0].wakeup:
            self.queue[0].wakeup.notify()

    def cancel(self, turn: _Turn, error: Exception) -> None:
        """Make a call raise an error, wherever it is waiting."""
        turn.error, turn.deadline = error, math.inf
        if turn.helper:
            turn.helper.kill()  # its own thread closes the stream
            self.helpers.discard(turn.helper)
        if turn.wakeup:
            turn.wakeup.notify()

    def stop_idle(self, since: float = math.inf) -> None:
        """End the helpers that were already idle at a time."""
        while self.idle and self.idle[0].idle_since <= since:
            self._stop(self.idle[0])
        if not self.helpers:
            _memory.release_idle()
            self._alarm.notify()

    def _stop(self, helper: Helper) -> None:
        helper.kill()
        helper.close()
        if helper in self.idle:
            self.idle.remove(helper)
        self.helpers.discard(helper)

    def watch(self, due: float) -> None:
        """See that a thread looks at the pool by a time."""
        if self._alarm_time is None and due < math.inf:
            with contextlib.suppress(RuntimeError):  # the interpreter is exiting
                threading.Thread(target=self._watch, name="crfine", daemon=True).start()
                self._alarm_time = due
        elif self._alarm_time is not None and due < self._alarm_time:
            self._alarm.notify()

    def _watch(self) -> None:
        with _lock:
            while self.helpers or self.turns:
                now = time.monotonic()
                for turn in self.turns:
                    if turn.deadline <= now:
                        self.cancel(turn, _too_late(turn))
                self.stop_idle(now - _idle_seconds)
                times = [turn.deadline for turn in self.turns]
                times += [helper.idle_since + _idle_seconds for helper in self.idle]
                self._alarm_time = min([*times, now + 60])
                if self.helpers or self.turns:
                    self._alarm.wait(self._alarm_time - now)
            self._alarm_time = None


def _too_late(turn: _Turn) -> TimeoutError:
    if turn.helper:
        return TimeoutError(f"the call did not finish within its timeout of {turn.timeout:g} s")
    return TimeoutError(
        f"no helper was free within the timeout of {turn.timeout:g} s; all {cap()} were busy"
    )


_lock = threading.RLock()
"""Held across a fork too, so that a child knows of every descriptor it must close."""
_pool = _Pool()
_forked = False


@contextlib.contextmanager
def helper(timeout: float | None = None) -> Iterator[Helper]:
    """Lend a helper. Any exception, Ctrl-C too, ends it, since it may be mid-call."""
    global _cores, _budget
    pool, turn = _pool, _Turn(_seconds("timeout", timeout, _timeout))
    try:
        with _lock:
            lent = pool.begin(turn)
        if not lent.greeted:
            _cores, _budget = lent.read_greeting()
        yield lent
        with _lock:
            pool.end(turn, reuse=True)
    except BaseException as error:
        with _lock:
            pool.end(turn, reuse=False)
        if turn.error and isinstance(error, EngineError):
            raise turn.error from None
        raise


def cap() -> int:
    """Return the most helpers that may run."""
    return _max_helpers or max(2, _cores)


def at_once(calls: int) -> int:
    """Return how many of so many calls the user lets run at once."""
    return min(calls, _max_helpers or calls)


def budget() -> int:
    """Return the engine's default memory budget."""
    if not _budget:
        with helper():
            pass
    return _budget


def busy() -> int:
    """Return how many of this process's helpers are in a call."""
    return len(_pool.helpers) - len(_pool.idle)


def default_threads() -> int:
    """Return the threads for a call that names none; 0 is the helper's share of all cores."""
    for name in ("CRFINE_THREADS", "OMP_NUM_THREADS"):
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    multiprocessing = sys.modules.get("multiprocessing")
    in_worker = _forked or (multiprocessing and multiprocessing.parent_process())
    return 1 if in_worker else 0


@atexit.register
def _stop_at_exit() -> None:
    with _lock:
        _pool.stop_idle()


def _reset_in_child() -> None:
    global _forked, _pool
    for inherited in _pool.helpers:
        inherited.close()
    _forked, _pool = True, _Pool()
    _lock.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_reset_in_child
    )
