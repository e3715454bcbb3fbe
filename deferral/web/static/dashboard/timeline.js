// A task's history as a chart: a lane for each try, a bar for each step and wait, and a marker for each deadline.

import { getServerTimestamp } from "./clock.js";
import { h } from "./dom.js";
import {
  formatDuration,
  formatIdentifier,
  formatPercentage,
  formatRemainingTime,
  formatTime,
} from "./format.js";
import { FINAL_STATES } from "./states.js";
import { getOverdueMarker, isExtension, listMarkers } from "./timeline-markers.js";

const STATE_LABELS = { running: "step", deferred: "wait", aborting: "stopping", up_for_retry: "retry delay" };
const METHOD_LABELS = { __timeout__: "timeout step", __stop__: "stop step" };
const MAX_LANES = 12;
// The axis extends to a pending deadline only if the elapsed time still fills this fraction of it.
const MIN_ELAPSED_FRACTION = 0.5;
const LABEL_CHARACTER_WIDTH_PX = 7.5;
// The fraction of the axis that a label needs.
const DURATION_LABEL_WIDTH = 0.12;
const MAX_TICKS = 5;
const DAY_MS = 86_400_000;
const TICK_INTERVALS_MS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200].map(
    (seconds) => seconds * 1000,
  ),
];

const getStateLabel = (state) => STATE_LABELS[state] ?? formatIdentifier(state);

export function renderTimeline(task, history) {
  if (!history.length) return null;
  const now = getServerTimestamp();
  const entries = history.map((entry) => ({ ...entry, startedAt: Date.parse(entry.at) }));
  const changes = entries.filter((entry) => !isExtension(entry));
  for (const [index, entry] of changes.entries()) entry.endedAt = changes[index + 1]?.startedAt ?? now;
  const lanes = [...Map.groupBy(entries, (entry) => entry.try_number)]
    .slice(-MAX_LANES)
    .map(([tryNumber, tryEntries]) => ({
      tryNumber,
      entries: tryEntries,
      markers: listMarkers(task, tryEntries),
    }));
  const overdueMarker = getOverdueMarker(task);
  lanes.findLast((lane) => lane.entries[0].startedAt <= overdueMarker?.at)?.markers.push(overdueMarker);

  const axisStart = lanes[0].entries[0].startedAt;
  const elapsedEnd = Math.max(task.end_date ? entries.at(-1).startedAt : now, axisStart + 1);
  const markerTimestamps = lanes
    .flatMap((lane) => lane.markers.map((marker) => marker.at))
    .filter((at) => (elapsedEnd - axisStart) / (at - axisStart) >= MIN_ELAPSED_FRACTION);
  const axisLength = (Math.max(elapsedEnd, ...markerTimestamps) - axisStart) * 1.03;
  const getPosition = (timestamp) => (timestamp - axisStart) / axisLength;

  const states = [...new Set(entries.map((entry) => entry.state))].filter(
    (state) => !FINAL_STATES.includes(state),
  );
  return h(
    "div.timeline",
    null,
    lanes.map((lane) => renderLane(lane, getPosition, !task.end_date && lane === lanes.at(-1))),
    renderAxis(axisStart, axisLength),
    h(
      "div.legend",
      null,
      states.map((state) => h("span", { "data-state": state }, getStateLabel(state))),
      lanes[0].entries[0].version > 1 && h("em", null, "earlier history is omitted"),
    ),
  );
}

