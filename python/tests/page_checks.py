"""The pages of `crfine explore` and `crfine report`, in Chromium. Run by `make test-pages`."""

import contextlib
import http.client
import json
import os
import shutil
import subprocess
from urllib.parse import urlsplit

import numpy as np
import pytest
from conftest import make_scene
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from crfine._binary import binary

MARKUP = "<img src=x onerror=alert(1)> & \"'$(id)"
NAMES = [f"a {MARKUP}", "b", "c/d"]
CLASSES = ["ground", f"<b>bold</b></script>{MARKUP}", "{{.}}"]
DATASET = ["images", "logits", "truth", "--names", "names.txt"]
HEIGHT, WIDTH = 48, 64
ONE_KERNEL = ["--preset", "deeplab", "--spatial-weight", "0"]
SLIDER = "bilateral_weight"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert path, "install chromium, or name another build of it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """Yield a page that must meet no script error or dialog, and load nothing from outside."""
    page, faults = browser.new_page(viewport={"width": 1100, "height": 700}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    near = ("http://127.0.0.1:", "blob:", "data:", "file:")
    page.on("request", lambda request: request.url.startswith(near) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("images", "logits", "truth"):
        (tmp_path / folder / "c").mkdir(parents=True)
    for seed, name in enumerate(NAMES):
        image, logits, truth = make_scene(HEIGHT, WIDTH, seed=seed)
        Image.fromarray(image).save(f"images/{name}.png")
        Image.fromarray(np.uint8(truth)).save(f"truth/{name}.png")
        np.save(f"logits/{name}.npy", logits)
    (tmp_path / "names.txt").write_text("\n".join(CLASSES))


@contextlib.contextmanager
def exploring(*arguments):
    command = [binary(), "explore", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.fixture
def explorer(page):
    with exploring(*DATASET, *ONE_KERNEL) as address:
        page.goto(address)
        settled(page).locator("details").evaluate_all("all => all.forEach(d => d.open = true)")
        yield page


def settled(page):
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")
    page.evaluate("new Promise(requestAnimationFrame)")
    return page


def drawn(page, layer="right"):
    return settled(page).evaluate(f"document.getElementById('{layer}').toDataURL()")


def slide(page, value):
    page.get_by_role("slider", name=SLIDER).fill(str(value))


def paint(page, *points):
    """Drag through the centres of some of the image's pixels, given as (row, column)."""
    box = page.locator("#photo").bounding_box()
    scale = box["width"] / page.locator("#photo").evaluate("photo => photo.naturalWidth")
    for i, (row, column) in enumerate(points):
        page.mouse.move(box["x"] + (column + 0.5) * scale, box["y"] + (row + 0.5) * scale)
        if i == 0:
            page.mouse.down()
    page.mouse.up()


def read(path):
    return np.load(path) if path.endswith(".npy") else np.asarray(Image.open(path))


def save(page):
    """Return the saved mask, having checked that the command on the page makes it too."""
    page.click("#save")
    expect(page.locator("#saved")).to_be_visible()
    path = page.locator("#files li").first.text_content()
    command = page.text_content("#command").replace("crfine", '"$0"', 1)
    subprocess.run(["sh", "-c", command, binary()], check=True)
    np.testing.assert_array_equal(read(path), read(f"mask{path[-4:]}"))
    page.keyboard.press("Escape")
    return read(path)


def test_a_slider_changes_the_mask_and_the_saved_settings_give_it(explorer):
    first, first_mask = drawn(explorer), save(explorer)
    assert first != drawn(explorer, "left")

    slide(explorer, 0)
    assert drawn(explorer) == drawn(explorer, "left")
    expect(explorer.locator("#gain")).to_have_text("0.00")
    slide(explorer, 0.2)
    assert drawn(explorer) not in (first, drawn(explorer, "left"))
    assert (save(explorer) != first_mask).any()

    scoring = [binary(), "eval", "mask.png", f"truth/{NAMES[0]}.png", "--json"]
    score = json.loads(subprocess.check_output(scoring))["image_miou"]
    expect(explorer.locator("#scores")).to_contain_text(f"→ {score:.2f}")
    explorer.click("#reset")
    assert drawn(explorer) == first


def test_strength_comes_first_and_the_rest_are_folded_away(page):
    with exploring(*DATASET) as address:
        page.goto(address)
        first, slider = drawn(page), page.locator("aside").get_by_role("slider").first
        expect(slider).to_have_accessible_name("strength")
        expect(page.locator("#folded")).to_be_hidden()
        slider.fill("0")
        assert first != drawn(page) == drawn(page, "left")
        slider.fill("0.3")
        assert drawn(page) not in (first, drawn(page, "left"))
        save(page)


def test_every_folded_slider_is_valid_at_both_ends(explorer):
    sliders = explorer.locator("#folded [type=range]").all()
    assert len(sliders) > 10
    for slider in sliders:
        for key in ("Home", "End"):
            slider.press(key)
            assert settled(explorer).text_content("#error") == ""
        explorer.click("#reset")


