"""Checks in Chromium that an admin gives scopes, and that a scoped editor is offered nothing that the API refuses."""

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
from checks.harness import Api, report_ok, serve

DOMAIN = "/v1/domains/grocer"


def create_grocer(api: Api) -> None:
    api.call("POST", "/v1/domains", {"domain": "grocer", "timezone": "Europe/Berlin"})
    things = [{"thing": f"fridge-{shop}", "labels": {"shop": f"s{shop:02}"}} for shop in range(1, 13)]
    api.call("POST", f"{DOMAIN}/things", things)
    api.call("POST", f"{DOMAIN}/things/fridge-1/metrics", {"temperature": 4})
    api.call("PUT", f"{DOMAIN}/rules/warm", {"field": "temperature", "above": 8})
    api.call("PUT", f"{DOMAIN}/profiles/all", {"units": {"temperature": "°C"}})


def invite_manager(page: Page) -> str:
    navigate(page, "Members")
    button(page, "Invite someone").click()
    dialog = page.locator("dialog[open]")
    dialog.get_by_label("Role").select_option("editor")
    dialog.get_by_label("Limit access to").select_option("some")
    button(dialog, "Create the link").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Tick a label's value")
    dialog.get_by_label("By label").select_option("shop")
    dialog.get_by_label("s01", exact=True).check()
    dialog.get_by_label("fridge-12", exact=True).check()
    expect(dialog.get_by_role("status")).to_have_text("This covers 2 of 12 things now.")
    submit(page, "Create the link", {"First day": "2020-06-01", "Last day": "2099-12-31"})
    link = read_secret_dialog(page, "Invitation link")
    expect(page.locator("main")).to_contain_text("shop: s01; also fridge-12; from 1 Jun 2020 to 31 Dec 2099")
    return link


def check_manager(session: BrowserSession, link: str, api: Api) -> None:
    page = session.open(link)
    expect_heading(page, "Join grocer")
    submit(page, "Create my account", {"Choose a username": "ada", "Choose a password": "long enough"})
    expect(page.locator(".menu")).to_contain_text("ada")
    navigate(page, "Things")
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(button(page, "Add a thing")).to_have_count(0)

    page.get_by_role("link", name="fridge-1", exact=True).click()
    expect(page.locator(".tabs a")).to_have_text(["Charts", "Fields", "State", "Settings"])
    page.locator(".tabs").get_by_role("link", name="Fields").click()
    expect(button(page, "Add a calibration")).to_be_visible()
    expect(button(page, "Delete values…")).to_have_count(0)
    page.locator(".tabs").get_by_role("link", name="Settings").click()
    submit(page, "Save", {"Display name": "Dairy", "Location": "53.55 9.9"})
    expect_heading(page, "Dairy")
    expect(page.get_by_label("Labels", exact=True)).to_have_count(0)
    expect(button(page, "Delete…")).to_have_count(0)
    saved = {"labels": {"shop": "s01"}, "location": {"lat": 53.55, "lon": 9.9}}
    harness.expect(api.get(f"{DOMAIN}/things/fridge-1"), saved, "a scoped editor saves a thing")

    for item in ["Rules", "Profiles"]:
        navigate(page, item)
        expect_heading(page, item)
        expect(page.locator("main").get_by_role("button")).to_have_count(0)
    navigate(page, "Members")
    expect_heading(page, "Members")
    expect(page.locator("tbody tr")).to_have_count(1)


def check_role_dialog(page: Page, api: Api) -> None:
    def set_role(role: str) -> None:
        button(page.locator("tr", has_text="ada"), "Change role").click()
        page.locator("dialog[open]").get_by_label("Role").select_option(role)
        submit(page, "Save", {})
        expect(page.locator("tr", has_text="ada")).to_contain_text(role)

    page.reload()
    set_role("viewer")
    scope = {
        "labels": {"shop": ["s01"]},
        "things": ["fridge-12"],
        "from": "2020-05-31T22:00:00Z",
        "to": "2099-12-31T23:00:00Z",
    }
    harness.expect(api.get(f"{DOMAIN}/memberships/ada")["scope"], scope, "a new role keeps the scope and its days")
    set_role("admin")
    harness.expect(api.get(f"{DOMAIN}/memberships/ada").get("scope"), None, "an admin has no scope")


def check_key(page: Page, api: Api) -> None:
    navigate(page, "Keys")
    button(page, "New key").click()
    page.get_by_label("Limit access to").select_option("some")
    page.get_by_label("fridge-3", exact=True).check()
    submit(page, "Create", {})
    read_secret_dialog(page, "New key")
    expect(page.locator("tbody tr")).to_contain_text("fridge-3")
    harness.expect(api.get(f"{DOMAIN}/keys")["items"][0]["scope"], {"things": ["fridge-3"]}, "a key gets a scope")


def main() -> None:
    with serve() as api, browser_session(api) as session:
        create_grocer(api)
        page = session.open(sign_in_link(api))
        check_manager(session, invite_manager(page), api)
        check_role_dialog(page, api)
        check_key(page, api)
    report_ok("no errors in the browser's console")


if __name__ == "__main__":
    main()
