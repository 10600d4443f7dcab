"""Refine segmentation masks with dense CRFs, fast.

>>> result = crfine.refine(image, logits=scores)  # doctest: +SKIP
>>> result.labels  # doctest: +SKIP
"""

from __future__ import annotations

import importlib

__version__ = "0.1.0"

# Names load on first use: the `crfine` command needs no NumPy, and the extras are optional.
_MODULES = ("dask", "geo", "pydensecrf", "torch")
_HOMES = {
    "Tuned": "_tune",
    "tune": "_tune",
    "EngineError": "_process",
    "configure": "_helpers",
    "shutdown": "_helpers",
    "compare_solvers": "_compare",
    "cutout": "_cutout",
    "decide": "_decide",
    "evaluate": "_evaluate",
    "Evaluation": "_evaluate",
    "predict": "_graphs",
    "Prediction": "_graphs",
    "segment": "_segment",
    "superpixel_graph": "_superpixels",
    "Segmentation": "_segment",
    "Candidate": "_candidates",
    "Prepared": "_refine",
    "Reading": "_reading",
    "Result": "_refine",
    "prepare": "_refine",
    "refine": "_refine",
    "refine_batch": "_refine",
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from crfine import dask as dask
    from crfine import geo as geo
    from crfine import pydensecrf as pydensecrf
    from crfine._candidates import Candidate as Candidate
    from crfine._compare import compare_solvers as compare_solvers
    from crfine._cutout import cutout as cutout
    from crfine._decide import decide as decide
    from crfine._evaluate import Evaluation as Evaluation
    from crfine._evaluate import evaluate as evaluate
    from crfine._graphs import Prediction as Prediction
    from crfine._graphs import predict as predict
    from crfine._helpers import configure as configure
    from crfine._helpers import shutdown as shutdown
    from crfine._process import EngineError as EngineError
    from crfine._reading import Reading as Reading
    from crfine._refine import Prepared as Prepared
    from crfine._refine import Result as Result
    from crfine._refine import prepare as prepare
    from crfine._refine import refine as refine
    from crfine._refine import refine_batch as refine_batch
    from crfine._segment import Segmentation as Segmentation
    from crfine._segment import segment as segment
    from crfine._superpixels import superpixel_graph as superpixel_graph
    from crfine._tune import Tuned as Tuned
    from crfine._tune import tune as tune
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f"crfine.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'crfine' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"crfine.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
