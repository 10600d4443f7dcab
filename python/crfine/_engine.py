"""Calls to the engine: named arrays and JSON in, named arrays and JSON out."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crfine import _helpers, _memory, _process
from crfine._memory import Segment

__all__ = ["Held", "Index", "Key", "Lazy", "Reply", "as_array", "call"]

Index = tuple[slice, ...]


class Key:
    """Names an object that helpers may cache for as long as the key lives."""

    def __init__(self) -> None:
        self.id = next(_memory.ids)

    def __reduce__(self) -> tuple[type[Key], tuple[()]]:
        return Key, ()


class Held:
    """A private copy of an array, which calls can send again and again at no cost."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.segment: Segment | None = None
        if array.nbytes > _memory.INLINE_BYTES and _memory.can_lend():
            self.segment = _take(array.nbytes)
            self._array = _memory.copy_into(self.segment, array)
            _memory.lend(self.segment, self)
        else:
            self._array = array.copy(order="K")

    def borrow(self) -> NDArray[Any]:
        """Return the copy, to be read only while this object lives."""
        return self._array

    def __reduce__(self) -> tuple[type[Held], tuple[NDArray[Any]]]:
        return Held, (self._array.copy(order="K"),)


class Lazy(NamedTuple):
    """An input that stays here. During the call, the engine asks for the boxes that it needs."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Index], NDArray[Any]]
    """Takes a slice for each axis. It may return floats for integers, with NaN for missing ones."""
    piece: int
    """The most elements to ask for at once."""


class Reply(NamedTuple):
    """What a handler returned, and the arrays that it filled."""

    result: Any
    arrays: dict[str, NDArray[Any]]


def as_array(value: Any, name: str = "array") -> NDArray[Any]:
    """View an array, torch tensor, Pillow image or nested list as an array of numbers."""
    torch, pillow = sys.modules.get("torch"), sys.modules.get("PIL.Image")
    if torch and isinstance(value, torch.Tensor):
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    elif pillow and isinstance(value, pillow.Image) and name == "image":
        # Elsewhere a palette's indices are labels; in a photo they are not colours.
        if value.mode in ("P", "PA", "CMYK", "YCbCr", "HSV", "RGBA", "RGBX", "RGBa"):
            value = value.convert("RGB")
        elif value.mode in ("1", "LA"):
            value = value.convert("L")
    elif pillow and isinstance(value, pillow.Image) and name != "strokes":
        value = _one_band(value)
    elif isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise ValueError(
            f"{name}: found a masked array, whose hidden values would count as data; pass its "
            "`.filled()`, and the pixels that have data as valid="
        )
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        found = type(value).__name__ if array.ndim == 0 else f"an array of {array.dtype}"
        raise ValueError(f"{name}: found {found}, expected an array of real numbers")
    return array


def _one_band(picture: Any) -> NDArray[Any]:
    """Return a Pillow image of ids or scores without the bands that its format added."""
    array = np.asarray(picture)
    if picture.mode not in ("LA", "PA", "RGB", "RGBA"):
        return array
    colors = array[..., :-1] if picture.mode.endswith("A") else array
    grey = (colors == colors[..., :1]).all()
    layered = picture.mode.endswith("A") and np.ptp(array[..., -1]) > 0
    if layered and ((colors == colors[0, 0]).all() or picture.getcolors(32) is None):
        return array[..., -1]  # a mask on a clear layer, or a cut-out
    return colors[..., 0] if grey else colors


def call(
    name: str,
    arrays: Mapping[str, Any] | None = None,
    args: Mapping[str, Any] | None = None,
    output_bytes: int = 0,
    errands: Mapping[str, Callable[..., object]] | None = None,
    timeout: float | None = None,
) -> Reply:
    """Run the handler of this name.

    `arrays` holds anything that `as_array` takes, `Held` copies or `Lazy` arrays; None is left
    out. `args` may hold NumPy values, paths and `Key`s. Its "threads", or that of its "settings",
    sets how many cores the helper uses. Knowing the first large output's size saves a round trip.
    The handler may run `errands` by name, with its arguments and arrays as keywords. Its error is
    raised as ValueError. `timeout` replaces the one that `configure` set.
    """
    mentioned: list[Key | Segment] = []
    plain = _plain(args or {}, "args", mentioned)
    threads = plain.get("threads") or (plain.get("settings") or {}).get("threads")
    request = {"call": name, "args": plain, "arrays": []}
    request["threads"] = threads if type(threads) is int else _helpers.default_threads()
    inline: list[bytes] = []
    taken: dict[int, Segment] = {}
    for array_name, value in (arrays or {}).items():
        if value is not None:
            request["arrays"].append(_place(array_name, value, inline, taken, mentioned))
    if output_bytes > _memory.INLINE_BYTES:
        offered = _take(output_bytes)
        request["granted"], taken[offered.id] = offered.id, offered
        mentioned.append(offered)

    with _helpers.helper(timeout) as helper:
        helper.send({**request, "busy": _helpers.busy()}, mentioned, inline)
        lent: dict[int, Segment] = {}
        while True:
            reply, outputs = _receive(helper, taken)
            while lent:
                _memory.recycle(lent.popitem()[1])
            if "ask" not in reply:
                break
            with helper.errand():
                if reply["ask"] == "read":
                    lent = _send_box(helper, arrays or {}, **reply["result"])
                else:
                    (errands or {})[reply["ask"]](**reply["result"], **outputs)
                    helper.send({}, [])
            outputs.clear()
        if "fault" in reply:
            raise _process.EngineError(reply["fault"])
    for segment in taken.values():
        _memory.recycle(segment)
    if "error" in reply:
        raise ValueError(reply["error"])
    return Reply(reply["result"], outputs)


def _take(size: int) -> Segment:
    """Shared pages are granted freely, and the process is killed when they run out."""
    if size > (budget := _helpers.budget()):
        raise MemoryError(
            f"an array of {size >> 20:,} MiB is more than the {budget >> 20:,} MiB that crfine may "
            "take here; pass with_probs=False or coarser scores, or work in parts with crfine.dask "
            "or crfine.geo"
        )
    return _memory.take(size)


def _receive(
    helper: _process.Helper, taken: dict[int, Segment]
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Wait for a reply or an errand, and grant the memory for its arrays."""
    while size := (reply := helper.receive()).get("need"):
        segment = _take(size)
        taken[segment.id] = segment
        helper.send({"granted": segment.id}, [segment])
    return reply, {a["name"]: _collect(a, helper, taken) for a in reply.get("arrays", ())}


