// Modal dialogs.

import { h, setChildren } from "./dom.js";
import { field, form, input } from "./forms.js";
import { button, copyable, notice } from "./ui.js";

/**
 * Opens a dialog, which removes itself from the page when it closes.
 * @param {string} title
 * @param {(close: () => void) => Child} renderBody
 */
export function openDialog(title, renderBody, className = "") {
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", {
    class: className,
    "aria-label": title,
    onclose: () => dialog.remove(),
  });
  const body = renderBody(() => dialog.close());
  document.body.append(setChildren(dialog, h("h2", "", title), body));
  dialog.showModal();
  return dialog;
}

/**
 * Opens a dialog with a form. The dialog closes once `action` has succeeded.
 * @param {string} title
 * @param {Child} fields
 * @param {string} submitLabel
 * @param {(values: StringMap) => unknown} action
 */
export function openFormDialog(title, fields, submitLabel, action, submitClass = "primary") {
  return openDialog(title, (close) => {
    /** @param {StringMap} values */
    const submit = async (values) => {
      await action(values);
      close();
    };
    return form(fields, submitLabel, submit, {
      otherButtons: button("Cancel", close),
      submitClass,
    });
  });
}

/**
 * Asks the user to confirm a destructive action. With `nameToType`, they must also type that name.
 * @param {{title: string, consequence: string, submitLabel: string, nameToType?: string}} question
 * @param {() => unknown} action
 */
export function openConfirmDialog({ title, consequence, submitLabel, nameToType }, action) {
  const nameInput = input("name", "", { required: true, autocapitalize: "off" });
  const fields = [
    h("p", "", consequence),
    nameToType && field(`Type “${nameToType}” to go ahead`, nameInput),
  ];
  const submit = () => {
    if (nameToType && nameInput.value.trim() !== nameToType) {
      throw new Error("The name does not match. Nothing was deleted.");
    }
    return action();
  };
  openFormDialog(title, fields, submitLabel, submit, "danger");
}

/**
 * Shows a secret that the API returns only once.
 * @param {string} title
 * @param {string} secret
 * @param {string} instructions
 */
export function showSecret(title, secret, instructions) {
  openDialog(title, (close) => [
    h("p", "", instructions),
    copyable(secret, title),
    notice("Copy it now. It will not be shown again.", "warning"),
    h("div", "actions", button("Done", close, "primary")),
  ]);
}
