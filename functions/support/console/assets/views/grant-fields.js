// The form controls for a role and its scope, and how a list shows a scope.

import { h } from "../lib/dom.js";
import { field, select } from "../lib/forms.js";
import { describeScope, scopePicker } from "./scope-picker.js";

/**
 * The input `role`, and a scope picker that is hidden for the role `admin`.
 * @param {DomainContext} context
 * @param {[string, string][]} roleOptions
 * @param {{role?: Role, scope?: Scope}} current
 */
export async function grantFields(context, roleOptions, current = {}) {
  const picker = await scopePicker(context, current.scope);
  const update = () => {
    picker.element.hidden = role.value === "admin";
  };
  const role = select("role", roleOptions, current.role, { onchange: update });
  update();
  return {
    fields: [field("Role", role), picker.element],
    read: () => ({ role: role.value, scope: picker.element.hidden ? null : picker.read() }),
  };
}

/**
 * @param {Scope | undefined} scope
 * @param {string} zone
 */
export const scopeCell = (scope, zone) =>
  h("span", scope ? "" : "muted", describeScope(scope, zone) || "No things");
