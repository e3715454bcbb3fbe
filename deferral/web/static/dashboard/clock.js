// The database's clock, so that a countdown is correct even if the browser's clock is not.

const MAX_BACKWARD_DRIFT_MS = 10_000;

let offsetMs = null;
let lastReadTimestamp = 0;

export const getServerTimestamp = () => Date.now() + (offsetMs ?? 0);

/** The server's time when it read the displayed data. */
export const getLastReadTimestamp = () => lastReadTimestamp;

export function synchronizeClock(isoTime) {
  lastReadTimestamp = Date.parse(isoTime);
  const measuredMs = lastReadTimestamp - Date.now();
  // Latency only lowers the measurement, so the maximum is the most accurate, unless a clock was adjusted.
  if (offsetMs === null || measuredMs > offsetMs || measuredMs < offsetMs - MAX_BACKWARD_DRIFT_MS) {
    offsetMs = measuredMs;
  }
}
