"""Takes the README's picture of `serve --demo`."""

from playwright.sync_api import expect

from checks.browser import heading, printed_link, visits
from checks.harness import ROOT, serve

if __name__ == "__main__":
    with serve("--demo") as server, visits(server) as found:
        page = found.new(printed_link(server))
        heading(page, "Things")
        page.set_viewport_size({"width": 1280, "height": 690})
        page.goto("/#/d/demo-farm/things/greenhouse-1?range=7d&field=temperature&with=greenhouse-2")
        expect(page.locator(".line")).to_have_count(2)
        page.locator(".chart").hover(position={"x": 610, "y": 120})
        page.screenshot(path=ROOT / "docs/console.png")
