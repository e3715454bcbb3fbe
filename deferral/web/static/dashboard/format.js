// Formats times, numbers and identifiers as text.

import { getServerTimestamp } from "./clock.js";
import { ACTIVE_STATES, FAILURE_STATES, FINAL_STATES } from "./states.js";

const TIME_FIELDS = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const TIME_FORMAT = new Intl.DateTimeFormat(undefined, TIME_FIELDS);
const PRECISE_TIME_FORMAT = new Intl.DateTimeFormat(undefined, { ...TIME_FIELDS, fractionalSecondDigits: 3 });
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const COMPACT_FORMAT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const formatIdentifier = (identifier) => identifier.replaceAll("_", " ");
export const formatSentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
export const formatNumber = (value) => Number(value).toLocaleString("en");
export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;
export const formatClassName = (storedName) => storedName.split(".").at(-1);
export const formatCompactNumber = (value) =>
  value < 100_000 ? formatNumber(value) : COMPACT_FORMAT.format(value);
export const formatPercentage = (fraction) =>
  `${(100 * Math.min(Math.max(fraction || 0, 0), 1)).toFixed(3)}%`;

export const sumCounts = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);

/** Failures come first, because the text may be truncated. */
export const formatStateCounts = (counts) =>
  [...new Set([...FAILURE_STATES, ...ACTIVE_STATES, ...FINAL_STATES])]
    .filter((state) => counts[state])
    .map((state) => `${formatNumber(counts[state])} ${formatIdentifier(state)}`)
    .join(", ");

/** Format in the two largest units, as "4m 07s". `isPrecise` retains the fraction of a short duration. */
export function formatDuration(durationMs, isPrecise = false) {
  const milliseconds = Math.max(durationMs, 0);
  if (isPrecise && milliseconds < 1000) return `${Math.round(milliseconds)}ms`;
  if (isPrecise && milliseconds < 10_000) return `${(milliseconds / 1000).toFixed(1)}s`;
  const seconds = Math.floor(milliseconds / 1000);
  const padNumber = (value) => String(Math.floor(value)).padStart(2, "0");
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${padNumber(seconds % 60)}s`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)}h ${padNumber((seconds % 3600) / 60)}m`;
  return `${formatNumber(Math.floor(seconds / 86_400))}d ${Math.floor((seconds % 86_400) / 3600)}h`;
}

/** Round up, so that a countdown shows "0s" only at its end. */
export const formatRemainingTime = (durationMs) => formatDuration(durationMs + 999);

export const formatElapsedTime = (isoTime) => formatDuration(getServerTimestamp() - Date.parse(isoTime));

/** Format an ISO string or a timestamp in the local time zone, with the date unless it is today. */
export function formatTime(time, isPrecise = false) {
  const [date, today] = [new Date(time), new Date(getServerTimestamp())];
  const timeText = (isPrecise ? PRECISE_TIME_FORMAT : TIME_FORMAT).format(date);
  if (date.toDateString() === today.toDateString()) return timeText;
  const year = date.getFullYear() === today.getFullYear() ? "" : ` ${date.getFullYear()}`;
  return `${DATE_FORMAT.format(date)}${year}, ${timeText}`;
}

/** Format a `why` or an error of the API, with its UTC times converted to the local time zone. */
export const formatDiagnosis = (why) =>
  formatSentence(
    why.replace(/(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d) UTC/g, (_, date, time) => formatTime(`${date}T${time}Z`)),
  );
