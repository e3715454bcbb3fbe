// The sentence under a task's heading, which explains its state.

import { renderTaskLink } from "./components.js";
import { h } from "./dom.js";
import {
  formatDiagnosis,
  formatDuration,
  formatElapsedTime,
  formatIdentifier,
  formatNumber,
} from "./format.js";
import { FAILURE_STATES } from "./states.js";

const SKIPPING_STATES_BY_RULE = {
  all_success: ["skipped"],
  none_skipped: ["skipped"],
  all_failed: ["success", "skipped"],
};

/** Return the visible upstream tasks whose states violate the trigger rule. */
export function listBlockingUpstream({ upstream, state_after_clear, trigger_rule }) {
  const skippingStates = SKIPPING_STATES_BY_RULE[trigger_rule] ?? [];
  const states = state_after_clear === "upstream_failed" ? FAILURE_STATES : skippingStates;
  return upstream.tasks.filter(({ state }) => states.includes(state));
}

export const renderSummary = (task, history) => h("span", null, describeState(task, history));

function describeState(task, history) {
  const { why, start_date, end_date, try_number } = task;
  if (why) return formatDiagnosis(why);
  if (end_date && history.at(-1)?.reason === "marked") return `It was marked as ${task.state}.`;
  if (!start_date) return end_date && describeUnstartedTask(task);
  if (!end_date) return `Try ${try_number} began ${formatElapsedTime(start_date)} ago.`;
  const describeEnd = (endedAt, reason) =>
    `Try ${try_number} ended after ${formatDuration(Date.parse(endedAt) - Date.parse(start_date), true)}${reason ? `: ${reason}` : ""}.`;
  // The task's end_date and stop_reason belong to the cancel or deadline if that came during the retry delay.
  const retryEntry = history.find(
    (entry) => entry.try_number === try_number && entry.state === "up_for_retry",
  );
  if (retryEntry) {
    const reason = retryEntry.reason ? formatIdentifier(retryEntry.reason) : task.error?.type;
    const outcome =
      task.state === "timed_out" ? `passed its ${formatIdentifier(task.timeout_reason)}` : "was cancelled";
    return `${describeEnd(retryEntry.at, reason)} The task ${outcome} before try ${try_number + 1}.`;
  }
  return describeEnd(end_date, formatIdentifier(task.timeout_reason ?? task.stop_reason ?? ""));
}

function describeUnstartedTask(task) {
  if (task.state === "aborted") return `It was cancelled before try ${task.try_number} began.`;
  if (task.timeout_reason)
    return `It passed its ${formatIdentifier(task.timeout_reason)} before try ${task.try_number} began.`;
  if (task.state === "skipped" && task.is_branch_skipped)
    return "It did not run, because an upstream task chose to skip it.";
  const [cause] = listBlockingUpstream(task);
  if (!cause)
    return `It did not run, because its trigger rule, “${formatIdentifier(task.trigger_rule)}”, was not met.`;
  const otherCount = task.upstream_failed_count - 1;
  return [
    "It did not run, because its upstream task ",
    renderTaskLink(cause),
    ` ended as ${formatIdentifier(cause.state)}`,
    otherCount > 0 ? `, and ${formatNumber(otherCount)} more failed.` : ".",
  ];
}
