"""The page of ``evaluate`` in headless Chromium."""

import shutil

import pytest

MARKUP = "<img src=x onerror=alert(1)>"
COHORTS = [MARKUP, "$x^$", "A very long name for a cohort " * 4, *(f"Study {n}" for n in range(12))]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def report(evaluated):
    features = ("<script>alert(2)</script>", "k__Bacteria|g__Dorea|s__Dorea_longicatena")
    folder = evaluated(
        COHORTS,
        one_class=["Study 3"],
        features=features,
        case="<u>ill</u>",
        scheme="lodo,cross",
        model="forest:n_estimators=10",
        repeats=1,
    )
    return (folder / "report.html").as_uri()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_is_whole_offline_and_inert(browser, report, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.goto(report)
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")

    assert [url for url in requests if not url.startswith("data:")] == [report]
    assert complaints == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    sizes = page.evaluate("[...document.images].map(i => Math.min(i.naturalWidth, i.width))")
    assert len(sizes) == page.locator("figure").count() == 6
    assert min(sizes) > 300

    assert page.locator("script, u, s, i").count() == 0
    text = page.inner_text("body")
    for written in (MARKUP, "<u>ill</u>", "<i>0</i>", "<s>unsure</s>", "not estimated"):
        assert written in text
