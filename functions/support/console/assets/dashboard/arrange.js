// Moves and resizes the editor's tiles with a mouse, a finger or the keyboard.

import { h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { setPlace } from "./board.js";
import { widgetTitle } from "./kinds.js";
import { COLUMNS, moveBy, placeOf, resizeBy, stepBy } from "./layout.js";

/** @typedef {import("./layout.js").Layouts} Layouts */
/** @typedef {import("./tile.js").Tile} Tile */

/** @type {Record<string, [columns: number, rows: number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** The page scrolls while a tile is dragged this near to the window's top or bottom. */
const SCROLL_MARGIN_PX = 48;
const SCROLL_STEP_PX = 12;

export class Arranger {
  announcer = h("div", { class: "visually-hidden", role: "status" });
  help = h(
    "p",
    { class: "muted", id: "arrange-help" },
    "Drag a tile by its heading, and resize it by its corner. ",
    "With a keyboard, go to either handle and press the arrow keys.",
  );

  /**
   * @param {import("./board.js").Board} board
   * @param {(layouts: Layouts) => void} onchange
   */
  constructor(board, onchange) {
    this.board = board;
    this.onchange = onchange;
  }

  /** @param {Tile} tile */
  addHandles(tile) {
    const title = widgetTitle(tile.widget);
    /** @param {string} label @param {string} className @param {typeof moveBy} change */
    const handle = (label, className, change) =>
      h("button", {
        type: "button",
        class: className,
        "aria-label": `${label} ${title}`,
        "aria-describedby": this.help.id,
        onkeydown: (/** @type {KeyboardEvent} */ event) => this.onKey(event, tile, change),
      });
    const mover = handle("Move", "button quiet icon-only board-mover", stepBy);
    const resizer = handle("Resize", "board-resizer", resizeBy);
    mover.append(icon("move"));
    tile.head.prepend(mover);
    tile.element.append(resizer);
    resizer.addEventListener("pointerdown", (event) => this.drag(event, tile, resizeBy));
    tile.head.addEventListener("pointerdown", (event) => {
      const isOnAction = event.target instanceof Node && tile.actions.contains(event.target);
      if (!isOnAction) this.drag(event, tile, moveBy);
    });
  }

  /**
   * @param {KeyboardEvent} event
   * @param {Tile} tile
   * @param {typeof moveBy} change
   */
  onKey(event, tile, change) {
    const step = ARROWS[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.finish(tile, change(this.board.layouts, tile.widget.id, ...step));
    document.activeElement?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /**
   * @param {Tile} tile
   * @param {Layouts} layouts
   */
  finish({ widget }, layouts) {
    const { x, y, width, height } = placeOf(layouts, widget.id);
    this.onchange(layouts);
    const place = `column ${x + 1}, row ${y + 1}, ${width} wide and ${height} high`;
    this.announcer.textContent = `${widgetTitle(widget)}: ${place}.`;
  }

  /** The distance from one cell to the next, in pixels. */
  cellSize() {
    const { gap, gridAutoRows } = getComputedStyle(this.board.grid);
    return {
      width: (this.board.grid.clientWidth + Number.parseFloat(gap)) / COLUMNS,
      height: Number.parseFloat(gridAutoRows) + Number.parseFloat(gap),
    };
  }

  /**
   * Follows a pointer until it is released. Escape puts everything back.
   * @param {PointerEvent} start
   * @param {Tile} tile
   * @param {typeof moveBy} change
   */
  drag(start, tile, change) {
    if (start.button !== 0 || !start.isPrimary) return;
    const { board } = this;
    const { element, widget } = tile;
    const before = board.layouts;
    const cell = this.cellSize();
    const outline = h("div", "board-outline");
    const dragging = new AbortController();
    const { signal } = dragging;
    /** @param {PointerEvent} event */
    const onGrid = ({ clientX, clientY }) => {
      const { left, top } = board.grid.getBoundingClientRect();
      return { x: clientX - left, y: clientY - top };
    };
    const origin = onGrid(start);
    let pointer = start;

    const follow = () => {
      if (signal.aborted) return;
      requestAnimationFrame(follow);
      if (pointer === start) return;
      if (pointer.clientY < SCROLL_MARGIN_PX) scrollBy(0, -SCROLL_STEP_PX);
      if (pointer.clientY > innerHeight - SCROLL_MARGIN_PX) scrollBy(0, SCROLL_STEP_PX);
      place();
    };
    const place = () => {
      const x = onGrid(pointer).x - origin.x;
      const y = onGrid(pointer).y - origin.y;
      const steps = { columns: Math.round(x / cell.width), rows: Math.round(y / cell.height) };
      const hasMoved = steps.columns !== 0 || steps.rows !== 0;
      board.place(hasMoved ? change(before, widget.id, steps.columns, steps.rows) : before);
      if (change !== moveBy) return;
      // The outline shows where the tile will land, while the tile stays under the pointer.
      const from = placeOf(before, widget.id);
      const to = placeOf(board.layouts, widget.id);
      setPlace(outline, to);
      if (!outline.isConnected) board.grid.append(outline);
      const left = x - (to.x - from.x) * cell.width;
      element.style.translate = `${left}px ${y - (to.y - from.y) * cell.height}px`;
    };
    /** @param {boolean} isKept */
    const end = (isKept) => {
      if (isKept) place();
      dragging.abort();
      outline.remove();
      element.style.translate = "";
      element.classList.remove("dragged");
      board.grid.style.minHeight = "";
      if (isKept && board.layouts !== before) this.finish(tile, board.layouts);
      else board.place(before);
    };
    /** @param {PointerEvent} event */
    const onMove = (event) => {
      pointer = event;
    };

    element.setPointerCapture(start.pointerId);
    element.classList.add("dragged");
    // A grid that got shorter during the drag would scroll the page under the pointer.
    board.grid.style.minHeight = `${board.grid.clientHeight}px`;
    element.addEventListener("pointermove", onMove, { signal });
    element.addEventListener("pointerup", () => end(true), { signal });
    document.addEventListener(
      "lostpointercapture",
      (event) => event.target === element && end(false),
      { signal },
    );
    document.addEventListener("keydown", ({ key }) => key === "Escape" && end(false), { signal });
    follow();
  }
}
