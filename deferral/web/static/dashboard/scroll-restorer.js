// Saves the scroll position of each history entry. The browser would restore it before the data has loaded.

import { generateId } from "../random-id.js";
import { readStoredValue, writeStoredValue } from "../storage.js";

const getStorageKey = (entryId) => `deferral.scroll.${entryId}`;

export class ScrollRestorer {
  entryId = null;
  #pendingPosition = null;

  constructor() {
    history.scrollRestoration = "manual";
    addEventListener("pagehide", () => this.#savePosition());
  }

  /** Call it after a navigation and before rendering. A new entry has the position of `sourceEntryId`. */
  switchEntry(sourceEntryId) {
    this.#savePosition();
    const position = readStoredValue(
      "sessionStorage",
      getStorageKey(history.state?.entryId ?? sourceEntryId),
    );
    this.#pendingPosition = position === null ? null : Number(position);
    this.entryId = history.state?.entryId ?? generateId();
    history.replaceState({ ...history.state, entryId: this.entryId }, "");
  }

  /** Call it after rendering loaded data. */
  restorePosition() {
    if (this.#pendingPosition !== null) scrollTo(0, this.#pendingPosition);
    this.#pendingPosition = null;
  }

  #savePosition() {
    if (this.entryId)
      writeStoredValue("sessionStorage", getStorageKey(this.entryId), this.#pendingPosition ?? scrollY);
  }
}
