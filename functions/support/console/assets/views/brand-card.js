// The form for a brand: a domain's own, or the installation's default.

import { brandHeading, setAccent } from "../lib/brand.js";
import { h, setChildren } from "../lib/dom.js";
import { field, form, input } from "../lib/forms.js";
import { readLogo } from "../lib/logo-file.js";
import { button, card, errorMessage, notice, toast } from "../lib/ui.js";

/** The console's own accent in the light theme. */
const PRODUCT_COLOUR = "#0f766e";
const COLOUR_PROPS = {
  pattern: "#[0-9a-fA-F]{6}",
  title: "Write the colour as # and six hexadecimal digits, such as #0f766e.",
  autocapitalize: "off",
};

/**
 * @typedef {object} BrandEditor
 * @property {string} title
 * @property {string} explanation
 * @property {Brand} brand What is saved now.
 * @property {Brand} defaults What applies where `brand` has nothing.
 * @property {(brand: JsonObject) => Promise<unknown>} save Gets null for each empty property.
 */

/**
 * A text input for a colour, and beside it the browser's colour picker.
 * @param {string | undefined} colour
 * @param {string} fallback
 */
function colourControls(colour, fallback) {
  const text = input("color", colour, { ...COLOUR_PROPS, placeholder: fallback });
  const picker = input("", colour ?? fallback, { type: "color", "aria-label": "Pick a colour" });
  const read = () => (text.validity.patternMismatch ? "" : text.value);
  picker.addEventListener("input", () => {
    text.value = picker.value;
    text.setCustomValidity("");
  });
  text.addEventListener("input", () => {
    picker.value = read() || fallback;
  });
  const hint = "It is darkened or lightened where text would be hard to read.";
  return { element: h("div", "colour-field", field("Colour", text, hint), picker), read };
}

/**
 * The brand as it looks in one theme.
 * @param {Brand} brand
 * @param {"light" | "dark"} theme
 */
function sample(brand, theme) {
  const parts = [brandHeading(brand), h("span", "button primary small", "Button")];
  const element = h("div", `brand-sample ${theme}`, parts);
  setAccent(element, brand.color ?? PRODUCT_COLOUR);
  return element;
}

/**
 * @param {ViewContext} context
 * @param {BrandEditor} editor
 */
export function brandCard(context, { title, explanation, brand, defaults, save }) {
  /** The path of the saved logo, or a new logo as a `data:` URL. */
  let logo = brand.logo ?? null;
  let logoPreview = logo;
  const name = input("name", brand.name, { maxlength: 64, placeholder: defaults.name });
  const colour = colourControls(brand.color, defaults.color ?? PRODUCT_COLOUR);
  const file = input("", null, { type: "file", accept: "image/*" });
  const fileError = h("div", "messages");
  const samples = h("div", { class: "columns", "aria-hidden": "true" });

  const update = () => {
    const shown = {
      name: name.value.trim() || defaults.name,
      color: colour.read() || defaults.color,
      logo: logoPreview ?? defaults.logo,
    };
    setChildren(samples, sample(shown, "light"), sample(shown, "dark"));
    setChildren(logoActions, logo && removeButton);
  };
  /** @param {{dataUrl: string, image: Blob} | null} chosen */
  const setLogo = (chosen) => {
    if (logoPreview?.startsWith("blob:")) URL.revokeObjectURL(logoPreview);
    logo = chosen?.dataUrl ?? null;
    logoPreview = chosen && URL.createObjectURL(chosen.image);
    if (!chosen) file.value = "";
    update();
  };
  const removeButton = button("Remove the logo", () => setLogo(null), "small");
  const logoActions = h("div", "toolbar unpadded");
  file.addEventListener("change", async () => {
    setChildren(fileError);
    try {
      const image = file.files?.[0];
      if (image) setLogo({ dataUrl: await readLogo(image), image });
    } catch (error) {
      file.value = "";
      setChildren(fileError, notice(errorMessage(error), "error"));
    }
  });
  update();

  const fields = [
    h("p", "muted", explanation),
    h("div", { class: "columns", oninput: update }, field("Brand name", name), colour.element),
    field("Logo", file, "A PNG, JPEG, WebP or SVG file. A square one also makes a good icon."),
    fileError,
    logoActions,
    samples,
  ];
  const submit = async () => {
    await save({ name: name.value.trim() || null, color: colour.read() || null, logo });
    await context.refresh({ reloadIdentity: true });
    toast("Saved.");
  };
  return card(title, null, h("div", "card-body", form(fields, "Save the brand", submit)));
}
