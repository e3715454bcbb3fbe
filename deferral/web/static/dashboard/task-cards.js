// The cards of a task's page, other than the timeline and the log.

import {
  buildRunLink,
  renderBadge,
  renderCard,
  renderCountdown,
  renderDefinitionList,
  renderTable,
  renderTaskRows,
  renderTime,
} from "./components.js";
import { h } from "./dom.js";
import { formatIdentifier } from "./format.js";
import { buildListLink } from "./list-filters.js";
import { isExtension } from "./timeline-markers.js";
import { formatValue, renderValue, renderValuesCard } from "./values.js";

export function renderDeadlinesCard({ deadlines }) {
  const renderStatus = ({ at, status }) =>
    status === "pending"
      ? renderCountdown(at)
      : h(status === "fired" ? "b.critical" : "span.muted", null, formatIdentifier(status));
  const rows = deadlines.map((deadline) =>
    h(
      "li",
      null,
      h("span", null, formatIdentifier(deadline.reason), h("small", null, renderTime(deadline.at))),
      renderStatus(deadline),
    ),
  );
  return rows.length > 0 && renderCard("Deadlines", null, h("ul.rows", null, rows));
}

export function renderCompositeWaitCard({ composite_wait: wait }) {
  if (!wait) return null;
  const describeMember = ({ at, signal, trigger }) =>
    at ? ["timer, until ", renderTime(at)] : signal ? `signal “${signal}”` : renderStoredName(trigger);
  const members = Object.fromEntries(wait.members.map((member) => [member.keyword, describeMember(member)]));
  return renderCard(`Waits for ${wait.needs_all ? "all" : "any"} of`, null, renderDefinitionList(members));
}

export function renderOutcomeCards({ error, result, result_omitted }, resultPath) {
  const resultLink = h("a", { href: resultPath }, "Full result");
  return [
    error &&
      renderCard(
        "Error",
        null,
        h("p.padded.exception", null, h("b", null, error.type), " ", error.message),
        error.traceback &&
          h("details", null, h("summary", null, "Traceback"), h("pre", { tabindex: 0 }, error.traceback)),
      ),
    result_omitted &&
      renderCard("Result", resultLink, h("p.padded.muted", null, "It is too large to show here.")),
    result !== null && renderCard("Result", resultLink, h("pre", { tabindex: 0 }, formatValue(result))),
  ];
}

export function renderHistoryCard(entries) {
  const rows = entries
    .toReversed()
    .map((entry) =>
      h(
        "tr",
        { key: entry.version },
        h("td", null, renderTime(entry.at, true)),
        h("td", null, renderBadge(entry.state)),
        h("td", null, entry.try_number),
        h(
          "td",
          null,
          entry.reason && formatIdentifier(entry.reason),
          isExtension(entry) && [" to ", renderTime(entry.deadline)],
        ),
        h("td", null, entry.next_method && h("code", null, entry.next_method)),
        h("td.muted", null, entry.actor),
      ),
    );
  const table = renderTable("history", ["Time", "State", "Try", "Reason", "Method", "By"], rows);
  return renderCard("History", null, h("div.scrollable", { tabindex: 0 }, table));
}

export function renderSidebarCards(task) {
  const renderFilterLink = (name) =>
    task[name] && h("a", { href: buildListLink({ [name]: task[name] }) }, task[name]);
  const properties = {
    Class: renderStoredName(task.operator),
    Trigger: renderStoredName(task.trigger),
    Try: `${task.try_number}${task.retries ? ` (retries: ${task.retries})` : ""}`,
    Run: task.run && h("a", { href: buildRunLink(task.run) }, task.run),
    Queue: renderFilterLink("queue"),
    Pool: renderFilterLink("pool"),
    Priority: task.priority,
    Key: task.key,
    Subscribers: task.subscribers.join(", "),
    Submitted: renderTime(task.created_at),
    Started: renderTime(task.start_date),
    "Overdue since": renderTime(task.overdue_at),
    Ended: renderTime(task.end_date),
  };
  return [
    renderValuesCard("Notes", task.notes, renderNote),
    renderRelatedTasksCard("Parent", task.parent),
    renderRelatedTasksCard(
      "Children",
      task.children,
      h("a", { href: buildListLink({ parent_id: task.id }) }, "List all"),
    ),
    renderRelatedTasksCard(
      "Upstream",
      task.upstream,
      h("span.muted", null, `Trigger rule: ${formatIdentifier(task.trigger_rule)}`),
    ),
    renderRelatedTasksCard("Downstream", task.downstream),
    renderCard("About", null, renderDefinitionList(properties)),
    renderValuesCard("Arguments", task.arguments),
  ];
}

/** Allow a line break after each dot. */
const renderStoredName = (name) => name?.split(/(?<=\.)/).map((part) => [part, h("wbr")]);

/** A note is often the URL of an external job. Only http and https URLs become links. */
function renderNote(value) {
  const isUrl = typeof value === "string" && /^https?:\/\/\S+$/.test(value);
  return isUrl ? h("a", { href: value, target: "_blank", rel: "noreferrer" }, value) : renderValue(value);
}

const renderRelatedTasksCard = (title, relatedTasks, headerContent) =>
  relatedTasks.total > 0 && renderCard(title, headerContent, renderTaskRows(relatedTasks));
