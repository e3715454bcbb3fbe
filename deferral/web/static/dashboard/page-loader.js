// Decides when to reload the data of one page, and records the outcome.

import { getServerTimestamp } from "./clock.js";

const MIN_DELAY_MS = 200;
const DEFAULT_INTERVAL_MS = 10_000;
const RETRY_INTERVAL_MS = 2000;
// After an expensive load, the delay is this multiple of its duration, which bounds the server's load.
const EXPENSIVE_DELAY_FACTOR = 4;

export class PageLoader {
  /** The reason that the last load failed. */
  error = null;
  /** The timestamp of the last successful load. */
  loadedAt = null;
  #page;
  #isLoading = false;
  #isInvalidated = true;
  #earliestLoadAt = 0;
  #latestLoadAt = 0;

  constructor(page) {
    this.#page = page;
  }

  invalidate() {
    this.#isInvalidated = true;
  }

  /** Resolves with whether it attempted a load. */
  async loadIfDue() {
    const startedAt = performance.now();
    const dueAt = this.#isInvalidated ? this.#earliestLoadAt : this.#latestLoadAt;
    if (this.#isLoading || startedAt < dueAt) return false;
    [this.#isLoading, this.#isInvalidated] = [true, false];
    try {
      await this.#page.load();
      [this.error, this.loadedAt] = [null, getServerTimestamp()];
    } catch (error) {
      this.error = error.message;
    }
    this.#isLoading = false;
    const endedAt = performance.now();
    const delayMs = this.#page.isExpensive ? EXPENSIVE_DELAY_FACTOR * (endedAt - startedAt) : 0;
    const intervalMs = this.error ? RETRY_INTERVAL_MS : (this.#page.reloadIntervalMs ?? DEFAULT_INTERVAL_MS);
    this.#earliestLoadAt = endedAt + Math.max(MIN_DELAY_MS, delayMs);
    this.#latestLoadAt = endedAt + Math.max(intervalMs, delayMs);
    return true;
  }
}
