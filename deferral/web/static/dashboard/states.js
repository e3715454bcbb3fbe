// The task states, in display order.

export const ACTIVE_STATES = [
  "waiting",
  "scheduled",
  "queued",
  "running",
  "deferred",
  "up_for_retry",
  "aborting",
];
export const FAILURE_STATES = ["failed", "timed_out", "aborted", "upstream_failed"];
export const FINAL_STATES = ["success", "skipped", ...FAILURE_STATES];
