// What a panel's chart needs from the browser, beyond bqplot.

/**
 * @param {HTMLElement} el The panel's caption.
 * @param {import("@anywidget/types").AnyModel<any>} model The caption's.
 * @param {AbortSignal} signal Aborted when the caption leaves the page.
 */
export function watchChart(el, model, signal) {
  /**
   * bqplot's own tooltip would show slot numbers, so the hovered shape gets an SVG title.
   * @param {Event} event
   */
  function hover({ target }) {
    if (!(target instanceof SVGElement) || !el.closest(".gw-panel")?.contains(target)) return;
    // d3 keeps a node's datum here: a bar has an index, and a tick on an upright axis is one.
    const datum = /** @type {any} */ (target).__data__;
    const isLabel = target
      .closest(".gw-bars .tick")
      ?.getAttribute("transform")
      ?.startsWith("translate(0,");
    const tip = model.get("tips")[target.matches("rect.bar") ? datum.index : isLabel ? datum : -1];
    if (tip === undefined) return;
    const node = document.createElementNS("http://www.w3.org/2000/svg", "title");
    node.textContent = tip;
    target.append(node);
    target.addEventListener("pointerleave", () => node.remove(), { once: true });
  }
  document.addEventListener("pointerover", hover, { signal });
}
