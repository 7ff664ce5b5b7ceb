"""Checks in Chromium how the console draws each kind of widget, from a real server's replies."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from zoneinfo import ZoneInfo

from playwright.sync_api import FloatRect, Locator, Page, expect

from checks import harness
from checks.browser import BrowserSession, browser_session, button, expect_heading, sign_in_link
from checks.harness import Api, Server, report_ok, serve

ZONE = ZoneInfo("Europe/Berlin")
NOW = datetime.now(UTC)
LAST_YEAR = NOW.astimezone(ZONE).year - 1
SHOP = "/v1/domains/shop"
HOSTILE = '<img src=x onerror="alert(1)">'
COLD = {"labels": {"kind": "cold"}, "fields": ["temperature"]}
USE = {"labels": {"kind": "meter"}, "fields": ["total"], "fn": "increase"}
LIMITS = [{"above": 8, "label": "Too warm"}]
BILL = [{"title": "Use", "formula": "kwh", "unit": "kWh"}, {"title": "Cost", "formula": "kwh * 0.3", "unit": "€"}]
PUMP = {"input": "switch", "state": "pump", "timeout": "3s"}

FIGURES: list[dict[str, Any]] = [
    {"id": "value", "kind": "value", "things": ["warm"], "fields": ["temperature"], "limits": LIMITS},
    {"id": "gauge", "kind": "value", **COLD, "gauge": {"min": 0, "max": 10}},
    {"id": "status", "kind": "status", **COLD},
    {"id": "line", "kind": "line", "things": ["warm"], "fields": ["temperature", "humidity"], "limits": LIMITS},
    {"id": "bar", "kind": "bar", **USE, "every": "1mo", "range": "last_year", "stacked": True},
    {"id": "ranking", "kind": "bar", **USE, "by": "thing", "top": 2, "range": "last_year"},
    {"id": "table", "kind": "table", "queries": {"kwh": USE}, "by": "label:flat", "range": "last_year"}
    | {"columns": BILL, "totals": True},
    {"id": "partial", "kind": "table", "things": ["fine"], "fields": ["temperature"], "fn": "max", "every": "1y"},
    {"id": "empty", "kind": "line", "things": ["old"], "fields": ["temperature"], "range": "-1h"},
    {"id": "alerts", "kind": "alerts"},
    {"id": "text", "kind": "text", "text": f"First\n{HOSTILE}"},
    {"id": "switch", "kind": "control", "things": ["fine"], "control": PUMP},
    {"id": "slider", "kind": "control", "things": ["fine"], "control": {"input": "slider", "state": "level"}},
]
MAP: list[dict[str, Any]] = [
    {"id": "map", "kind": "map", "tracks": True, "layout": {"x": 0, "y": 0, "width": 12, "height": 6}},
    {"id": "below", "kind": "text", "text": "Below", "layout": {"x": 0, "y": 6, "width": 12, "height": 12}},
]


def ago(**length: float) -> str:
    return (NOW - timedelta(**length)).isoformat()


def save_dashboard(api: Api, name: str, widgets: list[dict[str, Any]]) -> None:
    titled = [{"title": widget["id"]} | widget for widget in widgets]
    api.call("PUT", f"{SHOP}/dashboards/{name}", {"title": name, "widgets": titled})


def create_map(api: Api) -> None:
    """A ferry has crossed the antimeridian, and two buoys share a spot just beyond it."""
    api.call("POST", "/v1/domains", {"domain": "shop", "timezone": ZONE.key})
    spot = {"lat": -17, "lon": -179.5}
    buoys = [{"thing": f"buoy-{number}", "name": f"Reef {number}", "location": spot} for number in (1, 2)]
    api.call("POST", f"{SHOP}/things", [*buoys, {"thing": "ferry", "name": HOSTILE}])
    route = enumerate([179.4, 179.9, -179.8])
    readings = [{"timestamp": ago(hours=hours), "latitude": -16.8, "longitude": east} for hours, east in route]
    api.call("POST", f"{SHOP}/things/ferry/metrics", readings)
    save_dashboard(api, "places", MAP)


def create_figures(api: Api) -> None:
    """Each month of last year, flat 1 used 100 kWh and flat 2 used 250 kWh."""
    cold = {"labels": {"kind": "cold"}, "units": {"temperature": "°C", "humidity": "%"}}
    names = {"warm": HOSTILE, "fine": "Dairy", "old": "Cellar", "new": "Spare"}
    api.call("POST", f"{SHOP}/things", [{"thing": thing, "name": name, **cold} for thing, name in names.items()])
    api.call("PUT", f"{SHOP}/rules/heat", {"field": "temperature", "above": 8})
    # The readings have a gap of eight hours.
    minutes = [*range(1380, 900, -20), *range(420, 0, -20)]
    history = [{"timestamp": ago(minutes=age), "temperature": 4, "humidity": 60} for age in minutes]
    api.call("POST", f"{SHOP}/things/warm/metrics", [*history, {"timestamp": ago(minutes=2), "temperature": 9.5}])
    api.call("POST", f"{SHOP}/things/fine/metrics", {"temperature": 3.5})
    api.call("PATCH", f"{SHOP}/things/old", {"fields": {"temperature": {"hold": "1d"}}})
    api.call("POST", f"{SHOP}/things/old/metrics", {"timestamp": ago(hours=40), "temperature": 5})
    months = [datetime(LAST_YEAR + month // 12, month % 12 + 1, 1, tzinfo=ZONE) for month in range(13)]
    for flat, use in {"1": 100, "2": 250}.items():
        meter = {"thing": f"meter-{flat}", "labels": {"kind": "meter", "flat": flat}, "units": {"total": "kWh"}}
        api.call("POST", f"{SHOP}/things", meter)
        totals = [{"timestamp": start.isoformat(), "total": use * count} for count, start in enumerate(months)]
        api.call("POST", f"{SHOP}/things/meter-{flat}/metrics", totals)
    harness.wait_until(lambda: api.get(f"{SHOP}/alerts?state=firing")["items"], "the alert")
    save_dashboard(api, "figures", FIGURES)


def widget(page: Page, title: str) -> Locator:
    """A tile's body. Tiles load only when they are in view."""
    tile = page.get_by_role("region", name=title, exact=True)
    tile.scroll_into_view_if_needed()
    return tile.locator(".drawing")


