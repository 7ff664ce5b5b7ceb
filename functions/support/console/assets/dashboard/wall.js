// The wall screen: the dashboard alone, filling a screen that does not go to sleep. The address
// holds this mode, so a screen that restarts comes back to it.

import { addressParams, addressWith } from "./filters.js";

export class Wall {
  /** @type {{release(): Promise<void>} | undefined} */
  wakeLock;

  /** @param {AbortSignal} signal Aborts when the reader leaves the dashboard. */
  constructor(signal) {
    /** @param {KeyboardEvent} event */
    const onKey = ({ key }) => {
      if (key === "Escape" && !document.querySelector("dialog[open]")) this.leave();
    };
    const onFullScreen = () => {
      if (!document.fullscreenElement) this.leave();
    };
    document.addEventListener("keydown", onKey, { signal });
    document.addEventListener("fullscreenchange", onFullScreen, { signal });
    // The browser releases the lock whenever the tab is hidden.
    document.addEventListener("visibilitychange", () => this.apply(this.isOn), { signal });
    signal.addEventListener("abort", () => this.apply(false));
    if (!signal.aborted) this.apply(addressParams().has("wall"));
  }

  get isOn() {
    return document.documentElement.classList.contains("wall");
  }

  /** @param {boolean} isOn */
  async apply(isOn) {
    document.documentElement.classList.toggle("wall", isOn);
    this.wakeLock?.release();
    if (!isOn && document.fullscreenElement) document.exitFullscreen();
    if (!isOn || document.hidden) return;
    // Browsers offer the lock only on HTTPS and on localhost, and may refuse it.
    this.wakeLock = await navigator.wakeLock?.request("screen").catch(() => undefined);
    if (!this.isOn) this.wakeLock?.release();
  }

  enter() {
    history.replaceState(null, "", addressWith({ wall: true }));
    this.apply(true);
    // Where the browser refuses, the dashboard still fills the window.
    document.documentElement.requestFullscreen?.().catch(() => {});
  }

  leave() {
    if (!this.isOn) return;
    history.replaceState(null, "", addressWith({ wall: null }));
    this.apply(false);
  }
}
