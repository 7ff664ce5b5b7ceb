// The markers of a map. Things that would overlap share one marker, and only markers in view exist,
// so their number depends on the size of the map and not on the number of things.

import { h } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { cluster } from "./map-geometry.js";
import { STATUSES } from "./thing-status.js";

// These lengths are in pixels.
const SPARSE_RADIUS = 30;
const DENSE_RADIUS = 56;
const LABEL_CHARACTER_WIDTH = 7;
const MAX_LABEL_WIDTH = 140;
const MARKER_CLEARANCE = 24;

/** With more things than this, markers stand further apart. */
const MAX_SPARSE_THINGS = 200;
/** With more markers than this in view, names would hide the map. */
const MAX_LABELS = 40;
/** The share of the view that is also filled beyond each edge, for panning. */
const VIEW_MARGIN = 0.15;

/**
 * @typedef {object} Place
 * @property {MapItem} item
 * @property {string} name
 * @property {import("./figures.js").Row} row
 * @property {Leaflet.LatLngTuple} latLng
 * @typedef {{x: number, y: number, members: Place[], name: string}} Cluster
 */

/**
 * The words with which all the names begin, so that "Altona dairy" and "Altona fish" share a marker
 * named "Altona". It is empty if there are none.
 * @param {Place[]} members
 */
function sharedName(members) {
  const [first, ...others] = members.map(({ name }) => name.split(" "));
  const end = first.findIndex((word, index) => others.some((words) => words[index] !== word));
  return (end < 0 ? first : first.slice(0, end)).join(" ").replace(/[\s,:·–-]+$/, "");
}

/**
 * Whether a marker's name fits on its right without covering another marker or name.
 * @param {Cluster} own
 * @param {Cluster[]} all
 */
function hasRoomForName(own, all) {
  if (!own.name || all.length > MAX_LABELS) return false;
  const width = Math.min(own.name.length * LABEL_CHARACTER_WIDTH, MAX_LABEL_WIDTH);
  return !all.some(
    ({ x, y }) =>
      x > own.x &&
      x < own.x + width + 2 * MARKER_CLEARANCE &&
      Math.abs(y - own.y) < MARKER_CLEARANCE,
  );
}

/**
 * @param {Cluster} own Its most urgent member comes first, and gives the marker its colour.
 * @param {boolean} showsName
 */
function markerButton({ members, name }, showsName) {
  const [{ item }] = members;
  const status = item.status && STATUSES[item.status];
  const isGroup = members.length > 1;
  const alike = members.filter((member) => member.item.status === item.status);
  const title = isGroup
    ? [name, formatCount(members.length, "thing"), status && `${status.text}: ${alike.length}`]
    : [name, status?.text];
  const label = title.filter(Boolean).join(". ");
  const className = `drawing-marker ${status?.className ?? "information"} ${isGroup ? "group" : ""}`;
  const symbol = icon(status?.symbol ?? "place");
  const problems = status && item.status !== "ok" && h("small", "", symbol, alike.length);
  return h(
    "button",
    { type: "button", class: className, title: label, "aria-label": label, "data-key": item.thing },
    isGroup ? [members.length.toLocaleString(), problems] : symbol,
    showsName && h("span", "", name),
  );
}

export class Markers {
  /** @type {Place[]} */
  #places = [];
  /** @type {{zoom: number, clusters: Cluster[]} | undefined} */
  #clustered;
  /**
   * The markers in view, by a text that changes whenever a marker has to be replaced.
   * @type {Map<string, {marker: Leaflet.Layer, members: Place[]}>}
   */
  #shown = new Map();

  /**
   * @param {Leaflet.Library} leaflet
   * @param {Leaflet.Map} map
   * @param {(members: Place[]) => void} onSelect
   */
  constructor(leaflet, map, onSelect) {
    this.leaflet = leaflet;
    this.map = map;
    this.onSelect = onSelect;
  }

  /** @param {Place[]} places In order of urgency. */
  setPlaces(places) {
    this.#places = places;
    this.#clustered = undefined;
  }

  draw() {
    const focused = this.map.getContainer().querySelector(".drawing-marker:focus");
    const visible = this.#clustersInView();
    const earlier = this.#shown;
    this.#shown = new Map();
    for (const one of visible) {
      const { members, name } = one;
      const showsName = hasRoomForName(one, visible);
      const [{ item, latLng }] = members;
      const statuses = members.map((member) => member.item.status?.[0]).join("");
      const key = JSON.stringify([item.thing, name, latLng, members.length, statuses, showsName]);
      const marker = earlier.get(key)?.marker ?? this.#addMarker(key, one, showsName);
      earlier.delete(key);
      this.#shown.set(key, { marker, members });
    }
    for (const { marker } of earlier.values()) marker.remove();
    if (focused && !focused.isConnected) this.focus(focused.getAttribute("data-key") ?? "");
  }

  /**
   * Gives the focus to a thing's marker, or to the map if the thing has none of its own.
   * @param {string} thing
   */
  focus(thing) {
    const container = this.map.getContainer();
    const button = container.querySelector(`[data-key="${CSS.escape(thing)}"]`);
    (button instanceof HTMLElement ? button : container).focus({ preventScroll: true });
  }

  #clustersInView() {
    const zoom = this.map.getZoom();
    if (this.#clustered?.zoom !== zoom) {
      const radius = this.#places.length > MAX_SPARSE_THINGS ? DENSE_RADIUS : SPARSE_RADIUS;
      /** @param {Place} place */
      const pointOf = ({ latLng }) => this.map.project(latLng, zoom);
      const clusters = cluster(this.#places, pointOf, radius).map((one) => ({
        ...one,
        name: sharedName(one.members),
      }));
      this.#clustered = { zoom, clusters };
    }
    const view = this.map.getBounds().pad(VIEW_MARGIN);
    return this.#clustered.clusters.filter(({ members }) => view.contains(members[0].latLng));
  }

  /**
   * @param {string} key
   * @param {Cluster} own
   * @param {boolean} showsName
   */
  #addMarker(key, own, showsName) {
    const { members } = own;
    // Leaflet would parse a string as HTML, and it appends an element as it is.
    const html = markerButton(own, showsName);
    const icon = this.leaflet.divIcon({ html, className: "", iconSize: [0, 0] });
    const marker = this.leaflet.marker(members[0].latLng, { icon, keyboard: false });
    marker.on("click", () => this.onSelect(this.#shown.get(key)?.members ?? members));
    return marker.addTo(this.map);
  }
}
