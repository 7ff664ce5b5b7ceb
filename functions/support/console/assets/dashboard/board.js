// The grid of a dashboard's tiles.

import { h } from "../lib/dom.js";
import { inReadingOrder, layoutsOf, rowCount } from "./layout.js";
import { Tile } from "./tile.js";

/**
 * The parts of a widget that its tile depends on.
 * @param {Widget} widget
 */
const contentOf = (widget) => JSON.stringify({ ...widget, layout: undefined });

/**
 * Gives the stylesheet an element's place on the grid.
 * @param {HTMLElement} element
 * @param {WidgetLayout} layout
 */
export function setPlace(element, layout) {
  for (const [name, value] of Object.entries(layout)) {
    element.style.setProperty(`--${name}`, String(value));
  }
}

export class Board {
  /** @type {Map<string, Tile>} */
  tiles = new Map();
  /** @type {import("./layout.js").Layouts} */
  layouts = new Map();
  grid = h("div", "board-grid");
  element = h("div", "board", this.grid);

  /**
   * @param {import("./tile.js").TileSource} source
   * @param {AbortSignal} signal Ends all the tiles' requests.
   */
  constructor(source, signal) {
    this.source = source;
    this.signal = signal;
    signal.addEventListener("abort", () => this.show([]));
  }

  /**
   * Shows these widgets. The tile of an unchanged widget stays as it is, unless `reloadAll` is set.
   * @param {Widget[]} allWidgets
   * @returns {Tile[]} The new tiles.
   */
  show(allWidgets, reloadAll = false) {
    const widgets = this.signal.aborted ? [] : allWidgets;
    for (const [id, tile] of this.tiles) {
      if (widgets.some((widget) => contentOf(widget) === contentOf(tile.widget))) continue;
      tile.destroy();
      this.tiles.delete(id);
    }
    // All the tiles ask for their code before any asks for data. A browser has few connections,
    // and the code must not wait behind slow queries.
    const added = widgets
      .filter(({ id }) => !this.tiles.has(id))
      .map((widget) => new Tile(widget, this.source));
    for (const tile of added) this.tiles.set(tile.widget.id, tile);
    this.place(layoutsOf(widgets));
    for (const tile of this.sortElements()) {
      if (reloadAll || added.includes(tile)) tile.reload();
    }
    return added;
  }

  /** @param {import("./layout.js").Layouts} layouts */
  place(layouts) {
    this.layouts = layouts;
    this.grid.style.setProperty("--rows", String(Math.max(1, rowCount(layouts.values()))));
    for (const [id, layout] of layouts) {
      const tile = this.tiles.get(id);
      if (tile) setPlace(tile.element, layout);
    }
  }

  /** Puts the elements in reading order, which a phone, the Tab key and screen readers follow. */
  sortElements() {
    const focused = document.activeElement;
    const tiles = inReadingOrder(this.layouts).flatMap(([id]) => this.tiles.get(id) ?? []);
    tiles.forEach(({ element }, position) => {
      const present = this.grid.children[position] ?? null;
      if (present !== element) this.grid.insertBefore(element, present);
    });
    if (focused instanceof HTMLElement && this.grid.contains(focused)) focused.focus();
    return tiles;
  }
}
