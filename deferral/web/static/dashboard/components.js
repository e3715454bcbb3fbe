// Components that several pages use.

import { getLastReadTimestamp, getServerTimestamp } from "./clock.js";
import { h } from "./dom.js";
import {
  formatDuration,
  formatIdentifier,
  formatNumber,
  formatPercentage,
  formatRemainingTime,
  formatTime,
} from "./format.js";
import { ACTIVE_STATES, FINAL_STATES } from "./states.js";

const OVERDUE_TOLERANCE_MS = 2000;

export const renderBadge = (state) => h("span.badge", { "data-state": state }, formatIdentifier(state));

export const renderTime = (isoTime, isPrecise) =>
  isoTime && h("time", { datetime: isoTime, title: isoTime }, formatTime(isoTime, isPrecise));

export const renderTaskLink = ({ id, task_id }) =>
  h("a", { href: `#/tasks/${id}` }, h("bdi", null, task_id), ` #${id}`);

export const buildRunLink = (name) => `#/runs?${new URLSearchParams({ name })}`;

export const renderCard = (title, headerContent, ...body) =>
  h(
    "section.card",
    { key: title, "aria-label": title },
    h("header", null, h("h2", null, title), headerContent),
    body,
  );

const renderMeter = (fraction, props) =>
  h(
    "span.meter",
    { "aria-hidden": "true", ...props },
    h("span", { style: `width: ${formatPercentage(fraction)}` }),
  );

export function renderTable(className, headings, rows) {
  const headerCells = headings.map((heading) => h("th", { scope: "col" }, heading));
  return h(`table.${className}`, null, h("thead", null, h("tr", null, headerCells)), h("tbody", null, rows));
}

/** Render the last row of a list that the API truncated. */
export const renderOmittedCount = ({ total, tasks }) =>
  total > tasks.length && h("li.muted", null, `${formatNumber(total - tasks.length)} not shown`);

/** Render a list of tasks that the API may have truncated. */
export const renderTaskRows = (list) =>
  h(
    "ul.rows.scrollable",
    null,
    list.tasks.map((task) => h("li", { key: task.id }, renderTaskLink(task), renderBadge(task.state))),
    renderOmittedCount(list),
  );

/** Entries whose value is falsy are omitted. */
export const renderDefinitionList = (valuesByName) =>
  h(
    "dl",
    null,
    Object.entries(valuesByName).map(
      ([name, value]) => Boolean(value) && [h("dt", null, name), h("dd", null, value)],
    ),
  );

export const renderDistribution = (counts, states = [...ACTIVE_STATES, ...FINAL_STATES]) =>
  h(
    "span.distribution",
    { "aria-hidden": "true" },
    states
      .filter((state) => counts[state])
      .map((state) => h("span", { key: state, "data-state": state, style: `flex-grow: ${counts[state]}` })),
  );

export const renderEmptyState = (title, description) =>
  h("div.empty", null, h("b", null, title), h("p", null, description));

/** `newerCursors` has the `before` cursor of each newer page. `buildLink({ before, newer })` returns a URL. */
export function renderPager(before, next, newerCursors, buildLink) {
  const newerLink = buildLink({ before: newerCursors.at(-1), newer: newerCursors.slice(0, -1).join() });
  const olderLink = buildLink({ before: next, newer: [...newerCursors, before].filter(Boolean).join() });
  return (
    (before || next) &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      before && h("a.button", { key: "newer", href: newerLink }, "← Newer"),
      next && h("a.button", { key: "older", href: olderLink }, "Older →"),
    )
  );
}

/** `health` is a response of /api/health, or null if the last request failed. */
export function getHealthStatus(health) {
  if (!health) return "unknown";
  if (!health.ok) return "unhealthy";
  return health.warnings.length > 0 ? "degraded" : "healthy";
}

function getUrgencyClass(isoTime) {
  const remainingMs = Date.parse(isoTime) - getServerTimestamp();
  return remainingMs < 10_000 ? "critical" : remainingMs < 60_000 ? "warning" : "";
}

export function renderCountdown(isoTime) {
  const remainingMs = Date.parse(isoTime) - getServerTimestamp();
  // Measured at the last read, because the deadline may have fired since.
  const overdueMs = getLastReadTimestamp() - Date.parse(isoTime);
  const expiredText = overdueMs < OVERDUE_TOLERANCE_MS ? "due" : `${formatDuration(overdueMs)} overdue`;
  return h(
    "time.countdown",
    { class: getUrgencyClass(isoTime), datetime: isoTime, title: formatTime(isoTime) },
    remainingMs > 0 ? formatRemainingTime(remainingMs) : expiredText,
  );
}

/** Render a countdown, and the remaining fraction of the interval that began at `startDate`. */
export function renderDeadlineMeter(at, reason, startDate) {
  const remainingFraction =
    (Date.parse(at) - getServerTimestamp()) / (Date.parse(at) - Date.parse(startDate));
  return [
    h("span.line", null, renderCountdown(at), h("span.muted", null, formatIdentifier(reason))),
    renderMeter(remainingFraction, { class: getUrgencyClass(at) }),
  ];
}

export function renderProgress({ done, total }) {
  if (!total) return h("span.progress", null, `${formatNumber(done)} done`);
  const text = `${formatNumber(done)} / ${formatNumber(total)}`;
  return h("span.progress", null, renderMeter(done / total), h("span", null, text));
}
