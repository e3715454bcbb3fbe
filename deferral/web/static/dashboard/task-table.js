// The rows of the task list.

import { getServerTimestamp } from "./clock.js";
import { renderBadge, renderDeadlineMeter, renderProgress, renderTable } from "./components.js";
import { h } from "./dom.js";
import {
  formatClassName,
  formatDuration,
  formatElapsedTime,
  formatIdentifier,
  formatRemainingTime,
} from "./format.js";

const COMPOSITE_TRIGGERS = ["deferral.triggers.AnyOf", "deferral.triggers.AllOf"];
const HEADINGS = ["Task", "State", "Next deadline", "Detail", "Try", "Time"];

export const renderTaskTable = (tasks) => renderTable("tasks", HEADINGS, tasks.map(renderRow));

function renderRow(task) {
  const attributes = [
    task.parent_id && `child of #${task.parent_id}`,
    formatClassName(task.operator),
    task.run,
    task.queue !== "default" && task.queue,
  ];
  const subtitle = [`#${task.id}`, ...attributes.filter((text) => text && text !== task.task_id)].join(" · ");
  const detail = describeDetail(task);
  return h(
    "tr",
    { key: task.id },
    h(
      "td.name",
      null,
      h("a", { href: `#/tasks/${task.id}`, title: task.task_id }, h("bdi", null, task.task_id)),
      h("small", null, subtitle),
    ),
    h("td.state", null, renderBadge(task.state), task.overdue_at && h("small.warning", null, "overdue")),
    h("td.deadline", null, task.deadline && renderDeadline(task)),
    h(
      "td.detail",
      null,
      detail && h("span.truncated", { title: detail }, detail),
      task.progress && renderProgress(task.progress),
      task.cleanup_incomplete && h("small.warning", null, "cleanup incomplete"),
    ),
    h("td.try", { class: task.try_number === 1 && "muted" }, task.try_number),
    h("td.age", null, renderAge(task)),
  );
}

function renderDeadline({ deadline: { at, reason }, created_at, start_date, first_start_date }) {
  const startDatesByReason = {
    sensor_timeout: first_start_date,
    total_timeout: created_at,
    run_timeout: created_at,
  };
  return renderDeadlineMeter(at, reason, startDatesByReason[reason] ?? start_date ?? created_at);
}

function describeDetail(task) {
  const remainingMs = Date.parse(task.wake_at) - getServerTimestamp();
  const wakeText = task.wake_at && (remainingMs > 0 ? `in ${formatRemainingTime(remainingMs)}` : "now");
  const reason = task.timeout_reason ?? task.stop_reason;
  if (task.state === "up_for_retry") return `retries ${wakeText}${task.error ? ` · ${task.error.type}` : ""}`;
  if (reason) return formatIdentifier(reason);
  if (task.error) return `${task.error.type}: ${task.error.message}`;
  if (task.end_date) return null;
  if (COMPOSITE_TRIGGERS.includes(task.trigger)) return formatClassName(task.trigger);
  if (task.signal) return `signal “${task.signal}”`;
  if (task.progress) return null;
  if (wakeText && task.state !== "queued") return `${task.start_date ? "resumes" : "starts"} ${wakeText}`;
  if (task.state === "waiting") return "upstream tasks";
  return task.trigger && formatClassName(task.trigger);
}

function renderAge({ state, error, created_at, start_date, end_date }) {
  if (!end_date) {
    return [
      formatElapsedTime(start_date ?? created_at),
      h("small", null, start_date ? "since it began" : "since submitted"),
    ];
  }
  // After a cancel during a retry delay, the task has its last try's error, and end_date is not that try's end.
  const isDurationKnown = !(state === "aborted" && error);
  const duration = isDurationKnown && formatDuration(Date.parse(end_date) - Date.parse(start_date), true);
  return [start_date ? duration : "never ran", h("small", null, `ended ${formatElapsedTime(end_date)} ago`)];
}
