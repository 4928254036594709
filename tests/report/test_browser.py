"""The page in Chromium, on a desktop and on a phone."""

import base64
import re
import shutil

import pytest

from pybiooptim.report import write_report
from tests.report.pages import fitted, fouled, two_targets_in_batches

SENSORS = {
    "fouled": fouled,
    "batches": two_targets_in_batches,
    "awkward names": lambda: fitted(time="time", batch="batch"),
}
IMAGES = "[...document.images].map(i => [i.alt, i.currentSrc, i.naturalWidth, i.clientWidth])"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.mark.parametrize("name", SENSORS)
def test_the_page_fits_can_be_read_and_asks_for_nothing(browser, tmp_path, name):
    path = tmp_path / "page.html"
    write_report(SENSORS[name](), path, limit=21)
    for width in (1280, 780, 360):
        page, asked, logged = browser.new_page(viewport={"width": width, "height": 740}), [], []
        page.on("request", lambda request, asked=asked: asked.append(request.url))
        page.on("console", lambda message, logged=logged: logged.append(message.text))
        page.goto(path.as_uri())
        assert ([url for url in asked if not url.startswith("data:")], logged) == ([page.url], [])
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("document.scripts.length") == 0
        health = page.locator(".health").first.bounding_box()
        assert health["y"] + health["height"] < 740
        for text, source, own_width, shown_width in page.evaluate(IMAGES):
            image = base64.b64decode(source.partition(",")[2]).decode()
            # An image's unit is a point, which is 4/3 of a pixel at its own width.
            smallest = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", image)))
            assert smallest * 4 / 3 * shown_width / own_width >= 9, (text, width)
        page.close()
