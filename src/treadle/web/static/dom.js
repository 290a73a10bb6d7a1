// This module is a small virtual DOM. Views describe elements with h(), and draw() changes only
// what differs, so that focus, selection and scrolling survive an update.
// Text only ever becomes a text node. Nothing here parses HTML.

const SVG = new Set(["svg", "path", "defs", "marker"]);
// This maps each node to the view that it was last drawn from.
const drawn = new WeakMap();

/**
 * Describe an element. `selector` is a tag with its classes, such as "p.note".
 * The prop `key` tells the element from its siblings, and `after` is called with it once drawn.
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props?.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || null }, children };
}

/** Make the children of `parent` match `views`, and reuse the nodes that are already there. */
export function draw(parent, ...views) {
  const wanted = views.flat(Infinity).filter((view) => view || view === 0);
  const pools = new Map();
  for (const node of parent.childNodes) {
    const name = identity(drawn.get(node));
    if (!pools.has(name)) pools.set(name, []);
    pools.get(name).push(node);
  }
  const nodes = wanted.map((view) => pools.get(identity(view))?.shift() ?? create(view));
  for (const pool of pools.values()) pool.forEach((node) => node.remove());
  let cursor = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === cursor) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
    update(node, wanted[index]);
  });
}

/** A node is reused only for a view with the same identity: its tag, and its key or first class. */
function identity(view) {
  if (view === undefined) return null;
  return view.tag ? `${view.tag} ${view.props.key ?? view.props.class?.split(" ")[0]}` : "";
}

function create(view) {
  if (!view.tag) return document.createTextNode("");
  if (SVG.has(view.tag)) return document.createElementNS("http://www.w3.org/2000/svg", view.tag);
  return document.createElement(view.tag);
}

function update(node, view) {
  const previous = drawn.get(node);
  if (previous === view) return;
  drawn.set(node, view);
  if (!view.tag) {
    node.data = view;
    return;
  }
  for (const name in { ...previous?.props, ...view.props }) {
    const value = view.props[name];
    if (value === previous?.props[name] || name === "key" || name === "after") continue;
    if (name.startsWith("on")) node[name] = value ?? null;
    else if (name === "style") node.style.cssText = value ?? "";
    else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  draw(node, view.children);
  if (view.props.after) queueMicrotask(() => view.props.after(node));
}

let drawPage = () => {};
let isScheduled = false;

export function mount(parent, view) {
  drawPage = () => draw(parent, view());
  redraw();
}

/** Draw the page at the next frame, once however often this is called before then. */
export function redraw() {
  if (isScheduled) return;
  isScheduled = true;
  requestAnimationFrame(() => {
    isScheduled = false;
    drawPage();
  });
}
