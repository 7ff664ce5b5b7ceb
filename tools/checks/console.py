"""Checks the console in Chromium, from an operator's first sign-in to a viewer on a phone."""

import codecs
import csv
import json
import time
from pathlib import Path

from playwright.sync_api import Page, expect

from checks import harness
from checks.browser import (
    BrowserSession,
    browser_session,
    button,
    expect_heading,
    navigate,
    read_secret_dialog,
    sign_in_link,
    submit,
)
from checks.harness import Server, report_ok, run, serve

MARKUP = "<img src=x onerror=alert(1)><b>"
DOMAIN = "/v1/domains/acme"
THING = "/#/d/acme/things/f1"
PAGES = [
    "Dashboards",
    "Things",
    "Analysis",
    "Alerts",
    "Rules",
    "Profiles",
    "Channels",
    "Members",
    "Keys",
    "Audit log",
    "Usage",
    "Settings",
    "Domains",
    "Users",
    "All usage",
]


def expect_page_rendered(page: Page) -> None:
    """Expects that the page has loaded, has not turned user input into HTML, and does not scroll sideways."""
    expect(page.locator(".loading, .pending, [role=alert] .empty")).to_have_count(0)
    expect(page.locator('img[src="x"]')).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def check_first_thing(page: Page) -> None:
    expect_heading(page, "Domains")
    button(page, "Create a domain").click()
    submit(page, "Create", {"ID": "acme", "Display name": f"Acme {MARKUP}", "Time zone": "Asia/Tokyo"})
    expect(page.get_by_text("No things yet")).to_be_visible()
    button(page, "Add a thing").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    submit(page, "Add", {"ID": "f1", "Display name": MARKUP, "Labels": f"site: {MARKUP}"})
    expect(page.get_by_text("Waiting for its first reading")).to_be_visible()
    run(["bash", "-c", page.get_by_label("curl lines").inner_text()])
    expect(page.get_by_text("Its first reading is here: temperature 21.5")).to_be_visible()
    page.get_by_role("link", name="Open the thing").click()
    expect_heading(page, MARKUP)
    expect(page.locator(".chart .series circle")).to_have_count(1)
    page.locator(".chart").press("End")
    expect(page.locator(".tip")).to_contain_text("21.5")
    report_ok("a domain and a thing are created, and a reading posted with the shown line is charted")


def check_upload_and_download(session: BrowserSession, page: Page) -> None:
    # With over 10,000 rows, the upload and the download each take several requests.
    # Only the last row has a note, and a spike follows a gap of one day.
    start = 1_743_465_600
    times = [start + 60 * row + (86_400 if row >= 5_000 else 0) for row in range(10_100)]
    rows = [
        f"{time.strftime('%d.%m.%Y %H:%M', time.gmtime(timestamp))};{'99,5' if row == 7_000 else '4,5'};"
        for row, timestamp in enumerate(times)
    ]
    text = "Zeit;temperature;note\n" + "\n".join(rows) + f'"=1,{MARKUP}"\nkaputt;1;\n'
    button(page, "Upload CSV").click()
    page.get_by_label("File").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": text.encode()})
    for part in ["semicolons", "10,100, from 1 Apr 2025, 00:00:00", "1 row will be left out", "Line 10102"]:
        expect(page.get_by_role("dialog")).to_contain_text(part)
    button(page, "Store the readings").click()
    expect(page.get_by_text("Stored 10,100 readings.")).to_be_visible(timeout=180_000)

    button(page, "Upload CSV").click()
    conflicting = b"Zeit;temperature\n01.04.2025 00:00;7,5\n"
    page.get_by_label("File").set_input_files({"name": "b.csv", "mimeType": "text/csv", "buffer": conflicting})
    expect(page.get_by_role("dialog")).to_contain_text("but 4.5 is stored")
    page.get_by_label("Duplicates of a time").select_option("last")
    expect(page.get_by_role("dialog")).to_contain_text("semicolons")
    button(page, "Cancel").click()

    button(page, "Upload CSV").click()
    from_excel = "Zeit;Küche\n13.04.2025 00:00;7,5\n".encode("windows-1252")
    with session.expect_refusal(400):
        page.get_by_label("File").set_input_files({"name": "c.csv", "mimeType": "text/csv", "buffer": from_excel})
        expect(page.get_by_role("dialog")).to_contain_text("not valid UTF-8")
    page.get_by_label("Encoding").select_option("windows-1252")
    expect(page.get_by_role("dialog")).to_contain_text("Küche")
    button(page, "Cancel").click()

    button(page, "Download CSV").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    with page.expect_download(timeout=120_000) as download:
        submit(page, "Download", {"From": "", "To": "2025-05-01T00:00"})
    downloaded = list(csv.reader(Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines()))
    harness.expect(
        Path(download.value.path()).read_bytes()[:3], codecs.BOM_UTF8, "the file starts with a BOM for Excel"
    )
    expected = [10_101, ["timestamp", "temperature", "note"], ["2025-03-31T15:00:00Z", "4.5", ""], f"'=1,{MARKUP}"]
    harness.expect(
        [len(downloaded), downloaded[0], downloaded[1], downloaded[-1][2]],
        expected,
        "a CSV is previewed, uploaded and downloaded",
    )


