// Turns an image file into a logo that the API accepts.

import { h } from "./dom.js";

/** The API's limit. */
const MAX_BYTES = 128 * 1024;
/** Enough for a sharp logo on a dense screen. */
const MAX_WIDTH = 640;
const MAX_HEIGHT = 160;
/** In order of preference. JPEG is last because it has no transparency. */
const TYPES = ["image/png", "image/webp", "image/jpeg"];

/**
 * Draws the image at the size of a logo. A browser runs no script of an SVG file that it loads as
 * an image, and only the pixels are kept.
 * @param {Blob} file
 */
async function draw(file) {
  const image = h("img", { src: URL.createObjectURL(file) });
  try {
    await image.decode();
  } catch {
    throw new Error("This file is not an image. Choose a PNG, JPEG, WebP or SVG file.");
  } finally {
    URL.revokeObjectURL(image.src);
  }
  const width = image.naturalWidth || MAX_HEIGHT;
  const height = image.naturalHeight || MAX_HEIGHT;
  const toFit = Math.min(MAX_WIDTH / width, MAX_HEIGHT / height);
  const scale = file.type === "image/svg+xml" ? toFit : Math.min(toFit, 1);
  const canvas = h("canvas", {
    width: Math.max(1, Math.round(width * scale)),
    height: Math.max(1, Math.round(height * scale)),
  });
  const context = canvas.getContext("2d");
  if (context) context.imageSmoothingQuality = "high";
  context?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas;
}

/**
 * The logo as a `data:` URL.
 * @param {Blob} file
 */
export async function readLogo(file) {
  const canvas = await draw(file);
  for (const type of TYPES) {
    const dataUrl = canvas.toDataURL(type);
    // Four characters of base64 hold three bytes.
    if (dataUrl.length * 0.75 <= MAX_BYTES) return dataUrl;
  }
  throw new Error("This image has too much detail for a logo. Choose a simpler one.");
}
