"""Shared segments, recycled because touching fresh pages costs more than a copy.

An array may borrow a segment until it is collected. Nothing here takes a lock, since
segments come back from finalizers and the process may fork at any moment.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import importlib
import itertools
import mmap
import os
import sys
import tempfile
import uuid
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

INLINE_BYTES = 128 << 10
"""Arrays up to this size travel in the stream."""

_MOST_LOANS = 24
"""A segment costs descriptors, so arrays beyond this many get ordinary memory."""

_IS_MACOS = sys.platform == "darwin"
"""Its shared memory can be given a size only once, and cannot be mapped privately."""

_MOST_IDLE = 12
_MOST_IDLE_BYTES = 1 << 30

ids = itertools.count(1)
"""Numbers for everything that a helper may remember."""

_idle: list[Segment] = []
_loans: dict[int, Segment] = {}
_forks = 0


class Segment:
    """Memory that a helper can map."""

    def __init__(self, size: int) -> None:
        self.id = next(ids)
        self.size = size
        self.forks = _forks
        if sys.platform == "win32":
            self.name = f"crfine-{uuid.uuid4()}"
            self.memory = mmap.mmap(-1, size, tagname=self.name)
        else:
            self.name = ""
            self.descriptor = _posix_shared_memory() if _IS_MACOS else _anonymous_file()
            weakref.finalize(self, os.close, self.descriptor).atexit = False
            _give_size(self.descriptor, size)
            self.memory = mmap.mmap(self.descriptor, size)


def _give_size(descriptor: int, size: int) -> None:
    try:
        os.ftruncate(descriptor, size)
    except OSError as error:
        if error.errno != errno.EFBIG:
            raise
        raise MemoryError(
            f"the engine needs {size / 2**20:.1f} MiB of shared memory, which counts as a file and "
            "is past the limit on a file's size; raise that limit (ulimit -f)"
        ) from None


def _posix_shared_memory() -> int:
    """On macOS, mapping a temporary file would first flush the whole disk's cache."""
    # multiprocessing.shared_memory wraps this module, but starts a process to track the names.
    posix = importlib.import_module("_posixshmem")
    name = f"/crfine-{uuid.uuid4().hex[:20]}"  # macOS allows 31 characters
    descriptor: int = posix.shm_open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    posix.shm_unlink(name)
    return descriptor


def _anonymous_file() -> int:
    # Not /dev/shm, which has 64 MB in Docker, nor os.memfd_create, which conda's Python lacks.
    if create := getattr(ctypes.CDLL(None), "memfd_create", None):
        close_on_exec = 1
        descriptor: int = create(b"crfine", close_on_exec)
        if descriptor >= 0:
            return descriptor
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def take(size: int) -> Segment:
    """Return a segment of at least `size` bytes, for the caller alone."""
    for segment in sorted(_idle.copy(), key=lambda segment: segment.size):
        if size <= segment.size <= 4 * size:
            with contextlib.suppress(ValueError):  # another thread was first
                _idle.remove(segment)
                segment.forks = _forks
                return segment
    # Untouched pages cost nothing, and round sizes fit more of the calls to come.
    return Segment(1 << (size - 1).bit_length() if size < _MOST_IDLE_BYTES else size)


def recycle(segment: Segment) -> None:
    """Take back a segment that no array or helper is using."""
    if segment.forks != _forks:
        return  # an array in the other process may still show it
    _idle.append(segment)
    while len(_idle) > _MOST_IDLE or sum(s.size for s in _idle.copy()) > _MOST_IDLE_BYTES:
        with contextlib.suppress(IndexError):
            evicted = _idle.pop(-1 if _idle[-1].size > _MOST_IDLE_BYTES else 0)
            if sys.platform != "win32" and not _IS_MACOS:
                os.ftruncate(evicted.descriptor, 0)  # frees what an idle helper still maps


def release_idle() -> None:
    """Free the segments that were kept for later calls."""
    _idle.clear()


def copy_into(segment: Segment, array: NDArray[Any]) -> NDArray[Any]:
    """Copy an array to a segment, keeping its order of axes in memory, which is fastest."""
    axes = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    if array.flags.c_contiguous:
        axes.sort()
    shape = [array.shape[axis] for axis in axes]
    copy: NDArray[Any] = np.ndarray(shape, array.dtype, segment.memory).transpose(np.argsort(axes))
    np.copyto(copy, array)
    return copy


def claim(segment: Segment, dtype: str, shape: list[int], size: int) -> NDArray[Any]:
    """Turn a helper's output into an array that behaves as any other, and give up the segment."""
    if sys.platform != "win32" and not _IS_MACOS and can_lend():
        # A private mapping is copied on write, so that forks do not share their changes.
        memory = mmap.mmap(segment.descriptor, size, access=mmap.ACCESS_COPY)
        lend(segment, memory)
        return np.frombuffer(memory, dtype).reshape(shape)
    array: NDArray[Any] = np.ndarray(shape, dtype, segment.memory).copy()
    recycle(segment)
    return array


def can_lend() -> bool:
    """Report whether one more array may keep a segment."""
    return len(_loans) < _MOST_LOANS


def lend(segment: Segment, borrower: object) -> None:
    """Recycle a segment once its borrower is collected."""
    _loans[segment.id] = segment
    weakref.finalize(borrower, _end_loan, segment.id).atexit = False


def _end_loan(segment_id: int) -> None:
    recycle(_loans.pop(segment_id))


def _count_fork() -> None:
    global _forks
    _forks += 1


def _reset_in_child() -> None:
    _count_fork()
    _idle.clear()


if sys.platform != "win32":
    os.register_at_fork(
        before=_count_fork, after_in_parent=_count_fork, after_in_child=_reset_in_child
    )