def check_charts(page: Page, api: Server) -> None:
    api.call("POST", f"{DOMAIN}/things/f2/metrics", {"timestamp": "2025-04-02T00:00:00Z", "temperature": 1})
    page.goto(f"{THING}?from=2025-03-31T12:00:00Z&to=2025-04-09T00:00:00Z")
    line = page.locator(".c0 .line")
    chart = page.locator(".chart")
    expect(chart.locator("text", has_text="100")).to_be_visible()
    harness.expect(
        (line.get_attribute("d") or "").count("M"), 2, "the chart keeps the spike, and its line breaks at the gap"
    )
    day = chart.locator("text", has_text="1 Apr")
    line_start = float((line.get_attribute("d") or "")[1:].split()[0])
    harness.expect(
        abs(float(day.get_attribute("x") or 0) - line_start) < 3, True, "days start at the domain's midnight"
    )

    button(page, "Compare…").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    submit(page, "Compare", {"Thing": "f2"})
    expect(page.locator(".legend")).to_have_text(f"{MARKUP}f2")
    button(page, "Download CSV").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    with page.expect_download(timeout=120_000) as download:
        submit(page, "Download", {})
    rows = csv.DictReader(Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines())
    harness.expect({row["thing"] for row in rows}, {"f1", "f2"}, "the download has every thing that is compared")
    box = chart.bounding_box()
    before = page.url
    assert box
    page.mouse.move(box["x"] + 100, box["y"] + 100)
    expect(page.locator(".tip")).to_contain_text("4.5")
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 100, steps=3)
    page.mouse.up()
    expect(chart.locator("text", has_text="100")).to_have_count(0)
    caption = page.locator(".caption").inner_text()
    page.reload()
    expect(page.locator(".caption")).to_have_text(caption)
    expect(page.locator(".series.c1")).to_have_count(1)
    page.go_back()
    expect(page).to_have_url(before)
    expect(chart.locator("text", has_text="100")).to_be_visible()
    report_ok("things are compared, dragging zooms, and the URL restores the view")


def check_live_updates(page: Page, api: Server) -> None:
    button(page, "1h").click()
    api.call("POST", f"{DOMAIN}/things/f1/metrics", {"temperature": 22.25, MARKUP: MARKUP})
    expect(page.locator(".tile", has_text="22.25")).to_be_visible()
    expect(page.locator(".tile", has_text=MARKUP + MARKUP)).to_be_visible()
    expect_page_rendered(page)
    report_ok("new readings appear without a reload, and markup is shown as text")


