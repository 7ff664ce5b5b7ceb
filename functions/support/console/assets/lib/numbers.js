// Reads numbers that a user types, in the notation in which the console prints them: that of the
// browser's locale. Text that only another locale would print is refused rather than guessed at.

const groupedFormat = new Intl.NumberFormat();
const DIGITS = [...Array(10).keys()].map((digit) => groupedFormat.format(digit));
const SAMPLE_PARTS = groupedFormat.formatToParts(1234567890.5);

/** @param {string} type */
const sampleParts = (type) => SAMPLE_PARTS.filter((part) => part.type === type);

/**
 * Replaces the characters that locales print with those that keyboards have.
 * @param {string} text
 */
function toKeyboardCharacters(text) {
  const characters = [...text].map((character) =>
    DIGITS.includes(character) ? DIGITS.indexOf(character) : character,
  );
  return characters
    .join("")
    .replace(/\p{Bidi_Control}/gu, "")
    .replace(/\s/g, " ")
    .replaceAll("\u2212", "-")
    .replaceAll("\u2019", "'");
}

const DECIMAL_MARK = sampleParts("decimal")[0].value;
const GROUP_MARK = toKeyboardCharacters(sampleParts("group")[0]?.value ?? " ");
/** Indian locales have groups of two digits before the last three. */
const GROUP_SIZE = [...(sampleParts("integer").at(-2)?.value ?? "000")].length;
const INTEGER = new RegExp(
  `^(\\d*|[1-9]\\d{0,${GROUP_SIZE - 1}}([${GROUP_MARK}]\\d{${GROUP_SIZE}})*[${GROUP_MARK}]\\d{3})$`,
);
const NUMBER = new RegExp(`^([+-]?)(.*?)(?:[${DECIMAL_MARK}](\\d+))?(e[+-]?\\d+)?$`, "i");

/**
 * A typed number as JSON text with all its digits, or null if the text is no number.
 * @param {string} text
 */
export function toJsonNumber(text) {
  const match = toKeyboardCharacters(text).trim().match(NUMBER);
  const [, sign, integer = "", fraction, exponent = ""] = match ?? [];
  if (!(integer || fraction) || !INTEGER.test(integer)) return null;
  const digits = BigInt(integer.replaceAll(GROUP_MARK, ""));
  const json = `${sign === "-" ? "-" : ""}${digits}${fraction ? `.${fraction}` : ""}${exponent}`;
  return Number.isFinite(Number(json)) ? json : null;
}

/**
 * A number as the text of an input, with all its digits. Null and undefined give "".
 * @param {unknown} value A number, or a large integer from `parseJson`.
 */
export function formatNumberInput(value) {
  if (value === null || value === undefined) return "";
  return JSON.stringify(value).replace(".", DECIMAL_MARK);
}

/**
 * The error for text that is no number. It shows how numbers are written.
 * @param {string} text
 * @param {string} label The label of the input.
 */
export function notANumber(text, label) {
  const examples = `${groupedFormat.format(-2.5)} or ${groupedFormat.format(15000)}`;
  return new Error(
    `${label}: “${text.trim()}” is not a number. Write a number such as ${examples}, with no unit.`,
  );
}
