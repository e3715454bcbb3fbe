// Positions the nodes and edges of a graph whose columns the server has assigned. Units are CSS pixels.

export const NODE_WIDTH = 184;
export const NODE_HEIGHT = 58;
const COLUMN_GAP = 56;
const ROW_GAP = 12;

/**
 * An edge that skips a column passes through a waypoint there, so that it never appears to end at another
 * node. The edges from one node share their waypoints.
 */
export function computeLayout({ nodes, edges }) {
  const vertices = new Map(
    nodes.map((node) => [node.id, { node, column: node.column, height: NODE_HEIGHT, sources: new Set() }]),
  );
  for (const [sourceId, targetId] of edges) {
    const target = vertices.get(targetId);
    let source = vertices.get(sourceId);
    for (let column = source.column + 1; column < target.column; column++) {
      const key = `${sourceId}:${column}`;
      if (!vertices.has(key)) vertices.set(key, { column, height: 0, sources: new Set([source]) });
      source = vertices.get(key);
    }
    target.sources.add(source);
  }

  const allVertices = [...vertices.values()];
  const columns = Object.values(Object.groupBy(allVertices, (vertex) => vertex.column));
  const getHeight = (column) => column.reduce((sum, vertex) => sum + vertex.height + ROW_GAP, -ROW_GAP);
  const height = Math.max(0, ...columns.map(getHeight));
  for (const column of columns) {
    // Sorting by the mean position of the sources reduces the number of crossings.
    column.sort((left, right) => getMeanSourceY(left) - getMeanSourceY(right));
    let top = (height - getHeight(column)) / 2;
    for (const vertex of column) {
      vertex.x = vertex.column * (NODE_WIDTH + COLUMN_GAP);
      vertex.y = top + vertex.height / 2;
      top += vertex.height + ROW_GAP;
    }
  }
  return {
    width: columns.length * (NODE_WIDTH + COLUMN_GAP) - COLUMN_GAP,
    height,
    boxes: columns.flat().filter((vertex) => vertex.node),
    path: allVertices.flatMap(listPathSegments).join(" "),
  };
}

const getMeanSourceY = ({ sources }) =>
  [...sources].reduce((sum, source) => sum + source.y, 0) / (sources.size || 1);

function listPathSegments({ node, x, y, sources }) {
  const controlX = x - COLUMN_GAP / 2;
  const ending = node ? "m-6 -4 l6 4 l-6 4" : `h${NODE_WIDTH}`;
  return [...sources].map(
    (source) =>
      `M${x - COLUMN_GAP} ${source.y} C${controlX} ${source.y} ${controlX} ${y} ${x - 8} ${y} h8 ${ending}`,
  );
}
