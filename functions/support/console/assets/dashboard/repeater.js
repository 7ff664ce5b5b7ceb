// Repeats a request while the tab is visible.

import { MINUTE_MS } from "../lib/durations.js";

/** A connection that an outage cut can stay open for ever, with no reply. */
const TIMEOUT_MS = MINUTE_MS;

export class Repeater {
  dueAt = Infinity;
  timer = 0;
  /** @type {AbortController | null} */
  running = null;
  isStopped = false;

  /**
   * @param {(signal: AbortSignal) => Promise<number>} task Gives the wait until its next run. It
   *   must show nothing once `isSuperseded(signal)`.
   */
  constructor(task) {
    this.task = task;
    document.addEventListener("visibilitychange", this.arm);
  }

  /** Sets the timer. What became due in a hidden tab runs as soon as the tab is shown. */
  arm = () => {
    clearTimeout(this.timer);
    if (document.hidden || this.dueAt === Infinity) return;
    const wait = this.dueAt - Date.now();
    if (wait > 0) this.timer = setTimeout(this.arm, wait);
    else this.run();
  };

  /**
   * Runs the task after a wait, in place of any run that is planned or in progress.
   * @param {number} waitMs
   */
  schedule(waitMs) {
    this.running?.abort();
    this.running = null;
    this.dueAt = this.isStopped ? Infinity : Date.now() + waitMs;
    this.arm();
  }

  async run() {
    const controller = new AbortController();
    this.running = controller;
    this.dueAt = Infinity;
    const giveUp = () => controller.abort(new Error("The server took too long to answer."));
    const timeout = setTimeout(giveUp, TIMEOUT_MS);
    const waitMs = await this.task(controller.signal).finally(() => clearTimeout(timeout));
    if (this.running !== controller) return;
    this.running = null;
    this.schedule(waitMs);
  }

  /** @param {AbortSignal} signal */
  isSuperseded = (signal) => this.running?.signal !== signal;

  stop() {
    this.isStopped = true;
    this.schedule(Infinity);
    document.removeEventListener("visibilitychange", this.arm);
  }
}
