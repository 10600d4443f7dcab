"""The Python snippets of each page run, in order, as one script."""

import re
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, make_scene

from crfine._binary import binary


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    subprocess.run([binary(), "demo"], cwd=folder, check=True)
    return folder


def run_page(name, folder):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    snippets = re.findall(r"(?<!<!-- downloads weights -->\n)```python\n(.*?)```", page, re.S)
    assert snippets
    (folder / "page.py").write_text("\n".join(snippets), encoding="utf-8")
    subprocess.run([sys.executable, "page.py"], cwd=folder, check=True)


@pytest.mark.parametrize("name", ["python.md", "pydensecrf.md"])
def test_page(name, folder):
    run_page(name, folder)


def test_dask_page(folder):
    pytest.importorskip("distributed")
    run_page("dask.md", folder)
    assert (folder / "masks/astronaut.png").exists()


def test_geotiff_page(folder):
    rasterio = pytest.importorskip("rasterio")
    image, logits, _ = make_scene()
    place = {"crs": "EPSG:32618", "transform": rasterio.Affine(1, 0, 5, 0, -1, 5)}
    for name, bands in [("image.tif", np.moveaxis(image, 2, 0)), ("scores.tif", logits)]:
        with rasterio.open(folder / name, "w", "GTiff", 64, 48, 3, dtype=bands.dtype, **place) as f:
            f.write(bands)
    run_page("geotiff.md", folder)
    assert (folder / "probs.tif").exists()
