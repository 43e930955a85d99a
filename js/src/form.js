// The what-if form: a slider with a typed value, or a list of levels, for each column.
import { element, keepKeys } from "./dom.js";
import { Filmstrip } from "./filmstrip.js";

/**
 * @typedef {{key: string, name: string, label: string, stops: number, levels?: string[], histogram?: number[]}} Field
 * @typedef {{position: number, text: string, was: string?, warning: string, offer: string?}} Cell
 * @typedef {{node: HTMLElement, show(cell: Cell): void}} Control
 * @typedef {(type: string, more?: object) => void} Send
 */

/** @param {Field} field @param {Send} send @returns {Control} */
function levelList({ name, levels = [] }, send) {
  const unseen = element("option", { disabled: true, hidden: true });
  const options = levels.map((level) => element("option", { textContent: level }));
  const node = element("select", { ariaLabel: name }, [...options, unseen]);
  node.onchange = () => send("level", { position: node.selectedIndex });
  return {
    node,
    show({ position, text }) {
      if (position < 0) unseen.textContent = text;
      node.selectedIndex = position < 0 ? levels.length : position;
    },
  };
}

/** @param {Field} field @param {Send} send @param {Filmstrip} film @returns {Control} */
function numberSlider({ key, name, stops, histogram = [] }, send, film) {
  const bins = histogram.map((height) => element("i", { style: `height: ${100 * height}%` }));
  const slider = element("input", {
    type: "range",
    min: "0",
    max: String(stops - 1),
    ariaLabel: name,
  });
  const box = element("input", { type: "text", inputMode: "decimal", ariaLabel: `${name}, typed` });
  const track = element("div", { className: "gw-track" }, [
    element("div", { className: "gw-histogram" }, bins),
    slider,
  ]);
  let typing = false;
  film.attach(slider, key);
  box.oninput = () => (typing = true);
  box.onblur = () => (typing = false);
  box.onchange = () => {
    typing = false;
    send("typed", { text: box.value });
  };
  return {
    node: element("div", { className: "gw-number" }, [track, box]),
    show({ position, text }) {
      if (film.ahead(key) === undefined) slider.value = String(position);
      if (!typing) box.value = text;
      slider.ariaValueText = text;
    },
  };
}

/** One line of the form. @param {Field} field @param {Send} send @param {Filmstrip} film @returns {Control} */
function line(field, send, film) {
  const control = field.levels ? levelList(field, send) : numberSlider(field, send, film);
  const label = element("span", {
    className: "gw-name",
    textContent: field.label,
    title: field.name,
  });
  const flag = element("span", { className: "gw-flag", role: "img" });
  const reset = element("button", {
    className: "gw-undo",
    textContent: "↺",
    onclick: () => send("reset"),
  });
  const offer = element("button", { className: "gw-offer", onclick: () => send("offer") });
  const node = element("div", { className: "gw-field" }, [label, control.node, flag, reset, offer]);
  node.dataset.name = field.name;
  return {
    node,
    show(cell) {
      control.show(cell);
      node.classList.toggle("gw-edited", cell.was !== null);
      reset.title = reset.ariaLabel = `Reset ${field.name} to ${cell.was}`;
      flag.textContent = cell.warning && "!";
      flag.title = flag.ariaLabel = cell.warning;
      offer.textContent = cell.offer === null ? "" : `→ ${cell.offer}`;
      offer.title = offer.ariaLabel = `Set ${field.name} to ${cell.offer}`;
    },
  };
}

/** @type {import("@anywidget/types").Render<{fields: Field[], cells: Cell[], reel: object}>} */
function render({ model, el }) {
  /** @type {Control[]} */
  let lines = [];
  const film = new Filmstrip(model, fill);
  el.classList.add("gw-form");
  keepKeys(el);

  function fill() {
    const cells = model.get("cells");
    if (cells.length === lines.length) lines.forEach((each, at) => each.show(cells[at]));
    el.classList.toggle(
      "gw-offering",
      cells.some((cell) => cell.offer !== null),
    );
  }

  function layOut() {
    film.release();
    lines = model
      .get("fields")
      .map((field) =>
        line(field, (type, more) => model.send({ type, key: field.key, ...more }), film),
      );
    el.replaceChildren(...lines.map(({ node }) => node));
    fill();
  }
  model.on("change:fields", layOut);
  model.on("change:cells", fill);
  // A refused value changes no cell, but must still leave its box.
  model.on("change:reel", fill);
  layOut();
  return () => film.release();
}

export default { render };
