// Routes the URL's fragment to a page, and keeps that page loaded and rendered.

import { LiveStatus } from "../client.js";
import { closeDialog } from "./dialog.js";
import { render } from "./dom.js";
import { renderConnectingPage, renderLayout } from "./layout.js";
import { ListPage } from "./list-page.js";
import { PageLoader } from "./page-loader.js";
import { RunPage } from "./run-page.js";
import { RunsPage } from "./runs-page.js";
import { SchedulesPage } from "./schedules-page.js";
import { ScrollRestorer } from "./scroll-restorer.js";
import { ServerMonitor } from "./server-monitor.js";
import { ServicesPage } from "./services-page.js";
import { Session } from "./session.js";
import { renderSignInPage } from "./sign-in-page.js";
import { TaskPage } from "./task-page.js";

const RENDER_INTERVAL_MS = 250;

export class App {
  live = new LiveStatus();
  session = new Session();
  monitor = new ServerMonitor(this.session);
  page = null;
  loader = null;
  isPaused = false;
  lastList = { fragment: "#/", entryId: null };
  #root;
  #scrollRestorer = new ScrollRestorer();

  constructor(root) {
    this.#root = root;
  }

  start() {
    if (location.hash === "#/?link=refused") {
      this.session.signInError = "that link has expired, or is from an earlier start of the server";
      history.replaceState(null, "", "#/");
    }
    this.live.on("changed", () => this.#invalidatePage());
    this.live.on("connection", (connection) => {
      if (connection === "signed-out" || connection === "offline") this.monitor.probeServer();
      this.loader?.invalidate();
    });
    this.session.addEventListener("change", () => this.#handlePrincipalChange());
    addEventListener("hashchange", () => this.#openPage());
    setInterval(() => this.#updatePage(), RENDER_INTERVAL_MS);
    this.monitor.probeServer();
  }

  /** The reason that the displayed data may be out of date. */
  get error() {
    return this.monitor.error ?? this.loader?.error ?? null;
  }

  fetchJson(path, query, options) {
    return this.session.sendRequest("GET", path, { query, ...options });
  }

  /** Send a write request. The page then loads its effect, even if it was paused. */
  sendAction(path, options) {
    return this.session.sendRequest("POST", path, options).finally(() => this.setPaused(false));
  }

  /** Navigate to `fragment`, with `state` as the history entry's state. */
  navigate(fragment, { state = null, shouldReplace = false } = {}) {
    history[shouldReplace ? "replaceState" : "pushState"](state, "", fragment);
    this.#openPage();
  }

  setPaused(isPaused) {
    this.isPaused = isPaused;
    this.#invalidatePage();
  }

  render() {
    const { principal } = this.session;
    if (this.page) {
      document.title = `${this.page.title} · deferral`;
      render(this.#root, renderLayout(this));
    } else if (principal === null) {
      document.title = "Sign in · deferral";
      render(this.#root, renderSignInPage(this.session));
    } else {
      render(this.#root, renderConnectingPage(this.monitor.error));
    }
  }

  #handlePrincipalChange() {
    this.live.close();
    this.page?.dispose?.();
    this.page = this.loader = this.monitor.health = null;
    this.#openPage();
    this.render();
  }

  #createPage() {
    const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
    const [, taskId] = path.match(/^\/tasks\/(\d+)$/) ?? [];
    if (taskId) return new TaskPage(this, taskId);
    if (path === "/schedules") return new SchedulesPage(this);
    if (path === "/services") return new ServicesPage(this);
    const parameters = new URLSearchParams(query);
    if (path !== "/runs") return new ListPage(this, parameters, this.page);
    return parameters.get("name")
      ? new RunPage(this, parameters.get("name"))
      : new RunsPage(this, parameters);
  }

  #openPage() {
    closeDialog();
    if (!this.session.principal) return;
    const previousPage = this.page;
    previousPage?.dispose?.();
    this.page = this.#createPage();
    this.loader = new PageLoader(this.page);
    const [isList, wasList] = [this.page, previousPage].map((page) => page instanceof ListPage);
    const fragment = location.hash || "#/";
    const isReturnToList = isList && !wasList && fragment === this.lastList.fragment;
    this.#scrollRestorer.switchEntry(isReturnToList ? this.lastList.entryId : null);
    if (isList) this.lastList = { fragment, entryId: this.#scrollRestorer.entryId };
    const isFilterChange = isList && wasList && !document.activeElement.closest(".pager");
    this.setPaused(false);
    if (previousPage && !isFilterChange) {
      this.#root.querySelector("main").focus({ preventScroll: true });
      scrollTo(0, 0);
    }
  }

  #invalidatePage() {
    this.loader?.invalidate();
    this.#updatePage();
  }

  async #updatePage() {
    if (document.hidden) return;
    this.render();
    const { loader } = this;
    if (!loader || this.isPaused) return;
    // The client stops at a 401. It misses changes until it has a cursor, so the page then loads again.
    if (["closed", "signed-out"].includes(this.live.connection)) {
      this.live.start().then(() => this.loader?.invalidate());
    }
    if (!(await loader.loadIfDue()) || loader !== this.loader) return;
    this.render();
    this.page.handleRendered?.();
    if (!loader.error) this.#scrollRestorer.restorePosition();
  }
}
