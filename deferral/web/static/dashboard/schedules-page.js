// The schedules, with Pause and Resume for admins.

import { getServerTimestamp, synchronizeClock } from "./clock.js";
import { buildRunLink, renderBadge, renderEmptyState, renderTable, renderTime } from "./components.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { formatDuration, formatRemainingTime } from "./format.js";

const HEADINGS = ["Schedule", "Status", "Next run", "Last run"];

export class SchedulesPage {
  title = "Schedules";
  section = "schedules";
  // The change feed does not report changes to schedules.
  reloadIntervalMs = 2000;
  isExpensive = true;
  #app;
  #schedules = null;

  constructor(app) {
    this.#app = app;
  }

  async load() {
    const { schedules, now } = await this.#app.fetchJson("api/schedules");
    synchronizeClock(now);
    this.#schedules = schedules;
  }

  render() {
    if (!this.#schedules) return null;
    const rows = this.#schedules.map((schedule) => renderRow(this.#app, schedule));
    const headings = this.#app.session.principal.admin
      ? [...HEADINGS, h("span.visually-hidden", null, "Action")]
      : HEADINGS;
    return [
      h("div.heading", null, h("h1", null, "Schedules")),
      h(
        "section.card",
        { "aria-label": "Schedules" },
        rows.length > 0
          ? renderTable("services.schedules", headings, rows)
          : renderEmptyState(
              "No schedules",
              "A function with @schedule appears here once a scheduler has loaded it.",
            ),
      ),
    ];
  }
}

function getStatus({ is_paused, is_loaded, next_date, backfill_date }) {
  if (is_paused) return "paused";
  if (!is_loaded) return "not_loaded";
  return next_date || backfill_date ? "active" : "ended";
}

function renderRow(app, schedule) {
  const { name, cron, interval, timezone, is_paused } = schedule;
  const isAdmin = app.session.principal.admin;
  const timetable = cron
    ? [h("code", null, cron), ` · ${timezone}`]
    : `every ${formatDuration(interval * 1000)}`;
  return h(
    "tr",
    { key: name },
    h("td", null, h("b", null, name), h("small", null, timetable)),
    h("td", null, renderBadge(getStatus(schedule))),
    h("td", { "data-label": "Next run" }, h("div", null, renderNextRun(schedule))),
    h("td", { "data-label": "Last run" }, h("div", null, renderLastRun(schedule, isAdmin))),
    isAdmin &&
      h(
        "td.action",
        null,
        h("button", { onclick: () => openPauseDialog(app, schedule) }, is_paused ? "Resume" : "Pause"),
      ),
  );
}

function renderNextRun({ next_date, backfill_date, is_paused, is_loaded }) {
  const remainingMs = Date.parse(next_date) - getServerTimestamp();
  const remainingText = remainingMs > 0 ? `in ${formatRemainingTime(remainingMs)}` : "due";
  return [
    next_date && !is_paused && is_loaded ? [renderTime(next_date), h("small", null, remainingText)] : "—",
    !is_loaded && h("small.warning", null, "No live service has loaded it."),
    backfill_date && h("small", null, "backfill at ", renderTime(backfill_date)),
  ];
}

/** The tasks of a schedule have no subscribers, so only an admin can open them. */
function renderLastRun({ last_run, has_last_run, last_state, build_task_id, error }, isAdmin) {
  if (!last_run) return "—";
  const href = has_last_run ? buildRunLink(last_run) : `#/tasks/${build_task_id}`;
  return [
    last_state && renderBadge(last_state),
    h("small", null, isAdmin && last_state ? h("a", { href }, last_run) : last_run),
    error && h("small.critical.truncated", { title: error.message }, `${error.type}: ${error.message}`),
  ];
}

function openPauseDialog(app, { name, is_paused }) {
  const [label, effect] = is_paused
    ? ["Resume", "It continues from its next date. The dates that it missed need a backfill."]
    : ["Pause", "It starts no more runs, and the rest of any backfill is discarded. Active runs continue."];
  openDialog({
    title: `${label} ${name}?`,
    body: h("p", null, effect),
    confirmLabel: `${label} schedule`,
    async onConfirm() {
      const path = `api/schedules/${encodeURIComponent(name)}/${label.toLowerCase()}`;
      await app.sendAction(path, { query: { expected_paused: is_paused } });
    },
  });
}
