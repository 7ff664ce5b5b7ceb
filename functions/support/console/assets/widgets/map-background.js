// What a map shows apart from its things: tiles or a plain grid, the credit, and the scale.
// Leaflet's own tile layer and controls need `data:` images and `innerHTML`, which the console's
// content security policy forbids.

import { h } from "../lib/dom.js";
import { formatValue } from "../lib/format.js";
import { roundStep } from "../lib/ticks.js";

/** The scale is the first round distance that takes at least this many pixels. */
const MIN_SCALE_WIDTH = 44;

/** @param {string} name */
const metaElements = (name) => [...document.querySelectorAll(`meta[name="${name}"]`)];

/**
 * Adds the operator's tiles, or else a grid. Returns the element with the tiles' credit.
 * @param {Leaflet.Library} leaflet
 * @param {Leaflet.Map} map
 */
export function addBackground(leaflet, map) {
  const grid = leaflet.gridLayer({
    className: "drawing-grid",
    zIndex: 0,
    updateWhenZooming: false,
  });
  const url = metaElements("map-tiles")[0]?.getAttribute("content");
  if (!url) {
    grid.addTo(map);
    return null;
  }
  const failure = h("span", { hidden: true }, "Map tiles failed to load.");
  const tiles = leaflet.gridLayer({ updateWhenZooming: false });
  tiles.createTile = (coordinates, done) => {
    const onload = () => {
      failure.hidden = true;
      done(null, image);
    };
    const onerror = () => {
      failure.hidden = false;
      grid.addTo(map);
      done(new Error("The tile failed to load."), image);
    };
    // OpenStreetMap requires a Referer. This policy sends the origin, and no path or token.
    const image = h("img", { alt: "", referrerpolicy: "strict-origin", onload, onerror });
    image.src = url.replace(/\{([xyz])\}/g, (_, /** @type {"x" | "y" | "z"} */ name) =>
      String(coordinates[name]),
    );
    return image;
  };
  tiles.addTo(map);
  const credits = metaElements("map-attribution").map((meta) => {
    const href = meta.getAttribute("data-href");
    const text = meta.getAttribute("content");
    return href ? h("a", { href, target: "_blank", rel: "noopener" }, text) : h("span", "", text);
  });
  return h("div", "drawing-credit", failure, credits);
}

/**
 * A bar that shows a round distance at the map's centre.
 * @param {Leaflet.Map} map
 */
export function scaleBar(map) {
  const element = h("div", "drawing-scale");
  map.on("moveend", () => {
    const { lat, lng } = map.getCenter();
    const degreesPerPixel = 360 / (256 * 2 ** map.getZoom());
    const metresPerPixel = map.distance([lat, lng], [lat, lng + degreesPerPixel]);
    const metres = roundStep(MIN_SCALE_WIDTH * metresPerPixel);
    element.textContent =
      metres < 1000 ? formatValue(metres, "m") : formatValue(metres / 1000, "km");
    element.style.width = `${metres / metresPerPixel}px`;
  });
  return element;
}
