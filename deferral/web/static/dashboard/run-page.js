// The page of one run.

import { synchronizeClock } from "./clock.js";
import { renderBadge, renderCard, renderCountdown, renderDefinitionList, renderTime } from "./components.js";
import { h } from "./dom.js";
import {
  formatCount,
  formatDuration,
  formatElapsedTime,
  formatIdentifier,
  formatTime,
  sumCounts,
} from "./format.js";
import { buildListLink } from "./list-filters.js";
import { renderRunActions } from "./run-actions.js";
import { renderGraphCard } from "./run-graph.js";
import { renderStateCounts } from "./state-counts.js";
import { parseWithNumberText, renderValuesCard } from "./values.js";

export class RunPage {
  section = "runs";
  isExpensive = true;
  // The change feed does not report that a run is overdue.
  reloadIntervalMs = 5000;
  #app;
  #name;
  #run = null;
  #selectedGroupId = null;
  // It does not depend on the current time.
  #cachedGraphCard = null;

  constructor(app, name) {
    this.#app = app;
    this.#name = this.title = name;
  }

  async load() {
    const path = `api/runs/${encodeURIComponent(this.#name)}`;
    const parse = (text) => parseWithNumberText(text, ["params"]);
    const run = await this.#app.fetchJson(path, { graph: true }, { parse });
    synchronizeClock(run.now);
    this.#run = { ...run, path };
    this.title = `${run.name} · ${formatIdentifier(run.state)}`;
    this.#cachedGraphCard = null;
  }

  render() {
    const run = this.#run;
    if (!run) return null;
    const buildLink = (states) => buildListLink({ run: this.#name, state: states.join() });
    this.#cachedGraphCard ??= renderGraphCard(run.graph, buildLink([]), this.#selectedGroupId, (id) =>
      this.#selectGroup(id),
    );
    return [
      h("a.back", { href: "#/runs" }, "← Runs"),
      h(
        "div.heading",
        null,
        h("h1", null, h("bdi", null, run.name)),
        h("span", { role: "status" }, renderBadge(run.state)),
        run.overdue_at && renderBadge("overdue"),
        renderRunActions(this.#app, run),
        h("p.summary", null, describeRun(run)),
      ),
      renderStateCounts(run.counts, (states) => ({ href: buildLink(states) })),
      this.#cachedGraphCard,
      h(
        "div.card-grid",
        null,
        renderDeadlinesCard(run),
        renderCard(
          "About",
          null,
          renderDefinitionList({
            "Logical date": renderTime(run.logical_date),
            Submitted: renderTime(run.created_at),
            Ended: renderTime(run.end_date),
          }),
        ),
        renderValuesCard("Parameters", run.params),
      ),
    ];
  }

  #selectGroup(id) {
    [this.#selectedGroupId, this.#cachedGraphCard] = [id, null];
    this.#app.render();
    document.querySelector(".selected-group")?.scrollIntoView({ block: "nearest" });
  }
}

function describeRun({ counts, created_at, end_date }) {
  const taskCount = formatCount(sumCounts(counts), "task");
  if (!end_date) return `${taskCount}, submitted ${formatElapsedTime(created_at)} ago.`;
  const duration = formatDuration(Date.parse(end_date) - Date.parse(created_at), true);
  return `${taskCount}. The run ended at ${formatTime(end_date)}, ${duration} after its submit.`;
}

function renderDeadlinesCard({ state, deadline, warn_at, overdue_at, end_date, now }) {
  const renderRow = (label, at, hasFired) =>
    at &&
    h(
      "li",
      null,
      h("span", null, label, h("small", null, renderTime(at))),
      hasFired
        ? h("b.critical", null, "fired")
        : state === "running"
          ? renderCountdown(at)
          : h("span.muted", null, "not reached"),
    );
  const rows = [
    renderRow("warn after", overdue_at ?? warn_at, overdue_at),
    renderRow("run timeout", deadline, Date.parse(deadline) <= Date.parse(end_date ?? now)),
  ];
  return rows.some(Boolean) && renderCard("Deadlines", null, h("ul.rows", null, rows));
}
