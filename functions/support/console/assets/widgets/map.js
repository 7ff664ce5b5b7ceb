// The `map` widget: things at their positions, and their tracks. It is the only user of Leaflet.

import { h, setChildren } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { loadStylesheet } from "../lib/load.js";
import { groupName, readFigures } from "./figures.js";
import { addBackground, scaleBar } from "./map-background.js";
import { placeDetails } from "./map-details.js";
import { middleLongitude, nearestLongitude, unbrokenTrack } from "./map-geometry.js";
import { Markers } from "./map-markers.js";
import { emptyWidget, noThings, redraw, SERIES_COLOURS } from "./parts.js";
import { statusCounts, urgencyRank } from "./thing-status.js";

const LEAFLET_URL = new URL("../vendor/leaflet/leaflet.esm.min.js", import.meta.url).href;
const MAX_ZOOM = 19;
const MAX_FIT_ZOOM = 16;
/** Pixels that a fit leaves free at the sides and at the top, for the buttons and the summary. */
const FIT_PADDING = { x: 64, y: 44 };
/** The projection ends here. A thing nearer to a pole is drawn at the edge of the world. */
const MAX_LATITUDE = 85;
/** After panning this many degrees, things move to the copy of the world that is in view. */
const MAX_DRIFT = 90;
/** Leaflet fails if a map is removed before its zoom animation has ended. */
const ZOOM_ANIMATION_MS = 300;

/** @typedef {import("./map-markers.js").Place} Place */

/**
 * @param {string} label
 * @param {Child} content
 * @param {() => void} onclick
 */
const mapButton = (label, content, onclick) =>
  h(
    "button",
    { type: "button", title: label, "aria-label": label, "data-key": label, onclick },
    content,
  );

