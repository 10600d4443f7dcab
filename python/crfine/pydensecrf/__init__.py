"""pydensecrf's API on crfine's engine.

Change `import pydensecrf.densecrf as dcrf` to `from crfine.pydensecrf import densecrf as dcrf`,
or call `install()` for code that you cannot edit.
"""

import sys

from crfine.pydensecrf import densecrf, eigen, utils

__all__ = ["densecrf", "eigen", "install", "utils"]


def install() -> None:
    """Make `import pydensecrf` give this package, in this process and those forked from it.

    Call it before importing the code that uses pydensecrf: names already bound stay as they are.
    """
    sys.modules["pydensecrf"] = sys.modules[__name__]
    for module in (densecrf, eigen, utils):
        sys.modules[module.__name__.removeprefix("crfine.")] = module
