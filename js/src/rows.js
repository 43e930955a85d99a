// The slider over rows, and the buttons and arrow keys that step through them.
import { element, rootOf } from "./dom.js";
import { Filmstrip } from "./filmstrip.js";

/** @typedef {{row: number, rows: number, stops: number, reel: object}} Rows */

/** @type {import("./dom.js").Renderer<Rows>} */
export function renderRows(el, model, signal) {
  /** @param {string} textContent @param {string} title @param {number} by */
  const button = (textContent, title, by) =>
    element("button", { textContent, title, ariaLabel: title, onclick: () => step(by) });
  const back = button("‹", "Previous row", -1);
  const forward = button("›", "Next row", 1);
  const buttons = element("div", { className: "gw-steps" }, [back, forward]);
  const input = element("input", { type: "range", min: "0", ariaLabel: "Drag through the rows" });
  const film = new Filmstrip(model, update);
  film.attach(input, "row");
  film.watch(buttons, "step");
  el.append(buttons, input);

  function update() {
    const [row, last, lastStop] = [model.get("row"), model.get("rows") - 1, model.get("stops") - 1];
    input.max = String(lastStop);
    if (film.ahead("row") === undefined) input.value = String((row / (last || 1)) * lastStop);
    input.ariaValueText = `Row ${row}`;
    back.ariaDisabled = String(row === 0);
    forward.ariaDisabled = String(row === last);
  }
  for (const name of ["row", "rows", "stops"]) model.on(`change:${name}`, update);
  update();

  /** A step is a drag of one position, released once it has been painted. @param {number} by */
  function step(by) {
    const row = (film.ahead("step") ?? model.get("row")) + by;
    film.drag("step", Math.min(Math.max(row, 0), model.get("rows") - 1));
    requestAnimationFrame(() => setTimeout(() => film.held === "step" && film.release(), 30));
  }

  /** The arrows step from these controls, and after a click on a chart. @param {KeyboardEvent} event */
  function onKey(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const target = /** @type {Node} */ (event.target);
    const isOurs = el.contains(target) || target === rootOf(el);
    if (!by || !isOurs || event.altKey || event.metaKey) return;
    event.preventDefault();
    step(event.shiftKey ? 10 * by : by);
  }

  /** Another control may change the screen before the kernel can say so. @param {Event} event */
  function onClick({ target }) {
    if (!el.contains(/** @type {Node} */ (target))) film.forget();
  }

  /** ipywidgets would read an emptied Row box as row 0, and so lose the edits. @param {Event} event */
  function refillRow(event) {
    const box = event.target;
    if (!(box instanceof HTMLInputElement) || box.type !== "number" || box.value !== "") return;
    box.value = String(model.get("row"));
  }
  el.parentElement?.addEventListener("change", refillRow, { signal, capture: true });
  document.addEventListener("keydown", onKey, { signal, capture: true });
  document.addEventListener("click", onClick, { signal, capture: true });
  signal.addEventListener("abort", () => film.release());
}
