"""Drives the console in Debian's Chromium, which is set up to reach only loopback addresses."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from checks.harness import Server, wait_until

expect.set_options(timeout=30_000)


@dataclass
class BrowserSession:
    """A browser, and the errors that the console's pages have logged in it."""

    browser: Browser
    origin: str
    errors: list[str] = field(default_factory=list)

    def open(self, url: str = "/", width: int = 1280, **options: Any) -> Page:
        """Opens a page with its own storage, as a separate user, in a time zone far from that of any domain."""
        settings: dict[str, Any] = {"locale": "en-GB", "timezone_id": "Pacific/Honolulu", "base_url": self.origin}
        page = self.browser.new_page(viewport={"width": width, "height": 820}, **(settings | options))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda line: self.record_error(page, line.text) if line.type == "error" else None)
        page.goto(url)
        return page

    def record_error(self, page: Page, text: str) -> None:
        if page.url.startswith(self.origin):
            self.errors.append(f"{page.url}: {text}")

    @contextmanager
    def expect_refusal(self, status: int) -> Iterator[None]:
        """Expects exactly one request in the block to fail with `status`. Chromium logs such a request as an error."""
        before = len(self.errors)
        yield
        assert len(self.errors) == before + 1 and f"status of {status}" in self.errors.pop(), self.errors


@contextmanager
def browser_session(server: Server) -> Iterator[BrowserSession]:
    """Starts Chromium, and fails at the end of the block if any page has logged an error."""
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        session = BrowserSession(browser, f"http://127.0.0.1:{server.port}")
        try:
            yield session
        except BaseException:
            for page in (page for context in browser.contexts for page in context.pages):
                print(page.url, page.locator("body").inner_text()[:1500], session.errors, sep="\n")
            raise
        assert not session.errors, session.errors


def sign_in_link(server: Server) -> str:
    """The operator's sign-in link, from the file that the server names when it starts."""

    def link_files() -> list[str]:
        return re.findall(r"the link is in (.+)", server.process.log.read_text())

    wait_until(link_files, "the sign-in link")
    return Path(link_files()[0]).read_text().strip()


def button(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("button", name=name, exact=True)


def expect_heading(page: Page, text: str) -> None:
    expect(page.locator("h1")).to_have_text(text)


def navigate(page: Page, item: str) -> None:
    """Clicks an item of the main menu, after opening the menu if it is collapsed, as on a phone."""
    if button(page, "Menu").is_visible():
        button(page, "Menu").click()
    page.get_by_role("navigation", name="Main").get_by_role("link", name=item, exact=True).click()


def submit(page: Page, label: str, values: dict[str, str]) -> None:
    """Fills in the open dialog, or the page if no dialog is open, and clicks the button `label`."""
    scope = page.locator("dialog[open]").last if page.locator("dialog[open]").count() else page.locator("main")
    for name, value in values.items():
        scope.get_by_label(name, exact=True).fill(value)
    button(scope, label).click()


def read_secret_dialog(page: Page, label: str) -> str:
    """Returns the secret that the console shows only once, and closes its dialog."""
    text = page.locator(f'pre[aria-label="{label}"]').inner_text()
    page.keyboard.press("Escape")
    return text
