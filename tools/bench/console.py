"""Times the console in Chromium: a year's chart against its API call, and the list page with 5,000 things."""

from statistics import median

from playwright.sync_api import Page, expect

from bench.data import READINGS_PER_YEAR, START, generate_readings, ndjson
from bench.measure import show, time_ms, wait_for_worker
from checks.browser import browser_session, expect_heading, navigate, sign_in_link
from checks.harness import serve

ROUNDS = 11
# Returns two times: from the URL change until all three charts are drawn, and the duration of the page's API call.
DRAW_SCRIPT = """async (address) => {
    performance.clearResourceTimings();
    const start = performance.now();
    location.hash = address;
    const frame = () => new Promise(requestAnimationFrame);
    while (document.querySelectorAll(".line[d^=M]").length < 3) await frame();
    await frame();
    const call = performance.getEntriesByType("resource").find((entry) => entry.name.includes("/aggregate"));
    return [performance.now() - start, call.duration];
}"""


def time_year_chart(page: Page) -> None:
    rounds = []
    for _ in range(ROUNDS):
        navigate(page, "Rules")
        expect_heading(page, "Rules")
        rounds.append(
            page.evaluate(DRAW_SCRIPT, "#/d/bench/things/s1?from=2025-01-01T00:00:00Z&to=2026-01-01T00:00:00Z")
        )
    drawn, call = (median(times) for times in zip(*rounds, strict=True))
    show("a year's page, drawn", drawn, "ms")
    show("its API call", call, "ms")
    print(f"| drawn / (1.5 x call + 100 ms) | {drawn / (1.5 * call + 100):.2f} |")


def time_thing_list(page: Page) -> None:
    def load() -> None:
        navigate(page, "Things")
        page.wait_for_selector(".value")

    times = []
    for _ in range(ROUNDS):
        navigate(page, "Rules")
        expect_heading(page, "Rules")
        times.append(time_ms(load))
    show("5,000 things, listed with latest values", median(times), "ms")
    search = """(text) => { const box = document.querySelector("[type=search]"), start = performance.now();
        box.value = text; box.dispatchEvent(new Event("input")); document.body.offsetHeight;
        return performance.now() - start; }"""
    show("a search in that list", median(page.evaluate(search, f"t{number}") for number in range(ROUNDS)), "ms")
    expect(page.get_by_text("of 111 things")).to_be_visible()


def main() -> None:
    with serve(profile="release") as api, browser_session(api) as session:
        api.call("POST", "/v1/domains", {"domain": "bench"})
        for batch in generate_readings(START, READINGS_PER_YEAR):
            api.call("POST", "/v1/domains/bench/things/s1/metrics?mode=replace", ndjson(batch))
        for first in range(0, 5_000, 1_000):
            rows = [{"thing": f"t{number}", "timestamp": START, "v": 1} for number in range(first, first + 1_000)]
            api.call("POST", "/v1/domains/bench/metrics", rows)
        wait_for_worker(api)
        page = session.open(sign_in_link(api))
        time_year_chart(page)
        time_thing_list(page)


if __name__ == "__main__":
    main()