def open_dashboard(page: Page, name: str) -> None:
    page.goto(f"/#/d/shop/dashboards/{name}")
    expect_heading(page, name)


def box(locator: Locator) -> FloatRect:
    rectangle = locator.bounding_box()
    assert rectangle
    return rectangle


def check_values_and_lists(page: Page) -> None:
    value = widget(page, "value")
    expect(value.locator(".error .drawing-figure")).to_have_text("9.5 °C")
    expect(value.locator(".badges")).to_contain_text("Too warm")
    expect(value.locator(".drawing-trend")).to_be_attached()
    gauges = widget(page, "gauge")
    expect(gauges.locator(".reading")).to_have_text(["9.5 °C", "5 °C", "3.5 °C"])
    expect(gauges.locator(".drawing-value", has_text="Cellar")).to_contain_text("Stale")
    cells = widget(page, "status").locator(".drawing-cell")
    expect(cells.locator("> b")).to_have_text([HOSTILE, "Cellar", "Spare", "Dairy"])
    expect(cells).to_contain_text(["above 8 °C", "Stale", "Never seen", "3.5 °C"])
    expect(widget(page, "alerts").get_by_role("listitem")).to_contain_text([f"{HOSTILE}temperature above 8 °C"])
    harness.expect(widget(page, "text").inner_text(), f"First\n{HOSTILE}", "a note is text, with its line breaks")
    expect(widget(page, "empty")).to_contain_text("no readings in this range")
    report_ok("values, gauges, statuses and alerts show their figures, and names stay text")