def test_a_stroke_pins_the_mask_at_any_zoom(explorer):
    first = drawn(explorer)
    assert (save(explorer)[20, 26:38] != 0).all()
    explorer.click("#zoom-in")
    explorer.click("#classes [value='0']")
    paint(explorer, (20, 26), (20, 37))
    explorer.click("#fit")
    assert drawn(explorer) != first
    assert (save(explorer)[20, 26:38] == 0).all()
    assert (read(f"crfine-explore/{NAMES[0]}.pins.png") != 255).sum() == 12

    explorer.check("[value=eraser]")
    paint(explorer, (20, 26), (20, 37))
    assert drawn(explorer) == first
    explorer.click("#undo")
    assert drawn(explorer) != first
    explorer.click("#undo")
    assert drawn(explorer) == first


@pytest.mark.parametrize("ids", [(0, 1), (0, 255), (7, 300)])
def test_hard_labels_are_pinned_and_saved_with_their_own_ids(page, ids):
    np.save("rough.npy", np.uint16(ids)[np.uint8(read("truth/b.png") == 1)])
    with exploring("images/b.png", "rough.npy") as address:
        page.goto(address)
        settled(page).click(f"#classes [value='{ids[1]}']")
        paint(page, (5, 3), (9, 3))
        mask = save(page)
    assert (mask[5:10, 3] == ids[1]).all()
    assert tuple(np.unique(mask)) == ids


@pytest.mark.parametrize("faint", ["logits", "images"])
def test_a_file_that_only_its_folder_explains_is_saved_with_its_reading(page, faint):
    for seed in range(3):
        image, logits, _ = make_scene(HEIGHT, WIDTH, labels=2, seed=seed)
        arrays = {"images": np.uint16(image) * 16, "logits": logits[1] - logits[0]}
        if seed == 0:
            like_ids = arrays["logits"].round().clip(-1, 3)
            arrays[faint] = {"images": np.uint16(image), "logits": like_ids}[faint]
        for name, array in arrays.items():
            os.makedirs(f"odd/{name}", exist_ok=True)
            np.save(f"odd/{name}/{seed}.npy", array)
    with exploring("odd/images", "odd/logits", *ONE_KERNEL) as address:
        page.goto(address)
        save(settled(page))
    with open("crfine-explore/0.toml") as file:
        assert {"logits": "kind = 'logits'", "images": "intensity_range = "}[faint] in file.read()


def test_no_command_is_promised_for_a_file_that_is_refused_alone(page):
    for seed, name in enumerate(NAMES):
        logits = np.subtract(*make_scene(HEIGHT, WIDTH, labels=2, seed=seed)[1])
        np.save(f"logits/{name}.npy", logits if seed else 1 / (1 + np.exp(-logits)))
    with exploring("images", "logits") as address:
        page.goto(address)
        settled(page).click("#save")
        expect(page.locator("#files")).to_be_visible()
        expect(page.locator("#again")).to_be_hidden()


def test_a_volume_is_painted_slice_by_slice(page):
    image, logits, _ = make_scene(HEIGHT, WIDTH)
    np.save("scan.npy", np.stack([image[..., 0]] * 6))
    np.save("scan-logits.npy", np.stack([logits] * 6, axis=1))
    with exploring("scan.npy", "scan-logits.npy") as address:
        page.goto(address)
        settled(page).fill("#slice", "1")
        page.click("#classes [value='2']")
        paint(page, (5, 3))
        assert save(page)[1, 5, 3] == 2
    assert np.argwhere(np.load("crfine-explore/scan.pins.npy") != 255).tolist() == [[1, 5, 3]]


def test_a_fast_drag_leaves_no_queue(explorer):
    slide(explorer, 0.3)
    last, asked = drawn(explorer), []
    slide(explorer, 2)
    settled(explorer).on("request", lambda request: asked.append(request.post_data_json))
    explorer.get_by_role("slider", name=SLIDER).evaluate("""slider => {
        for (let tenths = 19; tenths >= 3; tenths--) {
            slider.value = tenths / 10;
            slider.dispatchEvent(new Event("input"));
        }
    }""")
    assert drawn(explorer) == last
    assert [request["settings"][SLIDER] for request in asked] == ["1.9", "0.3"]


def test_stepping_keeps_settings_and_strokes_and_passes_a_bad_file(explorer):
    with open("logits/b.npy", "wb") as file:
        file.write(b"not an array")
    slide(explorer, 0.2)
    explorer.click("#classes [value='2']")
    paint(explorer, (5, 3), (9, 3))
    first = drawn(explorer)
    explorer.click("#next")
    expect(explorer.locator("#error")).to_contain_text("b.npy")
    explorer.click("#next")
    expect(settled(explorer).locator("#error")).to_be_hidden()
    expect(explorer.get_by_role("slider", name=SLIDER)).to_have_value("0.2")
    save(explorer)
    assert sorted(os.listdir("crfine-explore/c"))[-2:] == ["d.png", "d.toml"]
    explorer.select_option("#images", index=0)
    assert drawn(explorer) == first


