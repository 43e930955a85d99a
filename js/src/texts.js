// bqplot redraws a chart's axes a frame after it lays the chart out, with the texts that they had
// then. Texts that arrive in between are undone, so the axes write theirs again soon after.

const SETTLED = 100; // milliseconds, which is several frames
const FIGURE_CLASS = /\bgw-figure-(\w+)/;

/**
 * @param {HTMLElement} el The panel's caption.
 * @param {import("@anywidget/types").AnyModel<any>} model The caption's.
 * @param {AbortSignal} signal
 */
export function watchTexts(el, model, signal) {
  const panel = el.closest(".gw-panel");
  // A host may not let one widget reach the others.
  if (panel === null || !model.widget_manager?.get_model) return;
  let timer = 0;

  async function rewrite() {
    const id = panel?.querySelector(":scope > .bqplot")?.className.match(FIGURE_CLASS)?.[1];
    if (id === undefined) return;
    /** @type {any} */
    const figure = await model.widget_manager.get_model(id);
    for (const axis of figure.get("axes")) axis.trigger("change:tick_labels");
  }

  // Laying out sets each axis's place, even to what it was.
  const places = new MutationObserver((changes) => {
    if (!changes.some(({ target }) => target instanceof Element && target.matches(".axis"))) return;
    clearTimeout(timer);
    timer = window.setTimeout(rewrite, SETTLED);
  });
  places.observe(panel, { subtree: true, attributeFilter: ["transform"] });
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    places.disconnect();
  });
}