def _send_box(
    helper: _process.Helper, arrays: Mapping[str, Lazy], name: str, box: dict[str, list[int]]
) -> dict[int, Segment]:
    """Answer a read. The helper uses the segments that are returned until its next message."""
    axes = zip(box["origin"], box["shape"], box["step"], strict=True)
    part = arrays[name].read(tuple(slice(at, at + (n - 1) * by + 1, by) for at, n, by in axes))
    inline: list[bytes] = []
    lent: dict[int, Segment] = {}
    mentioned: list[Key | Segment] = []
    helper.send({"arrays": [_place(name, part, inline, lent, mentioned)]}, mentioned, inline)
    return lent


def _place(
    name: str,
    value: Any,
    inline: list[bytes],
    taken: dict[int, Segment],
    mentioned: list[Key | Segment],
) -> dict[str, Any]:
    """Put an input where the helper can read it, and describe it."""
    if isinstance(value, Lazy):
        return {"name": name, "shape": value.shape, "dtype": value.dtype.name, "piece": value.piece}
    array = value.borrow() if isinstance(value, Held) else as_array(value, name)
    segment = value.segment if isinstance(value, Held) else None
    entry = {"name": name, "shape": array.shape, "size": array.nbytes}
    entry |= {"dtype": array.dtype.name, "big_endian": array.dtype.byteorder == ">"}
    if array.nbytes <= _memory.INLINE_BYTES:
        inline.append(array.tobytes())
        return entry
    if segment is None:
        segment = _take(array.nbytes)
        taken[segment.id] = segment
        array = _memory.copy_into(segment, array)
    mentioned.append(segment)
    strides = None if array.flags.c_contiguous else array.strides
    return {**entry, "segment": segment.id, "strides": strides}


def _collect(
    entry: dict[str, Any], helper: _process.Helper, taken: dict[int, Segment]
) -> NDArray[Any]:
    dtype, shape, size = entry["dtype"], entry["shape"], entry["size"]
    if entry["segment"]:
        return _memory.claim(taken.pop(entry["segment"]), dtype, shape, size)
    return np.frombuffer(helper.read(size), dtype).reshape(shape)


def _plain(value: Any, name: str, mentioned: list[Key | Segment]) -> Any:
    """Reduce a value to what JSON can carry, noting the keys in it."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Key):
        mentioned.append(value)
        return value.id
    if isinstance(value, Mapping):
        return {str(key): _plain(item, key, mentioned) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item, name, mentioned) for item in value]
    if isinstance(value, os.PathLike):
        return os.path.abspath(value)  # the helper does not follow os.chdir
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{name}: found {value}, expected a finite number")
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(f"{name}: found {type(value).__name__}, expected numbers or text")
