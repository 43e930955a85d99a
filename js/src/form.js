// The what-if form: a slider with a typed value, a list of levels or a text box for each column.
import { arrange, element } from "./dom.js";
import { Filmstrip } from "./filmstrip.js";

/**
 * @typedef {{key: string, name: string, label: string, stops: number, digits?: number, dates?: boolean, levels?: string[], histogram?: number[], text?: boolean}} Field
 * @typedef {{position: number, text: string, was: string?, warning: string, offer: string?}} Cell
 * @typedef {{node: HTMLElement, input: HTMLElement, show(cell: Cell): void}} Control
 * @typedef {{node: HTMLElement, show(field: Field, cell: Cell): void}} Line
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
    input: node,
    show({ position, text }) {
      if (position < 0) unseen.textContent = text;
      node.selectedIndex = position < 0 ? levels.length : position;
    },
  };
}

/**
 * Send what is typed in a box when it is left, and undo the typing on Escape.
 * @param {HTMLInputElement | HTMLTextAreaElement} box
 * @param {Send} send
 * @returns {(text: string) => void} shows a value, unless the user is typing
 */
function typedIn(box, send) {
  let typing = false;
  let applied = "";
  box.oninput = () => (typing = true);
  box.onblur = () => (typing = false);
  box.onkeydown = ({ key }) => {
    if (key !== "Escape") return;
    typing = false;
    box.value = applied;
  };
  box.onchange = () => {
    typing = false;
    send("typed", { text: box.value });
  };
  return (text) => {
    applied = text;
    if (!typing && box.value !== text) box.value = text;
  };
}

/** @param {Field} field @param {Send} send @returns {Control} */
function textBox({ name }, send) {
  const title = "Press Enter to apply, or Shift+Enter for a new line";
  const node = element("textarea", { ariaLabel: name, rows: 3, spellcheck: false, title });
  const show = typedIn(node, send);
  node.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    node.dispatchEvent(new Event("change"));
  });
  return { node, input: node, show: ({ text }) => show(text) };
}

/** @param {Field} field @param {Send} send @param {Filmstrip} film @returns {Control} */
function numberSlider({ key, name, stops, dates, histogram = [] }, send, film) {
  const bins = histogram.map((height) => element("i", { style: `height: ${100 * height}%` }));
  const slider = element("input", {
    type: "range",
    min: "0",
    max: String(stops - 1),
    ariaLabel: name,
  });
  const inputMode = dates ? "text" : "decimal";
  const box = element("input", { type: "text", inputMode, ariaLabel: `${name}, typed` });
  const track = element("div", { className: "gw-track" }, [
    element("div", { className: "gw-histogram" }, bins),
    slider,
  ]);
  const showInBox = typedIn(box, send);
  film.attach(slider, key);
  return {
    node: element("div", { className: "gw-number" }, [track, box]),
    input: box,
    show({ position, text }) {
      if (film.ahead(key) === undefined) slider.value = String(position);
      showInBox(text);
      box.style.setProperty("--gw-own-digits", String(text.length));
      slider.ariaValueText = text;
    },
  };
}

/** One line of the form. @param {Field} field @param {Send} send @param {Filmstrip} film @returns {Line} */
function formLine(field, send, film) {
  const kind = field.text ? textBox : field.levels ? levelList : numberSlider;
  const control = kind(field, send, film);
  /** A button that goes away once used, and so hands the focus to the line's control. */
  const button = (/** @type {string} */ className, /** @type {string} */ request) =>
    element("button", {
      className,
      onclick() {
        control.input.focus({ preventScroll: true });
        send(request);
      },
    });
  const label = element("span", { className: "gw-name", title: field.name });
  const flag = element("span", { className: "gw-flag", role: "img" });
  const reset = button("gw-undo", "reset");
  const offer = button("gw-offer", "offer");
  reset.textContent = "↺";
  const node = element("div", { className: "gw-field" }, [label, control.node, flag, reset, offer]);
  node.dataset.name = field.name;
  let marks = "";
  return {
    node,
    show(current, cell) {
      control.show(cell);
      // A drag fills every line at each step, and these seldom change.
      const before = marks;
      marks = JSON.stringify([current.label, cell.was, cell.warning, cell.offer]);
      if (marks === before) return;
      node.classList.toggle("gw-edited", cell.was !== null);
      label.textContent = current.label;
      reset.title = reset.ariaLabel = `Reset ${field.name} to ${cell.was}`;
      flag.textContent = cell.warning && "!";
      flag.title = flag.ariaLabel = cell.warning;
      offer.textContent = cell.offer === null ? "" : `→ ${cell.offer}`;
      offer.title = offer.ariaLabel = `Set ${field.name} to ${cell.offer}`;
    },
  };
}

/** Fields that agree in this can share a line. @param {Field} field */
const identity = (field) => JSON.stringify({ ...field, label: "" });

/** @type {import("./dom.js").Renderer<{fields: Field[], cells: Cell[], frames_key: object}>} */
export function renderForm(el, model, signal) {
  /** @type {Map<string, Line>} by identity: the model's fields in order, then any that is kept */
  let lines = new Map();
  const list = element("div");
  const film = new Filmstrip(model, fill);
  el.classList.add("gw-form");
  el.append(list);

  function fill() {
    const [fields, cells] = [model.get("fields"), model.get("cells")];
    if (cells.length !== fields.length || cells.length > lines.size) return;
    const shown = [...lines.values()];
    cells.forEach((cell, at) => shown[at].show(fields[at], cell));
    const digits = Math.max(0, ...fields.map((field) => field.digits ?? 0));
    const offered = Math.max(0, ...cells.map((cell) => cell.offer?.length ?? 0));
    list.style.setProperty("--gw-digits", String(digits));
    list.style.setProperty("--gw-offer-digits", String(offered));
    el.classList.toggle("gw-offering", offered > 0);
  }

  function layOut() {
    const before = lines;
    const fields = model.get("fields");
    lines = new Map();
    for (const field of fields) {
      /** @type {Send} */
      const send = (type, more) => model.send({ type, key: field.key, ...more });
      lines.set(identity(field), before.get(identity(field)) ?? formLine(field, send, film));
    }
    // A column that has left the form stays for as long as the user is in its line.
    for (const [id, line] of before) {
      const isListed = fields.some((field) => field.name === line.node.dataset.name);
      if (!isListed && line.node.contains(document.activeElement)) lines.set(id, line);
    }
    if (!list.contains(document.activeElement)) film.release();
    arrange(
      list,
      [...lines.values()].map(({ node }) => node),
    );
    fill();
  }
  // The first of two clicks on a suggestion takes it away, and leaves another control there.
  let onOffer = false;
  list.addEventListener("mousedown", (event) => {
    if (event.detail === 1) onOffer = /** @type {Element} */ (event.target).matches(".gw-offer");
    else if (onOffer) event.preventDefault();
  });
  list.addEventListener(
    "click",
    (event) => onOffer && event.detail > 1 && event.stopPropagation(),
    true,
  );
  list.addEventListener("focusout", () => {
    if (lines.size > model.get("fields").length) setTimeout(layOut);
  });
  model.on("change:fields", layOut);
  // A refused value changes no cell, but must still leave its box; every redraw changes the frames_key.
  model.on("change:cells change:frames_key", fill);
  signal.addEventListener("abort", () => film.release());
  layOut();
}
