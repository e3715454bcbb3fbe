// The task list, with its counts, filters and pagination.

import { synchronizeClock } from "./clock.js";
import { buildRunLink, renderEmptyState, renderPager } from "./components.js";
import { h } from "./dom.js";
import {
  buildListLink,
  FLAG_FILTER_LABELS,
  parseFilters,
  parseTaskReference,
  splitList,
  TEXT_FILTER_LABELS,
} from "./list-filters.js";
import { renderStateCounts } from "./state-counts.js";
import { renderTaskTable } from "./task-table.js";

const PAGE_SIZE = 50;
const DEBOUNCE_DELAY_MS = 250;

export class ListPage {
  title = "Tasks";
  section = "tasks";
  #app;
  #filters;
  // The `before` cursor of each newer page.
  #newerCursors;
  // The untrimmed text of the edited inputs, which the URL may not have yet.
  #drafts = {};
  #isApplyingDrafts = false;
  #debounceTimer = null;
  #data = null;

  constructor(app, query, previousPage) {
    this.#app = app;
    this.#filters = parseFilters(query);
    this.#newerCursors = splitList(query.get("newer"));
    if (previousPage instanceof ListPage) {
      // The previous rows remain, dimmed, until the first load ends. That avoids a layout shift.
      this.#data = previousPage.#data;
      if (previousPage.#isApplyingDrafts) this.#drafts = previousPage.#drafts;
    }
  }

  /** These filters have no index, so a query may scan the whole table. */
  get isExpensive() {
    return ["search", "queue", "pool", "overdue"].some((name) => this.#filters[name]);
  }

  get #isDataCurrent() {
    return this.#data?.filters === this.#filters;
  }

  get #isFiltered() {
    return Object.values(this.#filters).some(Boolean);
  }

  dispose() {
    clearTimeout(this.#debounceTimer);
  }

  async load() {
    const { run, search } = this.#filters;
    const query = Object.fromEntries(Object.entries(this.#filters).filter(([, value]) => value));
    try {
      const [list, counts] = await Promise.all([
        this.#app.fetchJson("api/tasks", { ...query, limit: PAGE_SIZE }),
        this.#app.fetchJson("api/counts", { run, search }),
      ]);
      synchronizeClock(list.now);
      this.#data = { ...list, counts, filters: this.#filters };
    } catch (error) {
      if (!this.#isDataCurrent) this.#data = null;
      throw error;
    }
  }

  render() {
    if (!this.#data && !this.#app.error) return null;
    const { queue, pool, parent_id, overdue, cleanup_incomplete } = this.#filters;
    const countsCaption =
      (queue || pool || parent_id || overdue || cleanup_incomplete) &&
      "Of the filters, only the search and the run apply to these counts.";
    return [
      h("h1.visually-hidden", null, "Tasks"),
      this.#data &&
        renderStateCounts(this.#data.counts, (states) => this.#getToggleProps(states), countsCaption),
      h(
        "section.card",
        { "aria-label": "Tasks", "aria-busy": this.#data && !this.#isDataCurrent && "true" },
        this.#renderFilterForm(),
        this.#data?.tasks.length ? renderTaskTable(this.#data.tasks) : this.#renderEmptyState(),
        this.#data &&
          renderPager(this.#filters.before, this.#data.next, this.#newerCursors, (query) =>
            this.#buildLink(query),
          ),
      ),
    ];
  }

  #buildLink(changes) {
    return buildListLink({ ...this.#filters, ...this.#drafts, before: "", ...changes });
  }

  #getToggleProps(states) {
    const includesAll = ({ state }) => states.every((name) => splitList(state).includes(name));
    const otherStates = splitList(this.#filters.state).filter((state) => !states.includes(state));
    const nextStates = includesAll(this.#filters) ? otherStates : [...otherStates, ...states];
    // The mark describes the displayed rows, so it changes only after they have loaded.
    return {
      href: this.#buildLink({ state: nextStates.join() }),
      "aria-current": includesAll(this.#data.filters) && "true",
    };
  }

  /** Consecutive edits of one input share a history entry, so that Back undoes exactly that edit. */
  #applyDrafts(editedInput) {
    clearTimeout(this.#debounceTimer);
    const link = this.#buildLink();
    if (link === buildListLink({ ...this.#filters, before: "" })) return;
    this.#isApplyingDrafts = true;
    this.#app.navigate(link, {
      state: { editedInput },
      shouldReplace: history.state?.editedInput === editedInput,
    });
  }

  #renderFilterForm() {
    const values = { ...this.#filters, ...this.#drafts };
    const referencedId = parseTaskReference(values.search);
    const oninput = ({ target }) => {
      this.#drafts = { ...this.#drafts, [target.name]: target.value };
      clearTimeout(this.#debounceTimer);
      this.#debounceTimer = setTimeout(() => this.#applyDrafts(target.name), DEBOUNCE_DELAY_MS);
      this.#app.render();
    };
    const onsubmit = (event) => {
      event.preventDefault();
      if (referencedId) this.#app.navigate(`#/tasks/${referencedId}`);
      else this.#applyDrafts(document.activeElement.name ?? "search");
    };
    const inputs = Object.entries(TEXT_FILTER_LABELS).map(([name, label]) =>
      h("input", {
        type: "search",
        name,
        value: values[name],
        placeholder: label,
        "aria-label": label,
        maxlength: 200,
      }),
    );
    const { run, pool, parent_id } = this.#filters;
    const flags = Object.entries(FLAG_FILTER_LABELS).map(([name, label]) =>
      h(
        "a.button",
        {
          key: name,
          href: this.#buildLink({ [name]: this.#filters[name] ? "" : "true" }),
          "aria-current": this.#data?.filters[name] === "true" && "true",
        },
        label,
      ),
    );
    return h(
      "form.filters",
      { role: "search", autocomplete: "off", oninput, onsubmit },
      inputs,
      flags,
      h("button", { hidden: true }, "Search"),
      referencedId &&
        h("a.button", { key: "open", href: `#/tasks/${referencedId}` }, `Open task ${referencedId}`),
      pool && h("span.muted", null, `in the pool ${pool}`),
      parent_id && h("a", { href: `#/tasks/${parent_id}` }, `children of #${parent_id}`),
      run &&
        this.#data?.tasks.length > 0 &&
        h("a.button", { key: "run", href: buildRunLink(run) }, "Open run"),
      this.#isFiltered && h("a.button", { href: "#/" }, "Show all"),
    );
  }

  #renderEmptyState() {
    if (!this.#data)
      return renderEmptyState("The tasks could not be loaded", "The page retries automatically.");
    if (this.#isFiltered)
      return renderEmptyState("No task matches", "Matching tasks appear here automatically.");
    return renderEmptyState("No tasks yet", "They appear here as they are submitted.");
  }
}