def check_charts(page: Page) -> None:
    line = widget(page, "line")
    expect(line.locator(".drawing-unit")).to_have_text(["°C", "%"])
    expect(line.locator(".chart .limit")).to_have_text(["Too warm"])
    expect(line.locator(".periods rect")).to_have_count(1)
    chart = line.locator(".chart").first
    assert str(chart.locator(".line").get_attribute("d")).count("M") > 1, "the line runs through the gap"
    chart.press("End")
    expect(chart.get_by_role("status")).to_contain_text("Alert “heat”")
    chart.press("+")
    button(line, "Reset zoom").click()
    button(line, "humidity").click()
    expect(line.locator(".drawing-unit")).to_have_text(["°C"])

    bars = widget(page, "bar").locator(".chart")
    expect(bars.locator(".series rect:not(.partial)")).to_have_count(24)
    bars.press("Home")
    expect(bars.get_by_role("status")).to_have_text(f"January {LAST_YEAR}meter-1100 kWhmeter-2250 kWhTotal350 kWh")
    expect(widget(page, "ranking").locator(".drawing-group")).to_have_text(["meter-23,000 kWh", "meter-11,200 kWh"])
    report_ok("charts show units apart, gaps, limits, alert periods, and values by keyboard in the domain's zone")


def check_tables(page: Page) -> None:
    table = widget(page, "table")
    cells = table.locator("tbody :is(th, td), tfoot :is(th, td)")
    flats = [["1", "1,200 kWh", "€360.00"], ["2", "3,000 kWh", "€900.00"]]
    total = ["Total", "4,200 kWh", "€1,260.00"]
    expect(cells).to_have_text([*flats[0], *flats[1], *total])
    table.get_by_role("button", name="Cost").press("Enter")
    expect(cells).to_have_text([*flats[1], *flats[0], *total])
    expect(table.get_by_role("button", name="Cost")).to_be_focused()
    expect(widget(page, "partial").locator("tbody th").last).to_contain_text("(so far)")
    report_ok("tables show money, totals and partial periods, and sort")


def check_controls(page: Page, api: Api) -> None:
    state = f"{SHOP}/things/fine/state"
    control = widget(page, "switch")
    control.get_by_role("switch").click()
    expect(control.get_by_role("status")).to_contain_text("Pending")
    harness.wait_until(lambda: api.get(state)["desired"] == {"pump": True}, "the desired state")
    api.call("PATCH", state, {"reported": {"pump": True}})
    expect(control.get_by_role("status")).to_have_text("Confirmed")
    control.get_by_role("switch").press("Space")
    expect(control.get_by_role("status")).to_have_text("FailedReports On")
    expect(control.get_by_role("switch")).to_be_focused()
    widget(page, "slider").get_by_role("slider").press("End")
    harness.wait_until(lambda: api.get(state)["desired"] == {"pump": False, "level": 100}, "the slider's value")
    report_ok("a control goes pending, confirmed and failed")


def check_map(page: Page) -> None:
    view = widget(page, "map")
    ferry = button(view, f"{HOSTILE}. No alert")
    buoys = view.get_by_role("button", name="Reef. 2 things")
    expect(ferry).to_be_in_viewport()
    distance = box(buoys)["x"] - box(ferry)["x"]
    track = box(view.locator(".drawing-track"))
    assert 100 < track["width"] < distance, "the track and the buoys are not together across the antimeridian"
    expect(view.locator(".drawing-scale")).to_contain_text("km")
    details = view.get_by_role("group", name="Selected things")
    buoys.click()
    expect(details.get_by_role("link")).to_have_text(["Reef 1", "Reef 2"])
    ferry.press("Enter")
    expect(details.get_by_role("link")).to_have_text([HOSTILE])
    page.keyboard.press("Escape")
    expect(ferry).to_be_focused()
    report_ok("a map crosses the antimeridian, groups things at one spot, and works by keyboard")

    scale = view.locator(".drawing-scale")
    fitted = scale.inner_text()
    button(view, "Zoom out").click()
    expect(scale).not_to_have_text(fitted)
    zoomed = scale.inner_text()
    with page.expect_response("**/widgets/map*"):
        page.get_by_label("Range").select_option("-7d")
    expect(ferry).to_be_visible()
    harness.expect(scale.inner_text(), zoomed, "a map keeps its zoom when it gets new data")


