// The roles that a member can have in a domain.

import { serverNow } from "./api.js";

/**
 * Each role with its description, from the fewest rights to the most.
 * @type {[Role, string][]}
 */
export const ROLE_OPTIONS = [
  ["viewer", "Viewer: looks, and changes nothing"],
  ["responder", "Responder: also acknowledges alerts and snoozes things"],
  ["editor", "Editor: also manages things, readings and rules"],
  ["admin", "Admin: also manages members, keys, channels and settings"],
];

const ROLES = ROLE_OPTIONS.map(([role]) => role);

/**
 * Whether `role` has all the rights of `needed`.
 * @param {Role} role
 * @param {Role} needed
 */
export const includesRole = (role, needed) => ROLES.indexOf(role) >= ROLES.indexOf(needed);

/** @param {Scope | null} scope */
export function coversPresent(scope) {
  const hasBegun = !scope?.from || Date.parse(scope.from) <= serverNow();
  return hasBegun && (!scope?.to || serverNow() < Date.parse(scope.to));
}

/** @param {DomainContext} context */
export const canRespond = (context) => context.can("responder") && coversPresent(context.scope);
