// A thing's location as text, in the form in which map sites copy it: "52.52, 13.405".

export const LOCATION_EXAMPLE = "52.52, 13.405";
/** The decimal mark is a point in every language, because a comma separates the two numbers. */
const LOCATION = /^([+-]?\d+(?:\.\d+)?)\s*[,\s]\s*([+-]?\d+(?:\.\d+)?)$/;

/** @param {Thing["location"]} location */
export const formatLocation = (location) => (location ? `${location.lat}, ${location.lon}` : "");

/**
 * Empty text gives null, which removes a location.
 * @param {string} text
 * @param {string} label The label of the input.
 */
export function parseLocation(text, label) {
  const trimmed = text.trim();
  if (!trimmed) return null;
  const [, lat, lon] = trimmed.match(LOCATION)?.map(Number) ?? [];
  // "52,52" is more likely one number with a decimal comma than a location.
  const isOneNumber = /^[+-]?\d+,\d+$/.test(trimmed);
  if (!isOneNumber && Math.abs(lat) <= 90 && Math.abs(lon) <= 180) return { lat, lon };
  throw new Error(
    `${label}: “${trimmed}” is not a location. Write the latitude and then the longitude, such as ${LOCATION_EXAMPLE}.`,
  );
}
