// The points that the timeline marks on a try: deadlines that fired or are pending, and extensions.

import { formatIdentifier } from "./format.js";

// A step may extend its deadline in a loop. The history card lists every extension.
const MAX_EXTENSION_MARKERS = 3;
const TRY_DEADLINES = [
  "run_timeout",
  "total_timeout",
  "sensor_timeout",
  "execution_timeout",
  "heartbeat_timeout",
];

/** An extension adds a history entry, and does not change the state. */
export const isExtension = (entry) => Boolean(entry.reason?.endsWith("_extended"));

/** `entries` are the history of one try. A marker's `status` is "pending", "fired", "overdue" or "extended". */
export function listMarkers(task, entries) {
  const { extensions = [], changes = [] } = Object.groupBy(entries, (entry) =>
    isExtension(entry) ? "extensions" : "changes",
  );
  const isCurrentTry = entries[0].try_number === task.try_number;
  const firedDeadlines = changes.filter(isExpiry).map(({ reason, deadline }) => ({ reason, at: deadline }));
  const stepDeadline = findStepDeadline(task, changes, extensions, isCurrentTry);
  if (stepDeadline && !firedDeadlines.some(({ reason }) => reason === stepDeadline.reason)) {
    firedDeadlines.push(stepDeadline);
  }
  const buildMarker = (status, { reason, at }) => ({
    status,
    label: formatIdentifier(reason ?? "deadline"),
    at: new Date(at).getTime(),
  });
  return [
    ...firedDeadlines.map((deadline) => buildMarker("fired", deadline)),
    ...extensions.slice(-MAX_EXTENSION_MARKERS).map((entry) => buildMarker("extended", entry)),
    ...task.deadlines
      .filter(({ status }) => isCurrentTry && status === "pending")
      .map((deadline) => buildMarker("pending", deadline)),
  ];
}

/** Return the marker of a `warn_after` that has passed, which belongs to no particular try. */
export function getOverdueMarker({ deadlines }) {
  const deadline = deadlines.find(({ reason, status }) => reason === "warn_after" && status === "fired");
  return deadline && { status: "overdue", label: "overdue", at: Date.parse(deadline.at) };
}

/** Whether the deadline of `entry` ended a wait, or a task that had no active try. */
const isExpiry = ({ state, next_method, deadline, reason }) =>
  deadline &&
  (state === "timed_out" ||
    (state === "scheduled" && next_method === "__timeout__" && reason !== "not_delivered"));

/** A deadline that stops a running step expires no wait, so the history has only its reason. */
function findStepDeadline(task, changes, extensions, isCurrentTry) {
  const stopEntry = changes.find(({ reason, deadline }) => !deadline && TRY_DEADLINES.includes(reason));
  if (!stopEntry) return null;
  const { reason } = stopEntry;
  const storedDeadline = task.deadlines.find((deadline) => deadline.reason === reason);
  const firstStep = changes.find((entry) => entry.state === "running");
  const candidates = [
    isCurrentTry && storedDeadline?.at,
    reason !== "heartbeat_timeout" &&
      extensions.findLast((entry) => entry.reason === `${reason}_extended`)?.deadline,
    reason === "execution_timeout" && firstStep?.startedAt + task.execution_timeout * 1000,
    // For an earlier try, the end of the stop is the closest stored time.
    stopEntry.at,
  ];
  return { reason, at: candidates.find((at) => at && new Date(at) <= stopEntry.startedAt) };
}
