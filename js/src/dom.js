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
