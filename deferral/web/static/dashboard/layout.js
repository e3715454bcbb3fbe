// The elements around every page: the top bar and the alerts.

import { getHealthStatus } from "./components.js";
import { h } from "./dom.js";
import { formatIdentifier, formatSentence, formatTime } from "./format.js";
import { toggleTheme } from "./theme.js";

const CONNECTION_DESCRIPTIONS = {
  live: "Pause updates",
  paused: "Resume updates",
  polling: "The WebSocket is closed, so the page polls for changes each second.",
  offline: "The page cannot load updates.",
};

export const BRAND_LINK = h(
  "a.brand",
  { href: "#/" },
  h("img", { src: "static/dashboard/icon.svg", alt: "" }),
  h("span", null, "deferral"),
);

export function renderLayout(app) {
  const content = app.page.render();
  const isStale = Boolean(app.error && app.loader.loadedAt);
  return [
    renderTopBar(app),
    renderAlerts(app),
    h(
      "main.page",
      { tabindex: -1, class: isStale && "stale" },
      content ?? (!app.error && h("p.empty.muted", null, "Loading…")),
    ),
  ];
}

export function renderConnectingPage(error) {
  return (
    error &&
    h("main.centered", null, h("p.banner.error", { role: "alert" }, formatSentence(error), " Retrying…"))
  );
}

function renderTopBar(app) {
  const { session, monitor } = app;
  const connection = monitor.error ? "offline" : app.isPaused ? "paused" : app.live.connection;
  const renderLink = (section, href, ...label) =>
    h("a", { href, "aria-current": app.page.section === section && "page" }, label);
  const healthStatus = getHealthStatus(monitor.health);
  const healthIndicator = h("span.indicator", { "data-state": healthStatus, title: healthStatus });
  return h(
    "header.top-bar",
    null,
    BRAND_LINK,
    h(
      "nav",
      { "aria-label": "Sections" },
      renderLink("tasks", app.lastList.fragment, "Tasks"),
      renderLink("runs", "#/runs", "Runs"),
      renderLink("schedules", "#/schedules", "Schedules"),
      session.principal.admin && renderLink("services", "#/services", "Services", healthIndicator),
    ),
    h(
      "button.borderless.connection",
      { onclick: () => app.setPaused(!app.isPaused), title: CONNECTION_DESCRIPTIONS[connection] },
      h("span.indicator", { "data-state": connection }),
      formatIdentifier(connection),
    ),
    h(
      "button.borderless",
      { onclick: toggleTheme, "aria-label": "Switch between light and dark" },
      h("span.theme-icon"),
    ),
    h("span.principal", null, h("bdi", null, session.principal.name)),
    session.usesTokens &&
      h("button.borderless", { key: "sign-out", onclick: () => session.signOut() }, "Sign out"),
  );
}

function renderAlerts({ session, monitor, loader, error }) {
  const staleDataNotice =
    error && loader.loadedAt && `this page shows the data of ${formatTime(loader.loadedAt)}`;
  const messages = [
    session.signOutError,
    error,
    staleDataNotice,
    ...(error ? [] : (monitor.health?.problems ?? [])),
  ].filter(Boolean);
  return (
    messages.length > 0 &&
    h("div.alerts", null, h("p.banner.error", { role: "alert" }, messages.map(formatSentence).join(" ")))
  );
}
