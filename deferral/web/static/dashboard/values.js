// Parses and renders the values that users store: arguments, notes, results and parameters.

import { renderCard, renderDefinitionList } from "./components.js";
import { h } from "./dom.js";
import { formatNumber } from "./format.js";

const MAX_VALUE_LENGTH = 20_000;

/** Parse an object, and retain the source text of the numbers in `fields`, so that 100.0 is not shown as 100. */
export function parseWithNumberText(text, fields) {
  const retainNumberText = (_, value, context) =>
    typeof value === "number" && context?.source ? JSON.rawJSON(context.source) : value;
  const exactContent = JSON.parse(text, retainNumberText);
  return { ...JSON.parse(text), ...Object.fromEntries(fields.map((name) => [name, exactContent[name]])) };
}

export function formatValue(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const omittedLength = text.length - MAX_VALUE_LENGTH;
  return omittedLength > 0
    ? `${text.slice(0, MAX_VALUE_LENGTH)}\n… and ${formatNumber(omittedLength)} more characters`
    : text;
}

export const renderValue = (value) => h("code", null, formatValue(value));

export function renderValuesCard(title, valuesByName, renderItem = renderValue) {
  const entries = Object.entries(valuesByName ?? {}).map(([name, value]) => [name, renderItem(value)]);
  return entries.length > 0 && renderCard(title, null, renderDefinitionList(Object.fromEntries(entries)));
}
