"""Checks the console's pages for many things in Chromium: the list, bulk editing, exports, alerts and Analysis."""

import csv
from datetime import date, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from playwright.sync_api import Locator, Page, expect

from checks import harness
from checks.browser import BrowserSession, browser_session, button, expect_heading, navigate, sign_in_link, submit
from checks.harness import Api, Server, report_ok, serve

ZONE = ZoneInfo("Europe/Berlin")
NOW = datetime.now(ZONE)
LAST_MONDAY = NOW.date() - timedelta(days=NOW.weekday() + 7)
LAST_YEAR = NOW.year - 1
ROOMS = range(1, 41)
FORMULA = "=1+1<b>"


def local(day: date, hour: int = 0) -> str:
    return datetime.combine(day, time(hour), ZONE).isoformat()


def create_domain(api: Api, domain: str, things: list[dict[str, object]]) -> str:
    """Creates a domain with its things, and returns the domain's path."""
    api.call("POST", "/v1/domains", {"domain": domain, "timezone": ZONE.key})
    api.call("POST", f"/v1/domains/{domain}/things", things)
    return f"/v1/domains/{domain}"


def create_shop(api: Api) -> None:
    things: list[dict[str, object]] = [
        {"thing": "a1", "name": "Walk-in Freezer", "labels": {"site": "North"}, "units": {"temperature": "°C"}},
        {"thing": "b2", "name": "Main meter", "labels": {"site": "South"}, "units": {"total": "kWh"}},
        {"thing": "c3", "labels": {"site": "South", "owner": "Pat"}},
    ]
    shop = create_domain(api, "shop", things)
    settings = {"temperature": {"name": "Air", "decimals": 1}, "debug": {"hidden": True}}
    api.call("PUT", f"{shop}/profiles/all", {"labels": {"site": "North"}, "fields": settings})
    api.call("PUT", f"{shop}/rules/warm", {"field": "temperature", "above": -15})
    uplink = {"battery": 3, "debug": 7, "f_cnt": 12, "f_port": 2, "temperature": -12.34}
    api.call("POST", f"{shop}/things/a1/metrics", uplink)
    old = (NOW - timedelta(days=25)).isoformat()
    api.call("POST", f"{shop}/things/b2/metrics", {"timestamp": old, "total": 123456789012.94})
    harness.wait_until(lambda: api.get(f"{shop}/alerts?state=firing")["items"], "the alert")


def create_school(api: Api) -> None:
    """In school hours room N has 500 + 10 N ppm. The first rooms have far more in the evening and on Saturday."""
    things: list[dict[str, object]] = [
        {
            "thing": f"room-{room:02}",
            "name": "Lab" if room >= 39 else f"Room {room}",
            "labels": {"school": "west" if room > 38 else "east"},
        }
        for room in ROOMS
    ]
    school = create_domain(api, "school", things)
    api.call("PUT", f"{school}/profiles/air", {"units": {"co2": "ppm"}, "fields": {"co2": {"name": "CO2"}}})
    readings = [
        {"thing": f"room-{room:02}", "timestamp": local(LAST_MONDAY + timedelta(days=day), hour), "co2": co2}
        for room in ROOMS
        for day, hour, co2 in [
            (0, 8, 490 + 10 * room),
            (0, 19, 5000 - 100 * room),
            (4, 14, 510 + 10 * room),
            (5, 10, 5000 - 100 * room),
        ]
    ]
    api.call("POST", f"{school}/metrics", readings)


def create_house(api: Api) -> None:
    """Meters that are read on the first of January, February and March. Flat 3's meter stopped long before."""
    meters: list[tuple[str, str, str, str, list[float]]] = [
        ("e1", "1", "electricity", "kWh", [1000, 2500, 2600.5]),
        ("w1", "1", "water", "m³", [10, 13, 17]),
        ("e2", "2", "electricity", "kWh", [5000, 5400, 1260]),
        ("e3", "3", "electricity", "kWh", []),
    ]
    things: list[dict[str, object]] = [
        {"thing": thing, "labels": {"flat": flat, "medium": medium}, "units": {"total": unit}}
        for thing, flat, medium, unit, _ in meters
    ]
    house = create_domain(api, "house", things)
    api.call("PUT", f"{house}/profiles/meters", {"fields": {"total": {"counter": "meter", "decimals": 1}}})
    replacement = {"field": "total", "at": local(date(LAST_YEAR, 2, 10)), "old": 5405, "new": 1250}
    api.call("PATCH", f"{house}/things/e2", {"corrections": [replacement]})
    readings = [
        {"thing": thing, "timestamp": local(date(LAST_YEAR, month, 1)), "total": total, "battery": 3}
        for thing, *_, totals in meters
        for month, total in enumerate(totals, 1)
    ]
    stopped = {"thing": "e3", "timestamp": local(date(LAST_YEAR - 1, 6, 1)), "total": 7}
    api.call("POST", f"{house}/metrics", [*readings, stopped])


