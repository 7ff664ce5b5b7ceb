// Fields, forms and dialogs.

import { parseJson } from "./api.js";
import { h, setChildren } from "./dom.js";
import { button, copyable, errorMessage, notice } from "./ui.js";

let hints = 0;
export const NAME_PROPS = {
  required: true,
  pattern: "[A-Za-z0-9][A-Za-z0-9._:\\-]{0,127}",
  autocapitalize: "off",
};
export const NAME_HINT =
  "Letters, digits, dots, dashes, colons and underscores. It cannot change later.";
export const USERNAME_PROPS = { ...NAME_PROPS, pattern: "[A-Za-z0-9][A-Za-z0-9._:@+\\-]{0,127}" };
export const NEW_PASSWORD_PROPS = {
  type: "password",
  required: true,
  minlength: 8,
  autocomplete: "new-password",
};

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export function field(label, control, hint) {
  control.id = `field-${++hints}`;
  if (hint) control.setAttribute("aria-describedby", `hint-${hints}`);
  return h(
    "div",
    "field",
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `hint-${hints}` }, hint),
  );
}

/** @param {string} name @param {string | number | null} [value] @param {import("./dom.js").Props} props */
export const input = (name, value, props = {}) =>
  h("input", { name, value, autocomplete: "off", ...props });

/** @param {string} name @param {string} value */
export const textarea = (name, value, rows = 3) =>
  h("textarea", { name, rows, spellcheck: "false" }, value);

/**
 * @param {string} name
 * @param {(string | [string, string])[]} options
 * @param {string | null} [chosen]
 * @param {import("./dom.js").Props} props
 */
export function select(name, options, chosen, props = {}) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return h(
    "select",
    { name, ...props },
    pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

/** @param {string} name @param {string} label @param {boolean} checked */
export const checkbox = (name, label, checked) =>
  h("label", "checkbox", h("input", { type: "checkbox", name, checked }), label);

/**
 * @param {string} legend
 * @param {string} prefix
 * @param {string[]} names
 * @param {string[]} chosen
 * @param {string} whenNone
 */
export function checkboxes(legend, prefix, names, chosen, whenNone) {
  const boxes = names.map((name) => checkbox(`${prefix}${name}`, name, chosen.includes(name)));
  return h(
    "fieldset",
    "",
    h("legend", "", legend),
    names.length ? boxes : h("small", "", whenNone),
  );
}

/** @param {StringMap} values @param {string} prefix */
export const checkedNames = (values, prefix) =>
  Object.keys(values).flatMap((name) => (name.startsWith(prefix) ? name.slice(prefix.length) : []));

/** @param {string} text */
export const splitWords = (text) => text.split(/[\s,]+/).filter(Boolean);

/** @param {StringMap} pairs */
export const formatPairs = (pairs) =>
  Object.entries(pairs)
    .map(([key, value]) => `${key}: ${value}`)
    .join("\n");

/**
 * @param {string} text
 * @param {StringMap} before It is returned if the text is unedited, since not every pair survives as a line.
 * @returns {StringMap}
 */
export function parsePairs(text, before = {}) {
  if (text === formatPairs(before)) return before;
  const pairs = text
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => {
      const [, key, value] = line.match(/^(.+?): (.*)$/) ?? line.match(/^(.+?):(.*)$/) ?? [];
      if (!key) throw new Error(`Write “${line}” as “key: value”.`);
      return [key.trim(), value.trim()];
    });
  return Object.fromEntries(pairs);
}

/** @param {string} text @returns {JsonObject} */
export function parseObject(text) {
  if (!(text.trim() || "{").startsWith("{"))
    throw new Error('This is a JSON object, such as {"interval": 30}.');
  return parseJson(text.trim() || "{}");
}

/**
 * A failure shows above its buttons, and what was typed stays.
 * @param {Child} fields
 * @param {string} label
 * @param {(values: StringMap) => unknown} action
 * @param {Child} [beside]
 */
export function form(fields, label, action, beside = null, kind = "primary") {
  const [trouble, submit] = [h("div", "messages"), h("button", `button ${kind}`, label)];
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    setChildren(trouble);
    try {
      await action(
        Object.fromEntries(
          [...new FormData(element)].map(([name, value]) => [name, String(value)]),
        ),
      );
    } catch (error) {
      setChildren(trouble, notice(errorMessage(error), "error"));
    }
    submit.ariaBusy = null;
  };
  /** @type {HTMLFormElement} */
  const element = h("form", { onsubmit }, fields, trouble, h("div", "actions", beside, submit));
  return element;
}

/** @param {string} title @param {(close: () => void) => Child} body */
export function openDialog(title, body, kind = "") {
  /** @type {HTMLDialogElement} */
  const element = h("dialog", {
    class: kind,
    "aria-label": title,
    onclose: () => element.remove(),
  });
  document.body.append(
    setChildren(
      element,
      h("h2", "", title),
      body(() => element.close()),
    ),
  );
  element.showModal();
  return element;
}

/**
 * A dialog that closes once its action has succeeded.
 * @param {string} title
 * @param {Child} fields
 * @param {string} label
 * @param {(values: StringMap) => unknown} action
 */
export function openFormDialog(title, fields, label, action, kind = "primary") {
  return openDialog(title, (close) =>
    form(
      fields,
      label,
      async (values) => {
        await action(values);
        close();
      },
      button("Cancel", close),
      kind,
    ),
  );
}

/**
 * @param {string} title
 * @param {string} consequence What will go.
 * @param {string} label
 * @param {() => unknown} action
 * @param {string} [name] To be typed, where data is lost.
 */
export function openConfirmDialog(title, consequence, label, action, name) {
  const check =
    name &&
    field(
      `Type “${name}” to go ahead`,
      input("name", "", { required: true, autocapitalize: "off" }),
    );
  openFormDialog(
    title,
    [h("p", "", consequence), check],
    label,
    (values) => {
      if (name && values.name.trim() !== name)
        throw new Error("That is not its name. Nothing was deleted.");
      return action();
    },
    "danger",
  );
}

/** @param {string} title @param {string} secret @param {string} advice */
export function showSecret(title, secret, advice) {
  openDialog(title, (close) => [
    h("p", "", advice),
    copyable(secret, title),
    notice("It is shown only now.", "warning"),
    h("div", "actions", button("Done", close, "primary")),
  ]);
}
