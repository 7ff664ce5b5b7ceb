"""Does a landlord's work in Chromium, from a profile for all meters to each flat's monthly use."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import Locator, Page, expect

from checks import harness
from checks.browser import (
    BrowserSession,
    browser_session,
    button,
    expect_heading,
    navigate,
    sign_in_link,
    submit,
)
from checks.harness import Server, report_ok, serve

MARKUP = "<img src=x onerror=alert(1)>"
DOMAIN = "/v1/domains/house"
THINGS = "/#/d/house/things"
ZONE = ZoneInfo("Europe/Berlin")
# The quarter includes a change to summer time.
QUARTER = "from=2025-01-01T00:00:00%2B01:00&to=2025-04-01T00:00:00%2B02:00"
# The first flat's meter is replaced at noon on this day of the year, counted from 0: 14 February.
REPLACEMENT_DAY = 44
# A transfer waits for writes that are under way before it copies.
TRANSFER_TIMEOUT_MS = 180_000


def midnight(day: int) -> str:
    return (datetime(2025, 1, 1, tzinfo=ZONE) + timedelta(days=day)).isoformat()


def write(api: Server, thing: str, readings: object) -> None:
    api.call("POST", f"{DOMAIN}/things/{thing}/metrics", readings)


def set_up_devices(api: Server) -> None:
    """The first flat uses 10 kWh a day, and the second 4. The cellar's new sensor has made a thing of its own."""
    api.call("POST", "/v1/domains", {"domain": "house", "timezone": ZONE.key})
    api.call("POST", "/v1/domains", {"domain": "annex"})
    for thing, medium in [("m1", "electricity"), ("m2", "electricity"), ("w1", "water")]:
        api.call("POST", f"{DOMAIN}/things", {"thing": thing, "name": "Meter", "labels": {"medium": medium}})
    others = {"f_cnt": 7, "rssi": -90, "amps": 2, "volts": 230}
    first: list[float] = [5000 + 10 * day if day <= REPLACEMENT_DAY else 805 + 10 * day for day in range(91)]
    second = [1_234_000.44 + 4 * day for day in range(91)]
    for thing, totals in [("m1", first), ("m2", second)]:
        write(api, thing, [{"timestamp": midnight(day), "total": total, **others} for day, total in enumerate(totals)])
    write(api, "cellar", [{"timestamp": midnight(day), "temp": 12, "tmep": 1} for day in range(10)])
    write(api, "sensor-b", [{"timestamp": midnight(day), "temp": 9} for day in range(9, 20)])
    api.call("POST", f"{DOMAIN}/things/sensor-b/keys", {"name": "Sensor B's key"})


def row(page: Page, name: str) -> Locator:
    return page.get_by_role("row").filter(has=page.get_by_text(name, exact=True)).first


def fill_dialog(page: Page, opener: Locator, label: str, values: dict[str, str]) -> None:
    opener.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    submit(page, label, values)


def save_dialog(page: Page, opener: Locator, label: str, values: dict[str, str]) -> None:
    fill_dialog(page, opener, label, values)
    expect(page.get_by_role("dialog")).to_have_count(0)