def row(page: Page, text: str) -> Locator:
    return page.get_by_role("row").filter(has_text=text)


def choose(within: Page | Locator, choices: dict[str, str]) -> None:
    for label, option in choices.items():
        within.get_by_label(label, exact=True).first.select_option(label=option)


def download(page: Page, label: str) -> list[list[str]]:
    with page.expect_download() as started:
        button(page, label).click()
    return list(csv.reader(Path(started.value.path()).read_text(encoding="utf-8-sig").splitlines()))


def expect_answer(page: Page, rows: list[list[str]]) -> None:
    expect(page.locator(".answer :is(th, td)")).to_have_text([cell for cells in rows for cell in cells])


def check_list(page: Page) -> None:
    page.goto("/#/d/shop/things")
    expect(row(page, "a1").locator(".value")).to_have_text(["Air-12.3 °C", "battery3", "f_cnt12"])
    expect(page.locator("tbody .badge")).to_have_text(["Air above -15 °C", "Never seen", "Stale"])
    total = row(page, "b2").locator(".value b")
    expect(total).to_have_text("123,456,789,012.94 kWh")
    assert total.evaluate("value => value.scrollWidth <= value.clientWidth")
    names = page.locator(".row-link")
    for text, found in [("freezer", ["Walk-in Freezer"]), ("OWN", ["c3"]), ("site: sou", ["c3", "Main meter"])]:
        page.get_by_label("Search things").fill(text)
        expect(names).to_have_text(found)
    page.get_by_label("Search things").fill("")
    choose(page, {"Order": "Last seen first"})
    expect(page).to_have_url("/#/d/shop/things?sort=recent")
    page.reload()
    expect(names).to_have_text(["Walk-in Freezer", "Main meter", "c3"])
    choose(page, {"Order": "Quiet longest first"})
    expect(names).to_have_text(["c3", "Main meter", "Walk-in Freezer"])
    report_ok("the list shows the fields that matter, marks stale things, searches, and sorts by last seen")


def check_bulk_edit(page: Page, api: Server) -> None:
    page.get_by_label("Select all 3").check()
    page.get_by_label("Select a1").uncheck()
    button(page, "Edit names and labels").click()
    page.get_by_label("Display name of c3").fill(FORMULA)
    page.get_by_label("site of all").fill("East")
    button(page, "Empty owner").click()
    page.get_by_label("New label").fill("floor")
    button(page, "Add a label").click()
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("navigator.clipboard.writeText('1\\r\\n2\\r\\n')")
    page.keyboard.press("Control+V")
    expect(page.get_by_label("floor of b2")).to_have_value("2")
    button(page, "Set locations").click()
    page.get_by_label("Location of b2").fill("53,55")
    button(page, "Save").click()
    expect(page.get_by_text("Location of b2: “53,55” is not a location.")).to_be_visible()
    page.get_by_label("Location of b2").fill("53.55, -9.9")
    api.call("PATCH", "/v1/domains/shop/things/b2", {"name": "Renamed meanwhile"})
    button(page, "Save").click()
    expect(page.get_by_text("Saved 2 things.")).to_be_visible()
    things = [[thing["name"], thing["labels"]] for thing in api.get("/v1/domains/shop/things")["items"]]
    assert things == [
        ["Walk-in Freezer", {"site": "North"}],
        ["Renamed meanwhile", {"site": "East", "floor": "2"}],
        [FORMULA, {"site": "East", "floor": "1"}],
    ], things
    assert api.get("/v1/domains/shop/things/b2")["location"] == {"lat": 53.55, "lon": -9.9}
    report_ok("names, labels and locations are edited in one table, and only the edited cells are saved")


