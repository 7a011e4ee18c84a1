"""The system's Chromium, kept from reaching anything but this machine's loopback."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from playwright.sync_api import Page, sync_playwright

from tests.support.environment import require_program

_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-sandbox",
    # Routing does not see web sockets or Chromium's own requests.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@dataclass
class Tab:
    """A page, with the URLs it asked for and the errors it logged."""

    page: Page
    requests: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@contextmanager
def browser_tab(width=1280, height=900):
    program = require_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_ARGUMENTS)
        try:
            tab = Tab(browser.new_page(viewport={"width": width, "height": height}))
            tab.page.route(_is_elsewhere, lambda route: route.abort())
            tab.page.on("request", lambda request: tab.requests.append(request.url))
            tab.page.on("pageerror", lambda error: tab.errors.append(str(error)))
            tab.page.on(
                "console", lambda line: tab.errors.append(line.text) if line.type == "error" else None
            )
            yield tab
        finally:
            browser.close()


def _is_elsewhere(url):
    parts = urlsplit(url)
    return parts.scheme != "file" and parts.hostname != "127.0.0.1"
