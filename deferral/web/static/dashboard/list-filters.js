// The filters of the task list, as stored in the URL's fragment.

export const TEXT_FILTER_LABELS = {
  search: "Search name, class, run or #id",
  run: "Run",
  queue: "Queue",
};
export const FLAG_FILTER_LABELS = { overdue: "Overdue", cleanup_incomplete: "Cleanup incomplete" };
const FILTER_NAMES = [
  "state",
  "before",
  "pool",
  "parent_id",
  ...Object.keys({ ...TEXT_FILTER_LABELS, ...FLAG_FILTER_LABELS }),
];

export const parseFilters = (query) =>
  Object.fromEntries(FILTER_NAMES.map((name) => [name, query.get(name)?.trim() ?? ""]));

export const splitList = (text) => text?.split(",").filter(Boolean) ?? [];

/** Return the id in a search such as "#42", or undefined. Digits without "#" are an ordinary search. */
export const parseTaskReference = (search) => search.trim().match(/^#([1-9]\d*)$/)?.[1];

export function buildListLink(filters) {
  const entries = Object.entries(filters)
    .map(([name, value]) => [name, String(value ?? "").trim()])
    .filter(([name, value]) => value && !(name === "search" && (value === "#" || parseTaskReference(value))));
  return entries.length > 0 ? `#/?${new URLSearchParams(entries)}` : "#/";
}
