"""Brands a domain and gives each flat a share link in Chromium, and opens a link as a tenant."""

import csv
from pathlib import Path

from playwright.sync_api import Page, expect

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
from checks.harness import Server, report_ok, serve

DOMAIN = "/v1/domains/house"
BRAND_NAME = "<b>Acme</b> Homes"
FLATS = ["1a", "2b", "10c"]
LOGO = b"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 60 20"><script>alert(1)</script>
<rect width="60" height="20" fill="#b3261e"/></svg>"""
# The lowest contrast between text and background, among a primary button and the current menu item.
LOWEST_CONTRAST = """() => {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const level = (...layers) => {
    for (const colour of layers) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((channel) => channel / 255)
      .map((share) => (share <= 0.04045 ? share / 12.92 : ((share + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const style = (selector) => getComputedStyle(document.querySelector(selector));
  return Math.min(...["form .actions .primary", ".menu-item[aria-current]"].map((selector) => {
    const { color, backgroundColor } = style(selector);
    const pair = [level(color), level(style(".sidebar").backgroundColor, backgroundColor)];
    return Math.max(...pair) / Math.min(...pair);
  }));
}"""


def set_up_house(api: Server) -> None:
    api.call("POST", "/v1/domains", {"domain": "house"})
    for flat in FLATS:
        api.call("POST", f"{DOMAIN}/things", {"thing": f"meter-{flat}", "labels": {"flat": flat, "=note": "+1"}})
        api.call("POST", f"{DOMAIN}/things/meter-{flat}/metrics", {"kwh": 7})
    widgets = [{"id": "now", "kind": "table", "fields": ["kwh"]}]
    api.call("PUT", f"{DOMAIN}/dashboards/flat", {"title": "Your flat", "variables": ["flat"], "widgets": widgets})


def check_default_brand(session: BrowserSession, page: Page) -> None:
    navigate(page, "Domains")
    submit(page, "Save the brand", {"Brand name": "Meters Ltd"})
    expect(page.locator(".sidebar .logo")).to_contain_text("Meters Ltd")
    visitor = session.open()
    expect(visitor).to_have_title("Sign in · Meters Ltd")
    visitor.close()
    report_ok("the sign-in page has the installation's brand")


def check_domain_brand(session: BrowserSession, page: Page, api: Server) -> None:
    navigate(page, "Settings")
    expect_heading(page, "Settings")
    page.get_by_label("Logo", exact=True).set_input_files(
        {"name": "logo.svg", "mimeType": "image/svg+xml", "buffer": LOGO}
    )
    expect(button(page, "Remove the logo")).to_be_visible()
    submit(page, "Save the brand", {"Brand name": BRAND_NAME})
    expect(page.locator(".sidebar .logo")).to_have_text(BRAND_NAME)
    logo = api.get(f"{DOMAIN}/brand")["logo"]
    assert api.call("GET", logo).headers["content-type"] == "image/png"
    expect(page.locator(".sidebar img")).to_have_js_property("naturalWidth", 480)
    expect(page.locator("link[rel=icon]")).to_have_attribute("href", logo)
    report_ok("an SVG logo is stored as a PNG, and the brand's name stays text")

    for colour in ["#ffff00", "#ffffff", "#000000", "#0000ff", "#ff0000"]:
        api.call("PATCH", DOMAIN, {"brand": {"color": colour}})
        page.reload()
        expect(page.get_by_label("Colour", exact=True)).to_have_value(colour)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(LOWEST_CONTRAST) >= 4.45, (colour, scheme)
    report_ok("text is readable with extreme brand colours, in both themes")

    guest = session.open(api.call("POST", f"{DOMAIN}/invitations", {"role": "viewer"}).json["link"])
    expect(guest.locator(".logo")).to_have_text(BRAND_NAME)
    guest.close()
    report_ok("an invitation has the domain's brand")


def create_links_by_label(page: Page, key: str) -> list[dict[str, str]]:
    button(page, "A link for each…").click()
    page.get_by_label("Label", exact=True).select_option(key)
    button(page, "Create").click()
    with page.expect_download() as download:
        button(page, "Download as CSV").click()
    button(page, "Done").click()
    return list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))


def check_links(session: BrowserSession, page: Page) -> None:
    page.goto("/#/d/house/dashboards/flat")
    button(page, "Share").click()
    links = create_links_by_label(page, "flat")
    assert [link["name"] for link in links] == [f"flat {flat}" for flat in FLATS], links
    assert create_links_by_label(page, "=note")[0]["name"] == "'=note +1"
    report_ok("each flat gets a link, in a CSV file that holds no formula")

    tenant = session.open(links[1]["url"], width=390)
    expect(tenant.locator("body")).to_contain_text("meter-2b")
    expect(tenant.locator("body")).not_to_contain_text("meter-1a")
    expect(tenant.locator(".logo")).to_have_text(BRAND_NAME)
    tenant.close()
    report_ok("a tenant sees the brand and one flat")

    button(page, "New link").click()
    expect(page.get_by_text("Without a limit, the link shows every thing")).to_be_visible()
    submit(page, "Create", {"Who it is for": "Caretaker"})
    assert "/#/share/house/flat/" in read_secret_dialog(page, "New link")
    row = page.get_by_role("row", name="Caretaker")
    button(row, "Revoke").click()
    button(page, "Revoke it").click()
    expect(row).to_have_count(0)
    report_ok("a link without a scope comes with a warning, and is revoked")


def main() -> None:
    with serve() as api, browser_session(api) as session:
        set_up_house(api)
        page = session.open(sign_in_link(api))
        check_default_brand(session, page)
        check_domain_brand(session, page, api)
        check_links(session, page)
    report_ok("no errors in the browser's console")


if __name__ == "__main__":
    main()
