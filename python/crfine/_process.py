"""A helper process, and the stream of messages to and from it.

The engine is a child process because a Go library hangs in every forked child.
"""

from __future__ import annotations

import contextlib
import errno
import json
import math
import struct
import time
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from crfine import __version__
from crfine._binary import binary
from crfine._links import Link
from crfine._memory import Segment

_LENGTH = struct.Struct("<I")


class EngineError(RuntimeError):
    """The engine could not start, was ended, or met a fault. The next call starts afresh."""


class Helper:
    """One running engine, used by one thread at a time."""

    def __init__(self) -> None:
        self._known: dict[int, weakref.ref[Any]] = {}
        self.greeted = False
        self.idle_since = 0.0
        self.errand_since = math.inf
        try:
            self._link = Link([binary(), "serve"])
        except OSError as error:
            raise EngineError(f"cannot start {binary()}: {error}; reinstall crfine") from error
        self._process = self._link.process

    def read_greeting(self) -> tuple[int, int]:
        """Check the engine's version, and return its cores and its memory budget."""
        greeting = self.receive()
        if (version := greeting["result"]) != __version__:
            raise EngineError(
                f"{binary()} is version {version} and the Python package is {__version__}; "
                "reinstall crfine, or unset CRFINE_BINARY"
            )
        self.greeted = True
        return greeting["cores"], greeting["budget"]

    @contextlib.contextmanager
    def errand(self) -> Iterator[None]:
        """Note that the engine is waiting for Python."""
        self.errand_since = time.monotonic()
        try:
            yield
        finally:
            self.errand_since = math.inf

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

    def close(self) -> None:
        """Close this process's end of the stream, and leave a living helper to its real parent."""
        self._process.returncode = self._process.returncode or 0
        self._link.close()
