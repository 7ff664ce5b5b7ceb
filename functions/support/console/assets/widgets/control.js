// The `control` widget: for each thing, an input that changes its desired state, and whether the
// thing has confirmed the change.

import { h, setChildren } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { compareText } from "../lib/things.js";
import { errorMessage } from "../lib/ui.js";
import { describeValue, INPUTS } from "./control-inputs.js";
import { thingNamer } from "./figures.js";
import { noThings } from "./parts.js";

// While a change is pending, the widget refreshes at intervals that grow between these two.
const FIRST_POLL_MS = 1500;
const LAST_POLL_MS = 30_000;
const POLL_GROWTH = 1.25;

/** @type {Record<ControlState, [text: string, className: string, symbol: import("../lib/icons.js").IconName]>} */
const STATES = {
  confirmed: ["Confirmed", "success", "check"],
  pending: ["Pending", "warning", "clock"],
  failed: ["Failed", "error", "danger"],
  unknown: ["Not set", "", "unknown"],
};

/** One thing's input and state. */
class ControlRow {
  /** @type {ControlItem | undefined} */
  #item;
  /** Changes are sent one after another, so that the last one wins. */
  #sending = Promise.resolve();
  #unsentCount = 0;
  /** Why the last change was not saved. */
  #refusal = "";
  #name = h("b", "drawing-label");
  #state = h("div", { class: "badges", role: "status" });

  /**
   * @param {Widget} widget
   * @param {(value: unknown) => Promise<unknown>} save
   * @param {() => void} onSaved
   */
  constructor(widget, save, onSaved) {
    this.widget = widget;
    this.save = save;
    this.onSaved = onSaved;
    this.input = INPUTS[widget.control?.input ?? "switch"](widget, (value) => this.#send(value));
    const inputs = h("div", "drawing-input", this.input.elements);
    this.element = h("div", "drawing-control", h("div", "", this.#name, this.#state), inputs);
  }

  /**
   * @param {ControlItem} item
   * @param {string} name
   * @param {boolean} canControl
   */
  update(item, name, canControl) {
    this.#name.textContent = name;
    this.input.control.ariaLabel = `${this.widget.title ?? this.widget.control?.state}: ${name}`;
    this.input.control.disabled = !canControl;
    // A reply that was requested before a change would undo that change on the screen.
    if (this.#unsentCount) return;
    if (JSON.stringify(item) !== JSON.stringify(this.#item)) this.#refusal = "";
    this.#item = item;
    this.#showItem();
  }

  #showItem() {
    const { desired, reported, state = "unknown" } = this.#item ?? {};
    this.input.show(desired ?? reported);
    if (this.#refusal) return this.#showState("failed", this.#refusal);
    const hasReport = reported !== undefined && reported !== null;
    const report = hasReport ? `Reports ${describeValue(this.widget, reported)}` : "No report yet";
    this.#showState(state, state === "confirmed" ? "" : report);
  }

  /**
   * @param {ControlState} state
   * @param {string} detail
   */
  #showState(state, detail) {
    const [text, className, symbol] = STATES[state];
    const notes = [detail, this.input.control.disabled && "View only"].filter(Boolean).join(" · ");
    // A screen reader announces every change of this element.
    if (this.#state.textContent === text + notes) return;
    const badge = h("span", `badge drawing-badge ${className}`, icon(symbol), text);
    setChildren(this.#state, badge, h("small", "", notes));
  }

  /** @param {unknown} value */
  #send(value) {
    this.#unsentCount++;
    this.#refusal = "";
    this.input.show(value);
    this.#showState("pending", "Sending");
    this.#sending = this.#sending.then(async () => {
      try {
        await this.save(value);
        this.#refusal = "";
      } catch (error) {
        this.#refusal = `Not sent. ${errorMessage(error)}`;
      }
      if (--this.#unsentCount) return;
      if (this.#refusal) this.#showItem();
      else this.onSaved();
    });
  }
}

/**
 * @param {Widget} widget
 * @param {WidgetHost} host
 * @returns {WidgetView<ControlItem>}
 */
export function create(widget, host) {
  const element = h("div", "drawing-scroll drawing-controls");
  /** @type {Map<string, ControlRow>} */
  let rows = new Map();
  let pollMs = FIRST_POLL_MS;
  let timer = 0;
  let isDestroyed = false;

  function pollLater() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      pollMs = Math.min(pollMs * POLL_GROWTH, LAST_POLL_MS);
      pollLater();
      if (!document.hidden) host.refresh();
    }, pollMs);
  }

  /** @param {string} thing */
  function newRow(thing) {
    /** @param {unknown} value */
    const save = async (value) =>
      host.setDesired?.(thing, { [widget.control?.state ?? ""]: value });
    return new ControlRow(widget, save, () => {
      if (isDestroyed) return;
      pollMs = FIRST_POLL_MS;
      pollLater();
      host.refresh();
    });
  }

  /** @param {WidgetReply<ControlItem>} reply */
  function update(reply) {
    const nameOf = thingNamer(reply);
    const items = [...reply.items].sort((a, b) => compareText(nameOf(a.thing), nameOf(b.thing)));
    const canControl = Boolean(host.setDesired && reply.can_control);
    const earlierThings = [...rows.keys()];
    rows = new Map(items.map(({ thing }) => [thing, rows.get(thing) ?? newRow(thing)]));
    for (const item of items) rows.get(item.thing)?.update(item, nameOf(item.thing), canControl);
    // Moving an input would take the focus from it, and end a drag.
    if (!items.length) setChildren(element, noThings());
    else if (String(earlierThings) !== String([...rows.keys()])) {
      setChildren(
        element,
        [...rows.values()].map((row) => row.element),
      );
    }
    clearTimeout(timer);
    if (canControl && !isDestroyed && items.some(({ state }) => state === "pending")) pollLater();
  }

  function destroy() {
    isDestroyed = true;
    clearTimeout(timer);
  }

  return { element, update, destroy };
}