def check_shared_on_phone(session: BrowserSession, api: Api) -> None:
    def share(name: str) -> str:
        return "/#" + str(api.call("POST", f"{SHOP}/dashboards/{name}/shares", {}).json["url"]).split("#")[1]

    page = session.open(share("figures"), width=390, has_touch=True, is_mobile=True)
    expect(widget(page, "switch").get_by_role("switch")).to_be_disabled()
    expect(widget(page, "status").locator(".drawing-cell")).to_have_count(4)
    harness.expect(page.locator(".drawing a").count(), 0, "a shared page has no working control, and no link")
    page.goto(share("places"))
    expect(widget(page, "map").locator(".drawing-marker")).to_have_count(2)
    area = box(widget(page, "map"))
    touch = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
        finger = {"x": area["x"] + 100, "y": area["y"] + 250 - 30 * step}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    harness.wait_until(lambda: page.evaluate("scrollY") > 0, "the page to scroll", seconds=10)
    report_ok("one finger on a map scrolls the page")
    page.close()


def check_without_tiles(session: BrowserSession, api: Server) -> None:
    create_map(api)
    create_figures(api)
    page = session.open(sign_in_link(api))
    expect(page.locator("h1")).to_be_visible()
    urls: list[str] = []
    page.on("request", lambda request: urls.append(request.url))
    open_dashboard(page, "figures")
    check_values_and_lists(page)
    check_charts(page)
    check_tables(page)
    check_controls(page, api)
    assert not any("leaflet" in url for url in urls), "Leaflet was loaded without a map"
    open_dashboard(page, "places")
    check_map(page)
    assert any("leaflet" in url for url in urls)
    harness.expect([url for url in urls if not url.startswith(f"{session.origin}/")], [], "no other host is called")
    page.close()
    check_shared_on_phone(session, api)


@contextmanager
def tile_server() -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """Serves a plain tile on loopback. Gives its port, and each request's path and Referer."""
    requests: list[tuple[str, str]] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            requests.append((self.path, self.headers.get("referer", "")))
            self.send_response(200)
            self.send_header("content-type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>')

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port, requests
        finally:
            server.shutdown()


def check_with_tiles() -> None:
    with tile_server() as (port, requests):
        flags = ["--map-tiles", f"http://127.0.0.1:{port}/{{z}}/{{x}}/{{y}}?a=1&b=2", "--map-attribution", HOSTILE]
        with serve(*flags) as api, browser_session(api) as session:
            create_map(api)
            page = session.open(sign_in_link(api))
            expect(page.locator("h1")).to_be_visible()
            open_dashboard(page, "places")
            view = widget(page, "map")
            expect(view.locator("img.leaflet-tile-loaded").first).to_be_attached()
            expect(view.locator(".drawing-credit > :visible")).to_have_text([HOSTILE])
            # Removing tiles must not break the content security policy either.
            button(view, "Zoom in").click()
            button(view, "Show all things").click()
    for path, referer in requests:
        place, query = path.split("?")
        zoom, x, y = map(int, place.split("/")[1:])
        assert 0 <= x < 2**zoom and 0 <= y < 2**zoom and query == "a=1&b=2", path
        assert referer == f"{session.origin}/", referer
    report_ok("tiles come from the operator's server, which is told only the console's origin")


def main() -> None:
    with serve() as api, browser_session(api) as session:
        check_without_tiles(session, api)
    check_with_tiles()
    report_ok("no errors in the browser's console")


if __name__ == "__main__":
    main()
