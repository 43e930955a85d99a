/**
 * Fills a module's box, and keeps it up to date until `signal` says that it has left the page.
 * @template {Record<string, any>} State
 * @typedef {(el: HTMLElement, model: import("@anywidget/types").AnyModel<State>, signal: AbortSignal) => void} Renderer
 */

/**
 * A new element. Text is only ever set through `textContent`, so users' names stay text.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} properties
 * @param {Node[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, children = []) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/**
 * The explorer, lesson or lone panel that a node is in.
 * @param {EventTarget | null} node
 * @returns {HTMLElement | null}
 */
export function rootOf(node) {
  if (!(node instanceof Element)) return null;
  return node.closest(".gw-explorer") ?? node.closest(".gw-panel");
}

/**
 * Put nodes in order without moving the one that has the focus, which would lose it.
 * @param {HTMLElement} list
 * @param {HTMLElement[]} nodes
 */
export function arrange(list, nodes) {
  const at = nodes.findIndex((node) => node.contains(document.activeElement));
  if (at < 0) return list.replaceChildren(...nodes);
  const top = nodes[at].offsetTop;
  for (const child of [...list.children]) {
    if (child !== nodes[at]) child.remove();
  }
  nodes[at].before(...nodes.slice(0, at));
  nodes[at].after(...nodes.slice(at + 1));
  list.parentElement?.scrollBy(0, nodes[at].offsetTop - top);
}
