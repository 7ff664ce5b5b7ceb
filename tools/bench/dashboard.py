"""Times a dashboard of 12 widgets over 100 things and a month in Chromium.

With `--wall`, it also measures a wall screen's memory over some hundreds of refreshes.
"""

import sys
import time
from functools import partial
from statistics import median
from typing import Any

from playwright.sync_api import Page

from bench.measure import median_times, show, wait_for_worker
from checks.browser import BrowserSession, browser_session, expect_heading, navigate, sign_in_link
from checks.harness import Server, serve

DOMAIN = "/v1/domains/bench"
DASHBOARD = f"{DOMAIN}/dashboards/fleet"
ROUNDS = 7
THINGS = 100
DAYS = 30
SECONDS_BETWEEN_READINGS = 900
WALL_REFRESHES = 150
USE = {"fields": ["total"], "fn": "increase"}
TEMPERATURE = {"fields": ["temperature"]}
WIDGETS: dict[str, dict[str, Any]] = {
    "use": {"kind": "value", **USE},
    "mean": {"kind": "value", **TEMPERATURE, "fn": "mean"},
    "latest": {"kind": "value", **TEMPERATURE, "things": ["t0"]},
    "cost": {"kind": "value", "queries": {"kwh": USE}, "formula": "kwh * price"},
    "status": {"kind": "status", **TEMPERATURE},
    "by-site": {"kind": "line", **TEMPERATURE, "by": "label:site"},
    "one-site": {"kind": "line", **TEMPERATURE, "labels": {"site": "s0"}},
    "daily": {"kind": "bar", **USE, "every": "1d", "by": "label:site", "stacked": True},
    "warmest": {"kind": "table", **TEMPERATURE, "fn": "max", "by": "thing", "top": 10},
    "bills": {"kind": "table", **USE, "by": "thing", "totals": True},
    "readings": {"kind": "table"},
    "alerts": {"kind": "alerts"},
}
# Returns two times: from the URL change until all tiles are drawn, and the duration of the slowest widget's request.
DRAW_SCRIPT = """async (count) => {
    performance.clearResourceTimings();
    const start = performance.now();
    location.hash = "#/d/bench/dashboards/fleet";
    const frame = () => new Promise(requestAnimationFrame);
    while (document.querySelectorAll(".board-tile[data-state=ready]").length < count) {
        const failed = document.querySelector(".board-tile[data-state=error]");
        if (failed) throw new Error(failed.innerText);
        await frame();
    }
    await frame();
    const calls = performance.getEntriesByType("resource").filter((entry) => entry.name.includes("/widgets/"));
    const queries = calls.filter((entry) => entry.initiatorType === "fetch");
    return [performance.now() - start, Math.max(...queries.map((entry) => entry.duration))];
}"""
COUNT_OPEN_REQUESTS = """() => {
    const send = window.fetch;
    window.requests = {open: 0, all: 0};
    window.fetch = async (...args) => {
        requests.open += 1;
        requests.all += 1;
        try {
            const reply = await send(...args);
            await reply.clone().text();
            return reply;
        } finally {
            requests.open -= 1;
        }
    };
}"""


def create_fleet(api: Server) -> None:
    api.call("POST", "/v1/domains", {"domain": "bench"})
    count = DAYS * 86_400 // SECONDS_BETWEEN_READINGS
    start = int(time.time()) - DAYS * 86_400
    for number in range(THINGS):
        api.call("POST", f"{DOMAIN}/things", {"thing": f"t{number}", "labels": {"site": f"s{number % 10}"}})
        rows = [
            {"timestamp": start + step * SECONDS_BETWEEN_READINGS, "temperature": (step + number) % 9, "total": step}
            for step in range(count)
        ]
        api.call("POST", f"{DOMAIN}/things/t{number}/metrics?mode=replace", rows)
    widgets = [{"id": name, "title": name, **widget} for name, widget in WIDGETS.items()]
    constants = {"price": [{"from": "2020-01-01", "value": 0.3}]}
    api.call("PUT", DASHBOARD, {"range": f"-{DAYS}d", "constants": constants, "widgets": widgets})
    wait_for_worker(api)


def time_dashboard(page: Page, api: Server) -> None:
    queries = [partial(api.call, "GET", f"{DASHBOARD}/widgets/{name}") for name in WIDGETS]
    alone = median_times(queries, ROUNDS)
    for name, query, duration in zip(WIDGETS, queries, alone, strict=True):
        show(f"{name}, alone ({query().read_units:,.1f} read units)", duration, "ms")
    rounds = []
    for _ in range(ROUNDS):
        navigate(page, "Rules")
        expect_heading(page, "Rules")
        rounds.append(page.evaluate(DRAW_SCRIPT, len(WIDGETS)))
    drawn, slowest = (median(times) for times in zip(*rounds, strict=True))
    show("all queries, one after the other", sum(alone), "ms")
    show("the dashboard, drawn", drawn, "ms")
    # The browser sends six requests at a time, and `serve` runs a tenant's queries on one thread.
    show("its slowest request, with its wait for the others", slowest, "ms")
    print(f"| drawn / (1.5 x slowest request + 300 ms) | {drawn / (1.5 * slowest + 300):.2f} |")
    print(f"| drawn / (1.5 x slowest query alone + 300 ms) | {drawn / (1.5 * max(alone) + 300):.2f} |")


def measure_wall_screen(session: BrowserSession, api: Server) -> None:
    """Moves the page's clock so that every widget is refreshed, and counts what survives a garbage collection."""
    page = session.open("about:blank", width=1920)
    page.clock.install()
    url = api.call("POST", f"{DASHBOARD}/shares").json["url"]
    # The replies are recorded once, because the link's rate limit follows the real clock.
    for name in WIDGETS:
        body = api.call("GET", f"{DASHBOARD}/widgets/{name}?range=-1d").body
        page.route(f"**/widgets/{name}?*", partial(lambda body, route: route.fulfill(body=body), body))
        page.route(f"**/widgets/{name}", partial(lambda body, route: route.fulfill(body=body), body))
    page.goto(f"{url}?wall=true&range=-1d")
    page.wait_for_function(f"() => document.querySelectorAll('[data-state=ready]').length === {len(WIDGETS)}")
    page.evaluate(COUNT_OPEN_REQUESTS)
    tools = page.context.new_cdp_session(page)
    for _ in range(4):
        for _ in range(WALL_REFRESHES):
            page.clock.fast_forward("02:01")
            page.wait_for_function("() => requests.open === 0")
        tools.send("HeapProfiler.collectGarbage")
        counts = tools.send("Memory.getDOMCounters")
        heap = tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
        print(
            f"| after {page.evaluate('requests.all'):,} requests | {heap:.2f} MB of heap, "
            f"{counts['nodes']:,} nodes, {counts['jsEventListeners']} listeners |",
            flush=True,
        )


def main() -> None:
    with serve(profile="release") as api, browser_session(api) as session:
        create_fleet(api)
        time_dashboard(session.open(sign_in_link(api)), api)
        if "--wall" in sys.argv:
            measure_wall_screen(session, api)


if __name__ == "__main__":
    main()
