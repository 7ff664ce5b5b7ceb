"""Checks the console's pages of usage, and their CSV, in a browser."""

import csv
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from checks.browser import browser_session, button, expect_heading, navigate, sign_in_link
from checks.console import expect_page_rendered
from checks.harness import Server, report_ok, serve, wait_until

MARKUP = '=<img src="x">'


def report_in_the_past(server: Server, domain: str, name: str, count: int) -> str:
    """Creates a domain whose thing has `count` readings in the month before last, and returns that month."""
    start = (datetime.now(UTC).replace(day=1) - timedelta(days=45)).replace(day=2)
    server.call("POST", "/v1/domains", {"domain": domain, "name": name})
    metrics = f"/v1/domains/{domain}/things/meter/metrics"
    readings = [{"timestamp": int(start.timestamp()) + 300 * index, "kwh": index} for index in range(count)]
    server.call("POST", f"{metrics}?mode=replace", readings)
    # A rebuild has the readings counted at once, and not after a minute.
    server.call("POST", f"{metrics}/rebuild")
    month = start.strftime("%Y-%m")
    wait_until(lambda: server.get(f"/v1/domains/{domain}/usage?month={month}")["readings"] == count, "the count")
    return month


def main() -> None:
    with serve() as server, browser_session(server) as session:
        report_in_the_past(server, "flats", MARKUP, 200)
        month = report_in_the_past(server, "shops", "Shops", 1_500)
        page = session.open(sign_in_link(server))
        expect_heading(page, "Things")
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 820})
            navigate(page, "All usage")
            expect_heading(page, "All usage")
            page.get_by_label("Month").select_option(month)
            expect(page.locator(".tile", has_text="Readings")).to_contain_text("1,700")
            expect(page.locator("tbody tr")).to_contain_text(["Shops", MARKUP])
            expect_page_rendered(page)
            with page.expect_download() as download:
                button(page, "Download CSV").click()
            rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
            assert {row["name"]: row["readings"] for row in rows} == {"Shops": "1500", f"'{MARKUP}": "200"}

            page.get_by_role("link", name="Shops").click()
            expect_heading(page, "Usage")
            expect(page.locator(".tile", has_text="Readings")).to_contain_text("1,500")
            expect(page.locator("main")).to_contain_text("leaves out queries")
            expect_page_rendered(page)
            report_ok(f"usage is shown and downloaded at a width of {width}")


if __name__ == "__main__":
    main()