function renderLane({ tryNumber, entries, markers }, getPosition, isActive) {
  const now = getServerTimestamp();
  const { visible = [], overflow = [] } = Object.groupBy(
    markers.toSorted((left, right) => left.at - right.at),
    ({ at }) => (getPosition(at) <= 1 ? "visible" : "overflow"),
  );
  const overflowLabels = overflow.map(
    (marker) => `${marker.label} in ${formatRemainingTime(marker.at - now)}`,
  );
  const arrangedMarkers = arrangeLabels(visible, getPosition);
  return h(
    "div.lane",
    { key: tryNumber, style: `--row: ${Math.max(0, ...arrangedMarkers.map(({ row }) => row))}` },
    h("span.label", null, `Try ${tryNumber}`),
    h(
      "div.track",
      null,
      entries.map((entry) => !isExtension(entry) && renderBar(entry, getPosition)),
      isActive && h("span.current-time", { style: `left: ${formatPercentage(getPosition(now))}` }),
      arrangedMarkers.map(renderMarker),
    ),
    overflowLabels.length > 0 && h("span.overflow-markers", null, overflowLabels.join(" · "), " →"),
  );
}

/**
 * Add a position, a direction and a row to each of the sorted `markers`. A label extends to the left of its
 * marker if it fits there, and is one row above the earlier labels that it would overlap.
 */
function arrangeLabels(markers, getPosition) {
  const trackWidth = document.querySelector(".track")?.clientWidth || innerWidth / 2;
  const arrangedMarkers = [];
  for (const marker of markers) {
    const position = getPosition(marker.at);
    const width = ((marker.label.length + 2) * LABEL_CHARACTER_WIDTH_PX) / trackWidth;
    const isLabelRight = position < width && position < 0.5;
    const start = isLabelRight ? position : position - width;
    const overlappedRows = arrangedMarkers.filter(({ end }) => end > start).map(({ row }) => row);
    const row = Math.max(-1, ...overlappedRows) + 1;
    arrangedMarkers.push({ ...marker, position, isLabelRight, row, end: start + width });
  }
  return arrangedMarkers;
}

const renderMarker = ({ status, label, at, position, isLabelRight, row }) =>
  h(
    "span.marker",
    {
      style: `left: ${formatPercentage(position)}; --row: ${row}`,
      class: `${status} ${isLabelRight ? "label-right" : ""}`,
      title: `${label} at ${formatTime(at, true)}`,
    },
    h("span", null, label),
  );

function renderBar({ version, state, next_method: method, reason, startedAt, endedAt }, getPosition) {
  const props = {
    key: version,
    "data-state": state,
    style: `left: ${formatPercentage(getPosition(startedAt))}`,
  };
  if (FINAL_STATES.includes(state)) {
    return h("span.end", { ...props, title: `${formatIdentifier(state)} at ${formatTime(startedAt, true)}` });
  }
  const label = state === "running" ? (METHOD_LABELS[method] ?? method ?? "execute") : getStateLabel(state);
  const width = getPosition(endedAt) - getPosition(startedAt);
  const reasonSuffix = reason && state !== "deferred" ? ` (${formatIdentifier(reason)})` : "";
  const duration = formatDuration(endedAt - startedAt, true);
  return h(
    "span.bar",
    {
      ...props,
      style: `${props.style}; width: ${formatPercentage(width)}`,
      title: `${label}${reasonSuffix}: ${duration}`,
    },
    width > DURATION_LABEL_WIDTH && h("span", null, `${label} · ${duration}`),
  );
}

function renderAxis(axisStart, axisLength) {
  const intervalMs =
    TICK_INTERVALS_MS.find((interval) => axisLength / interval <= MAX_TICKS) ??
    Math.ceil(axisLength / MAX_TICKS / DAY_MS) * DAY_MS;
  const ticks = Array.from(
    { length: Math.ceil((axisLength * (1 - DURATION_LABEL_WIDTH)) / intervalMs) },
    (_, index) => {
      const offsetMs = index * intervalMs;
      const offsetLabel = `+${formatDuration(offsetMs, offsetMs % 1000 > 0).replace(/ 0+\w$/, "")}`;
      return h(
        "span",
        { style: `left: ${formatPercentage(offsetMs / axisLength)}` },
        index ? offsetLabel : formatTime(axisStart),
      );
    },
  );
  return h("div.axis", { "aria-hidden": "true" }, ticks);
}
