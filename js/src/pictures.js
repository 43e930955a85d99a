// A term's picture. Positions come from the kernel as shares of its width and height.
import { element } from "./dom.js";

/**
 * @typedef {[number, string][]} Ticks
 * @typedef {{levels: boolean, x: number[], effect: (number | null)[], bins: number[], wanted: (number | null)[], weights: number[], zero: number, across: Ticks, up: Ticks}} Profile
 * @typedef {{cells: number[][], pulls: number[][], largest: string, across: Ticks, up: Ticks}} Surface
 * @typedef {Profile | Surface} Picture
 */

const MOST_LABELS = 6; // along a pair's axis
const BAR_WIDTH = 0.6; // of the room that a level has

/** @param {string} tag @param {Record<string, string | number>} attributes */
function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/** A line that breaks where a height is not known. @param {number[]} x @param {(number | null)[]} y */
function through(x, y) {
  const step = (/** @type {number | null} */ height, /** @type {number} */ at) =>
    height === null ? "" : `${at && y[at - 1] !== null ? "L" : "M"}${x[at]} ${1 - height}`;
  return y.map(step).join("");
}

/** @param {Profile} profile */
function profileShapes({ levels, x, effect, bins, wanted, weights, zero }) {
  const shapes = [shape("path", { class: "gw-zero", d: `M0 ${1 - zero}H1` })];
  if (levels) {
    const half = Math.min(BAR_WIDTH / x.length, 0.12) / 2;
    const bars = effect.map((top, at) =>
      top === null ? "" : `M${x[at] - half} ${1 - zero}V${1 - top}h${2 * half}V${1 - zero}z`,
    );
    shapes.push(shape("path", { class: "gw-level-bars", d: bars.join("") }));
  } else {
    shapes.push(shape("path", { class: "gw-trend", d: through(bins, wanted) }));
    shapes.push(shape("path", { class: "gw-curve", d: through(x, effect) }));
  }
  // A stroke of no length is a dot that stays round, however the picture is stretched.
  wanted.forEach((height, at) => {
    if (height === null) return;
    const opacity = 0.3 + 0.7 * Math.sqrt(weights[at]);
    shapes.push(shape("path", { class: "gw-pull", d: `M${bins[at]} ${1 - height}h0`, opacity }));
  });
  return shapes;
}

/** @param {Surface} surface */
function surfaceShapes({ cells, pulls }) {
  const [width, height] = [1 / cells.length, 1 / cells[0].length];
  // A plus or a minus marks each cell whose residuals pull it up or down.
  const [wide, tall] = [Math.min(width / 4, 0.01), Math.min(height / 4, 0.05)];
  const signs = pulls.flatMap((column, across) =>
    column.map((pull, up) => {
      const [x, y] = [(across + 0.5) * width, 1 - (up + 0.5) * height];
      const minus = pull ? `M${x - wide} ${y}h${2 * wide}` : "";
      return pull > 0 ? `${minus}M${x} ${y - tall}v${2 * tall}` : minus;
    }),
  );
  const tiles = cells.flatMap((column, across) =>
    column.map((value, up) =>
      shape("rect", {
        class: value < 0 ? "gw-below" : "gw-above",
        x: across * width,
        y: 1 - (up + 1) * height,
        width,
        height,
        opacity: Math.abs(value),
      }),
    ),
  );
  return [...tiles, shape("path", { class: "gw-signs", d: signs.join("") })];
}

/** A picture that fills its box. @param {Picture} picture */
export function drawPicture(picture) {
  const box = { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" };
  const svg = shape("svg", { class: "gw-picture", ...box });
  svg.append(...("cells" in picture ? surfaceShapes(picture) : profileShapes(picture)));
  return svg;
}

/** @param {Ticks} ticks @param {string} className */
function tickLabels(ticks, className) {
  const labels = ticks.map(([at, textContent]) =>
    element("span", { textContent, title: textContent, style: `--gw-at: ${100 * at}%` }),
  );
  return element("div", { className, style: `--gw-count: ${ticks.length}` }, labels);
}

/** The labels along a large picture's two axes. @param {Picture} picture */
export function drawAxes(picture) {
  const thinned = (/** @type {Ticks} */ ticks) =>
    ticks.filter((_, at) => at % Math.ceil(ticks.length / MOST_LABELS) === 0);
  const isPair = "cells" in picture;
  const across = tickLabels(isPair ? thinned(picture.across) : picture.across, "gw-across");
  const longest = Math.max(...picture.across.map(([, text]) => text.length));
  const isCrowded = !isPair && picture.levels && picture.across.length * (longest + 1) > 50;
  across.classList.toggle("gw-upright", isCrowded);
  return [across, tickLabels(isPair ? thinned(picture.up) : picture.up, "gw-up")];
}