def check_alerts(page: Page, api: Server) -> None:
    api.call("POST", "/v1/domains/shop/things/a1/metrics", {"temperature": -9})
    latest = "/v1/domains/shop/things/a1/metrics/latest"
    harness.wait_until(lambda: api.get(latest)["fields"]["temperature"]["value"] == -9, "the latest value")
    navigate(page, "Alerts")
    cells = ["Walk-in Freezer", "Air above -15 °C", "-12.3 °C", "-9.0 °C"]
    expect(row(page, "Rule warm").get_by_role("cell")).to_contain_text(cells)
    report_ok("an alert has display names, units and the present value")


def check_export(page: Page, api: Server) -> None:
    changes = {"name": FORMULA, "units": {"co2": "ppb"}}
    api.call("PATCH", "/v1/domains/school/things/room-02", changes)
    page.goto("/#/d/school/things?label=school:west")
    page.get_by_label("Select all 2").check()
    choose(page, {"Label": "All labels"})
    page.get_by_label("Select room-02").check()
    button(page, "Export").click()
    rows = download(page, "Download")
    offset = f"UTC{local(LAST_MONDAY, 8)[-6:]}"
    expected = [
        13,
        ["Time (Europe/Berlin)", "UTC offset", "Thing", "Name", "CO2 (ppb)", "CO2 (ppm)"],
        [f"{LAST_MONDAY} 08:00:00", offset, "room-02", f"'{FORMULA}", "510", ""],
        [f"{LAST_MONDAY} 08:00:00", offset, "room-39", "Lab", "", "880"],
    ]
    harness.expect([len(rows), rows[0], rows[1], rows[5]], expected, "a selection is exported as one file")

    page.get_by_label("Select room-02").uncheck()
    button(page, "Export").click()
    choose(page.get_by_role("dialog"), {"One row for each": "Day", "Figure": "Highest"})
    rows = download(page, "Download")
    expected = [7, "CO2, highest (ppm)", [f"{LAST_MONDAY} 00:00:00", offset, "room-39", "Lab", "1100"]]
    harness.expect([len(rows), rows[0][-1], rows[1]], expected, "an export is aggregated by local days")
    api.call("PATCH", "/v1/domains/school/things/room-02", {"name": "Room 2", "units": None})


def check_export_across_clock_change(page: Page, api: Server) -> None:
    readings = [
        {"timestamp": "2025-10-26T00:30:00.25Z", "n": 2**53 + 1},
        {"timestamp": "2025-10-26T01:30:00Z", "n": "=2"},
    ]
    api.call("POST", "/v1/domains/school/things/room-39/metrics", readings)
    button(page, "Export").click()
    choose(page.get_by_role("dialog"), {"Range": "Other dates"})
    page.get_by_label("First day").fill("2025-10-26")
    page.get_by_label("Last day").fill("2025-10-26")
    expected = [
        ["2025-10-26 02:30:00.25", "UTC+02:00", "room-39", "Lab", "9007199254740993"],
        ["2025-10-26 02:30:00", "UTC+01:00", "room-39", "Lab", "'=2"],
    ]
    harness.expect(download(page, "Download")[1:], expected, "an export tells a repeated hour apart, and keeps digits")


def check_export_of_use(page: Page) -> None:
    page.goto("/#/d/house/things")
    page.get_by_label("Select e1").check()
    button(page, "Export").click()
    expect(page.get_by_role("dialog").get_by_label("battery")).to_be_checked()
    choose(page.get_by_role("dialog"), {"Range": "Last year", "One row for each": "Month"})
    expected = [["total, use (kWh)"], ["1500"], ["100.5"]]
    figures = [cells[4:] for cells in download(page, "Download")[:3]]
    harness.expect(figures, expected, "a meter's monthly export has its use, and no other field")


