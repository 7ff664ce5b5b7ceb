"""Checks dashboards in Chromium: a landlord builds one without JSON, and a tenant opens its link on a phone."""

import csv
import re
from datetime import UTC, datetime
from itertools import combinations
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page, expect

from checks import harness
from checks.browser import BrowserSession, browser_session, button, expect_heading, navigate, sign_in_link, submit
from checks.console import MARKUP, expect_page_rendered
from checks.harness import Server, report_ok, serve

DOMAIN = "/v1/domains/house"
DASHBOARD = f"{DOMAIN}/dashboards/flats"
YEAR = datetime.now(UTC).year - 1
# Each meter's labels, and its use in every month of last year.
METERS = {"main": ({}, 350), "m1": ({"flat": "1a"}, 100), "m2": ({"flat": MARKUP}, 200)}
SET_HIDDEN = """(hidden) => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""
# Requests are counted in the page, where a fake clock's timers start them.
COUNT_REQUESTS = """() => {
    const send = window.fetch;
    window.requested = [];
    window.fetch = (path, init) => (requested.push(path.split("?")[0].split("/").at(-1)), send(path, init));
}"""


def create_house(api: Server) -> None:
    api.call("POST", "/v1/domains", {"domain": "house"})
    api.call("PUT", f"{DOMAIN}/profiles/meters", {"units": {"total": "kWh"}, "fields": {"total": {"counter": "meter"}}})
    for thing, (labels, use) in METERS.items():
        api.call("POST", f"{DOMAIN}/things", {"thing": thing, "labels": labels, "name": f"{thing} {MARKUP}"})
        rows = [
            {"timestamp": f"{YEAR + month // 12}-{month % 12 + 1:02}-01T00:00:00Z", "total": 1000 + use * month}
            for month in range(13)
        ]
        api.call("POST", f"{DOMAIN}/things/{thing}/metrics", rows)


def tile(page: Page, title: str) -> Locator:
    return page.locator(".board").get_by_role("region", name=title, exact=True).first


def start_widget(page: Page, choice: str) -> Locator:
    button(page, "Add a widget").click()
    page.get_by_role("dialog").get_by_role("button", name=choice).first.click()
    return page.get_by_role("dialog", name="Add a widget")


def add(dialog: Locator) -> None:
    button(dialog, "Add").click()
    expect(dialog).to_have_count(0)


def check_building(session: BrowserSession, page: Page) -> None:
    navigate(page, "Dashboards")
    expect(button(page, "Keep this dashboard")).to_be_visible()
    expect(page.locator(".board-tile[data-state=ready]").first).to_be_visible()
    button(page, "New dashboard").click()
    submit(page, "Create", {"Title": "Flats"})
    button(page, "Settings").click()
    page.get_by_label("Range").select_option("Last year")
    submit(page, "Apply", {"Title": f"Flats {MARKUP}"})

    dialog = start_widget(page, "Use and cost")
    button(dialog, "Leave out").click()
    dialog.get_by_label("Add a row of totals").check()
    dialog.get_by_label("price", exact=True).fill("0.3")
    button(dialog, "Add a change").click()
    dialog.get_by_label("From", exact=True).last.fill(f"{YEAR}-07-01")
    dialog.get_by_label("New price").fill("0.5")
    expect(dialog.get_by_role("group", name="Preview")).to_contain_text("30.00")
    cost = dialog.get_by_role("group", name="Column 2")
    with session.expect_refusal(422):
        cost.get_by_label("Formula").fill("use * prize")
        expect(cost.get_by_role("alert")).to_contain_text("prize")
    cost.get_by_label("Formula").fill("use *")
    button(cost, "price").click()
    add(dialog)

    dialog = start_widget(page, "Main meter minus")
    dialog.get_by_label("Title").fill("Common")
    dialog.get_by_label("Kind").select_option("Value")
    dialog.get_by_label("Period", exact=True).select_option("Whole range")
    add(dialog)
    expect(tile(page, "Common")).to_contain_text("600")

    dialog = start_widget(page, "Note")
    dialog.get_by_label("Title").fill(MARKUP)
    dialog.get_by_label("Text").fill(MARKUP)
    add(dialog)
    report_ok("use and cost, and the main meter minus the flats, are built by picking; an error is beside its input")


def drag(page: Page, handle: Locator, right: float, down: float) -> None:
    handle.hover()
    box = handle.bounding_box()
    assert box
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 + down, steps=3)
    page.mouse.up()


def overlap(a: dict[str, int], b: dict[str, int]) -> bool:
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in [("x", "width"), ("y", "height")])


def check_arranging_and_saving(session: BrowserSession, page: Page, api: Server) -> None:
    grid = page.locator(".board-grid").bounding_box()
    assert grid
    drag(page, button(page, "Move Common"), -grid["width"] / 2, 0)
    expect(page.get_by_text("Common: column 1, row 1, 3 wide and 2 high.")).to_be_attached()
    drag(page, button(page, "Resize Use and cost"), grid["width"] / 2, 0)
    for key in ["ArrowRight", "ArrowDown"]:
        button(page, "Resize Common").press(key)
    expect(page.get_by_text("Common: column 1, row 1, 4 wide and 3 high.")).to_be_attached()
    button(page, "Remove Common").click()
    button(page, "Undo").click()

    page.once("dialog", lambda question: question.dismiss())
    navigate(page, "Things")
    expect(page).to_have_url(re.compile("/edit$"))
    api.call("PUT", DASHBOARD, {"title": "Changed meanwhile"})
    with session.expect_refusal(412):
        button(page, "Save").click()
        expect(button(page, "Save as a copy")).to_be_visible()
    button(page, "Replace theirs").click()
    expect(page.get_by_role("link", name="Edit")).to_be_visible()
    layouts: dict[str, Any] = {widget["title"]: widget["layout"] for widget in api.get(DASHBOARD)["widgets"]}
    assert not any(overlap(a, b) for a, b in combinations(layouts.values(), 2)), layouts
    expected = {"Common": {"x": 0, "y": 0, "width": 4, "height": 3}, "Use and cost": {"x": 0, "y": 3, "width": 12}}
    harness.expect(layouts, expected, "tiles are dragged and resized, and neither leaving nor a conflict loses work")


def check_reading(page: Page) -> None:
    page.get_by_label("flat", exact=True).select_option("1a")
    button(page, "Previous period").click()
    page.wait_for_url(f"**from={YEAR - 1}-01-01&to={YEAR}-01-01")
    button(page, "Next period").click()
    page.reload()
    expect(page.get_by_label("Range")).to_have_value("last_year")
    with page.expect_download() as download:
        button(page, "Download Use and cost as CSV").click()
    rows = list(csv.reader(Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines()))
    expected = [13, [f"{YEAR}-06-01 00:00:00", "1a", "100", "30"], [f"{YEAR}-07-01 00:00:00", "1a", "100", "50"]]
    harness.expect([len(rows), rows[6], rows[7]], expected, "the address holds the choices, and the CSV both prices")
    page.goto("/#/d/house")
    expect_heading(page, f"Flats {MARKUP}")
    expect(tile(page, "Use and cost")).to_contain_text(MARKUP)
    expect_page_rendered(page)
    report_ok("the domain opens on its dashboard, and hostile names stay text")


def check_tenant(session: BrowserSession, api: Server) -> None:
    link = api.call("POST", f"{DASHBOARD}/shares", {"scope": {"labels": {"flat": ["1a"]}}}).json
    page = session.open("about:blank", width=375, has_touch=True, color_scheme="dark")
    page.clock.install()
    page.goto(link["url"])
    expect(tile(page, "Use and cost")).to_contain_text("480.00")
    expect(tile(page, "Use and cost")).not_to_contain_text(MARKUP)
    expect(page.get_by_role("navigation")).to_have_count(0)
    expect_page_rendered(page)
    stored = page.evaluate("localStorage.length + sessionStorage.length")
    harness.expect(stored, 0, "a tenant sees one flat on a phone, and the page stores nothing")

    page.evaluate(COUNT_REQUESTS)
    page.evaluate(SET_HIDDEN, True)
    page.clock.fast_forward("03:00:00")
    harness.expect(page.evaluate("requested"), [], "a hidden tab makes no requests")
    api.call("PUT", DASHBOARD, api.get(DASHBOARD) | {"title": "Your flat"})
    page.evaluate(SET_HIDDEN, False)
    expect_heading(page, "Your flat")
    expect_page_rendered(page)

    page.route("**/widgets/*", lambda route: route.fulfill(status=503, json={"detail": "down"}), times=1)
    with session.expect_refusal(503):
        page.clock.fast_forward("01:01:00")
        expect(tile(page, "Use and cost").get_by_text("Out of date")).to_be_visible()
    expect(tile(page, "Use and cost")).to_contain_text("480.00")
    page.clock.fast_forward("00:15")
    expect(page.get_by_text("have not been updated")).to_have_count(0)
    report_ok("an open page picks up a new definition, and marks its figures during an outage")
    page.close()


def check_tenancy(session: BrowserSession, api: Server) -> None:
    scope = {"labels": {"flat": ["1a"]}, "from": f"{YEAR}-07-01"}
    page = session.open(api.call("POST", f"{DASHBOARD}/shares", {"scope": scope}).json["url"], width=375)
    expect(tile(page, "Use and cost")).to_contain_text("300.00")
    expect(button(page, f"1 Jul {YEAR} to 31 Dec {YEAR}")).to_be_visible()
    button(page, "Previous period").click()
    expect(tile(page, "Use and cost")).to_contain_text("outside those that are shared with you")
    report_ok("a tenancy's total stands under the tenancy's own dates")
    page.close()


def check_dead_link(session: BrowserSession, admin: Page, api: Server) -> None:
    button(admin, "Wall screen").click()
    button(admin, "Make a link for a screen").click()
    url = admin.get_by_label("Link for the screen").inner_text()
    admin.goto(url)
    expect(admin.locator("html.wall .shared-page .board-tile[data-state=ready]")).to_have_count(3)
    with session.expect_refusal(401):
        admin.goto(url.replace("?wall", "x?wall"))
        expect(admin.get_by_text("This link no longer works")).to_be_visible()
    admin.goto("/#/d/house/dashboards")
    button(admin, "Delete").click()
    submit(admin, "Delete", {})
    expect(button(admin, "Keep this dashboard")).to_be_visible()
    harness.expect(api.get(f"{DOMAIN}/dashboards")["items"], [], "a dead link says so, and leaves the session alone")


def main() -> None:
    with serve() as api, browser_session(api) as session:
        create_house(api)
        page = session.open(sign_in_link(api))
        expect_heading(page, "Things")
        check_building(session, page)
        check_arranging_and_saving(session, page, api)
        check_reading(page)
        check_tenant(session, api)
        check_tenancy(session, api)
        check_dead_link(session, page, api)
    report_ok("no errors in the browser's console")


if __name__ == "__main__":
    main()
