// The Tune page's terms: a row for each, of which one may be open.
import { bandEditor } from "./bands.js";
import { arrange, element } from "./dom.js";
import { groupEditor } from "./groups.js";
import { drawAxes, drawPicture } from "./pictures.js";
import { requester } from "./requests.js";

/**
 * @typedef {{key: string, name: string, form: string, forms: string[], was: string, picture: import("./pictures.js").Picture?}} Term
 * @typedef {{key: string, across: string, up: string, quantity: string, picture?: import("./pictures.js").Picture, partners?: string[][], stops?: import("./bands.js").Stop[], edges?: string, levels?: import("./groups.js").Level[]}} Editor
 * @typedef {{rows?: Term[], editor?: Editor?, meanings?: Record<string, string>, note?: string}} Terms
 * @typedef {(request: object) => void} AskOfTerm
 */

/**
 * A list that reports a choice. Closed, it changes at each arrow key, so those wait for Enter.
 * @param {string} ariaLabel
 * @param {(value: string) => void} choose
 */
function choiceList(ariaLabel, choose) {
  const node = element("select", { ariaLabel });
  let [byKey, isHeld, listed] = [false, false, ""];
  function release() {
    if (isHeld) choose(node.value);
    isHeld = false;
  }
  node.onkeydown = (event) => {
    if (event.key === "Enter" && isHeld) {
      event.preventDefault();
      release();
    }
    // A change by a key comes before any timer does.
    byKey = event.key !== "Enter";
    setTimeout(() => (byKey = false));
  };
  node.onchange = () => {
    isHeld = true;
    if (!byKey) release();
  };
  node.onblur = release;
  return {
    node,
    /** @param {string[][]} options Each a value, a text and a tip. @param {string} value */
    show(options, value) {
      if (isHeld) return;
      if (listed !== JSON.stringify(options)) {
        listed = JSON.stringify(options);
        const option = (/** @type {string[]} */ [value, textContent, title = ""]) =>
          element("option", { value, textContent, title });
        node.replaceChildren(...options.map(option));
      }
      node.value = value;
    },
  };
}

/** The large picture and the tools of an open term. @param {Term} term @param {Editor} first @param {AskOfTerm} ask */
function termEditor({ name }, first, ask) {
  const drawing = element("div");
  const plot = element("div", { className: "gw-term-plot" }, [drawing]);
  const title = element("div", { className: "gw-note" });
  const across = element("div", { className: "gw-note gw-axis-title" });
  const bands = first.stops && bandEditor(name, (edges) => ask({ type: "edges", edges }));
  const groups = first.levels && groupEditor(name, first.levels, ask);
  const typed = element("input", { type: "text", ariaLabel: `Edges of ${name}` });
  const partner = choiceList(
    `Pair ${name} with`,
    (key) => key && ask({ type: "pair", partner: key }),
  );
  const label = (/** @type {string} */ textContent, /** @type {HTMLElement} */ control) =>
    element("label", {}, [element("span", { textContent }), control]);
  const pairing = label("Pair with", partner.node);
  const tools = element("div", { className: "gw-tools" }, [pairing]);
  let isTyping = false;
  if (bands) {
    plot.append(bands.node);
    tools.prepend(label("Edges", typed));
    typed.placeholder = "Click the chart, or type: 10, 20";
    typed.oninput = () => (isTyping = true);
    typed.onchange = () => {
      isTyping = false;
      ask({ type: "typed edges", text: typed.value });
    };
  }
  const parts = [title, plot, across, ...(groups ? [groups.node] : []), tools];
  return {
    node: element("div", { className: "gw-editor" }, parts),
    /** @param {Term} term @param {Editor} editor */
    show(term, { quantity, up, partners = [], stops = [], edges = "", levels = [], ...editor }) {
      const picture = editor.picture ?? term.picture;
      plot.hidden = picture === null;
      drawing.replaceChildren(...(picture ? [drawPicture(picture), ...drawAxes(picture)] : []));
      const isPair = picture !== null && "cells" in picture;
      plot.classList.toggle("gw-of-pair", isPair);
      title.textContent = isPair
        ? `${quantity}, by ${up}: blue adds and orange takes away, up to ${picture.largest}; + and − are where the residuals pull`
        : quantity;
      const hint = edges ? "drag an edge, or click to add one" : "click to cut it into bands";
      across.textContent = bands ? `${editor.across} · ${hint}` : editor.across;
      title.hidden = across.hidden = plot.hidden;
      bands?.show(stops);
      groups?.show(levels);
      if (!isTyping) typed.value = edges;
      pairing.hidden = partners.length === 0;
      partner.show([["", "…"], ...partners], "");
    },
  };
}

