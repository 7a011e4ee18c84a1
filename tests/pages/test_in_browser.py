from pathlib import Path

import pytest

from tests.pages.months import AWKWARD_NAMES, MONTH_BEFORE, bands, probabilities, report
from tests.support.browser import browser_tab

pytestmark = pytest.mark.slow

# Every chart label that leaves its figure or runs into another, and every table wider than its box.
BREAKAGES = """() => {
    const found = [];
    for (const figure of document.querySelectorAll("figure")) {
        const frame = figure.getBoundingClientRect();
        const labels = [...figure.querySelectorAll("text")]
            .map(label => [label.textContent, label.getBoundingClientRect()]).filter(([, box]) => box.width);
        labels.forEach(([text, a], index) => {
            if (a.left < frame.left - 4 || a.right > frame.right + 4) found.push(`outside: ${text}`);
            for (const [other, b] of labels.slice(index + 1))
                if (a.left < b.right - 1 && b.left < a.right - 1
                    && a.top < b.bottom - 4 && b.top < a.bottom - 4)
                    found.push(`overlap: ${text}, ${other}`);
        });
    }
    for (const table of document.querySelectorAll("table"))
        if (table.offsetWidth > table.parentElement.clientWidth + 1) found.push(`wide: ${table.innerText}`);
    if (document.documentElement.scrollWidth > innerWidth) found.push("the page scrolls sideways");
    return found;
}"""


def test_awkward_names_stay_text_and_the_page_asks_for_nothing():
    parts = [probabilities(AWKWARD_NAMES[0], 0.95)]
    for name in AWKWARD_NAMES:
        parts += [bands(name, above=30, below=30, month=MONTH_BEFORE), bands(name, above=30, below=30)]
        parts += [bands(name, above=300, series=name)]
    path = Path("report.html").absolute()
    path.write_text(report(*parts, baseline=AWKWARD_NAMES[0]), encoding="utf-8")

    with browser_tab() as tab:
        tab.page.goto(path.as_uri())
        headings = tab.page.locator(".agent h2 bdi").all_text_contents()
        assert set(headings) == {*AWKWARD_NAMES[:-1], "bell\\x07 \\u202eturned"}
        assert tab.page.locator("script, img, a:not([href^='#'])").count() == 0
        assert tab.page.locator("#agent-1 .band").bounding_box()["width"] > 500
        for width in (1280, 760, 360):
            tab.page.set_viewport_size({"width": width, "height": 800})
            assert tab.page.evaluate(BREAKAGES) == [], f"at {width} pixels"
        tab.page.locator("#leaderboard a").last.click()
        assert tab.page.locator(".agent:target").count() == 1
    assert tab.requests == [path.as_uri()]
    assert tab.errors == []
