"""Remake the README's picture from a report: ``python docs/picture.py REPORT.html``."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

WIDTH, MARGIN = 900, 12

with sync_playwright() as driver:
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 2000})
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    figure = page.locator("figure").first.bounding_box()
    height = figure["y"] + figure["height"] + MARGIN
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": height})
small = Image.open(io.BytesIO(shot)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
small.save(Path(__file__).with_name("report.png"), optimize=True)