def check_ranking(page: Page) -> None:
    navigate(page, "Analysis")
    choose(page, {"Field": "CO2", "Range": "Last week", "Only on": "Monday to Friday", "Keep": "The highest"})
    submit(page, "Show", {"Only from": "08:00", "Only until": "15:00"})
    ranking = [
        ["Thing", "Mean"],
        ["Lab (room-40)", "900 ppm"],
        ["Lab (room-39)", "890 ppm"],
        ["Room 38", "880 ppm"],
        ["Room 37", "870 ppm"],
        ["Room 36", "860 ppm"],
    ]
    expect_answer(page, ranking)
    choose(page, {"Things": "school: east", "Keep": "The lowest", "One column for each": "Day"})
    choose(page, {"Range": "Other dates"})
    days = {"First day": str(LAST_MONDAY), "Last day": str(LAST_MONDAY + timedelta(days=6))}
    submit(page, "Show", days | {"How many": "1", "Shift periods by": "9h", "Only from": "", "Only until": ""})
    # The range moves with the days, so the reading of Monday at 08:00 belongs to the week before.
    expect(page.locator(".answer tbody :is(th, td)")).to_have_text(["Room 38", "1,200 ppm", "890 ppm"])
    expect(page.locator(".answer thead .figure")).to_contain_text(["09:00", "09:00"])
    page.go_back()
    expect_answer(page, ranking)
    expect(page.get_by_label("Only until")).to_have_value("15:00")
    report_ok("rooms are ranked by their CO2 in school hours, and the URL holds the question")


def check_monthly_use(session: BrowserSession, page: Page, api: Server) -> None:
    page.set_viewport_size({"width": 375, "height": 820})
    page.goto("/#/d/house/analysis")
    expect(page.get_by_label("Figure")).to_have_value("increase")
    choose(page, {"Range": "Last year", "One row for each": "flat", "One column for each": "Month"})
    with session.expect_refusal(422):
        button(page, "Show").click()
        expect(page.get_by_role("alert")).to_contain_text("Make rows by a further label")
    choose(page, {"And for each": "medium"})
    button(page, "Show").click()
    months = [f"{month} {LAST_YEAR}" for month in ["January", "February", "March"]]
    expect_answer(
        page,
        [
            ["flat", "medium", *months, "Total"],
            ["1", "electricity", "1,500.0 kWh", "100.5 kWh", "0.0 kWh", "1,600.5 kWh"],
            ["1", "water", "3.0 m³", "4.0 m³", "0.0 m³", "7.0 m³"],
            ["2", "electricity", "400.0 kWh", "15.0 kWh", "0.0 kWh", "415.0 kWh"],
            ["3", "electricity", "–", "–", "–", "–"],
        ],
    )
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    expected = [
        ["flat", "medium", "Unit", *months, "Total"],
        ["1", "electricity", "kWh", "1500", "100.5", "0", "1600.5"],
    ]
    harness.expect(download(page, "Download CSV")[:2], expected, "each flat's monthly use is shown and downloaded")
    warnings = page.locator(".answer .notice")
    expect(warnings.last).to_contain_text(f"e3 (1 Jun {LAST_YEAR - 1}")
    expect(warnings.filter(has_text="replace")).to_have_count(0)
    api.call("PATCH", "/v1/domains/house/things/e2", {"corrections": []})
    page.reload()
    expect(warnings.filter(has_text="replace")).to_contain_text("e2")
    expect(warnings.filter(has_text="replace")).to_contain_text(f"at 1 Mar {LAST_YEAR}, 00:00:00")
    report_ok("a meter that has stopped, and a replacement that was not recorded, give warnings")


def check_typed_numbers(session: BrowserSession, api: Server) -> None:
    for locale, typed, refused, example in [("en-GB", "1,500.5", "1,5", "-2.5"), ("de-DE", "1.500,5", "1.5", "-2,5")]:
        page = session.open(locale=locale)
        page.evaluate("token => localStorage['thingstead.token'] = token", api.token)
        page.goto("/#/d/shop/rules")
        button(page, "Add a rule").click()
        expect(page.get_by_role("dialog")).to_be_visible()
        submit(page, "Save", {"Name": locale, "Field": "power", "Limit": refused})
        expect(page.get_by_role("alert")).to_contain_text(f"is not a number. Write a number such as {example}")
        submit(page, "Save", {"Limit": typed})
        button(row(page, locale), "Edit").click()
        expect(page.get_by_role("dialog", name=f"Edit {locale}")).to_be_visible()
        submit(page, "Save", {"Repeat every": "1h"})
        expect(row(page, locale)).to_contain_text("repeats every 1h")
        rule = api.get(f"/v1/domains/shop/rules/{locale}")
        harness.expect(rule, {"above": 1500.5}, f"{typed} is read in {locale}, and survives an edit")


