"""Helper processes: starting them, the message stream, and surviving forks.

The engine is a child process because a Go library hangs in every forked child.
"""

from __future__ import annotations

import atexit
import contextlib
import errno
import json
import os
import struct
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from crfine import __version__
from crfine._binary import binary
from crfine._links import Link
from crfine._memory import Segment

_LENGTH = struct.Struct("<I")
_MOST_IDLE = max(8, os.cpu_count() or 1)


class EngineError(RuntimeError):
    """The engine could not start, died, or met a fault of its own. The next call starts afresh."""


class Helper:
    """One running engine, used by one thread at a time."""

    def __init__(self) -> None:
        self._known: dict[int, weakref.ref[Any]] = {}
        try:
            self._link = Link([binary(), "serve"])
        except OSError as error:
            raise EngineError(f"cannot start {binary()}: {error}; reinstall crfine") from error
        self._process = self._link.process

    def read_greeting(self) -> None:
        """Check the engine's version, and note its budget."""
        global _budget
        greeting = self.receive()
        if (version := greeting["result"]) != __version__:
            raise EngineError(
                f"{binary()} is version {version} and the Python package is {__version__}; "
                "reinstall crfine, or unset CRFINE_BINARY"
            )
        _budget = greeting["budget"]

    def send(
        self, header: dict[str, Any], mentioned: Sequence[Any], inline: Sequence[bytes] = ()
    ) -> None:
        """Send a message, with news of the segments and keys that have come and gone."""
        header["drop"] = [number for number, alive in self._known.items() if alive() is None]
        for number in header["drop"]:
            del self._known[number]
        new = {thing.id: thing for thing in mentioned if thing.id not in self._known}
        self._known.update((number, weakref.ref(thing)) for number, thing in new.items())
        segments = [thing for thing in new.values() if isinstance(thing, Segment)]
        header["segments"] = [{"id": s.id, "name": s.name, "size": s.size} for s in segments]
        text = json.dumps(header).encode()
        message = memoryview(b"".join([_LENGTH.pack(len(text)), text, *inline]))
        try:
            self._link.write(message, segments)
        except OSError as error:
            # Windows calls a pipe that nobody reads an invalid argument.
            if not isinstance(error, ConnectionError) and error.errno != errno.EINVAL:
                raise
            raise self._death() from None

    def receive(self) -> dict[str, Any]:
        """Wait for the JSON part of a message."""
        (length,) = _LENGTH.unpack(self.read(_LENGTH.size))
        header: dict[str, Any] = json.loads(self.read(length))
        return header

    def read(self, size: int) -> bytearray:
        """Wait for so many bytes."""
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            try:
                count = self._link.read_into(rest)
            except ConnectionError:
                count = 0
            if not count:
                raise self._death()
            rest = rest[count:]
        return data

    def _death(self) -> EngineError:
        status = self._process.wait()
        cause = f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
        hint = "; if the machine ran out of memory, pass a smaller memory=" if status == -9 else ""
        return EngineError(f"the crfine engine {cause} during a call{hint}")

    def alive(self) -> bool:
        """Report whether the process is still running."""
        return self._process.poll() is None

    def kill(self) -> None:
        """End the process, and wait until it can no longer write to a segment."""
        self._process.kill()
        self._process.wait()
        self.disown()

    def disown(self) -> None:
        """Close this process's end of the stream, and leave the helper to its real parent."""
        self._process.returncode = self._process.returncode or 0
        self._link.close()
        _all.discard(self)


_all: set[Helper] = set()
_idle: list[Helper] = []
_starting = threading.RLock()
"""Held across a fork too, so that a child knows of every descriptor it must close."""
_forked = False
_budget = 0


@contextlib.contextmanager
def helper() -> Iterator[Helper]:
    """Lend a helper. Any exception, Ctrl-C too, ends it, since it may be mid-call."""
    lent = _take_idle()
    try:
        if lent is None:
            with _starting:
                lent = Helper()
                _all.add(lent)
            lent.read_greeting()
        yield lent
    except BaseException:
        if lent is not None:
            lent.kill()
        raise
    if len(_idle) < _MOST_IDLE:
        _idle.append(lent)
    else:
        lent.kill()


def _take_idle() -> Helper | None:
    with contextlib.suppress(IndexError):
        while not (found := _idle.pop()).alive():
            found.kill()
        return found
    return None


def budget() -> int:
    """Return the engine's default memory budget, which allows for containers and limits."""
    if not _budget:
        with helper():
            pass
    return _budget


def busy() -> int:
    """Return how many of this process's helpers are in a call."""
    return len(_all) - len(_idle)


def default_threads() -> int:
    """Return the threads for a call that names none; 0 is the helper's share of all cores."""
    for name in ("CRFINE_THREADS", "OMP_NUM_THREADS"):
        if os.environ.get(name, "").isdecimal():
            return int(os.environ[name])
    multiprocessing = sys.modules.get("multiprocessing")
    in_worker = _forked or (multiprocessing and multiprocessing.parent_process())
    return 1 if in_worker else 0


@atexit.register
def _stop_idle() -> None:
    while found := _take_idle():
        found.kill()


def _reset_in_child() -> None:
    global _forked
    _forked = True
    _idle.clear()
    for inherited in list(_all):
        inherited.disown()
    _starting.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_reset_in_child
    )
