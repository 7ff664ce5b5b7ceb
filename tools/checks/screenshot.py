"""Takes the README's screenshot of `serve --demo`."""

from playwright.sync_api import expect

from checks.browser import browser_session, expect_heading, sign_in_link
from checks.harness import ROOT, serve


def main() -> None:
    with serve("--demo") as server, browser_session(server) as session:
        page = session.open(sign_in_link(server))
        page.set_viewport_size({"width": 1440, "height": 1000})
        expect_heading(page, "Farm overview")
        expect(page.locator(".board-tile:not([data-state=ready])")).to_have_count(0)
        page.screenshot(path=ROOT / "docs/console.png")


if __name__ == "__main__":
    main()
