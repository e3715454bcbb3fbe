// The actions on a task. Each request names the state that its dialog described, and the server rejects it
// if that has changed.

import { generateId } from "../random-id.js";
import { ApiError } from "./api.js";
import { renderBadge, renderTaskLink, renderTaskRows } from "./components.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { openExtendDialog } from "./extend-dialog.js";
import { formatIdentifier } from "./format.js";
import { ACTIVE_STATES, FINAL_STATES } from "./states.js";
import { listBlockingUpstream } from "./task-summary.js";

const CONFLICT = 409;
// A try moves between these states continually, and an action has the same effect in each.
const PROGRESSING_STATES = ACTIVE_STATES.filter((state) => state !== "aborting");

export function renderActions(app, task) {
  const isShared = !app.session.principal.admin && task.subscriber_count > 1;
  const exclusiveProps = isShared && {
    disabled: true,
    title: "Requires an admin, because the task has other subscribers",
  };
  const renderButton = (label, openActionDialog, props) =>
    h("button", { key: label, onclick: () => openActionDialog(app, task), ...props }, label);
  return h(
    "div.actions",
    null,
    task.signal && renderButton("Signal", openSignalDialog, exclusiveProps),
    listExtendableDeadlines(task).length > 0 && renderButton("Extend", openTaskExtendDialog, exclusiveProps),
    task.can_retry_cleanup && renderButton("Retry cleanup", openRetryCleanupDialog, exclusiveProps),
    renderButton("Clear", openClearDialog, exclusiveProps),
    !task.end_date &&
      renderButton("Cancel", isShared ? openUnsubscribeDialog : openCancelDialog, { class: "danger" }),
  );
}

const sendAction = (app, task, action, options) => app.sendAction(`api/tasks/${task.id}/${action}`, options);

function buildPrecondition({ state, try_number }) {
  // A stop that the dialog already showed may lead to a retry delay, where the action still applies.
  const activeStates = state === "aborting" ? ACTIVE_STATES : PROGRESSING_STATES;
  return {
    expected_state: FINAL_STATES.includes(state) ? state : activeStates.join(),
    expected_try_number: try_number,
  };
}

function openCancelDialog(app, task) {
  openDialog({
    title: `Cancel ${task.task_id}?`,
    body: h("p", null, "Its external work is stopped, and it ends as aborted, with no retry."),
    confirmLabel: "Cancel task",
    async onConfirm() {
      await sendAction(app, task, "cancel", {
        query: { ...buildPrecondition(task), expected_effect: "abort" },
      });
    },
  });
}

/** The deadline of a run is extended on the run's page, and `warn_after` stops nothing. */
const listExtendableDeadlines = ({ state, deadlines }) =>
  deadlines.filter(
    ({ reason, status }) =>
      state !== "aborting" && status === "pending" && !["run_timeout", "warn_after"].includes(reason),
  );

function openTaskExtendDialog(app, task) {
  openExtendDialog(task.task_id, listExtendableDeadlines(task), (query, reason) =>
    sendAction(app, task, "extend", { query: { ...query, ...buildPrecondition(task), reason } }),
  );
}

function openRetryCleanupDialog(app, task) {
  openDialog({
    title: `Retry the cleanup of ${task.task_id}?`,
    body: h(
      "p",
      null,
      `Its hooks run again to stop its external work. It then ends as ${formatIdentifier(task.state)} again, with no new try.`,
    ),
    confirmLabel: "Run the hooks",
    async onConfirm() {
      await sendAction(app, task, "retry-cleanup", { query: buildPrecondition(task) });
    },
  });
}

function openUnsubscribeDialog(app, task) {
  openDialog({
    title: `Unsubscribe from ${task.task_id}?`,
    body: h("p", null, "The task has other subscribers, so it continues. You lose access to it."),
    confirmLabel: "Unsubscribe",
    async onConfirm() {
      await sendAction(app, task, "cancel", {
        query: { expected_state: ACTIVE_STATES.join(), expected_effect: "unsubscribe" },
      });
      app.navigate(app.lastList.fragment);
    },
  });
}

