// The slider over rows, and the arrow keys that step through them.
import { element } from "./dom.js";
import { Filmstrip } from "./filmstrip.js";

/** @type {import("@anywidget/types").Render<{stops: number, position: number, reel: object}>} */
function render({ model, el }) {
  const input = element("input", { type: "range", min: "0", ariaLabel: "Drag through the rows" });
  const film = new Filmstrip(model, update);
  film.attach(input, "row");
  el.append(input);

  function update() {
    input.max = String(model.get("stops") - 1);
    if (!film.isAhead("row")) input.value = String(model.get("position"));
  }
  model.on("change:stops", update);
  model.on("change:position", update);
  update();

  const root = () => /** @type {HTMLElement | null} */ (el.closest(".gw-explorer") ?? el.closest(".gw-panel"));

  /** @param {KeyboardEvent} event */
  function step(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const target = /** @type {HTMLElement} */ (event.target);
    const hasOwnArrows = target !== input && target.matches("select, input:not([type=checkbox])");
    if (!by || hasOwnArrows || event.altKey || event.metaKey || !root()?.contains(target)) return;
    event.preventDefault();
    event.stopPropagation();
    model.send({ type: "step", by: event.shiftKey ? 10 * by : by });
  }

  /** A click on a chart would leave the focus, and so the keys, with the notebook. @param {Event} event */
  function focus({ target }) {
    if (target instanceof SVGElement && root()?.contains(target)) input.focus({ preventScroll: true });
  }
  document.addEventListener("keydown", step, true);
  document.addEventListener("click", focus, true);
  return () => {
    document.removeEventListener("keydown", step, true);
    document.removeEventListener("click", focus, true);
    film.release();
  };
}

export default { render };
