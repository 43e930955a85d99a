// The Tune page's suggestions, and its history.
import { element } from "./dom.js";
import { requester } from "./requests.js";

/** @typedef {{change: string, gain: string, share: number, tip: string, score?: string}} Advice */

/** Fill a line with a change, its numbers and a bar. @param {HTMLElement} line @param {Advice} row */
function fillAdvice(line, { change, gain, share, tip, score }) {
  const parts = [
    element("span", { className: "gw-change", textContent: change }),
    element("span", { className: "gw-gain", textContent: gain }),
  ];
  parts[1].classList.toggle("gw-loss", gain.startsWith("−"));
  if (score !== undefined) parts.push(element("b", { textContent: score }));
  line.replaceChildren(...parts);
  line.title = tip;
  line.style.setProperty("--gw-share", `${100 * share}%`);
}

/** @type {import("./dom.js").Renderer<{shown: {rows?: Advice[], waiting?: boolean, message?: string}}>} */
export function renderSuggestions(el, model) {
  const list = element("div", { className: "gw-advice-list" });
  const note = element("p", { className: "gw-note" });
  const ask = requester(el, model, draw);
  el.append(list, note);

  function draw() {
    const { rows = [], waiting = false, message = "" } = model.get("shown");
    note.textContent = message;
    // The last list stays, faded, so that nothing moves and its buttons keep the focus.
    for (const button of list.children) button.ariaDisabled = String(waiting);
    if (waiting) return;
    while (list.children.length > rows.length) list.lastElementChild?.remove();
    rows.forEach((row, at) => {
      const button = list.children[at] ?? list.appendChild(element("button"));
      if (!(button instanceof HTMLElement)) return;
      fillAdvice(button, row);
      button.onclick = () => {
        if (button.ariaDisabled === "true" || el.ariaBusy === "true") return;
        ask({ change: row.change }, button);
      };
    });
  }
  draw();
}

/** @type {import("./dom.js").Renderer<{shown: {rows?: Advice[], message?: string}}>} */
export function renderHistory(el, model) {
  const list = element("ol", { className: "gw-advice-list", tabIndex: 0, ariaLabel: "Steps" });
  const note = element("p", { className: "gw-note" });
  el.append(list, note);

  function draw() {
    const { rows = [], message = "" } = model.get("shown");
    note.textContent = message;
    const hasGrown = rows.length > list.children.length;
    while (list.children.length > rows.length) list.lastElementChild?.remove();
    rows.forEach((row, at) => {
      const line = list.children[at] ?? list.appendChild(element("li"));
      if (line instanceof HTMLElement) fillAdvice(line, row);
    });
    if (hasGrown) list.scrollTop = list.scrollHeight;
  }
  model.on("change:shown", draw);
  draw();
}