def check_admin_pages(page: Page, api: Server) -> None:
    page.get_by_role("link", name="State").click()
    page.get_by_label("Desired state").fill('{"serial": 9007199254740993}')
    button(page, "Save").click()
    expect(page.get_by_text("Waiting for serial")).to_be_visible()
    harness.expect(api.get(f"{DOMAIN}/things/f1/state"), {"desired": {"serial": 2**53 + 1}}, "a state is set exactly")
    navigate(page, "Channels")
    button(page, "Add a channel").click()
    page.get_by_label("Kind").select_option("webhook")
    submit(page, "Save", {"Name": "ops", "URL": "https://hooks.invalid/secret", "Headers": "X-Key: a:b"})
    assert read_secret_dialog(page, "Signing secret").startswith("whsec_")
    harness.expect(api.get(f"{DOMAIN}/channels/ops"), {"headers": {"X-Key": "a:b"}}, "a webhook has its headers")
    navigate(page, "Rules")
    button(page, "Add a rule").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    submit(page, "Save", {"Name": "warm", "Field": "temperature", "Limit": "8", "Clears at": "6"})
    expect(page.get_by_text("clears at 6")).to_be_visible()
    navigate(page, "Alerts")
    expect(button(page, "Acknowledge")).to_be_visible()
    for name in PAGES:
        navigate(page, name)
        expect_heading(page, name)
        expect_page_rendered(page)
    navigate(page, "API reference")
    page.get_by_label("Search operations").fill("rules/{name}")
    page.locator("summary", has_text="PUT").press("Enter")
    expect(page.get_by_text("How long the condition must hold before the alert fires").first).to_be_visible()
    report_ok("every page of an operator opens")


def check_invited_viewer(session: BrowserSession, admin: Page, api: Server) -> None:
    api.call("POST", "/v1/domains", {"domain": "rival"})
    navigate(admin, "Members")
    button(admin, "Invite someone").click()
    expect(admin.get_by_role("dialog")).to_be_visible()
    submit(admin, "Create the link", {"For whom": MARKUP})
    page = session.open(read_secret_dialog(admin, "Invitation link"), width=375, has_touch=True, color_scheme="dark")
    expect_heading(page, f"Join Acme {MARKUP}")
    submit(page, "Create my account", {"Choose a username": "ada", "Choose a password": "correct horse"})
    expect(page.get_by_label("Domain", exact=True).locator("option")).to_have_text([f"Acme {MARKUP}"])
    expect(page.get_by_text("temperature above 8")).to_be_visible()
    expect(page.locator(".menu a")).to_have_text(
        ["Dashboards", "Things", "Analysis", "Alerts", "Rules", "Profiles", "Members", "API reference", "ada"]
    )
    for path, buttons in [("things", []), ("alerts", []), ("rules", []), ("members", ["Leave"])]:
        page.goto(f"/#/d/acme/{path}")
        expect_heading(page, path.capitalize())
        expect_page_rendered(page)
        expect(page.locator("main button:visible")).to_have_text(buttons)
    page.goto(THING)
    expect(page.locator(".chart .series")).to_have_count(1)
    expect(page.locator(".tabs a, .page-head button")).to_have_text(["Download CSV", "Charts", "Fields", "State"])
    expect_page_rendered(page)
    for path in ["d/rival/things", "d/acme/keys", "users"]:
        page.goto(f"/#/{path}")
        expect(page.get_by_text("There is nothing here for you")).to_be_visible()
    check_newly_granted_domain(page, api)
    session_token = page.evaluate("localStorage['thingstead.token']")
    patch = harness.request(api.port, "PATCH", f"{DOMAIN}/things/f1", json.dumps({"name": "x"}), session_token)
    harness.expect(patch.status, 403, "an invited viewer sees only that domain, on a phone, and can change nothing")
    check_sign_out_and_in(session, page, api, session_token)


def check_newly_granted_domain(page: Page, api: Server) -> None:
    api.call("PUT", "/v1/domains/rival/memberships/ada", {"role": "viewer"})
    api.call("PATCH", "/v1/domains/rival", {"timezone": "+05:30:15"})
    api.call("POST", "/v1/domains/rival/things", {"thing": "new"})
    page.goto("/#/d/rival/things/new")
    button(page, "1h").click()
    api.call("POST", "/v1/domains/rival/things/new/metrics", {"v": 1})
    expect(page.locator(".caption")).to_contain_text("UTC")
    report_ok("a newly granted domain opens and shows its first reading, in a time zone unknown to the browser")


