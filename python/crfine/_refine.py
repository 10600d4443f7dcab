"""Refining arrays: one at a time, several score maps on one image, or a batch."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from crfine import _helpers
from crfine._aligned import align, is_data_array
from crfine._candidates import Candidate, candidates_of
from crfine._engine import Held, Key, as_array, call
from crfine._reading import Reading, settle
from crfine._settings import by_kind, choose_scores, one_kind, scores_by_keyword

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from crfine._keywords import RefineOptions

_WANTED_BY_DEFAULT = {"probs": None, "energy": False, "trace": False, "bounds": False}
"""None leaves it to the engine."""


@dataclass(frozen=True, eq=False)
class Result:
    """A refined mask."""

    labels: NDArray[np.uint8 | np.uint16] = field(repr=False)
    """Each pixel's label, (H, W) or (D, H, W). It is uint8 unless an id is above 255.

    With `multilabel` it is (K, H, W) or (K, D, H, W): a mask of 0 and 1 for each channel.
    """
    ids: tuple[int, ...]
    """The label of each channel of `probs`: 0 to K - 1, or the ids found in hard labels."""
    changed: int
    """How many pixels have another label than the input's likeliest."""
    vanished: tuple[int, ...]
    """The labels that had pixels in the input and have none left."""
    iterations: int
    reason: Literal["iteration-limit", "converged"]
    """Why the solver stopped."""
    tiles: int
    """1, unless the work was cut up to fit the memory budget."""
    candidates: tuple[Candidate, ...]
    """Diverse masks, if `candidates=` asked for them."""
    settings: dict[str, Any] = field(repr=False)
    """Every setting as it was in force. As keywords, they give this result again."""
    reading: Reading = field(repr=False)
    """How the input was read."""
    _wanted: dict[str, Any] = field(repr=False)

    @property
    def probs(self) -> NDArray[np.float32]:
        """Each label's probability, (K, H, W) or (K, D, H, W).

        Hard labels with over 256 ids have it only with `with_probs=True`.
        """
        return np.asarray(self._output("probs"))

    @property
    def energy(self) -> float:
        """The CRF's energy of `labels`. It needs `with_energy=True`."""
        return float(self._output("energy"))

    @property
    def trace(self) -> list[dict[str, float]]:
        """Energies, gap and step at each iteration. It needs `with_trace=True`."""
        return list(self._output("trace"))

    @property
    def bounds(self) -> dict[str, Any]:
        """What theory guarantees about this run. It needs `with_bounds=True`."""
        return dict(self._output("bounds") or {})

    def _output(self, name: str) -> Any:
        if name not in self._wanted:
            raise AttributeError(f"this result has no {name}; pass with_{name}=True to get it")
        return self._wanted[name]


@scores_by_keyword
def refine(
    image: Any,
    *,
    logits: Any = None,
    probs: Any = None,
    energies: Any = None,
    labels: Any = None,
    pins: Any = None,
    valid: Any = None,
    **options: Unpack[RefineOptions],
) -> Result:
    """Return a better mask for an image, given one kind of scores for it.

    Arrays may be NumPy's, torch's, xarray's or Pillow's, of any numeric type and memory layout.

    Args:
        image: (H, W) or (D, H, W), with an axis of up to 16 bands before or after.
        logits: (K, H, W) or (H, W, K), of any size. One channel is a
            sigmoid's input.
        probs: Probabilities or activation maps, shaped as logits are.
        energies: Negated logits.
        labels: A mask of ids, in which 255 and negative ids mean unknown.
        pins: For each pixel the label that it must get, or 255 or a negative number.
        valid: False for pixels without data, which neither vote nor change.
        **options: `preset` or `config`, any setting of the command line with underscores for its
            dashes, and `with_probs`, `with_energy`, `with_trace` and `with_bounds`, which say
            what the result holds. `timeout` is the most seconds to wait.

    Raises:
        ValueError: An array or a setting is wrong.
        EngineError: The engine died. The next call starts another.
        TimeoutError: The call took longer than `timeout`.
    """
    kinds = by_kind(logits, probs, energies, labels)
    return _refine({"image": image, "pins": pins, "valid": valid}, kinds, dict(options), image)


