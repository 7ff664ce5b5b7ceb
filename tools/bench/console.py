"""A year's chart beside its own API call, and the fleet page with 5,000 things, in real Chromium."""

from statistics import median

from playwright.sync_api import Page, expect

from bench.data import START, YEAR, ndjson, walk
from bench.measure import show, timed, wait_for_worker
from checks.browser import go, heading, printed_link, visits
from checks.harness import serve

ROUNDS = 11
# From the change of address until the frame after the last of three charts has its line. The call is the browser's own.
DRAW = """async (address) => {
    performance.clearResourceTimings();
    const start = performance.now();
    location.hash = address;
    const frame = () => new Promise(requestAnimationFrame);
    while (document.querySelectorAll(".line[d^=M]").length < 3) await frame();
    await frame();
    const call = performance.getEntriesByType("resource").find((entry) => entry.name.includes("/aggregate"));
    return [performance.now() - start, call.duration];
}"""


def year(page: Page) -> None:
    rounds = []
    for _ in range(ROUNDS):
        go(page, "Rules")
        heading(page, "Rules")
        rounds.append(page.evaluate(DRAW, "#/d/bench/things/s1?from=2025-01-01T00:00:00Z&to=2026-01-01T00:00:00Z"))
    drawn, call = (median(times) for times in zip(*rounds, strict=True))
    show("a year's page, drawn", drawn, "ms")
    show("its API call", call, "ms")
    print(f"| drawn / (1.5 x call + 100 ms) (target 1) | {drawn / (1.5 * call + 100):.2f} |")


def fleet(page: Page) -> None:
    def load() -> None:
        go(page, "Things")
        page.wait_for_selector(".value")

    times = []
    for _ in range(ROUNDS):
        go(page, "Rules")
        heading(page, "Rules")
        times.append(timed(load))
    show("5,000 things, listed with latest values", median(times), "ms")
    search = """(text) => { const box = document.querySelector("[type=search]"), start = performance.now();
        box.value = text; box.dispatchEvent(new Event("input")); document.body.offsetHeight;
        return performance.now() - start; }"""
    show("a search among them", median(page.evaluate(search, f"t{number}") for number in range(ROUNDS)), "ms")
    expect(page.get_by_text("of 111 things")).to_be_visible()


def main() -> None:
    with serve(profile="release") as api, visits(api) as found:
        api.call("POST", "/v1/domains", {"domain": "bench"})
        for batch in walk(START, YEAR):
            api.call("POST", "/v1/domains/bench/things/s1/metrics?mode=replace", ndjson(batch))
        for first in range(0, 5_000, 1_000):
            rows = [{"thing": f"t{number}", "timestamp": START, "v": 1} for number in range(first, first + 1_000)]
            api.call("POST", "/v1/domains/bench/metrics", rows)
        wait_for_worker(api)
        page = found.new(printed_link(api))
        year(page)
        fleet(page)


if __name__ == "__main__":
    main()
