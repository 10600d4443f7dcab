"""Builds a wheel and looks inside. `make test-wheel` runs this, since it downloads a toolchain.

The wheel is for macOS, so that it is cross-built and its tag can be wrong.
"""

import os
import re
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT]
    subprocess.run(command, env={**os.environ, "GOOS": "darwin", "GOARCH": "arm64"}, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        yield archive


def test_every_linked_module_has_its_licence(wheel, tmp_path):
    engine = wheel.extract("crfine/_bin/crfine", tmp_path)
    built_from = subprocess.check_output(["go", "version", "-m", engine], text=True)
    modules = re.findall(r"^\tdep\t(\S+)", built_from, re.M)
    assert modules
    licences = [name for name in wheel.namelist() if re.search("LICEN[CS]E|COPYING", name)]
    for module in ["go", *modules]:
        assert any(f"/licenses/{module}/" in name for name in licences), module


def test_the_tag_names_the_oldest_macos_that_runs_the_engine(wheel):
    engine = wheel.read("crfine/_bin/crfine")
    build_version = struct.pack("<3I", 0x32, 24, 1)  # Mach-O's command, its size, and macOS
    _, minor, major = struct.unpack_from("<BBH", engine, engine.index(build_version) + 12)
    assert Path(wheel.filename).stem.endswith(f"macosx_{major}_{minor}_arm64")
