"""One way to run a feature through each of Go, the command line and Python.

Go and Python are handed arrays in memory. A command's time has its start, the reading of .npy
files and the writing of its mask.
"""

from __future__ import annotations

import atexit
import functools
import json
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crfine
from bench.data import Data, go_build
from bench.harness import Run, Timed


@functools.cache
def _library() -> subprocess.Popen[bytes]:
    program = subprocess.Popen(
        [go_build("./bench/library")], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    atexit.register(program.kill)
    return program


def in_go(
    feature: str,
    *arrays: NDArray[Any],
    paths: Sequence[Path] = (),
    preset: str = "",
    **settings: Any,
) -> Timed:
    """Time a feature of bench/library, and return its labels if it has any."""
    program = _library()
    assert program.stdin and program.stdout
    layouts = [{"dtype": array.dtype.name, "shape": array.shape} for array in arrays]
    header = {"feature": feature, "layouts": layouts, "paths": list(map(str, paths))}
    header_line = json.dumps({**header, "preset": preset, "settings": settings}) + "\n"
    program.stdin.write(header_line.encode())
    for array in arrays:
        program.stdin.write(np.ascontiguousarray(array).data)
    program.stdin.flush()
    seconds, size = program.stdout.readline().split()
    labels = np.frombuffer(program.stdout.read(int(size)), np.uint16)
    return Timed(float(seconds), labels if labels.size else None)


def run_crfine(*arguments: str | Path) -> bytes:
    """Return what the command prints."""
    done = subprocess.run([go_build(), *arguments], capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return done.stdout


def by_command(data: Data, command: str, *arrays: NDArray[Any], **settings: Any) -> Timed:
    """Time a command on arrays that have been saved, and return its mask."""
    operands = [data.scratch / f"operand{i}.npy" for i in range(len(arrays))]
    for path, array in zip(operands, arrays, strict=True):
        np.save(path, array)
    flags = [
        f"--{name.replace('_', '-')}={','.join(map(str, np.atleast_1d(value)))}"
        for name, value in settings.items()
    ]
    start = time.perf_counter()
    run_crfine(command, *operands, "-o", data.scratch / "mask.npy", *flags)
    return Timed(time.perf_counter() - start, np.load(data.scratch / "mask.npy"))


def three_ways(go: Run, command: Run, python: Run) -> dict[str, Run]:
    """Name the rows of a feature."""
    return {"Go": go, "command": command, "Python": python}


def refine_three_ways(
    data: Data, image: NDArray[Any], scores: NDArray[Any], kind: str, **settings: Any
) -> dict[str, Run]:
    """Return the runs of one refinement, each of which gives labels alone."""
    keywords = {kind: scores, **settings}
    return three_ways(
        partial(in_go, "refine", image, scores, kind=kind, **settings),
        partial(by_command, data, "refine", image, scores, kind=kind, **settings),
        lambda: crfine.refine(image, with_probs=False, **keywords).labels,
    )