def expect_fits(page: Page) -> None:
    """Expects that no input became HTML, that no tile cuts its value, and that the page does not scroll sideways."""
    expect(page.locator('.loading, img[src="x"]')).to_have_count(0)
    assert page.evaluate("[...document.querySelectorAll('.tile > b')].every(b => b.scrollWidth <= b.clientWidth)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def check_profile(session: BrowserSession, page: Page) -> None:
    page.goto(THINGS)
    navigate(page, "Profiles")
    button(page, "Add a profile").click()
    page.get_by_label("Labels").fill("medium: electricity")
    expect(page.get_by_text("This covers 2 things.")).to_be_visible()
    submit(page, "Add", {"Name": "electricity"})
    expect_heading(page, "Profile electricity")
    expect(page.locator(".links a")).to_have_text(["Meter (m1)", "Meter (m2)"])

    button(row(page, "total"), "Edit").click()
    page.get_by_label("Counter").select_option("meter")
    submit(page, "Save", {"Display name": "Electricity", "Unit": "kWh", "Decimals": "1", "Order": "1"})
    expect(row(page, "total")).to_contain_text("Meter that never falls")
    button(row(page, "rssi"), "Edit").click()
    page.get_by_label("Visibility").select_option("true")
    submit(page, "Save", {})
    expect(row(page, "rssi")).to_contain_text("Hidden")

    power = {"Field": "power", "Expression": "volts * * amps", "Unit": "kW", "Display name": MARKUP}
    with session.expect_refusal(422):
        fill_dialog(page, button(page, "Add a computed field"), "Save", power)
        expect(page.get_by_role("alert")).to_contain_text("The expression has an error at position 9")
    assert page.locator(".marked").evaluate("pre => pre.firstChild.data") == "volts * "
    submit(page, "Save", {"Expression": "volts * amps / 1000"})
    expect(row(page, "power")).to_contain_text("= volts * amps / 1000")
    expect_fits(page)
    report_ok("a profile sets up all electricity meters, and a wrong expression is marked at its position")


def check_tiles(page: Page) -> None:
    page.goto(f"{THINGS}/m2?{QUARTER}")
    expect(page.locator(".tile > small:first-child")).to_have_text(["Electricity", MARKUP, "amps", "volts", "f_cnt"])
    expect(page.locator(".tile > b")).to_have_text(["1,234,360.4 kWh", "0.46 kW", "2", "230", "7"])
    expect(page.locator(".tile").first).to_contain_text("Stale")
    expect_fits(page)
    button(page, "1 hidden field").click()
    expect(page.locator(".tile", has_text="rssi")).to_be_visible()

    page.get_by_role("link", name="Fields").click()
    expect(row(page, "total")).to_contain_text("from electricity")
    button(row(page, "total"), "Edit").click()
    expect(page.get_by_label("Unit", exact=True)).to_have_attribute("placeholder", "kWh")
    submit(page, "Save", {"Decimals": "0"})
    expect(row(page, "total")).to_contain_text("1,234,360 kWh")
    save_dialog(page, button(row(page, "total"), "Edit"), "Save", {"Decimals": ""})
    expect(row(page, "total")).to_contain_text("1,234,360.4 kWh")
    report_ok("tiles follow the profile, and a thing's own setting wins until it is cleared")


def expect_monthly_use(page: Page, query: str, rows: list[list[str]]) -> None:
    page.goto(f"{THINGS}/{query}&{QUARTER}")
    page.get_by_label("Counters show").select_option("1mo")
    expect(page.locator(".charts h2").first).to_have_text("Electricity kWh per month")
    page.get_by_text("Show the figures").first.click()
    expect(page.locator(".figures[open] :is(th, td)")).to_have_text([cell for cells in rows for cell in cells])


def check_replaced_meter(page: Page, api: Server) -> None:
    page.goto(f"{THINGS}/m1/fields")
    replacement = {"Replaced at": "2025-02-14T12:00", "The old meter showed": "5,445", "The new meter showed": "1250"}
    save_dialog(page, button(page, "Record a meter replacement"), "Save", replacement)
    expect(page.get_by_role("row").filter(has_text="Meter replaced")).to_contain_text("14 Feb 2025, 12:00:00")
    stored = [{"field": "total", "at": "2025-02-14T11:00:00Z", "old": 5445, "new": 1250}]
    harness.expect(api.get(f"{DOMAIN}/things/m1"), {"corrections": stored}, "a replacement is in the domain's time")
    monthly_use = [
        ["Period", "Meter (m1)", "Meter (m2)"],
        ["January 2025", "310.0 kWh", "124.0 kWh"],
        ["February 2025", "280.0 kWh", "112.0 kWh"],
        ["March 2025", "310.0 kWh", "124.0 kWh"],
        ["Total", "900.0 kWh", "360.0 kWh"],
    ]
    expect_monthly_use(page, "m1?with=m2", monthly_use)
    expect(page.locator(".legend").first).to_have_text("Meter (m1)Meter (m2)")
    expect(page.locator(".chart .series rect")).to_have_count(6)
    report_ok("each flat's monthly use is right across a meter replacement, and equal names are told apart")


def check_calibration(page: Page, api: Server) -> None:
    page.goto(f"{THINGS}/cellar/fields")
    button(page, "Add a calibration").click()
    page.get_by_label("Field", exact=True).select_option("temp")
    submit(page, "Save", {"From": "2025-01-01T00:00", "Then add": "-0.5"})
    expect(row(page, "temp")).to_contain_text("11.5")
    confirmation = {"Type “tmep” to go ahead": "tmep"}
    save_dialog(page, button(row(page, "tmep"), "Delete values…"), "Delete them", confirmation)
    page.get_by_role("link", name="Charts").click()
    expect(page.locator(".tile > b")).to_have_text(["11.5"])
    button(page, "Stored values").click()
    expect(page.locator(".tile > b")).to_have_text(["12"])
    readings = api.get(f"{DOMAIN}/things/cellar/metrics?raw=true")["items"]
    harness.expect(
        [sorted(reading) for reading in readings],
        [["temp", "timestamp"]] * 10,
        "a calibration leaves the stored values, and deleting a field leaves the others",
    )


def check_swap(session: BrowserSession, page: Page) -> None:
    page.goto(f"{THINGS}/cellar/settings")
    button(page, "Swap the sensor…").click()
    page.get_by_label("New device's ID").fill("sensor-b")
    expect(page.get_by_label("Swapped at")).to_have_value(re.compile("^2025-01-10T00:00"))
    with session.expect_refusal(409):
        submit(page, "Swap", {"Swapped at": "2025-01-10T12:00"})
        expect(page.get_by_role("alert")).to_contain_text("discard")
    page.get_by_label("Discard the new device's readings").check()
    submit(page, "Swap", {})
    expect_heading(page, "Sensor swap")
    expect(page.get_by_text("These keys are revoked: Sensor B's key.")).to_be_visible()


def check_rename_and_move(page: Page) -> None:
    page.goto(f"{THINGS}/m1/settings")
    fill_dialog(page, button(page, "Rename…"), "Rename", {"New ID": "flat-1"})
    expect_heading(page, "Rename")
    page.goto(f"{THINGS}/w1/settings")
    fill_dialog(page, button(page, "Move…"), "Move", {})
    expect(page.get_by_text("From w1 in house to w1 in annex")).to_be_visible()


def check_state(page: Page, api: Server) -> None:
    page.goto(f"{THINGS}/m2/state")
    page.get_by_label("Desired state").fill('{"interval": 30')
    api.call("PATCH", f"{DOMAIN}/things/m2/state", {"reported": {"interval": 60}})
    expect(page.get_by_text('"interval": 60')).to_be_visible()
    page.keyboard.type("}")
    button(page, "Save").click()
    expect(page.get_by_text("Waiting for interval")).to_be_visible()
    report_ok("the State tab shows a new report, and keeps what is being typed")


def check_irregular_readings(page: Page, api: Server) -> None:
    values = {"00:00": -20, "11:00": -5, "11:01": -4, "11:02": -5, "11:03": -20, "23:59": -20}
    write(api, "freezer", [{"timestamp": f"2025-01-10T{at}:00+01:00", "temp": temp} for at, temp in values.items()])
    page.goto(f"{THINGS}/freezer?from=2023-07-01T00:00:00Z&to=2025-06-30T00:00:00Z")
    expect(page.locator(".caption")).to_contain_text("each 1d interval")
    page.locator(".chart").press("End")
    expect(page.locator(".tip b")).to_have_text(re.compile(r"^-19\.96\d*$"))
    report_ok("a burst of readings counts in a chart only for as long as it lasted")


def check_viewer(session: BrowserSession, api: Server) -> None:
    link = api.call("POST", f"{DOMAIN}/invitations", {"role": "viewer"}).json["link"]
    page = session.open(link, width=375)
    submit(page, "Create my account", {"Choose a username": "tenant", "Choose a password": "correct horse"})
    expect_heading(page, "Things")
    pages = [
        ("profiles", "Profiles", []),
        ("profiles/electricity", "Profile electricity", []),
        ("things/cellar/fields", "cellar", ["Download CSV"]),
    ]
    for path, heading, buttons in pages:
        page.goto(f"/#/d/house/{path}")
        expect_heading(page, heading)
        expect(page.locator("main button")).to_have_text(buttons)
        expect_fits(page)
    page.goto(f"{THINGS}/m2?{QUARTER}")
    expect(page.locator(".chart")).to_have_count(3)
    expect_fits(page)
    report_ok("a viewer on a phone sees the settings and whole values, and no control that changes them")


def open_transferred_thing(page: Page, thing: str, result: str) -> None:
    page.goto(f"{THINGS}/{thing}/transfer")
    expect(page.get_by_text(result)).to_be_visible(timeout=TRANSFER_TIMEOUT_MS)
    page.get_by_role("link", name="Open the thing").click()


def check_transferred_things(page: Page, api: Server) -> None:
    open_transferred_thing(page, "cellar", "Done: 10 readings copied.")
    page.locator(".tabs").get_by_role("link", name="Settings").click()
    save_dialog(page, button(page, "Swap the sensor…"), "Swap", {"New device's ID": "sensor-c"})
    expect(page.get_by_label("Aliases")).to_have_value("sensor-b sensor-c")
    write(api, "sensor-c", {"temp": 8})
    readings = api.get(f"{DOMAIN}/things/cellar/metrics?order=asc")["items"]
    harness.expect(
        [reading["temp"] for reading in readings],
        [11.5] * 10 + [9] * 10 + [8],
        "swapped sensors continue one history, and only the first is calibrated",
    )

    open_transferred_thing(page, "w1", "Done: 0 readings copied.")
    expect(page).to_have_url(re.compile("/d/annex/things/w1$"))
    open_transferred_thing(page, "m1", "Done: 91 readings copied.")
    expect(page.locator(".subtitle code")).to_have_text("flat-1")
    monthly_use = [
        ["Period", "Meter"],
        ["January 2025", "310.0 kWh"],
        ["February 2025", "280.0 kWh"],
        ["March 2025", "310.0 kWh"],
        ["Total", "900.0 kWh"],
    ]
    expect_monthly_use(page, "flat-1?field=total", monthly_use)
    report_ok("a thing is moved, and a renamed meter keeps its monthly use")


def check_removal(page: Page) -> None:
    page.goto(f"{THINGS}/flat-1/fields")
    save_dialog(page, button(page, "Remove"), "Remove it", {})
    expect(page.get_by_text("No corrections")).to_be_visible()
    page.get_by_role("link", name="electricity").first.click()
    save_dialog(page, button(page, "Delete…"), "Delete it", {})
    expect(page.get_by_text("No profiles yet")).to_be_visible()
    report_ok("a correction and a profile are removed")


def main() -> None:
    with serve() as api, browser_session(api) as session:
        set_up_devices(api)
        page = session.open(sign_in_link(api))
        expect_heading(page, "Things")
        check_profile(session, page)
        check_replaced_meter(page, api)
        check_calibration(page, api)
        check_swap(session, page)
        check_rename_and_move(page)
        # These run while the transfers do.
        check_tiles(page)
        check_state(page, api)
        check_irregular_readings(page, api)
        check_viewer(session, api)
        check_transferred_things(page, api)
        check_removal(page)
    report_ok("no errors in the browser's console")


if __name__ == "__main__":
    main()
