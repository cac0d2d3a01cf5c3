"""Draw the README's pictures from the demo. Needs the `dev` extra and Chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import lotwise
from lotwise.api.appraising import AMES

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    valuer = lotwise.demo(folder).valuer
    lotwise.explain(valuer, AMES, 1200, out=Path(folder, "valuation.html"))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1030, "height": 1130})
    for name in ("report", "valuation"):
        page.goto(Path(folder, f"{name}.html").as_uri())
        page.wait_for_function(
            "() => [...document.querySelectorAll('figure')].every(each => each.querySelector('svg'))"
        )
        page.screenshot(path=PICTURES / f"{name}.png")
