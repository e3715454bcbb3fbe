// The dialog that postpones a deadline of a task or a run.

import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { formatIdentifier, formatTime } from "./format.js";

const SECONDS_BY_UNIT = { seconds: 1, minutes: 60, hours: 3600, days: 86_400 };

/** `sendExtension(query, reason)` sends the request for the chosen one of `deadlines`. */
export function openExtendDialog(name, deadlines, sendExtension) {
  const deadlineOptions = deadlines.map(({ reason, at }, index) =>
    h("option", { value: index }, `${formatIdentifier(reason)}, at ${formatTime(at)}`),
  );
  const unitOptions = Object.keys(SECONDS_BY_UNIT).map((unit) =>
    h("option", { selected: unit === "minutes" }, unit),
  );
  openDialog({
    title: `Extend a deadline of ${name}?`,
    body: [
      h("label.field", null, "Deadline", h("select", { name: "deadline" }, deadlineOptions)),
      h(
        "div.field-row",
        null,
        h(
          "label.field",
          null,
          "Additional time",
          h("input", { name: "amount", inputmode: "decimal", autofocus: true }),
        ),
        h("label.field", null, "Unit", h("select", { name: "unit" }, unitOptions)),
      ),
    ],
    confirmLabel: "Extend deadline",
    async onConfirm(formData) {
      const by = Number(formData.get("amount")) * SECONDS_BY_UNIT[formData.get("unit")];
      if (!(by > 0 && Number.isFinite(by))) {
        throw new Error("the additional time must be a number greater than 0, such as 10 or 1.5");
      }
      const { reason, at } = deadlines[formData.get("deadline")];
      // With expected_deadline, a repeated request is rejected instead of extending twice.
      await sendExtension({ by, expected_deadline: at }, reason);
    },
  });
}
