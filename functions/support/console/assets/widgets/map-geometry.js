// Places things on a map that repeats to the east and west, and groups those that would overlap.

/**
 * The longitude that names the same meridian and is nearest to `reference`.
 * @param {number} longitude
 * @param {number} reference
 */
export const nearestLongitude = (longitude, reference) =>
  longitude + 360 * Math.round((reference - longitude) / 360);

/**
 * The middle of the narrowest band that holds all longitudes. The band may cross the antimeridian.
 * @param {number[]} longitudes
 */
export function middleLongitude(longitudes) {
  const sorted = [...longitudes].sort((a, b) => a - b);
  let widestGap = -1;
  let middle = 0;
  for (const [index, longitude] of sorted.entries()) {
    const gap = (sorted[index + 1] ?? sorted[0] + 360) - longitude;
    if (gap <= widestGap) continue;
    widestGap = gap;
    middle = longitude + gap / 2 + 180;
  }
  return nearestLongitude(middle, 0);
}

/**
 * A track without jumps around the world, which ends near the given longitude.
 * @param {Leaflet.LatLngTuple[]} track
 * @param {number} endLongitude
 */
export function unbrokenTrack(track, endLongitude) {
  let previous = endLongitude;
  /** @type {Leaflet.LatLngTuple[]} */
  const backwards = [...track].reverse().map(([latitude, longitude]) => {
    previous = nearestLongitude(longitude, previous);
    return [latitude, previous];
  });
  return backwards.reverse();
}

/**
 * Puts each item in the first cluster that is nearer than `radius`, or else starts a cluster at its
 * point. So no two clusters overlap, and each begins with the earliest of its items.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Leaflet.Point} pointOf
 * @param {number} radius
 */
export function cluster(items, pointOf, radius) {
  /** @type {{x: number, y: number, members: T[]}[]} */
  const clusters = [];
  /**
   * Each cluster is listed in its square of a grid and in the eight around it, so that an item has
   * to look only in its own square.
   * @type {Map<string, typeof clusters>}
   */
  const squares = new Map();
  for (const item of items) {
    const { x, y } = pointOf(item);
    const column = Math.floor(x / radius);
    const row = Math.floor(y / radius);
    const candidates = squares.get(`${column} ${row}`);
    const near = candidates?.find((other) => Math.hypot(other.x - x, other.y - y) < radius);
    near?.members.push(item);
    if (near) continue;
    const created = { x, y, members: [item] };
    clusters.push(created);
    for (let index = 0; index < 9; index++) {
      const key = `${column - 1 + (index % 3)} ${row - 1 + Math.floor(index / 3)}`;
      squares.set(key, [...(squares.get(key) ?? []), created]);
    }
  }
  return clusters;
}
