"""The two ways to start a helper and exchange bytes with it.

In a process group of its own, a helper is spared the terminal's Ctrl-C.
"""

from __future__ import annotations

import contextlib
import queue
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import IO, Any

from crfine._memory import Segment

if sys.platform == "win32":
    _OWN_GROUP = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
else:
    _OWN_GROUP = 0

    class Socket:
        """A socket, which also carries the segments' descriptors."""

        def __init__(self, command: list[str]) -> None:
            self._socket, theirs = socket.socketpair()
            self._socket.settimeout(None)  # whatever the program's default
            theirs.settimeout(None)
            with theirs:
                self.process = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    start_new_session=True,
                )

        def write(self, message: memoryview, segments: Sequence[Segment]) -> None:
            descriptors = [segment.descriptor for segment in segments]
            sent = socket.send_fds(self._socket, [message[:1]], descriptors) if segments else 0
            self._socket.sendall(message[sent:], getattr(socket, "MSG_NOSIGNAL", 0))

        def read_into(self, buffer: memoryview) -> int:
            return self._socket.recv_into(buffer)

        def close(self) -> None:
            self._socket.close()


class Pipes:
    """A pipe each way, for Windows, where segments are known by name.

    Ctrl-C does not interrupt a read there, so a thread reads, and the caller waits in short spells.
    """

    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        self.process: Any = subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, creationflags=_OWN_GROUP
        )
        self._chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._unread = memoryview(b"")
        threading.Thread(target=self._pump, args=[self.process.stdout], daemon=True).start()

    def _pump(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:
            while chunk := pipe.read(1 << 16):
                self._chunks.put(chunk)
        self._chunks.put(b"")

    def write(self, message: memoryview, segments: Sequence[Segment]) -> None:
        while message:
            message = message[self.process.stdin.write(message) :]

    def read_into(self, buffer: memoryview) -> int:
        while not self._unread:
            with contextlib.suppress(queue.Empty):
                self._unread = memoryview(self._chunks.get(timeout=0.05))
                break
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        return count

    def close(self) -> None:
        self.process.stdin.close()


if sys.platform == "win32":
    Link = Pipes
else:
    Link = Socket
