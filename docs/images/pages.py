"""Takes the pictures of the report and the explore page. Needs playwright and chromium."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from crfine._binary import binary

HERE = Path(__file__).parent
SAMPLE = HERE.parents[1] / "cmd/crfine/sample"

with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    names = Path(scratch, "names.txt")
    names.write_text("0 background\n5 bottle\n15 person\n")
    operands = [SAMPLE / "astronaut.jpg", SAMPLE / "astronaut.npy", "--names", names]
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

    subprocess.run([binary(), "report", *operands, "-o", scratch], check=True)
    page.set_viewport_size({"width": 1000, "height": 620})
    page.goto(Path(scratch, "index.html").as_uri())
    page.screenshot(path=HERE / "report.jpg", quality=80)

    with subprocess.Popen([binary(), "explore", *operands], stdout=subprocess.PIPE) as server:
        try:
            page.set_viewport_size({"width": 1000, "height": 660})
            page.goto(server.stdout.readline().decode())
            page.wait_for_selector("#stage[aria-busy=false]")
            page.screenshot(path=HERE / "explore.jpg", quality=80)
        finally:
            server.terminate()
