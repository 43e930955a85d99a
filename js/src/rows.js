// The slider over rows, and the buttons and arrow keys that step through them.
import { element, rootOf } from "./dom.js";
import { Filmstrip } from "./filmstrip.js";

/** @typedef {{row: number, rows: number, stops: number, frames_key: object}} Rows */

/** @param {EventTarget?} target @returns {target is HTMLInputElement} */
const isRowBox = (target) => target instanceof HTMLInputElement && target.type === "number";

/**
 * A closed list reports a change at each key. In Jump to, keys only move, and Enter jumps.
 * @param {HTMLElement} bar
 * @param {AbortSignal} signal
 */
function jumpOnEnter(bar, signal) {
  let byKey = false;

  /** @param {string} type @param {(list: HTMLSelectElement, event: any) => void} handle */
  function on(type, handle) {
    /** @param {Event} event */
    function listener(event) {
      const list = event.target;
      if (list instanceof HTMLSelectElement && list.closest(".gw-jump")) handle(list, event);
    }
    bar.addEventListener(type, listener, { signal, capture: true });
  }

  /** @param {HTMLSelectElement} list @param {KeyboardEvent} event */
  function onKey(list, event) {
    byKey = event.key !== "Enter";
    setTimeout(() => (byKey = false));
    if (event.key === "Escape") list.selectedIndex = 0;
    if (event.key !== "Enter" || list.selectedIndex === 0) return;
    event.preventDefault();
    list.dispatchEvent(new Event("change", { bubbles: true }));
  }
  on("keydown", onKey);
  on("keypress", onKey);
  on("change", (_, event) => byKey && event.stopPropagation());
  on("blur", (list) => (list.selectedIndex = 0));
  on("pointerdown", (list) => (list.selectedIndex = 0));
}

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

  /** ipywidgets would read an emptied Row box as row 0, and 2.7 as 2. @param {Event} event */
  function refillRow({ target: box }) {
    if (!isRowBox(box) || /^-?\d+$/.test(box.value)) return;
    model.send({ type: "no row", text: box.value });
    box.value = String(model.get("row"));
  }

  /** ipywidgets would drop a typed point, and so make 27 of 2.7. @param {Event} event */
  function keepAsTyped(event) {
    if (isRowBox(event.target)) event.stopPropagation();
  }
  const bar = el.parentElement ?? el;
  bar.addEventListener("change", refillRow, { signal, capture: true });
  bar.addEventListener("keypress", keepAsTyped, { signal, capture: true });
  bar.addEventListener("keyup", keepAsTyped, { signal, capture: true });
  jumpOnEnter(bar, signal);
  document.addEventListener("keydown", onKey, { signal, capture: true });
  document.addEventListener("click", onClick, { signal, capture: true });
  signal.addEventListener("abort", () => film.release());
}
