// The health of the services, the tasks that none of them can advance, and the pools.

import {
  getHealthStatus,
  renderBadge,
  renderCard,
  renderOmittedCount,
  renderProgress,
  renderTable,
  renderTaskLink,
} from "./components.js";
import { h } from "./dom.js";
import {
  formatDiagnosis,
  formatDuration,
  formatElapsedTime,
  formatNumber,
  formatSentence,
  formatTime,
} from "./format.js";
import { buildListLink } from "./list-filters.js";

const ROLES = [
  { role: "scheduler", title: "Schedulers", loadLabel: "Slots" },
  { role: "triggerer", title: "Triggerers", loadLabel: "Triggers" },
  { role: "worker", title: "Celery workers", loadLabel: "Slots", isOptional: true },
];

export class ServicesPage {
  title = "Services";
  section = "services";
  reloadIntervalMs = 2000;
  isExpensive = true;
  #app;
  #data = null;

  constructor(app) {
    this.#app = app;
  }

  async load() {
    const [health, stranded] = await Promise.all(
      ["api/health", "api/stranded"].map((path) => this.#app.fetchJson(path)),
    );
    this.#app.monitor.health = health;
    this.#data = { ...health, stranded };
  }

  render() {
    if (!this.#data) return null;
    const { ok, warnings, services, pools, stranded } = this.#data;
    const { error, isPaused, loader } = this.#app;
    const isCurrent = !error && !isPaused;
    const summary = isCurrent
      ? ok && "A scheduler and a triggerer are alive, and deadlines fire on time."
      : `The last check was at ${formatTime(loader.loadedAt)}.`;
    return [
      h(
        "div.heading",
        null,
        h("h1", null, "Services"),
        renderBadge(getHealthStatus(isCurrent ? this.#data : null)),
        summary && h("p.summary", null, summary),
      ),
      warnings.map((warning) => h("p.banner", null, formatSentence(warning))),
      h(
        "div.stack",
        null,
        renderStrandedCard(stranded),
        ROLES.map((role) => renderRoleCard(role, services, isCurrent)),
        renderPoolsCard(pools),
      ),
    ];
  }
}

function renderStrandedCard(stranded) {
  const rows = stranded.tasks.map((task) =>
    h(
      "li",
      { key: task.id },
      h("span", null, renderTaskLink(task), task.why && h("small", null, formatDiagnosis(task.why))),
      renderBadge(task.state),
    ),
  );
  return (
    stranded.total > 0 &&
    renderCard(
      "Stranded tasks",
      h("span.muted", null, `${formatNumber(stranded.total)} in total`),
      h("ul.rows.scrollable", null, rows, renderOmittedCount(stranded)),
    )
  );
}

function renderPoolsCard(pools) {
  const rows = pools.map(({ name, size, used }) =>
    h(
      "li",
      { key: name },
      h("a", { href: buildListLink({ pool: name }) }, name),
      size ? renderProgress({ done: used, total: size }) : "paused",
    ),
  );
  return rows.length > 0 && renderCard("Pools", null, h("ul.rows", null, rows));
}

function renderRoleCard({ role, title, loadLabel, isOptional }, services, isCurrent) {
  const rows = services
    .filter((service) => service.role === role)
    .map((service) => renderServiceRow(service, loadLabel, isCurrent));
  if (rows.length > 0) {
    return renderCard(
      title,
      null,
      renderTable("services", ["Process", "Status", loadLabel, "Heartbeat", "Uptime"], rows),
    );
  }
  const advice = h(
    "p.padded.muted",
    null,
    "None is running. Start one with ",
    h("code", null, `deferral ${role}`),
    ".",
  );
  return !isOptional && renderCard(title, null, advice);
}

function renderServiceRow(
  { name, queues, status, load, capacity, heartbeat_age, started_at },
  loadLabel,
  isCurrent,
) {
  return h(
    "tr",
    { key: name },
    h("td", null, h("b", null, name), queues.length > 0 && h("small", null, queues.join(", "))),
    h("td", null, renderBadge(isCurrent ? status : "unknown")),
    h(
      "td",
      { "data-label": loadLabel },
      capacity ? renderProgress({ done: load, total: capacity }) : `${load} remaining`,
    ),
    h("td", { "data-label": "Heartbeat" }, isCurrent ? `${formatDuration(heartbeat_age * 1000)} ago` : "—"),
    h(
      "td",
      { "data-label": "Uptime" },
      isCurrent && status !== "silent" ? formatElapsedTime(started_at) : "—",
    ),
  );
}
