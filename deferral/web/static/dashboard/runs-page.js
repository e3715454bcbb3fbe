// The list of runs.

import { synchronizeClock } from "./clock.js";
import {
  buildRunLink,
  renderBadge,
  renderDeadlineMeter,
  renderDistribution,
  renderEmptyState,
  renderPager,
  renderTable,
  renderTime,
} from "./components.js";
import { h } from "./dom.js";
import { formatCount, formatDuration, formatElapsedTime, formatStateCounts, sumCounts } from "./format.js";
import { splitList } from "./list-filters.js";

const PAGE_SIZE = 25;
const HEADINGS = ["Run", "State", "Deadline", "Tasks", "Time"];

export class RunsPage {
  title = "Runs";
  section = "runs";
  // Each load counts the tasks of every listed run.
  isExpensive = true;
  #app;
  #before;
  #newerCursors;
  #data = null;

  constructor(app, query) {
    this.#app = app;
    this.#before = query.get("before");
    this.#newerCursors = splitList(query.get("newer"));
  }

  async load() {
    this.#data = await this.#app.fetchJson("api/runs", { before: this.#before, limit: PAGE_SIZE });
    synchronizeClock(this.#data.now);
  }

  render() {
    if (!this.#data) return null;
    const { runs, next } = this.#data;
    const buildLink = (query) =>
      `#/runs?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
    return [
      h("div.heading", null, h("h1", null, "Runs")),
      h(
        "section.card",
        { "aria-label": "Runs" },
        runs.length > 0
          ? renderTable("tasks.runs", HEADINGS, runs.map(renderRow))
          : renderEmptyState("No runs", "Tasks that are submitted together under a name appear here."),
        renderPager(this.#before, next, this.#newerCursors, buildLink),
      ),
    ];
  }
}

function renderRow({ name, state, counts, created_at, end_date, deadline, overdue_at }) {
  const age = end_date
    ? [
        formatDuration(Date.parse(end_date) - Date.parse(created_at), true),
        h("small", null, `ended ${formatElapsedTime(end_date)} ago`),
      ]
    : state === "running" && [formatElapsedTime(created_at), h("small", null, "since submitted")];
  return h(
    "tr",
    { key: name },
    h(
      "td.name",
      null,
      h("a", { href: buildRunLink(name), title: name }, h("bdi", null, name)),
      h("small", null, formatCount(sumCounts(counts), "task"), " · ", renderTime(created_at)),
    ),
    h("td.state", null, renderBadge(state), overdue_at && h("small.warning", null, "overdue")),
    h(
      "td.deadline",
      null,
      state === "running" && deadline && renderDeadlineMeter(deadline, "run_timeout", created_at),
    ),
    h("td.detail", null, h("span.truncated", null, formatStateCounts(counts)), renderDistribution(counts)),
    h("td.age", null, age),
  );
}
