// The task counts by state. Each count is a link that adds its state to the filter, or removes it.

import { renderDistribution } from "./components.js";
import { h } from "./dom.js";
import { formatCompactNumber, formatIdentifier, formatNumber } from "./format.js";
import { ACTIVE_STATES, FINAL_STATES } from "./states.js";

/** `getToggleProps(states)` returns the attributes of a link that toggles `states`. */
export function renderStateCounts(counts, getToggleProps, caption) {
  return h(
    "div.counts",
    null,
    renderGroup("Active", ACTIVE_STATES, counts, getToggleProps),
    renderGroup("Ended", FINAL_STATES, counts, getToggleProps),
    caption && h("small", null, caption),
  );
}

function renderGroup(title, states, counts, getToggleProps) {
  const total = states.reduce((sum, state) => sum + counts[state], 0);
  const tiles = states.map((state) =>
    h(
      "a.tile",
      {
        ...getToggleProps([state]),
        "data-state": state,
        class: !counts[state] && "zero",
        title: formatNumber(counts[state]),
      },
      h("b", null, formatCompactNumber(counts[state])),
      h("span", null, formatIdentifier(state)),
    ),
  );
  return h(
    "section.card.group",
    { "aria-label": title },
    h("a.total", getToggleProps(states), h("h2", null, title), h("b", null, formatNumber(total))),
    renderDistribution(counts, states),
    h("div.tiles", null, tiles),
  );
}
