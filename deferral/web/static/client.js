// Live status in a browser tab. A WebSocket frame only triggers a read of /api/changes, so each change is
// reported once and in order, whether the socket is open, closed or reconnecting.

import { tab } from "./tab.js";

const POLL_INTERVAL_MS = 1000; // while the socket is closed
const LIVE_POLL_INTERVAL_MS = 30_000; // a socket can fail without a close event
const BROADCAST_POLL_DELAY_MS = 500;
const MIN_RECONNECT_DELAY_MS = 250;
const MAX_RECONNECT_DELAY_MS = 15_000;
const REQUEST_TIMEOUT_MS = 30_000;

// With a larger backlog, reading the tasks again is faster than replaying their changes.
const MAX_REPLAYED_PAGES = 20;
const MAX_TRACKED_VERSIONS = 50_000;

export class RequestError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export class LiveStatus {
  /** "connecting", "live", "polling", "offline", "signed-out" or "closed". */
  connection = "closed";

  #baseUrl;
  #socketUrl;
  #listeners = new Map();
  #watchedIds = new Set();
  #versions = new Map();
  #socket = null;
  #cursor = null;
  #abortController = null; // aborted by close()
  #reconnectCount = 0;
  #reconnectTimer = null;
  #pollTimer = null;
  #nextPollAt = Infinity;
  #currentPoll = Promise.resolve();
  #queuedPoll = null;

  /** `base` is where the application is mounted. Both URLs are resolved against the page. */
  constructor({ base = new URL("..", import.meta.url), socketUrl } = {}) {
    this.#baseUrl = new URL(String(base).replace(/\/?$/, "/"), location.href);
    this.#socketUrl = socketUrl ? new URL(socketUrl, location.href) : new URL("ws", this.#baseUrl);
    this.#socketUrl.protocol = this.#socketUrl.protocol.replace("http", "ws");
  }

  get tabId() {
    return tab.id;
  }