/** A map follows its things until the reader moves it, and then stays where the reader put it. */
class MapView {
  /** @type {WidgetReply<MapItem> | undefined} */
  #reply;
  /** @type {ReturnType<typeof readFigures>} */
  #figures = { columns: [], rows: [] };
  /** @type {Place[]} */
  #places = [];
  /** @type {Leaflet.LatLngTuple[][]} */
  #tracks = [];
  /** @type {Set<string>} */
  #selected = new Set();
  /** The longitude around which the things are placed. */
  #reference = 0;
  #follows = true;
  #isAdjusting = false;
  #details = h("div", {
    class: "drawing-details",
    role: "group",
    "aria-label": "Selected things",
    tabindex: -1,
  });
  #summary = h("div", "badges drawing-summary");
  #empty = h("div", "drawing-cover");
  #resizeObserver = new ResizeObserver(() => this.#onResize());

  /**
   * @param {Leaflet.Library} leaflet
   * @param {Widget} widget
   * @param {WidgetHost} host
   */
  constructor(leaflet, widget, host) {
    this.leaflet = leaflet;
    this.widget = widget;
    this.host = host;
    const label = `Map of ${widget.title ?? "things"}. Use the arrow keys to move, and plus or minus to zoom.`;
    const canvas = h("div", { class: "drawing-canvas", role: "group", "aria-label": label });
    const isTouchScreen = matchMedia("(pointer: coarse)").matches;
    // One finger and the wheel scroll the page. Two fingers move the map, and so does the wheel
    // once the map has the focus.
    const map = leaflet.map(canvas, {
      center: [0, 0],
      zoom: 1,
      maxZoom: MAX_ZOOM,
      dragging: !isTouchScreen,
      scrollWheelZoom: false,
      zoomControl: false,
      attributionControl: false,
      trackResize: false,
      tap: false,
    });
    this.map = map;
    this.markers = new Markers(leaflet, map, (members) => this.#onMarker(members));
    this.trackLayer = leaflet.layerGroup().addTo(map);
    map.on("focus", () => map.scrollWheelZoom.enable());
    map.on("blur", () => map.scrollWheelZoom.disable());
    map.on("click", () => this.#select([]));
    map.on("movestart", () => {
      if (!this.#isAdjusting) this.#follows = false;
    });
    map.on("moveend", () => this.#onMoved());
    const buttons = [
      mapButton("Zoom in", "+", () => map.zoomIn()),
      mapButton("Zoom out", "−", () => map.zoomOut()),
      mapButton("Show all things", icon("fit"), () => this.#fit()),
    ];
    /** @param {KeyboardEvent} event */
    const onkeydown = (event) => event.key === "Escape" && this.#closeDetails();
    const hint = isTouchScreen && h("small", "drawing-hint", "Move with two fingers");
    this.element = h(
      "div",
      { class: "drawing-map", onkeydown },
      h("div", "drawing-zoom", buttons),
      canvas,
      this.#summary,
      h("div", "drawing-map-foot", scaleBar(map), hint, addBackground(leaflet, map)),
      this.#details,
      this.#empty,
    );
    this.#resizeObserver.observe(canvas);
  }

  /** @param {WidgetReply<MapItem>} reply */
  update(reply) {
    const earlier = new Set(this.#places.map(({ item }) => item.thing));
    const keptCount = reply.items.filter(({ thing }) => earlier.has(thing)).length;
    const hasSameThings = keptCount === earlier.size && keptCount === reply.items.length;
    this.#reply = reply;
    this.#figures = readFigures(this.widget, reply);
    this.#place(this.#reference);
    const view = this.map.getBounds();
    const isOutdated = !hasSameThings || this.#places.some(({ latLng }) => !view.contains(latLng));
    // Other things altogether, as after a change of a variable, are probably somewhere else.
    if (!keptCount || (this.#follows && isOutdated)) this.#fit();
    this.markers.draw();
    this.#drawNotes(reply);
    this.#drawDetails();
  }

  destroy() {
    this.#resizeObserver.disconnect();
    setTimeout(() => this.map.remove(), ZOOM_ANIMATION_MS);
  }

  /** @param {WidgetReply<MapItem>} reply */
  #drawNotes({ items, without_position: missing = 0, statuses_omitted }) {
    setChildren(
      this.#summary,
      statusCounts(items),
      statuses_omitted && h("span", "badge information", "Blue: not checked for silence"),
      missing > 0 && h("span", "badge", `Without a position: ${missing.toLocaleString()}`),
    );
    const reason = "These things report no position, and have no location in their settings.";
    const whenEmpty = missing ? emptyWidget("place", "No positions", reason) : noThings();
    setChildren(this.#empty, !items.length && whenEmpty);
  }

  /**
   * Puts each thing and track on the copy of the world that is nearest to a longitude.
   * @param {number} reference
   */
  #place(reference) {
    this.#reference = reference;
    /** @type {Place[]} */
    const places = (this.#reply?.items ?? []).map((item, index) => {
      const row = this.#figures.rows[index];
      const latitude = Math.min(Math.max(item.position.latitude, -MAX_LATITUDE), MAX_LATITUDE);
      const longitude = nearestLongitude(item.position.longitude, reference);
      return { item, row, name: groupName(row), latLng: [latitude, longitude] };
    });
    this.#tracks = places.flatMap(({ item: { track }, latLng }) =>
      track?.length ? [unbrokenTrack(track, latLng[1])] : [],
    );
    this.trackLayer.clearLayers();
    for (const [index, track] of this.#tracks.entries()) {
      const className = `drawing-track c${index % SERIES_COLOURS}`;
      this.trackLayer.addLayer(this.leaflet.polyline(track, { className, interactive: false }));
    }
    this.#places = places.sort((a, b) => urgencyRank(a.item.status) - urgencyRank(b.item.status));
    this.markers.setPlaces(this.#places);
  }

  /**
   * Moves the map without that counting as the reader's move.
   * @param {() => void} move
   */
  #adjust(move) {
    this.#isAdjusting = true;
    move();
    this.#isAdjusting = false;
    this.markers.draw();
  }

  #fit() {
    this.#follows = true;
    if (!this.#places.length || !this.map.getSize().y) return;
    this.#place(middleLongitude(this.#places.map(({ item }) => item.position.longitude)));
    const points = [...this.#places.map(({ latLng }) => latLng), ...this.#tracks.flat()];
    const options = { ...this.#padding(), maxZoom: MAX_FIT_ZOOM, animate: false };
    this.#adjust(() => this.map.fitBounds(points, options));
  }

  #padding() {
    const { x, y } = this.map.getSize();
    return { padding: [Math.min(FIT_PADDING.x, x / 4), Math.min(FIT_PADDING.y, y / 4)] };
  }

  #onResize() {
    this.#adjust(() => this.map.invalidateSize());
    if (this.#follows) this.#fit();
  }

  #onMoved() {
    if (this.#isAdjusting) return;
    const { lng } = this.map.getCenter();
    if (Math.abs(lng - this.#reference) > MAX_DRIFT) this.#place(lng);
    this.markers.draw();
  }

  /**
   * Zooms in on a marker's things if that separates them, and otherwise describes them.
   * @param {Place[]} members
   */
  #onMarker(members) {
    const points = members.map(({ latLng }) => latLng);
    const isOneSpot = new Set(points.map(String)).size === 1;
    if (isOneSpot || this.map.getZoom() >= MAX_ZOOM) {
      this.#select(members);
      this.#details.focus({ preventScroll: true });
    } else {
      this.map.fitBounds(points, this.#padding());
    }
  }

  /** @param {Place[]} members */
  #select(members) {
    this.#selected = new Set(members.map(({ item }) => item.thing));
    this.#drawDetails();
  }

  #closeDetails() {
    const [thing] = this.#selected;
    this.#select([]);
    if (thing) this.markers.focus(thing);
  }

  #drawDetails() {
    const places = this.#places.filter(({ item }) => this.#selected.has(item.thing));
    if (!places.length || !this.#reply) return redraw(this.#details);
    redraw(
      this.#details,
      mapButton("Close", "×", () => this.#closeDetails()),
      placeDetails(places, this.#figures.columns, this.#reply, this.host),
    );
  }
}

/**
 * @param {Widget} widget
 * @param {WidgetHost} host
 * @returns {Promise<WidgetView<MapItem>>}
 */
export async function create(widget, host) {
  const [leaflet] = await Promise.all([
    import(LEAFLET_URL),
    loadStylesheet("vendor/leaflet/leaflet.css"),
    loadStylesheet("styles/map.css"),
  ]);
  return new MapView(leaflet, widget, host);
}
