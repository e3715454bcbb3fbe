// A virtual DOM. `render` patches only what differs, which preserves focus, selection and scroll positions.
// Strings become text nodes, and are never parsed as markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const SVG_TAGS = ["svg", "path"];

const renderedByNode = new WeakMap();

/** Create a virtual node (hyperscript). `selector` is a tag with its classes, as in "a.tile". */
export function h(selector, props, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const className = [...classNames, props?.class].filter(Boolean).join(" ");
  return { selector, tag, props: { ...props, class: className || null }, children };
}

/** Replace the children of `parent`. Falsy children other than 0 are omitted. */
export function render(parent, ...children) {
  const nodesByKey = new Map([...parent.childNodes].map((node) => [renderedByNode.get(node)?.key, node]));
  const occurrenceCounts = new Map();
  const nodes = children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => {
      const baseKey = `${child.selector ?? "#text"} ${child.props?.key ?? ""}`;
      occurrenceCounts.set(baseKey, (occurrenceCounts.get(baseKey) ?? 0) + 1);
      const key = `${baseKey} ${occurrenceCounts.get(baseKey)}`;
      const node = nodesByKey.get(key) ?? (child.tag ? createElement(child.tag) : new Text());
      patchNode(node, child, key);
      return node;
    });
  const retainedNodes = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!retainedNodes.has(node)) node.remove();
  let nextNode = parent.firstChild;
  for (const node of nodes) {
    if (node === nextNode) nextNode = node.nextSibling;
    else parent.insertBefore(node, nextNode);
  }
}

const createElement = (tag) =>
  SVG_TAGS.includes(tag) ? document.createElementNS(SVG_NAMESPACE, tag) : document.createElement(tag);

function patchNode(node, virtualNode, key) {
  const previous = renderedByNode.get(node)?.virtualNode;
  renderedByNode.set(node, { key, virtualNode });
  if (previous === virtualNode) return;
  if (!virtualNode.tag) {
    node.data = String(virtualNode);
    return;
  }
  for (const name of Object.keys({ ...previous?.props, ...virtualNode.props })) {
    const value = virtualNode.props[name];
    // Typing changes an input's value, so the previous virtual node does not have the current one.
    const currentValue = name === "value" && previous ? node.value : previous?.props[name];
    if (name === "key" || value === currentValue) continue;
    if (name.startsWith("on")) node[name] = value;
    else if (name === "value") node.value = value ?? "";
    // The content security policy forbids the style attribute, and allows the CSSOM.
    else if (name === "style") node.style.cssText = value ?? "";
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  render(node, virtualNode.children);
}