  /** Listen for "status", "change", "changed", "reset" or "connection". Returns a function that removes it. */
  on(type, listener) {
    if (!this.#listeners.has(type)) this.#listeners.set(type, new Set());
    this.#listeners.get(type).add(listener);
    return () => this.#listeners.get(type).delete(listener);
  }

  /** Read tasks after this resolves, or at "reset", and no later change is missed. It never rejects. */
  async start() {
    if (!this.#abortController) {
      this.#abortController = new AbortController();
      const { signal } = this.#abortController;
      tab.addEventListener("idchange", () => this.#handleTabIdChange(), { signal });
      addEventListener("online", () => this.connection !== "live" && this.#openSocket(), { signal });
      this.#setConnection("connecting");
      this.#openSocket();
    }
    await this.#requestPoll();
    return this;
  }

  close(connection = "closed") {
    this.#abortController?.abort();
    this.#abortController = null;
    clearTimeout(this.#pollTimer);
    this.#nextPollAt = Infinity;
    this.#closeSocket();
    this.#setConnection(connection);
  }

  /** Call the API, as in request("POST", "api/tasks/7/cancel"). Throws a RequestError for an error status. */
  async request(method, path, { query = {}, body } = {}) {
    const url = new URL(path.replace(/^\//, ""), this.#baseUrl);
    for (const [name, value] of Object.entries(query)) {
      if (value != null) url.searchParams.set(name, value);
    }
    const response = await fetch(url, {
      method,
      body: body === undefined ? undefined : JSON.stringify(body),
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    if (response.ok) return response.json();
    if (response.status === 401) this.close("signed-out");
    // A proxy's error page is not JSON.
    const { detail = `the server answered ${response.status}` } = await response.json().catch(() => ({}));
    throw new RequestError(response.status, detail);
  }

  /** Send a task's status to this tab, beginning with the current one. Resolves with the task. */
  async watch(id) {
    const task = await this.request("PUT", `api/tasks/${id}/subscription`, { query: { tab_id: tab.id } });
    this.#watchedIds.add(task.id);
    this.#reportStatus(task);
    return task;
  }

  async unwatch(id) {
    this.#watchedIds.delete(Number(id));
    await this.request("DELETE", `api/tasks/${id}/subscription`, { query: { tab_id: tab.id } });
  }

  #hasListener(type) {
    return this.#listeners.get(type)?.size > 0;
  }

  #emitEvent(type, detail) {
    for (const listener of this.#listeners.get(type) ?? []) {
      try {
        listener(detail);
      } catch (error) {
        reportError(error); // the remaining listeners still run
      }
    }
  }

  #setConnection(connection) {
    if (connection === this.connection) return;
    this.connection = connection;
    this.#emitEvent("connection", connection);
  }

  #reportStatus({ id, state, version }) {
    if (this.#versions.get(id) >= version) return;
    this.#versions.delete(id);
    this.#versions.set(id, version);
    if (this.#versions.size > MAX_TRACKED_VERSIONS) this.#versions.delete(this.#versions.keys().next().value);
    this.#emitEvent("status", { id, state });
  }

  #openSocket() {
    this.#closeSocket();
    const url = new URL(this.#socketUrl);
    url.searchParams.set("tab_id", tab.id);
    const socket = new WebSocket(url);
    this.#socket = socket;
    let openedAt = Infinity;
    socket.onopen = () => {
      openedAt = Date.now();
      this.#requestPoll();
    };
    socket.onmessage = ({ data }) => this.#handleFrame(data);
    socket.onclose = () => {
      // The server accepts a socket before it rejects it, so only a long connection resets the backoff.
      if (Date.now() - openedAt > MAX_RECONNECT_DELAY_MS) this.#reconnectCount = 0;
      const maxDelayMs = Math.min(
        MIN_RECONNECT_DELAY_MS * 2 ** this.#reconnectCount++,
        MAX_RECONNECT_DELAY_MS,
      );
      this.#reconnectTimer = setTimeout(() => this.#openSocket(), maxDelayMs * (0.5 + Math.random() / 2));
      this.#requestPoll();
    };
  }

  #closeSocket() {
    clearTimeout(this.#reconnectTimer);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
  }

  #handleTabIdChange() {
    this.#setConnection("connecting");
    this.#openSocket();
    this.#renewWatches();
  }

  async #renewWatches() {
    for (const id of [...this.#watchedIds]) {
      await this.watch(id).catch((error) => error.status === 404 && this.#watchedIds.delete(id));
    }
  }

  async #handleFrame(data) {
    let frame = null;
    try {
      frame = JSON.parse(data);
    } catch {
      // Handled like a frame of an unknown type: it triggers a poll.
    }
    if (frame?.type === "changed") {
      this.#emitEvent("changed");
      // Every tab receives this frame, so only tabs with a "change" listener poll.
      if (this.#hasListener("change")) this.#schedulePoll(BROADCAST_POLL_DELAY_MS);
      return;
    }
    const isUpToDate = await this.#requestPoll();
    // A policy may send the status of a task that this principal cannot read.
    if (isUpToDate && frame?.type === "task-status" && !this.#versions.has(frame.id)) {
      this.#emitEvent("status", { id: frame.id, state: frame.state });
    }
  }

  #schedulePoll(delayMs) {
    if (Date.now() + delayMs >= this.#nextPollAt) return;
    clearTimeout(this.#pollTimer);
    this.#nextPollAt = Date.now() + delayMs;
    this.#pollTimer = setTimeout(() => this.#requestPoll(), delayMs);
  }

  /** Resolves with the success of a poll that began after this call. Concurrent calls share one poll. */
  #requestPoll() {
    this.#queuedPoll ??= this.#currentPoll.then(() => {
      this.#queuedPoll = null;
      this.#currentPoll = this.#runPoll();
      return this.#currentPoll;
    });
    return this.#queuedPoll;
  }

  async #runPoll() {
    if (!this.#abortController) return false;
    clearTimeout(this.#pollTimer);
    this.#nextPollAt = Infinity;
    const hasSucceeded = await this.#replayChanges().then(
      () => true,
      () => false,
    );
    if (!this.#abortController) return false;
    const readyState = this.#socket?.readyState;
    const isFirstAttempt =
      readyState === WebSocket.CONNECTING && this.connection === "connecting" && !this.#reconnectCount;
    const onlineStatus = readyState === WebSocket.OPEN ? "live" : isFirstAttempt ? "connecting" : "polling";
    this.#setConnection(hasSucceeded ? onlineStatus : "offline");
    this.#schedulePoll(this.connection === "live" ? LIVE_POLL_INTERVAL_MS : POLL_INTERVAL_MS);
    return hasSucceeded;
  }

  async #replayChanges() {
    // A page that only listens for "changed" needs one change, not the complete feed.
    const needsEveryChange =
      this.#watchedIds.size > 0 || ["status", "change", "reset"].some((type) => this.#hasListener(type));
    let hasChanges = false;
    for (
      let pageCount = 0;
      this.#cursor !== null && pageCount < (needsEveryChange ? MAX_REPLAYED_PAGES : 1);
      pageCount++
    ) {
      const query = { cursor: this.#cursor, tab_id: tab.id, limit: needsEveryChange ? null : 1 };
      const page = await this.request("GET", "api/changes", { query }).catch((error) => {
        if (error.status !== 410) throw error;
      });
      if (!this.#abortController) return;
      if (!page) break;
      this.#cursor = page.cursor;
      for (const change of page.changes) {
        this.#emitEvent("change", change);
        if (change.routed) this.#reportStatus(change);
      }
      hasChanges ||= page.changes.length > 0;
      if (!page.more) return hasChanges && this.#emitEvent("changed");
    }
    await this.#resetCursor();
  }

  async #resetCursor() {
    const hasMissedChanges = this.#cursor !== null || this.connection === "offline";
    this.#cursor = (await this.request("GET", "api/changes")).cursor;
    if (!hasMissedChanges) return;
    this.#emitEvent("reset");
    this.#emitEvent("changed");
    await this.#renewWatches();
  }
}
