"""Replaces rasters so that no file is lost, none is seen half written, and none is left behind."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_PREFIX = ".crfine-geo-"
_SIDECARS = (".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".vat.dbf")
"""Statistics, overviews, masks and tables, which a GIS would show in place of a new file's."""


@contextlib.contextmanager
def replacing(outputs: Sequence[str], inputs: Sequence[str]) -> Iterator[list[Path]]:
    """Yield a draft's path for each output. They are put in place if all goes well."""
    _check_names(outputs, inputs)
    stamps = [_stamp(path) for path in inputs]
    with contextlib.ExitStack() as stack:
        folders = [Path(os.path.realpath(path)).parent for path in outputs]
        drafts = [stack.enter_context(_hidden_folder(at)) / "draft.tif" for at in folders]
        yield drafts
        for path, stamp in zip(inputs, stamps, strict=True):
            if _stamp(path) != stamp:
                raise OSError(f"{path} changed while it was being read; run again once it is whole")
        for draft, output in zip(drafts, outputs, strict=True):
            _put_in_place(draft, output)


def _check_names(outputs: Sequence[str], inputs: Sequence[str]) -> None:
    for i, output in enumerate(outputs):
        if os.path.exists(output) and not os.path.isfile(output):
            raise ValueError(f"{output} is a folder or a device; expected a file to write")
        for other in [*inputs, *outputs[:i]]:
            exist = os.path.exists(output) and os.path.exists(other)
            alike = os.path.realpath(output) == os.path.realpath(other)
            if alike or (exist and os.path.samefile(output, other)):
                raise ValueError(f"{output} is also an input or another output; choose a new name")


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None  # GDAL also reads from archives and servers
    return status.st_ino, status.st_size, status.st_mtime_ns


def _put_in_place(draft: Path, output: str) -> None:
    """Write through a link, and keep the mode of the file that is replaced."""
    target = os.path.realpath(output)
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    if os.path.exists(target):
        shutil.copymode(target, draft)
    for name, suffix in itertools.product({output, target}, _SIDECARS):
        if os.path.lexists(name + suffix):
            os.remove(name + suffix)
    os.replace(draft, target)
    for suffix in _SIDECARS:  # GDAL keeps there a CRS that TIFF cannot hold
        if os.path.exists(f"{draft}{suffix}"):
            os.replace(f"{draft}{suffix}", target + suffix)


@contextlib.contextmanager
def _hidden_folder(parent: Path) -> Iterator[Path]:
    """Make a folder that is locked while this process lives, and remove those that are not."""
    parent.mkdir(parents=True, exist_ok=True)
    for other in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # it is in use, or another user's
            _remove_unless_locked(other)
    while True:  # another run may take a folder for abandoned before it is locked
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        with contextlib.ExitStack() as stack:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            try:
                lock = stack.enter_context((folder / "lock").open("ab"))
            except FileNotFoundError:
                continue
            with contextlib.suppress(OSError):  # without locks, no run removes it either
                _lock(lock, wait=True)
            if os.path.exists(lock.name):
                yield folder
                return


def _remove_unless_locked(folder: Path) -> None:
    if folder.is_symlink():
        return
    with (folder / "lock").open("ab") as lock:
        _lock(lock, wait=False)
        shutil.rmtree(folder, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)  # Windows keeps a file that is open


def _lock(file: IO[bytes], wait: bool) -> None:
    if sys.platform == "win32":
        msvcrt.locking(file.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
    else:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