def check_sign_out_and_in(session: BrowserSession, page: Page, api: Server, session_token: str) -> None:
    button(page, "Menu").click()
    button(page, "Sign out").click()
    expect_heading(page, "Sign in")
    status = harness.request(api.port, "GET", "/v1/me", token=session_token).status
    harness.expect(status, 401, "signing out ends the session")
    page.goto(THING)
    with session.expect_refusal(401):
        submit(page, "Sign in", {"Username": "ada", "Password": "wrong horse"})
        expect(page.get_by_role("alert")).to_have_text("The username or the password is wrong")
    submit(page, "Sign in", {"Password": "correct horse"})
    expect_heading(page, MARKUP)
    report_ok("a shared URL opens its view after the sign-in")


def check_removed_admin(page: Page, api: Server) -> None:
    api.call("POST", "/v1/users", {"username": "boss"})
    api.call("PUT", f"{DOMAIN}/memberships/boss", {"role": "admin"})
    token = api.call("POST", "/v1/users/boss/tokens").json["token"]
    body = json.dumps({"role": "viewer", "name": "Grafana"})
    key = harness.request(api.port, "POST", f"{DOMAIN}/keys", body, token).json["token"]
    page.goto("/#/d/acme/members")
    button(page.get_by_role("row").filter(has_text="boss"), "Remove").click()
    submit(page, "Remove", {})
    expect(page.get_by_role("dialog", name="What boss leaves behind")).to_contain_text("Grafana (viewer)")
    button(page, "Done").click()
    navigate(page, "Keys")
    expect(page.get_by_role("row").filter(has_text="Grafana")).to_contain_text("Restricted")
    button(page, "Take over").click()
    submit(page, "Take it over", {})
    expect(page.get_by_role("row").filter(has_text="Grafana")).to_contain_text("by admin")
    status = harness.request(api.port, "GET", f"{DOMAIN}/things", token=key).status
    harness.expect(status, 200, "a removed admin's key is listed, and works again once it is taken over")


def check_acknowledge_and_delete(page: Page, api: Server) -> None:
    navigate(page, "Alerts")
    button(page, "Acknowledge").click()
    expect(page.get_by_text("Acknowledged by admin")).to_be_visible()
    page.goto("/#/d/acme/things/f2/settings")
    button(page, "Delete…").click()
    expect(page.get_by_role("dialog")).to_contain_text("All its readings, keys, state and alerts go with it")
    submit(page, "Delete it", {"Type “f2” to go ahead": "f1"})
    expect(page.get_by_text("Nothing was deleted.")).to_be_visible()
    submit(page, "Delete it", {"Type “f2” to go ahead": "f2"})
    expect_heading(page, "Things")
    harness.expect(
        api.get(f"{DOMAIN}/things"),
        {"items": [{"thing": "f1"}]},
        "an alert is acknowledged, and deleting a thing needs confirmation",
    )


def check_retry_and_reset_link(session: BrowserSession, page: Page, api: Server) -> None:
    page.route("**/rules?*", lambda route: route.fulfill(status=503, json={"detail": "try later"}), times=1)
    with session.expect_refusal(503):
        navigate(page, "Rules")
        expect(page.get_by_role("alert")).to_contain_text("Try later")
    button(page, "Try again").click()
    expect_heading(page, "Rules")
    reset = session.open(api.call("POST", "/v1/users/ada/reset-link").json["link"])
    submit(reset, "Set it and sign in", {"New password": "another horse"})
    expect_heading(reset, "Things")
    report_ok("a failed request can be retried, and a reset link signs in")


def main() -> None:
    with serve() as api, browser_session(api) as session:
        page = session.open(sign_in_link(api))
        check_first_thing(page)
        check_upload_and_download(session, page)
        check_charts(page, api)
        check_live_updates(page, api)
        check_admin_pages(page, api)
        check_invited_viewer(session, page, api)
        check_acknowledge_and_delete(page, api)
        check_retry_and_reset_link(session, page, api)
        check_removed_admin(page, api)
    report_ok("no errors in the browser's console")


if __name__ == "__main__":
    main()
