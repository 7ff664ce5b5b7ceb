// Derives readable accent colours from a brand's colour.

/** @typedef {number[]} Rgb Red, green and blue, each from 0 to 255. */

/**
 * A theme's `--surface` and `--surface-raised` from base.css, and the colour that contrasts most.
 * @typedef {{surface: string, raised: string, opposite: string}} Theme
 */

/** @type {Theme} */
const LIGHT = { surface: "#ffffff", raised: "#f0f2f5", opposite: "#000000" };
/** @type {Theme} */
const DARK = { surface: "#161b23", raised: "#212833", opposite: "#ffffff" };
/** The contrast that WCAG asks of ordinary text. */
const MIN_CONTRAST = 4.5;
/** The current menu item has this much of the accent in its background. */
const TINT = 0.12;
const STEP = 0.02;

/** @param {string} hex */
const toRgb = (hex) => [1, 3, 5].map((start) => Number.parseInt(hex.slice(start, start + 2), 16));

/**
 * @param {Rgb} base
 * @param {Rgb} added
 * @param {number} share
 */
const mix = (base, added, share) =>
  base.map((channel, index) => Math.round(channel + (added[index] - channel) * share));

/** @param {Rgb} colour */
function luminance(colour) {
  const [red, green, blue] = colour
    .map((channel) => channel / 255)
    .map((share) => (share <= 0.04045 ? share / 12.92 : ((share + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

/** @param {Rgb[]} pair */
function contrast(...pair) {
  const levels = pair.map((colour) => luminance(colour) + 0.05);
  return Math.max(...levels) / Math.min(...levels);
}

/**
 * Darkens or lightens the colour, only as far as text in that colour needs to be readable.
 * @param {string} colour
 * @param {Theme} theme
 */
function readableIn(colour, theme) {
  for (let share = 0; share < 1; share += STEP) {
    const accent = mix(toRgb(colour), toRgb(theme.opposite), share);
    const backgrounds = [toRgb(theme.raised), mix(toRgb(theme.surface), accent, TINT)];
    if (backgrounds.every((background) => contrast(accent, background) >= MIN_CONTRAST)) {
      return `rgb(${accent.join(" ")})`;
    }
  }
  return theme.opposite;
}

/**
 * The values of `--accent` and `--on-accent` for both themes.
 * @param {string} colour In the form `#rrggbb`.
 */
export const accentsOf = (colour) => ({
  accent: `light-dark(${readableIn(colour, LIGHT)}, ${readableIn(colour, DARK)})`,
  onAccent: `light-dark(${LIGHT.surface}, ${DARK.surface})`,
});
