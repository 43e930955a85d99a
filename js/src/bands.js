// The edges of a column's bands, which are dragged along its picture.
import { element } from "./dom.js";

/** @typedef {{value: number, at: number, label: string, edge: boolean}} Stop */

const KEY_PAUSE_MS = 500; // after an arrow key, before the model is fitted again
/** @type {Record<string, number>} */
const KEY_STEPS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -5,
  PageUp: 5,
};

/**
 * @param {string} name The column's.
 * @param {(edges: number[]) => void} commit
 * @returns {{node: HTMLElement, show(stops: Stop[]): void}}
 */
export function bandEditor(name, commit) {
  /** @type {Stop[]} */
  let stops = [];
  /** @type {number[]} Each edge's place among the stops, in order. */
  let edges = [];
  let isMoving = false;
  let timer = 0;
  const handles = element("div");
  const ghost = element("div", { className: "gw-ghost" }, [element("span")]);
  const node = element("div", { className: "gw-bands" }, [ghost, handles]);

  /** @param {MouseEvent} event */
  function nearest({ clientX }) {
    const { left, width } = node.getBoundingClientRect();
    const gaps = stops.map(({ at }) => Math.abs(left + at * width - clientX));
    return gaps.indexOf(Math.min(...gaps));
  }

  function finish() {
    clearTimeout(timer);
    isMoving = false;
    const isSame = stops.every((stop, at) => stop.edge === edges.includes(at));
    stops = stops.map((stop, at) => ({ ...stop, edge: edges.includes(at) }));
    if (!isSame) commit(edges.map((at) => stops[at].value));
  }

  /** An edge stays between its neighbours. @param {number} which @param {number} place */
  function move(which, place) {
    const [low, high] = [edges[which - 1] ?? -1, edges[which + 1] ?? stops.length];
    edges[which] = Math.max(low + 1, Math.min(high - 1, place));
    draw();
  }

  /** @param {number[]} places */
  function replace(places) {
    edges = [...new Set(places)].sort((a, b) => a - b);
    draw();
    finish();
  }

  /** @param {number} which */
  function makeHandle(which) {
    const remove = () => replace(edges.filter((_, at) => at !== which));
    const cross = element("i", { textContent: "×", title: "Remove this edge", onclick: remove });
    const handle = element(
      "div",
      {
        className: "gw-edge",
        role: "slider",
        tabIndex: 0,
        ariaLabel: `Edge ${which + 1} of ${name}`,
      },
      [element("span"), cross],
    );
    let grabbedAt = NaN;
    handle.onpointerdown = (event) => {
      if (event.target === cross || event.button !== 0) return;
      handle.setPointerCapture(event.pointerId);
      isMoving = true;
      grabbedAt = event.clientX;
    };
    handle.onpointermove = (event) => {
      if (!handle.hasPointerCapture(event.pointerId) || event.clientX === grabbedAt) return;
      grabbedAt = NaN;
      move(which, nearest(event));
    };
    handle.onlostpointercapture = finish;
    handle.onkeydown = (event) => {
      if (event.key === "Delete" || event.key === "Backspace") remove();
      else if (event.key === "Enter") finish();
      else if (event.key in KEY_STEPS) {
        isMoving = true;
        move(which, edges[which] + KEY_STEPS[event.key]);
        clearTimeout(timer);
        timer = window.setTimeout(finish, KEY_PAUSE_MS);
      } else return;
      event.preventDefault();
    };
    return handle;
  }

  /** @param {Element} marker @param {Stop} stop */
  function place(marker, { at, label }) {
    /** @type {HTMLElement} */ (marker).style.left = `${100 * at}%`;
    marker.children[0].textContent = label;
  }

  function draw() {
    while (handles.children.length > edges.length) handles.lastElementChild?.remove();
    edges.forEach((at, which) => {
      const handle = handles.children[which] ?? handles.appendChild(makeHandle(which));
      place(handle, stops[at]);
      handle.ariaValueNow = String(stops[at].value);
      handle.ariaValueMin = String(stops[0].value);
      handle.ariaValueMax = String(stops.at(-1)?.value);
      handle.ariaValueText = stops[at].label;
    });
    // Labels that would overlap take turns on two lines.
    const boxes = [...handles.children].map((handle) => handle.children[0].getBoundingClientRect());
    let isLow = false;
    boxes.forEach((box, which) => {
      isLow = !isLow && which > 0 && box.left < boxes[which - 1].right + 2;
      handles.children[which].classList.toggle("gw-low", isLow);
    });
  }

  node.onpointermove = (event) => event.target === node && place(ghost, stops[nearest(event)]);
  node.onclick = (event) => event.target === node && replace([...edges, nearest(event)]);
  return {
    node,
    show(current) {
      if (isMoving) return;
      stops = current;
      edges = stops.flatMap(({ edge }, at) => (edge ? [at] : []));
      draw();
    },
  };
}
