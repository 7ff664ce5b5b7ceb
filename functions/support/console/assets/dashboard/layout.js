// Places tiles on the grid so that they never overlap. These functions touch no element.

/** @typedef {Map<string, WidgetLayout>} Layouts The place of each widget, by its ID. */

export const COLUMNS = 12;
const MAX_HEIGHT = 40;

/** @type {Record<WidgetKind, {width: number, height: number}>} */
const DEFAULT_SIZES = {
  value: { width: 3, height: 2 },
  status: { width: 12, height: 4 },
  line: { width: 6, height: 4 },
  bar: { width: 6, height: 4 },
  table: { width: 6, height: 5 },
  map: { width: 6, height: 5 },
  alerts: { width: 6, height: 3 },
  text: { width: 3, height: 2 },
  control: { width: 6, height: 3 },
};

/**
 * @param {number} value
 * @param {number} min
 * @param {number} max
 */
const clamp = (value, min, max) => Math.max(min, Math.min(max, value));

/** @param {WidgetLayout} layout */
const bottomOf = ({ y, height }) => y + height;

/** @param {Iterable<WidgetLayout>} layouts */
export const rowCount = (layouts) => Math.max(0, ...[...layouts].map(bottomOf));

/**
 * @param {WidgetLayout} a
 * @param {WidgetLayout} b
 */
const shareColumns = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width;

/**
 * @param {WidgetLayout} a
 * @param {WidgetLayout} b
 */
const overlap = (a, b) => shareColumns(a, b) && a.y < bottomOf(b) && b.y < bottomOf(a);

/**
 * @param {WidgetLayout} a
 * @param {WidgetLayout} b
 */
const isSamePlace = (a, b) =>
  a.x === b.x && a.y === b.y && a.width === b.width && a.height === b.height;

/** @param {Layouts} layouts */
export const inReadingOrder = (layouts) =>
  [...layouts].sort(([, a], [, b]) => a.y - b.y || a.x - b.x);

/**
 * Moves a rectangle down until it is clear of the others.
 * @param {WidgetLayout} layout
 * @param {WidgetLayout[]} others
 * @returns {WidgetLayout}
 */
function clearOf(layout, others) {
  const hit = others.find((other) => overlap(layout, other));
  return hit ? clearOf({ ...layout, y: bottomOf(hit) }, others) : layout;
}

/**
 * @param {{width: number, height: number}} size
 * @param {WidgetLayout[]} others
 */
export function firstFreePlace({ width, height }, others) {
  const places = Array.from({ length: COLUMNS - width + 1 }, (_, x) =>
    clearOf({ x, y: 0, width, height }, others),
  );
  return places.reduce((best, place) => (place.y < best.y ? place : best));
}

/**
 * The widgets' places. A widget without a layout takes the first free place.
 * @param {Widget[]} widgets
 */
export function layoutsOf(widgets) {
  /** @type {Layouts} */
  const wanted = new Map(widgets.flatMap(({ id, layout }) => (layout ? [[id, layout]] : [])));
  /** @type {Layouts} */
  const placed = new Map();
  for (const [id, layout] of inReadingOrder(wanted)) {
    placed.set(id, clearOf(layout, [...placed.values()]));
  }
  for (const { id, kind } of widgets.filter(({ layout }) => !layout)) {
    const size = DEFAULT_SIZES[kind] ?? DEFAULT_SIZES.table;
    placed.set(id, firstFreePlace(size, [...placed.values()]));
  }
  return placed;
}

/**
 * Moves each tile up until it meets the tile above it.
 * @param {Layouts} layouts
 * @param {WidgetLayout[]} obstacles Rectangles that the tiles must stay clear of.
 */
export function closeGaps(layouts, obstacles = []) {
  /** @type {Layouts} */
  const placed = new Map();
  for (const [id, layout] of inReadingOrder(layouts)) {
    const y = rowCount([...placed.values()].filter((other) => shareColumns(layout, other)));
    placed.set(id, clearOf({ ...layout, y }, obstacles));
  }
  return placed;
}

/**
 * Puts one tile in a place, and moves the others out of its way.
 * @param {Layouts} layouts
 * @param {string} id
 * @param {WidgetLayout} place
 */
function put(layouts, id, place) {
  const others = new Map([...layouts].filter(([other]) => other !== id));
  return closeGaps(closeGaps(others, [place]).set(id, place));
}

/** @param {Layouts} layouts @param {string} id */
export const placeOf = (layouts, id) => /** @type {WidgetLayout} */ (layouts.get(id));

/**
 * @param {Layouts} layouts
 * @param {string} id
 * @param {number} columns
 * @param {number} rows
 */
export function moveBy(layouts, id, columns, rows) {
  const from = placeOf(layouts, id);
  const x = clamp(from.x + columns, 0, COLUMNS - from.width);
  const to = { ...from, x, y: Math.max(0, from.y + rows) };
  // A tile that lands exactly on another of its size swaps places with it.
  const [covered] = [...layouts].find(([, other]) => isSamePlace(other, to)) ?? [];
  return covered ? new Map(layouts).set(covered, from).set(id, to) : put(layouts, id, to);
}

/**
 * Like `moveBy` for one step. A step down goes past the next tile, since a gap would close again.
 * @param {Layouts} layouts
 * @param {string} id
 * @param {number} columns
 * @param {number} rows
 */
export function stepBy(layouts, id, columns, rows) {
  if (!rows) return moveBy(layouts, id, columns, 0);
  const { y } = placeOf(layouts, id);
  for (let distance = 1; distance <= rowCount(layouts.values()); distance += 1) {
    const moved = moveBy(layouts, id, 0, distance * rows);
    if (Math.sign(placeOf(moved, id).y - y) === rows) return moved;
  }
  return layouts;
}

/**
 * @param {Layouts} layouts
 * @param {string} id
 * @param {number} columns
 * @param {number} rows
 */
export function resizeBy(layouts, id, columns, rows) {
  const { x, y, width, height } = placeOf(layouts, id);
  return put(layouts, id, {
    x,
    y,
    width: clamp(width + columns, 1, COLUMNS - x),
    height: clamp(height + rows, 1, MAX_HEIGHT),
  });
}
