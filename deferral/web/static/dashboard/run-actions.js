// Extend, Rerun failed and Cancel for a run. Each request names what its dialog described, and the server
// rejects it if that has changed.

import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { openExtendDialog } from "./extend-dialog.js";
import { formatCount, formatDuration } from "./format.js";

export function renderRunActions(app, run) {
  const isActive = run.state === "running";
  const accessProps = !run.can_modify && {
    disabled: true,
    title: "Requires an admin, because the run has other subscribers",
  };
  const renderButton = (label, openActionDialog, props) =>
    h("button", { key: label, onclick: () => openActionDialog(app, run), ...accessProps, ...props }, label);
  return h(
    "div.actions",
    null,
    isActive &&
      run.deadline &&
      Date.parse(run.deadline) > Date.parse(run.now) &&
      renderButton("Extend", openRunExtendDialog),
    run.failed_count > 0 && renderButton("Rerun failed", openRerunDialog),
    isActive && renderButton("Cancel", openCancelDialog, { class: "danger" }),
  );
}

function sendAction(app, run, action, query) {
  return app.sendAction(`${run.path}/${action}`, {
    query: { ...query, expected_clear_count: run.clear_count },
  });
}

function openRunExtendDialog(app, run) {
  openExtendDialog(run.name, [{ reason: "run_timeout", at: run.deadline }], (query) =>
    sendAction(app, run, "extend", { ...query, expected_state: "running" }),
  );
}

function openRerunDialog(app, run) {
  const timeoutNotice =
    run.deadline &&
    ` If the run has ended or passed its deadline, its timeout of ${formatDuration(run.timeout * 1000)} starts again.`;
  openDialog({
    title: `Rerun ${formatCount(run.failed_count, "failed task")} of ${run.name}?`,
    body: h(
      "p",
      null,
      "Each task that failed, timed out, was aborted or had a failed upstream task gets a new try. ",
      "So does every task downstream of one, including alerts and teardowns.",
      timeoutNotice,
    ),
    confirmLabel: "Rerun tasks",
    async onConfirm() {
      await sendAction(app, run, "clear", { expected_failed_count: run.failed_count });
    },
  });
}

function openCancelDialog(app, run) {
  openDialog({
    title: `Cancel the run ${run.name}?`,
    body: [
      h(
        "p",
        null,
        "Its active tasks and their external work are stopped, with no retry. ",
        "If it has started, its teardowns (the trigger rule “all done”) still run.",
      ),
      h("label", null, h("input", { type: "checkbox", name: "force" }), "Cancel the teardowns too"),
    ],
    confirmLabel: "Cancel run",
    async onConfirm(formData) {
      const query = { force: formData.has("force"), expected_state: "running" };
      const { cancelled } = await sendAction(app, run, "cancel", query);
      return cancelled.length === 0 && "Only teardowns are still active. Nothing was changed.";
    },
  });
}
