"""Takes the README's screenshot of `serve --demo`."""

from playwright.sync_api import expect

from checks.browser import browser_session, expect_heading, sign_in_link
from checks.harness import ROOT, serve


def main() -> None:
    with serve("--demo") as server, browser_session(server) as session:
        page = session.open(sign_in_link(server))
        expect_heading(page, "Things")
        page.set_viewport_size({"width": 1280, "height": 690})
        page.goto("/#/d/demo-farm/things/greenhouse-1?range=7d&field=temperature&with=greenhouse-2")
        expect(page.locator(".line")).to_have_count(2)
        page.locator(".chart").hover(position={"x": 610, "y": 120})
        page.screenshot(path=ROOT / "docs/console.png")


if __name__ == "__main__":
    main()
