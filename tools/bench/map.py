"""Times the map in Chromium with 100 and with 5,000 things: its request, drawing, panning and zooming."""

import random
from statistics import median

from playwright.sync_api import Page

from bench.measure import time_ms
from checks.browser import browser_session
from checks.harness import Api, serve

ROUNDS = 7
SIZES = [100, 5_000]
STEPS = ["first drawing", "refresh", "pan", "zoom in", "zoom out"]
# Draws a reply, and returns the time of each of STEPS. Panning and zooming are animated, so their time is that of
# their longest frame, which is what a reader would notice.
MAP_SCRIPT = """async (text) => {
    const { createWidget } = await import(new URL("widgets/index.js", document.querySelector("script").src));
    const frame = () => new Promise(requestAnimationFrame);
    const untilPainted = async (task) => {
        await frame();
        const start = performance.now();
        task();
        await frame();
        await frame();
        return performance.now() - start;
    };
    const longestFrame = async (task) => {
        const times = [await frame()];
        task();
        while (times.at(-1) - times[0] < 600) times.push(await frame());
        return Math.max(...times.slice(1).map((time, index) => time - times[index]));
    };
    const view = await createWidget({ id: "map", kind: "map" }, { thingHref: () => null });
    document.body.style.height = "100vh";
    document.body.replaceChildren(view.element);
    await frame();
    const canvas = view.element.querySelector(".drawing-canvas");
    const press = (keyCode) => () => canvas.dispatchEvent(new KeyboardEvent("keydown", { keyCode, bubbles: true }));
    const update = () => view.update(JSON.parse(text));
    const times = [await untilPainted(update), await untilPainted(update)];
    canvas.focus();
    for (const keyCode of [39, 187, 189]) {
        const marker = canvas.querySelector(".drawing-marker");
        const place = () => JSON.stringify(marker.getBoundingClientRect());
        const before = place();
        times.push(await longestFrame(press(keyCode)));
        if (place() === before) throw new Error(`The key ${keyCode} did not move the map.`);
    }
    view.destroy();
    return times;
}"""


def create_map(api: Api, size: int) -> str:
    """Creates a domain whose things are spread over a country, and returns the path of its map's data."""
    domain = f"/v1/domains/bench-{size}"
    api.call("POST", "/v1/domains", {"domain": f"bench-{size}"})
    generator = random.Random(size)
    things = [
        {"thing": f"t{number}", "location": {"lat": generator.uniform(48, 54), "lon": generator.uniform(4, 18)}}
        for number in range(size)
    ]
    for first in range(0, size, 100):
        api.call("POST", f"{domain}/things", things[first : first + 100])
    api.call("PUT", f"{domain}/dashboards/map", {"widgets": [{"id": "map", "kind": "map"}]})
    path = f"{domain}/dashboards/map/widgets/map"
    assert len(api.get(path)["items"]) == size
    return path


def time_map(api: Api, page: Page, path: str) -> list[float]:
    reply = api.call("GET", path).body.decode()
    return [time_ms(lambda: api.call("GET", path)), *page.evaluate(MAP_SCRIPT, reply)]


def main() -> None:
    with serve(profile="release") as api, browser_session(api) as session:
        paths = [create_map(api, size) for size in SIZES]
        page = session.open()
        page.wait_for_selector("h1")
        # The sizes alternate, so that other load affects both equally.
        rounds = [[time_map(api, page, path) for path in paths] for _ in range(ROUNDS)]
    print(f"| step | {SIZES[0]:,} things | {SIZES[1]:,} things | ratio |\n|---|---|---|---|")
    for index, step in enumerate(["request", *STEPS]):
        few, many = (median(times[size][index] for times in rounds) for size in range(len(SIZES)))
        print(f"| {step} | {few:,.0f} ms | {many:,.0f} ms | {many / few:.1f} |")


if __name__ == "__main__":
    main()
