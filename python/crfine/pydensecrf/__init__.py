"""pydensecrf's API on crfine's engine.

Change `import pydensecrf.densecrf as dcrf` to `from crfine.pydensecrf import densecrf as dcrf`,
or call `install()` for code that you cannot edit.
"""

import os
import sys
from pathlib import Path

from crfine.pydensecrf import densecrf, eigen, utils

__all__ = ["densecrf", "eigen", "install", "utils"]


def install() -> None:
    """Make `import pydensecrf` give this package, in this process and in those that it starts.

    Call it before importing the code that uses pydensecrf: names already bound stay as they are.
    """
    sys.modules["pydensecrf"] = sys.modules[__name__]
    for module in (densecrf, eigen, utils):
        sys.modules[module.__name__.removeprefix("crfine.")] = module
    # Pools hand sys.path to their workers, and any other interpreter reads PYTHONPATH.
    folder = str(Path(__file__).with_name("_for_children"))
    if folder not in sys.path:
        sys.path.insert(0, folder)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.getenv("PYTHONPATH")]))
