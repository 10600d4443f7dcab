"""Every snippet of the manual runs, and every link, flag and name in it exists."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, make_scene
from PIL import Image

from crfine._binary import binary

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"(<!-- downloads weights -->\n)?^```(\w*)\n(.*?)^```", re.S | re.M)
INLINE_COMMAND = re.compile(r"`(crfine \w+ [a-z][^`]* -o [^`]+)`")
# Installing, and the tests, benchmarks and training example, which take minutes.
NOT_RUN = re.compile(r"(pip|make|go (install|mod|test|run \./bench)|python (-m bench|examples/))\b")
LAUNCHERS = {
    "crfine": f'"{sys.executable}" -m crfine',
    "crfine-geo": f'"{sys.executable}" -m crfine._geo_command',
}

every_page = pytest.mark.parametrize("page", PAGES)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def crfine(*arguments, cwd=None):
    return subprocess.check_output([binary(), *arguments], cwd=cwd, text=True)


def save(folder, array, *names):
    for path in (folder / name for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, array)
        elif path.suffix == ".gz":
            nibabel = pytest.importorskip("nibabel")
            nibabel.Nifti1Image(array.T, np.eye(4)).to_filename(path)
        elif path.suffix == ".tif":
            rasterio = pytest.importorskip("rasterio")
            place = {"crs": "EPSG:32618", "transform": rasterio.Affine(1, 0, 5, 0, -1, 5)}
            with rasterio.open(
                path, "w", "GTiff", *array.shape[::-1], dtype=array.dtype, **place
            ) as f:
                f.write(array)
        else:
            Image.fromarray(array).save(path)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Return a folder with the demo's files, and made-up ones under the names that pages use."""
    folder = tmp_path_factory.mktemp("inputs")
    crfine("demo", cwd=folder)
    for i in range(4):
        image, logits, truth = make_scene(24, 32, seed=i)
        truth = truth.astype(np.uint8)
        strokes = np.zeros_like(truth)
        strokes[12] = truth[12] + 1
        save(folder, image, f"images/{i}.jpg", f"voc/images/{i}.jpg", f"photos/{i}.jpg")
        save(folder, logits, f"logits/{i}.npy", f"voc/logits/{i}.npy")
        save(folder, truth, f"truth/{i}.png", f"voc/truth/{i}.png")
        save(folder, strokes, f"strokes/{i}.png")
    save(folder, image, "photo.jpg", "mosaic.npy")
    save(folder, logits, "logits.npy", "scores.tif")
    save(folder, strokes, "strokes.png")
    save(folder, np.moveaxis(image, 2, 0), "image.tif")

    scan = np.stack([np.moveaxis(image, 2, 0)] * 6, axis=1)
    inside = np.stack([truth == 1] * 6)
    save(folder, scan, "scan.nii.gz")
    save(folder, scan[0], "t1.nii.gz", "imagesTs/case_0000.nii.gz")
    save(folder, scan[1], "t2.nii.gz", "imagesTs/case_0001.nii.gz")
    save(folder, np.float32(0.2 + 0.6 * inside), "probs.nii.gz", "predictions/case.nii.gz")
    save(folder, np.uint8(inside), "truth.nii.gz")
    for graphs in ("graphs", "graphs/binary", "graphs/voc"):
        operands = "images", "logits", "truth"
        crfine("superpixels", *operands, "-o", graphs, "--superpixels", "12", cwd=folder)

    (folder / "bin").mkdir()
    for name, command in LAUNCHERS.items():
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return folder


def as_python(language, code, folder):
    """Return a snippet as statements of its page's script."""
    if language == "python":
        return code
    if language == "go":
        name = f"main{len(list(folder.glob('main*.go')))}"
        (folder / f"{name}.go").write_text(code, encoding="utf-8")
        code = f'go build -C "{ROOT}" -o "$PWD/{name}" "$PWD/{name}.go"; ./{name}'
    elif language == "toml":
        (folder / "snippet.toml").write_text(code, encoding="utf-8")
        code = "crfine refine photo.jpg logits.npy -o snippet.png --config snippet.toml"
    else:
        lines = code.replace("\\\n", "").replace("go run ./cmd/crfine", "crfine").splitlines()
        code = "\n".join(line for line in lines if not NOT_RUN.match(line))
    return f"__import__('subprocess').run(['sh', '-eu', '-c', {code!r}], check=True)"


@every_page
@pytest.mark.skipif(sys.platform == "win32", reason="the snippets are for sh")
def test_snippets_run_and_print_what_they_say(page, inputs, tmp_path):
    snippets = [
        (language, code)
        for needs_network, language, code in FENCED.findall(read(page))
        if not needs_network and language not in ("", "text")
    ]
    snippets += [("sh", command) for command in INLINE_COMMAND.findall(read(page))]
    assert {language for language, _ in snippets} <= {"sh", "python", "go", "toml"}
    written = "\n".join(code for _, code in snippets)
    for extra in re.findall(r"^(?:import|from) (torch|dask)\b", written, re.M):
        pytest.importorskip(extra)

    folder = shutil.copytree(inputs, tmp_path / "page")
    script = "\n".join(as_python(language, code, folder) for language, code in snippets)
    (folder / "page.py").write_text(script, encoding="utf-8")
    path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "SLURM_ARRAY_TASK_ID": "1"}
    printed = subprocess.check_output(
        [sys.executable, "page.py"], cwd=folder, env=environment, text=True
    )
    for promised in re.findall(r"[pP]rint.*\) +(?:#|//) (\[[\d ]+\])", written):
        assert promised in printed


def anchors(path):
    titles = re.findall(r"^#+ (.*)", FENCED.sub("", read(path)), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@every_page
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", FENCED.sub("", read(page))):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / (name or Path(page).name)
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    assert [page for page in PAGES[1:] if f"]({page}" not in read("README.md")] == []


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--([a-z][a-z-]*)", text))


@functools.cache
def help_under(*command):
    """Return the help of a command and of all below it."""
    text = crfine(*command, "--help")
    listed = re.search(r"Commands:\n(.*?)\n\n", text, re.S)
    below = re.findall(r"^  (?!help|completion)(\w+)", listed[1], re.M) if listed else []
    return text + "".join(help_under(*command, name) for name in below)


@functools.cache
def source():
    paths = [*ROOT.glob("*.go"), *ROOT.glob("python/crfine/**/*.py"), *ROOT.glob("bench/*.py")]
    paths += (path for top in ROOT.glob("[a-z]*/") for path in top.rglob("*.go"))
    return "\n".join(read(path) for path in paths if not path.name.endswith("_test.go"))


@every_page
def test_flags_and_names_exist(page):
    text = re.sub(r"(#SBATCH|\bpip install) .*", "", read(page))
    of_scripts = "".join(re.findall(r'add_argument\(\s*("--.*?")', source()))
    assert flags_in(text) - flags_in(help_under() + of_scripts) == set()

    quoted = " ".join(re.findall(r"`([^`\n]+)`", FENCED.sub("", text)))
    names = set(re.findall(r"(?<![\w.])([a-z]+(?:_[a-z]+)+)\b", quoted))
    names |= set(re.findall(r"\b(?:crfine|dense|solver|field|learn|decide)\.([A-Za-z]\w+)", quoted))
    assert names - set(re.findall(r"\w+", source())) - {"state_dict", "no_grad"} == set()


def test_every_flag_is_documented():
    manual = "\n".join(map(read, PAGES))
    words = {word.replace("_", "-") for word in re.findall(r"`(\w+)[`= ]", manual)}
    assert flags_in(help_under()) - flags_in(manual) - words == set()
