// Probes the server periodically, because an open WebSocket does not show that the server has hung.

import { sendRequest } from "./api.js";

const PROBE_INTERVAL_MS = 4000;
const PROBE_TIMEOUT_MS = 8000;

export class ServerMonitor {
  /** The reason that the last probe failed. */
  error = null;
  /** The last response of /api/health, which only an admin can read. */
  health = null;
  #session;
  #isProbing = false;

  constructor(session) {
    this.#session = session;
    setInterval(() => this.probeServer(), PROBE_INTERVAL_MS);
    document.addEventListener("visibilitychange", () => this.probeServer());
  }

  async probeServer() {
    if (this.#isProbing || document.hidden) return;
    this.#isProbing = true;
    try {
      await this.#session.refresh(PROBE_TIMEOUT_MS);
      await sendRequest("GET", "healthz", { timeoutMs: PROBE_TIMEOUT_MS });
      this.error = null;
    } catch (error) {
      this.error = error.message;
    }
    this.#isProbing = false;
    const canReadHealth = !this.error && this.#session.principal?.admin;
    this.health = canReadHealth
      ? await this.#session.sendRequest("GET", "api/health").catch(() => null)
      : null;
  }
}
