// What a panel's chart needs from the browser, beyond bqplot.
import { watchSize } from "./size.js";
import { watchTexts } from "./texts.js";

/** d3 keeps a node's datum here. @param {Element} node */
const datum = (node) => /** @type {any} */ (node).__data__;

/**
 * The row of a bar chart that is at a height in the window, from its name to its number.
 * @param {Element} figure
 * @param {number} y
 */
function rowAt(figure, y) {
  const ticks = [...figure.querySelectorAll('.axis[text-anchor="end"] .tick')]; // the left axis's
  const plot = figure.querySelector(".plotarea_events");
  if (plot === null) return undefined;
  const height = plot.getBoundingClientRect().height / ticks.length;
  for (const tick of ticks) {
    const box = tick.getBoundingClientRect();
    const top = box.top + (box.height - height) / 2;
    if (y < top || y >= top + height) continue;
    const bars = [...figure.querySelectorAll("rect.bar")];
    const bar = bars.find((each) => datum(each).index === datum(tick));
    return bar && { bar, top: top - figure.getBoundingClientRect().top, height };
  }
  return undefined;
}

/**
 * @param {HTMLElement} el The panel's caption.
 * @param {import("@anywidget/types").AnyModel<any>} model The caption's.
 * @param {AbortSignal} signal Aborted when the caption leaves the page.
 */
export function watchChart(el, model, signal) {
  watchSize(el, model, signal);
  watchTexts(el, model, signal);
  // bqplot's own tooltip would show slot numbers, so what is under the pointer gets an SVG title.
  const tip = document.createElementNS("http://www.w3.org/2000/svg", "title");

  /** What an event points at, if that is in this panel's chart. @param {MouseEvent} event */
  function pointedAt({ target, clientY }) {
    if (!(target instanceof SVGElement)) return undefined;
    const figure = target.closest(".bqplot");
    if (!(figure instanceof HTMLElement) || !el.closest(".gw-panel")?.contains(figure)) {
      return undefined;
    }
    const row = figure.matches(".gw-bars") ? rowAt(figure, clientY) : undefined;
    return { target, figure, row, shape: row?.bar ?? target.closest("rect.bar, .object_grp") };
  }

  /** @param {MouseEvent} event */
  function hover(event) {
    const found = pointedAt(event);
    if (found === undefined) return;
    const { target, figure, row, shape } = found;
    figure.classList.toggle("gw-on-row", row !== undefined);
    figure.style.setProperty("--gw-row", row ? `${row.top}px / 100% ${row.height}px` : null);
    const text = shape ? model.get("tips")[datum(shape).index] : undefined;
    figure.title = text ?? ""; // for the margins, where the outermost <svg> shows no <title>
    if (text === undefined) return tip.remove();
    tip.textContent = text;
    if (tip.parentNode !== target) target.append(tip);
  }

  /** bqplot hears only a click on the bar itself, which may have no length. @param {MouseEvent} event */
  function click(event) {
    const found = pointedAt(event);
    if (found?.row === undefined || found.target.matches("rect.bar")) return;
    found.row.bar.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  }

  document.addEventListener("pointermove", hover, { signal });
  document.addEventListener("click", click, { signal });
}