def check_rule_editor(page: Page, api: Api) -> None:
    page.goto("/#/d/shop/rules")
    button(page, "Add a rule").click()
    page.get_by_label("Condition").select_option("outside")
    band = {"Name": "band", "Field": "temperature", "Limit": "100", "Upper limit": "200"}
    submit(page, "Try on the last 30 days", band)
    expect(page.get_by_role("dialog").get_by_role("row").filter(has_text="a1")).to_contain_text("Not yet")
    button(page, "Add a time window").click()
    page.get_by_label("Sun", exact=True).uncheck()
    defrost = {"Not while field": "defrost", "Has the value": "true", "Nor afterwards for": "20m"}
    submit(page, "Save", {"From": "21:00", "To": "07:00", "Resolves by itself after": "1h", **defrost})
    expect(row(page, "band")).to_contain_text("temperature outside 100 to 200")
    expect(page.get_by_text("has the field `defrost`")).to_be_visible()
    button(row(page, "band"), "Edit").click()
    expect(page.get_by_role("dialog", name="Edit band")).to_be_visible()
    submit(page, "Save", {"In all at most": "3h"})
    expect(row(page, "band")).to_contain_text("at most 3h")
    expected = {
        "outside": [100, 200],
        "during": [{"days": ["mon", "tue", "wed", "thu", "fri", "sat"], "from": "21:00", "to": "07:00"}],
        "unless": {"field": "defrost", "equals": True, "grace": "20m", "at_most": "3h"},
        "resolve_after": "1h",
    }
    harness.expect(api.get("/v1/domains/shop/rules/band"), expected, "a rule is previewed, set and edited without JSON")


def check_refused_username(page: Page) -> None:
    navigate(page, "Users")
    expect_heading(page, "Users")
    button(page, "Add a user").click()
    username = page.get_by_label("Username")
    username.fill("Pat Jones")
    assert "no spaces" in username.evaluate("input => input.validationMessage")
    username.fill("pat.jones")
    harness.expect(username.evaluate("input => input.validationMessage"), "", "a refused username says what is allowed")


def check_escalation_and_snooze(page: Page, api: Server) -> None:
    shop = "/v1/domains/shop"
    api.call("PUT", f"{shop}/channels/boss", {"kind": "webhook", "url": "https://hooks.invalid/"})
    page.goto("/#/d/shop/rules")
    button(page.get_by_role("row").filter(has_text="warm"), "Edit").click()
    button(page, "Add an escalation step").click()
    page.get_by_role("group", name="Escalate to").get_by_label("boss").check()
    submit(page, "Save", {"If not acknowledged within": "30m"})
    expect(page.get_by_text("after 30m: boss")).to_be_visible()

    navigate(page, "Alerts")
    button(page, "Snooze").click()
    submit(page, "Snooze", {"Note": FORMULA})
    expect(page.get_by_text("Snoozed", exact=True)).to_be_visible()
    page.goto("/#/d/shop/things/a1")
    expect_heading(page, "Walk-in Freezer")
    expect(page.get_by_text(f"by admin: {FORMULA}")).to_be_visible()
    button(page, "End the snooze").click()
    expect(button(page, "Snooze")).to_be_visible()
    harness.expect(api.get(f"{shop}/snoozes")["items"], [], "a rule gets an escalation step, and a snooze is ended")


def main() -> None:
    with serve() as api, browser_session(api) as session:
        create_school(api)
        create_house(api)
        create_shop(api)
        page = session.open(sign_in_link(api))
        expect_heading(page, "Things")
        check_list(page)
        check_bulk_edit(page, api)
        check_alerts(page, api)
        check_escalation_and_snooze(page, api)
        check_export(page, api)
        check_export_across_clock_change(page, api)
        check_ranking(page)
        check_export_of_use(page)
        check_monthly_use(session, page, api)
        check_rule_editor(page, api)
        check_refused_username(page)
        check_typed_numbers(session, api)
    report_ok("no errors in the browser's console")


if __name__ == "__main__":
    main()
