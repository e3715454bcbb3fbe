// A run's dependency graph. A node is a link to one task, or a group of tasks that lists them when selected.

import { renderCard, renderDistribution, renderTaskRows } from "./components.js";
import { h } from "./dom.js";
import { formatClassName, formatCount, formatIdentifier, formatNumber, formatStateCounts } from "./format.js";
import { computeLayout, NODE_HEIGHT, NODE_WIDTH } from "./graph-layout.js";
import { ACTIVE_STATES, FAILURE_STATES } from "./states.js";

// A group has the color of the first of these states that it contains.
const STATES_BY_PRIORITY = [...FAILURE_STATES, ...ACTIVE_STATES.toReversed(), "success", "skipped"];

/** `graph` is null if the run is too large. `selectGroup(id)` is called with null to deselect. */
export function renderGraphCard(graph, taskListLink, selectedId, selectGroup) {
  const link = h("a", { href: taskListLink }, "List all tasks");
  if (!graph?.nodes.length) {
    const message = graph ? "The run has no tasks to show." : "The run is too large for a graph.";
    return renderCard("Graph", link, h("p.padded.muted", null, message));
  }
  const { width, height, boxes, path } = computeLayout(graph);
  const nodes = boxes.map(({ node, x, y }) => {
    const style = `left: ${x}px; top: ${y - NODE_HEIGHT / 2}px; width: ${NODE_WIDTH}px; height: ${NODE_HEIGHT}px`;
    const props = { key: node.id, style };
    return node.total === 1 ? renderTask(node, props) : renderGroup(node, props, selectedId, selectGroup);
  });
  const selectedNode = graph.nodes.find((node) => node.id === selectedId);
  return renderCard(
    "Graph",
    link,
    h(
      "div.graph",
      { tabindex: 0 },
      h(
        "div.canvas",
        { style: `width: ${width}px; height: ${height}px` },
        h("svg", { width, height, "aria-hidden": "true" }, h("path", { d: path })),
        nodes,
      ),
    ),
    selectedNode &&
      h(
        "section.selected-group",
        { "aria-label": "Selected group" },
        h(
          "p.padded",
          null,
          h("b", null, getGroupTitle(selectedNode)),
          ": ",
          formatStateCounts(selectedNode.counts),
        ),
        renderTaskRows(selectedNode),
      ),
  );
}

function renderTask({ tasks: [{ id, task_id, state }], child_count }, props) {
  const details = [formatIdentifier(state), child_count && formatCount(child_count, "child", "children")];
  return h(
    "a.node",
    { ...props, href: `#/tasks/${id}`, title: `${task_id} #${id}`, "data-state": state },
    h("b.truncated", null, h("bdi", null, task_id)),
    h("small.truncated", null, details.filter(Boolean).join(" · ")),
  );
}

const getGroupTitle = ({ total, operator }) =>
  operator ? `${formatNumber(total)} × ${formatClassName(operator)}` : formatCount(total, "task");

function renderGroup(node, props, selectedId, selectGroup) {
  const isSelected = node.id === selectedId;
  return h(
    "button.node",
    {
      ...props,
      title: formatStateCounts(node.counts),
      "data-state": STATES_BY_PRIORITY.find((state) => node.counts[state]),
      "aria-expanded": String(isSelected),
      onclick: () => selectGroup(isSelected ? null : node.id),
    },
    h("b.truncated", null, getGroupTitle(node)),
    h("small.truncated", null, formatStateCounts(node.counts)),
    renderDistribution(node.counts),
  );
}