def test_a_wrong_value_is_explained_and_can_be_mended(explorer):
    box = explorer.locator(f"#setting-{SLIDER}")
    for text, error in (("much", "expected a number"), ("0.5", "")):
        box.fill(text)
        box.press("Enter")
        shown = settled(explorer).text_content("#error")
        assert error in shown and bool(shown) == bool(error)


def test_saving_replaces_only_its_own_last_save(page, tmp_path):
    saved = tmp_path / "crfine-explore"
    saved.mkdir()
    (saved / "b.toml").write_text("mine")

    def stems():
        return sorted(path.stem for path in saved.glob("*.toml"))

    with exploring("images/b.png", "logits/b.npy") as address:
        page.goto(address)
        save(settled(page))
        save(page)
        assert stems() == ["b", "b-2"]
        (saved / "b-2.toml").write_text("edited")
        save(page)
    with exploring("images/b.png", "logits/b.npy") as address:
        page.goto(address)
        save(settled(page))
    assert stems() == ["b", "b-2", "b-3", "b-4"]
    assert [(saved / f"{stem}.toml").read_text() for stem in ("b", "b-2")] == ["mine", "edited"]


def test_names_stay_text_in_explore(explorer):
    assert explorer.locator("#images option").all_text_contents() == NAMES
    assert explorer.locator("#classes button").all_text_contents() == CLASSES
    explorer.locator("#stage").hover(position={"x": 340, "y": 300})
    expect(explorer.locator("#under")).to_contain_text(CLASSES[1])
    save(explorer)
    expect(explorer.locator("#files")).to_contain_text(MARKUP)
    expect(explorer.locator("img")).to_have_count(1)


def test_only_requests_with_the_token_and_the_host_are_answered():
    with exploring(*DATASET) as address:
        url = urlsplit(address)
        assert url.hostname == "127.0.0.1"

        def status(path, body=None, **headers):
            with contextlib.closing(http.client.HTTPConnection(url.netloc)) as connection:
                connection.request("POST" if body else "GET", path, body, headers)
                return connection.getresponse().status

        for route, body in (("", None), ("names", None), ("picture", "{}"), ("save", "{}")):
            assert status(f"/{route}", body) == 403
            assert status(f"/{'A' * (len(url.path) - 2)}/{route}", body) == 403
            assert status(url.path + route, body, Host=f"example.test:{url.port}") == 403
        assert status(f"{url.path}save", "{}", Origin="http://example.test") == 403
        assert not os.path.exists("crfine-explore")

        assert status(url.path) == status(url.path, Host=f"localhost:{url.port}") == 200
        assert status(f"{url.path}names.txt") == status(f"{url.path}images/b.png") == 404
        for body in ('{"image": 3}', '{"image": -1}', '{"slice": 1}', "{"):
            assert status(f"{url.path}picture", body) == 400


def report(page, *operands):
    subprocess.run([binary(), "report", *operands, "-o", "report"], check=True)
    page.goto(f"file://{os.path.abspath('report/index.html')}")
    return page


def test_the_report_gives_its_verdict_and_names_stay_text(page):
    expect(report(page, *DATASET).locator("h1")).to_have_text("Refinement helps")
    assert sorted(page.locator("#classes tbody th").all_text_contents()) == sorted(CLASSES)
    assert sorted(page.locator(".sample h3").all_text_contents()) == NAMES
    assert page.evaluate("[...document.images].map(i => i.naturalWidth)") == [512] * 12

    page.get_by_text("List every image").click()
    rows = page.locator("#images tbody th:visible")
    for order in (NAMES, NAMES[::-1]):
        page.locator("#images").get_by_role("button", name="Image").click()
        assert rows.all_text_contents() == order
    page.get_by_role("searchbox").fill("<img")
    assert rows.all_text_contents() == NAMES[:1]


def test_the_reports_legend_has_the_colours_of_its_pictures(page):
    np.save("all-2.npy", np.float32([0, 0, 9]).reshape(3, 1, 1) * np.ones((3, HEIGHT, WIDTH)))
    Image.new("RGB", (WIDTH, HEIGHT)).save("black.png")
    report(page, "black.png", "all-2.npy")
    tint, key = page.evaluate("""() => {
        const canvas = new OffscreenCanvas(9, 9).getContext("2d");
        canvas.drawImage(document.querySelector("[alt=After]"), 0, 0);
        const key = document.querySelector(".legend .dot").style.backgroundColor.match(/\\d+/g);
        return [[...canvas.getImageData(4, 4, 1, 1).data.slice(0, 3)], key.map(Number)];
    }""")
    np.testing.assert_allclose(tint, np.multiply(key, 7 / 16), atol=5)


def test_both_pages_fit_a_phone(explorer):
    explorer.set_viewport_size({"width": 360, "height": 700})
    widths = "[...document.querySelectorAll('html, aside')].map(e => e.scrollWidth)"
    assert max(explorer.evaluate(widths)) <= 360
    expect(explorer.locator("#save")).to_be_in_viewport(ratio=1)
    assert max(report(explorer, *DATASET).evaluate(widths)) <= 360
