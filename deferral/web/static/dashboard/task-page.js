// The page of one task.

import { renderActions } from "./actions.js";
import { synchronizeClock } from "./clock.js";
import { renderBadge, renderCard, renderProgress } from "./components.js";
import { h } from "./dom.js";
import { formatIdentifier } from "./format.js";
import { LogViewer } from "./log-viewer.js";
import {
  renderCompositeWaitCard,
  renderDeadlinesCard,
  renderHistoryCard,
  renderOutcomeCards,
  renderSidebarCards,
} from "./task-cards.js";
import { renderSummary } from "./task-summary.js";
import { renderTimeline } from "./timeline.js";
import { parseWithNumberText } from "./values.js";

const MAX_HISTORY_ENTRIES = 500;

export class TaskPage {
  section = "tasks";
  #app;
  #path;
  #logViewer;
  #task = null;
  #history = [];
  // The cards that do not depend on the current time.
  #cachedCards = null;

  constructor(app, id) {
    this.#app = app;
    this.#path = `api/tasks/${id}`;
    this.#logViewer = new LogViewer(app, `${this.#path}/logs`);
    this.title = `Task ${id}`;
  }

  /** The change feed does not report log lines, so the page polls. */
  get reloadIntervalMs() {
    return this.#task?.end_date ? 5000 : 1000;
  }

  async load() {
    const [task] = await Promise.all([
      this.#app.fetchJson(
        this.#path,
        {},
        { parse: (text) => parseWithNumberText(text, ["result", "notes", "arguments"]) },
      ),
      this.#logViewer.loadNewLines(),
    ]);
    const after = Math.max(this.#history.at(-1)?.version ?? 0, task.version - MAX_HISTORY_ENTRIES);
    if (after < task.version) {
      const { history } = await this.#app.fetchJson(`${this.#path}/history`, {
        after,
        limit: task.version - after,
      });
      this.#history = [...this.#history, ...history].slice(-MAX_HISTORY_ENTRIES);
    }
    synchronizeClock(task.now);
    this.#task = task;
    this.title = `${task.task_id} · ${formatIdentifier(task.state)}`;
    this.#cachedCards = {
      outcome: renderOutcomeCards(task, `${this.#path}/result`),
      history: renderHistoryCard(this.#history),
      sidebar: renderSidebarCards(task),
    };
  }

  render() {
    const [task, cards] = [this.#task, this.#cachedCards];
    if (!task) return null;
    return [
      h("a.back", { href: this.#app.lastList.fragment }, "← Tasks"),
      h(
        "div.heading",
        null,
        h("h1", null, h("bdi", null, task.task_id), " ", h("span.muted", null, `#${task.id}`)),
        h("span", { role: "status" }, renderBadge(task.state)),
        task.overdue_at && renderBadge("overdue"),
        renderActions(this.#app, task),
        h(
          "p.summary",
          null,
          renderSummary(task, this.#history),
          task.progress && renderProgress(task.progress),
        ),
      ),
      task.cleanup_incomplete &&
        h(
          "p.banner",
          null,
          "Its cleanup did not finish, so its external work may still be running.",
          task.cleanup_error && h("code", null, task.cleanup_error),
        ),
      renderCard("Timeline", null, renderTimeline(task, this.#history)),
      h(
        "div.columns",
        null,
        h("div.stack", null, cards.outcome, this.#logViewer.render(task.try_number), cards.history),
        h("div.stack", null, renderDeadlinesCard(task), renderCompositeWaitCard(task), cards.sidebar),
      ),
    ];
  }

  handleRendered() {
    this.#logViewer.scrollToEndIfFollowing();
  }
}
