// The modal confirmation dialog.

import { h, render } from "./dom.js";
import { formatDiagnosis } from "./format.js";

const dialog = document.getElementById("dialog");
// The task or run was deleted, or its state or subscribers no longer allow the action.
const REJECTION_STATUSES = [403, 404, 409];

let openCount = 0;

export const closeDialog = () => dialog.close();

/**
 * Without `confirmLabel`, the dialog only shows `body`. `onConfirm(formData)` sends the request, and may
 * resolve with a message to show instead of closing.
 */
export function openDialog({ title, body, confirmLabel, onConfirm }) {
  const dialogNumber = ++openCount;
  const isCurrent = () => dialogNumber === openCount;

  async function handleSubmit(event) {
    event.preventDefault();
    const formData = new FormData(event.target);
    renderForm({ isPending: true });
    try {
      const message = await onConfirm(formData);
      if (message) renderForm({ message, isFinal: true });
      else if (isCurrent()) closeDialog();
    } catch (error) {
      const isFinal = REJECTION_STATUSES.includes(error.status);
      const outcome = error.isOutcomeUnknown
        ? "The request may have been applied. It is safe to send it again."
        : isFinal
          ? "Nothing was changed."
          : "";
      renderForm({ message: `${formatDiagnosis(error.message)} ${outcome}`, isFinal });
    }
  }

  function renderForm({ message, isPending, isFinal } = {}) {
    if (!isCurrent()) return;
    const canConfirm = confirmLabel && !isFinal;
    render(
      dialog,
      h(
        "form",
        // A new key discards the previous dialog's input.
        { key: dialogNumber, onsubmit: handleSubmit },
        h("h2", { id: "dialog-title" }, title),
        !isFinal && body,
        message && h("p.critical", { role: "alert" }, message),
        h(
          "div.actions",
          null,
          h("button", { type: "button", onclick: closeDialog }, canConfirm ? "Back" : "Close"),
          canConfirm && h("button.primary", { disabled: isPending }, confirmLabel),
        ),
      ),
    );
  }

  renderForm();
  dialog.showModal();
}
