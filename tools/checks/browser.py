"""Debian's Chromium, which can reach nothing but loopback."""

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
class Visits:
    browser: Browser
    origin: str
    errors: list[str] = field(default_factory=list)

    def new(self, url: str = "/", width: int = 1280, **options: Any) -> Page:
        """As a person of their own, far from any domain's time zone."""
        settings: dict[str, Any] = {"locale": "en-GB", "timezone_id": "Pacific/Honolulu", "base_url": self.origin}
        page = self.browser.new_page(viewport={"width": width, "height": 820}, **settings, **options)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda line: self.note(page, line.text) if line.type == "error" else None)
        page.goto(url)
        return page

    def note(self, page: Page, text: str) -> None:
        if page.url.startswith(self.origin):
            self.errors.append(f"{page.url}: {text}")

    @contextmanager
    def refused(self, status: int) -> Iterator[None]:
        """Chromium logs each refused request. Within this, exactly one is expected."""
        before = len(self.errors)
        yield
        assert len(self.errors) == before + 1 and f"status of {status}" in self.errors.pop(), self.errors


@contextmanager
def visits(server: Server) -> Iterator[Visits]:
    """Fails at its end if any page has logged an error."""
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        found = Visits(browser, f"http://127.0.0.1:{server.port}")
        try:
            yield found
        except BaseException:
            for page in (page for context in browser.contexts for page in context.pages):
                print(page.url, page.locator("body").inner_text()[:1500], found.errors, sep="\n")
            raise
        assert not found.errors, found.errors


def printed_link(server: Server) -> str:
    def find() -> list[str]:
        return re.findall(r"the link is in (.+)", server.process.log.read_text())

    wait_until(find, "the sign-in link")
    return Path(find()[0]).read_text().strip()


def button(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("button", name=name, exact=True)


def heading(page: Page, text: str) -> None:
    expect(page.locator("h1")).to_have_text(text)


def go(page: Page, item: str) -> None:
    """By the menu, which on a phone is folded."""
    if button(page, "Menu").is_visible():
        button(page, "Menu").click()
    page.get_by_role("navigation", name="Main").get_by_role("link", name=item, exact=True).click()


def submit(page: Page, label: str, values: dict[str, str]) -> None:
    """Fills in the dialog that is open, or else the page."""
    scope = page.locator("dialog[open]").last if page.locator("dialog[open]").count() else page.locator("main")
    for name, value in values.items():
        scope.get_by_label(name, exact=True).fill(value)
    button(scope, label).click()


def shown_once(page: Page, what: str) -> str:
    text = page.locator(f'pre[aria-label="{what}"]').inner_text()
    page.keyboard.press("Escape")
    return text