def _refine(
    arrays: dict[str, Any],
    kinds: dict[str, Any],
    options: dict[str, Any],
    like: Any,
    key: Key | None = None,
    dataset: Any = None,
) -> Result:
    want = _WANTED_BY_DEFAULT | {
        name: bool(options.pop(f"with_{name}"))
        for name in _WANTED_BY_DEFAULT
        if f"with_{name}" in options
    }
    timeout = options.pop("timeout", None)
    arrays, options = align({**arrays, "scores": one_kind(kinds)[1]}, options, like)
    _, choice = choose_scores(kinds, options)
    args = dict(choice, want=want, key=key, dataset=dataset)
    reply = call("refine", arrays, args, timeout=timeout)
    summary, outputs = reply
    return Result(
        outputs["labels"],
        tuple(summary["ids"]),
        summary["changed"],
        tuple(summary["vanished"]),
        summary["iterations"],
        summary["reason"],
        summary["tiles"],
        candidates_of(reply),
        summary["settings"],
        Reading(**summary["reading"]),
        {
            name: outputs.get(name, summary.get(name))
            for name in want
            if want[name] or name in outputs
        },
    )


class Prepared:
    """An image whose kernels are built once, for any number of score maps. See `prepare`."""

    def __init__(self, image: Any, valid: Any, options: RefineOptions) -> None:
        self._image = Held(as_array(image, "image"))
        self._like = image if is_data_array(image) else None
        valid = align({"valid": valid}, {}, image)[0]["valid"]
        self._valid = None if valid is None else Held(as_array(valid, "valid"))
        self._options = options
        self._key = Key()

    @scores_by_keyword
    def refine(
        self,
        *,
        logits: Any = None,
        probs: Any = None,
        energies: Any = None,
        labels: Any = None,
        pins: Any = None,
        **options: Unpack[RefineOptions],
    ) -> Result:
        """As `crfine.refine`. The options override those given to `prepare`."""
        kinds = by_kind(logits, probs, energies, labels)
        arrays = {"image": self._image, "pins": pins, "valid": self._valid}
        return _refine(arrays, kinds, {**self._options, **options}, self._like, self._key)


def prepare(image: Any, *, valid: Any = None, **options: Unpack[RefineOptions]) -> Prepared:
    """Copy an image, to refine several score maps on it, or to try several settings.

    Its kernels are built by the first call, and again only if a σ or the normalisation changes.
    """
    return Prepared(image, valid, options)


@scores_by_keyword
def refine_batch(
    images: Iterable[Any],
    *,
    logits: Iterable[Any] | None = None,
    probs: Iterable[Any] | None = None,
    energies: Iterable[Any] | None = None,
    labels: Iterable[Any] | None = None,
    pins: Iterable[Any] | None = None,
    valid: Iterable[Any] | None = None,
    **options: Unpack[RefineOptions],
) -> list[Result]:
    """As `crfine.refine` on each item of lists or stacked arrays, with the cores shared out.

    All items are read alike, as the files of a folder are. An error names the item's index.
    """
    kinds = by_kind(logits, probs, energies, labels)
    settings = {name: value for name, value in options.items() if not name.startswith("with_")}
    settings.pop("timeout", None)  # it is each item's
    _, choice = choose_scores(kinds, settings)
    given = {"image": images, **kinds, "pins": pins, "valid": valid}
    columns = {name: list(column) for name, column in given.items() if column is not None}
    if len(set(map(len, columns.values()))) > 1:
        counts = ", ".join(f"{len(column)} of {name}" for name, column in columns.items())
        raise ValueError(f"found {counts}; expected as many of each")
    items = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    workers, threads = _share_out(items, choice)
    try:
        dataset = settle(items, choice)
    except ValueError as error:
        raise ValueError(f"item 0 and those like it: {error}") from None

    def refine_item(index: int) -> Result:
        item = items[index]
        arrays = {name: item.get(name) for name in ("image", "pins", "valid")}
        scores = {kind: item.get(kind) for kind in kinds}
        own = {**options, "threads": threads}
        try:
            return _refine(arrays, scores, own, item["image"], None, dataset)
        except ValueError as error:
            raise ValueError(f"item {index}: {error}") from None

    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(refine_item, range(len(items))))


def _share_out(items: list[dict[str, Any]], choice: dict[str, Any]) -> tuple[int, int]:
    """Return how many items fit the cores and the memory at once, and the threads for each."""
    kind = choice["settings"]["kind"]
    try:
        largest = max(items, key=lambda item: int(np.prod(np.shape(item["image"]))))
        shapes = {"image": np.shape(largest["image"]), "scores": np.shape(largest[kind])}
        at_most = _helpers.at_once(len(items))
        workers, threads = call("share-out", args={**choice, **shapes, "items": at_most}).result
    except ValueError:
        return 1, 1  # there are no items, or one is about to be refused by its index
    return workers, threads