/** @param {Term} first @param {import("./requests.js").Ask} askOfList */
function termRow({ key, name }, askOfList) {
  /** @type {AskOfTerm} */
  const ask = (request) => askOfList({ key, ...request }, node);
  const was = element("small");
  const thumbnail = element("span", { className: "gw-thumbnail" });
  const opener = element(
    "button",
    { ariaLabel: `Open ${name}`, title: name, onclick: () => ask({ type: "open" }) },
    [
      element("span", { className: "gw-term-name" }, [element("b", { textContent: name }), was]),
      thumbnail,
    ],
  );
  const form = choiceList(`Form of ${name}`, (form) => ask({ type: "form", form }));
  const head = element("div", { className: "gw-term-head" }, [opener, form.node]);
  const node = element("div", { className: "gw-term" }, [head]);
  /** @type {ReturnType<typeof termEditor> | undefined} */
  let editor;
  let [drawn, tools] = ["", ""];
  return {
    node,
    /** @param {Term} term @param {Editor?} opened @param {Record<string, string>} meanings */
    show(term, opened, meanings) {
      was.textContent = term.was;
      node.classList.toggle("gw-changed", term.was !== "");
      node.classList.toggle("gw-left-out", term.form === "left out");
      opener.ariaExpanded = String(opened !== null);
      form.node.title = meanings[term.form];
      form.show(
        term.forms.map((each) => [each, each, meanings[each]]),
        term.form,
      );
      if (drawn !== JSON.stringify(term.picture)) {
        drawn = JSON.stringify(term.picture);
        thumbnail.replaceChildren(...(term.picture ? [drawPicture(term.picture)] : []));
      }
      const wanted = JSON.stringify(
        opened && [!opened.stops, opened.levels?.map(([each]) => each)],
      );
      if (wanted !== tools) {
        tools = wanted;
        editor?.node.remove();
        editor = opened ? termEditor(term, opened, ask) : undefined;
        if (editor) node.append(editor.node);
      }
      if (opened) editor?.show(term, opened);
    },
  };
}

/** Scroll a list, and never the notebook, to show a row. @param {HTMLElement} list @param {HTMLElement} row */
function reveal(list, row) {
  const [outer, inner] = [list.getBoundingClientRect(), row.getBoundingClientRect()];
  const down = Math.min(Math.max(inner.bottom - outer.bottom, 0), inner.top - outer.top);
  list.scrollBy(0, down);
}

/** @type {import("./dom.js").Renderer<{shown: Terms}>} */
export function renderTerms(el, model) {
  /** @type {Map<string, ReturnType<typeof termRow>>} */
  let lines = new Map();
  /** @type {Map<string, string>} Each term's form and whether it was open, when last drawn. */
  let looks = new Map();
  const list = element("div");
  const note = element("p", { className: "gw-note" });
  const scroller = element("div", { className: "gw-term-list" }, [list, note]);
  const ask = requester(el, model, (isSettled) => isSettled && draw());
  el.append(scroller);

  function draw() {
    const { rows = [], editor = null, meanings = {}, ...shown } = model.get("shown");
    const id = (/** @type {Term} */ term) => `${term.key} ${term.name}`;
    const [before, looked] = [lines, looks];
    lines = new Map(rows.map((term) => [id(term), before.get(id(term)) ?? termRow(term, ask)]));
    const nodes = [...lines.values()].map(({ node }) => node);
    const isInOrder = nodes.every((node, at) => list.children[at] === node);
    if (!isInOrder || nodes.length !== list.children.length) arrange(list, nodes);
    for (const term of rows) {
      lines.get(id(term))?.show(term, editor?.key === term.key ? editor : null, meanings);
    }
    note.textContent = shown.note ?? "";

    // The term that has just been opened, added or changed is brought into view.
    looks = new Map(rows.map((term) => [id(term), `${term.form} ${editor?.key === term.key}`]));
    const fresh = rows.filter((term) => {
      const isNew = !looked.has(id(term));
      if (editor?.key === term.key) return looked.get(id(term)) !== looks.get(id(term));
      return isNew ? term.was !== "" : !looked.get(id(term))?.startsWith(`${term.form} `);
    });
    const last = fresh.length ? lines.get(id(fresh[fresh.length - 1])) : undefined;
    if (last) reveal(scroller, last.node);
  }
  draw();
}
