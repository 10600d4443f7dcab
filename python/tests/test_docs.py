"""Every snippet of the manual runs, and every link, flag and name in it exists."""

import ast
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

import crfine as package
from crfine._binary import binary

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"(<!-- (?:downloads|needs) [\w ]+ -->\n)?^```(\w*)\n(.*?)^```", re.S | re.M)
INLINE_COMMAND = re.compile(r"`(crfine \w+ [a-z][^`]* -o [^`]+)`")
# Installing; the tests, benchmarks and training example, which take minutes; and a server.
NOT_RUN = re.compile(
    r"(pip|make|go (install|mod|test|run \./bench)|python (-m bench|examples/)|crfine explore)\b"
)
FILE_NAME = re.compile(r"\.(go|py|md|json|html|toml|np[yz]|png)$")
OTHER_PROJECTS_NAMES = {
    "category_id",
    "align_corners",
    "state_dict",
    "no_grad",
    "pred_masks",
    "functional_call",
}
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
        save(folder, 1 / (1 + np.exp(2 - 2 * logits[1:])), f"cams/{i}.npy")
    (folder / "tags.json").write_text('{"0": [12, 15], "1": [1, 7]}')
    (folder / "crfine-explore").mkdir()
    (folder / "crfine-explore/photo.toml").write_text("iterations = 3")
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
    text = crfine(*command, "--help-all") + " --help-all"
    listed = re.search(r"Commands:\n(.*?)\n\n", text, re.S)
    below = re.findall(r"^  (?!help|completion)(\w+)", listed[1], re.M) if listed else []
    return text + "".join(help_under(*command, name) for name in below)


def nodes_under(pattern):
    return [node for path in ROOT.glob(pattern) for node in ast.walk(ast.parse(read(path)))]


@every_page
def test_flags_exist(page):
    calls = [ast.unparse(node) for node in nodes_under("bench/*.py") if isinstance(node, ast.Call)]
    of_scripts = " ".join(re.findall(r"add_argument\('(--.*?)'", "\n".join(calls)))
    text = re.sub(r"(#SBATCH|\bpip install) .*", "", read(page))
    assert flags_in(text) - flags_in(f"{help_under()} {of_scripts}") == set()


def declared(statements):
    """Return the public functions, classes and variables among statements, by name."""
    found = {}
    for node in statements:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            for target in getattr(node, "targets", None) or [node.target]:
                found |= {n.id: node for n in ast.walk(target) if isinstance(n, ast.Name)}
    return {name: node for name, node in found.items() if name[0] != "_" or name == "__init__"}


@functools.cache
def python_names():
    """Return the package's public names, dotted. It reads the source, so it needs no extra."""
    names = set()

    def add(prefix, members):
        for name, node in members.items():
            names.add(f"{prefix}.{name}")
            if isinstance(node, ast.ClassDef):
                add(f"{prefix}.{name}", declared(node.body))
            elif isinstance(node, ast.FunctionDef):
                arguments = (*node.args.args, *node.args.kwonlyargs)
                names.update(f"{prefix}.{name}.{argument.arg}" for argument in arguments)

    for path in (ROOT / "python").glob("crfine/**/*.py"):
        module = ".".join(path.relative_to(ROOT / "python").with_suffix("").parts)
        module, members = module.removesuffix(".__init__"), declared(ast.parse(read(path)).body)
        if "._" in module:
            add("crfine", {name: node for name, node in members.items() if name in package.__all__})
        else:
            names.add(module)
            add(module, members)
    return names


@functools.cache
def go_folders():
    listed = subprocess.check_output(["go", "list", "-f", "{{.Dir}}", "./..."], cwd=ROOT, text=True)
    return [Path(line) for line in listed.splitlines()]


def go_packages():
    """Return the folders of the packages that a Go program can import, by name."""
    return {"crfine": ROOT} | {at.name: at for at in go_folders() if at.parent == ROOT}


@functools.cache
def is_exported(dotted):
    if dotted in python_names():
        return True
    home, _, name = dotted.partition(".")
    asked = ["go", "doc", "-C", go_packages()[home], "-c", ".", name]
    return subprocess.run(asked, capture_output=True).returncode == 0


@functools.cache
def keywords():
    """Return the flags, Python's names and keywords, and the keys of TOML, JSON and graph files."""
    code = "".join(read(path) for at in go_folders() for path in at.glob("*.go"))
    options = [
        node for node in nodes_under("python/crfine/_keywords.py") if isinstance(node, ast.ClassDef)
    ]
    return {
        *(flag.replace("-", "_") for flag in flags_in(help_under())),
        *(name.rpartition(".")[2] for name in python_names()),
        *(name for node in options for name in declared(node.body)),
        *re.findall(r'^\t+\w+ +\S+ +`(?:json|toml):"(\w+)', code, re.M),
        *dict(np.load(ROOT / "internal/formats/graphfile/testdata/version1.npz")),
    }


def unknown_names(text):
    quoted = " ".join(re.findall(r"`([^`\n]+)`", FENCED.sub("", text)))
    words = re.findall(r"(?<![\w./])([a-z]+(?:_[a-z]+)+)\b(?!\.\w)", quoted)
    dotted = re.findall(rf"(?<![\w./])(?:{'|'.join(go_packages())})(?:\.[A-Za-z]\w*)+", quoted)
    unknown = {name for name in dotted if not (FILE_NAME.search(name) or is_exported(name))}
    return unknown | set(words) - keywords() - OTHER_PROJECTS_NAMES


@every_page
def test_names_exist(page):
    assert unknown_names(read(page)) == set()


def test_a_word_of_the_source_is_not_yet_a_name():
    real = {"crfine.refine", "crfine.Refine", "crfine.geo.refine", "save_config", "image_miou"}
    private = {"off_diagonal", "crfine.call", "dense.Refine", "crfine.geo.DenseCRF"}
    assert unknown_names(" ".join(f"`{name}`" for name in real | private)) == private


def test_every_flag_is_documented():
    manual = "\n".join(map(read, PAGES))
    words = {word.replace("_", "-") for word in re.findall(r"`(\w+)[`= ]", manual)}
    assert flags_in(help_under()) - flags_in(manual) - words == set()