function openClearDialog(app, task) {
  if (task.parent_id && !task.is_awaited_by_parent) {
    const explanation = h("p", null, "Its parent no longer waits for it. Clear the parent instead.");
    openDialog({
      title: `${task.task_id} cannot run again`,
      body: [explanation, renderTaskRows(task.parent)],
    });
    return;
  }
  if (FINAL_STATES.includes(task.state_after_clear)) {
    openDialog({ title: `${task.task_id} cannot run yet`, body: renderUnmetTriggerRule(task) });
    return;
  }
  const isInTry = task.start_date && !task.end_date && task.state !== "up_for_retry";
  const start = task.state_after_clear === "waiting" ? "once its trigger rule is met" : "automatically";
  const effect = `A new try starts ${start}, with its retries and deadlines reset. The history is retained.`;
  const downstreamOption = h(
    "label",
    null,
    h("input", { type: "checkbox", name: "downstream" }),
    "Clear the downstream tasks too",
  );
  openDialog({
    title: `Clear ${task.task_id}?`,
    body: [
      h("p", null, isInTry && `Try ${task.try_number} is stopped. `, effect),
      task.downstream.total > 0 && downstreamOption,
    ],
    confirmLabel: "Clear and run again",
    async onConfirm(formData) {
      // With try_number, even an unstarted try uses up its number, so a repeated request is rejected.
      const query = { try_number: task.try_number, downstream: formData.has("downstream") };
      await sendAction(app, task, "clear", {
        query: { ...query, ...buildPrecondition(task), expected_effect: "run" },
      });
    },
  });
}

function renderUnmetTriggerRule(task) {
  const [rule, outcome] = [task.trigger_rule, task.state_after_clear].map(formatIdentifier);
  const rows = listBlockingUpstream(task).map((upstream) =>
    h("li", { key: upstream.id }, renderTaskLink(upstream), renderBadge(upstream.state)),
  );
  return [
    h(
      "p",
      null,
      `Its trigger rule, “${rule}”, is not met, so a new try would end immediately as ${outcome}. Clear its upstream tasks first.`,
    ),
    rows.length > 0 && h("ul.rows.scrollable", null, rows),
  ];
}

function openSignalDialog(app, task) {
  const query = { try_number: task.try_number, wait_id: task.wait_id, idempotency_key: generateId() };
  const names = [...new Set(task.composite_wait?.members.map(({ signal }) => signal).filter(Boolean))];
  const hasChoice = names.length > 1;
  const options = names.map((name, index) => h("option", { value: index }, name));
  openDialog({
    title: hasChoice ? "Send a signal?" : `Send the signal “${task.signal}”?`,
    body: [
      hasChoice && h("label.field", null, "Name", h("select", { name: "signal" }, options)),
      h("label.field", null, "Payload, as JSON (optional)", h("textarea", { name: "payload", rows: 3 })),
    ],
    confirmLabel: "Send",
    async onConfirm(formData) {
      // The text is sent unchanged: JavaScript would convert 100.0 to 100, and round large integers.
      const body = formData.get("payload").trim();
      validatePayload(body);
      const name = hasChoice ? names[formData.get("signal")] : task.signal;
      const action = `signals/${encodeURIComponent(name)}`;
      const { signal_status } = await sendAction(app, task, action, { query, body }).catch(async (error) => {
        throw error.status === CONFLICT
          ? new ApiError(CONFLICT, await describeEndedWait(app, task, name))
          : error;
      });
      return signal_status === "duplicate" && "Your earlier attempt was delivered, so this one was not sent.";
    },
  });
}

function validatePayload(text) {
  try {
    if (text) JSON.parse(text);
  } catch {
    throw new Error('the payload is not valid JSON. Put text in double quotes, as in "yes" or {"by": "ann"}');
  }
}

async function describeEndedWait(app, { id, wait_id }, signalName) {
  const summary = "the wait that this dialog was opened for has ended";
  const task = await app.fetchJson(`api/tasks/${id}`).catch(() => null);
  if (!task) return summary;
  if (task.wait_id === wait_id && task.composite_wait?.members.every(({ signal }) => signal !== signalName)) {
    return "the task has already received this signal, and waits for its other triggers";
  }
  const status = task.signal ? `in another wait, for “${task.signal}”` : formatIdentifier(task.state);
  return `${summary}. The task is now ${status}`;
}
