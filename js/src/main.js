// The one script that a page loads. It has a view inside each module's box, and fills that box.
import { renderHistory, renderSuggestions } from "./advice.js";
import { renderCaption } from "./caption.js";
import { foresee } from "./foresight.js";
import { renderForm } from "./form.js";
import { watchKeyboard } from "./keyboard.js";
import { renderRows } from "./rows.js";
import { renderTerms } from "./terms.js";
import { askForWork, watchActions } from "./work.js";

/** @type {Record<string, import("./dom.js").Renderer<any>[]>} by a module's `kind` */
const RENDERERS = {
  caption: [askForWork, renderCaption],
  foresight: [foresee],
  form: [renderForm],
  history: [renderHistory],
  rows: [renderRows],
  suggestions: [renderSuggestions],
  terms: [renderTerms],
};
const MODEL_CLASS = /\bgw-model-(\w+)/;

/**
 * A view is rendered before it is put in its box, and only a custom element is told when that is.
 * @param {HTMLElement} el
 * @returns {Promise<HTMLElement>}
 */
function boxAround(el) {
  if (!customElements.get("gw-probe")) {
    class Probe extends HTMLElement {
      connectedCallback() {
        this.dispatchEvent(new Event("connected"));
      }
    }
    customElements.define("gw-probe", Probe);
  }
  return new Promise((resolve) => {
    const probe = document.createElement("gw-probe");
    probe.addEventListener("connected", () => el.parentElement && resolve(el.parentElement));
    el.append(probe);
  });
}

/** @type {import("@anywidget/types").Initialize} */
function initialize({ signal }) {
  watchKeyboard(signal);
  watchActions(signal);
}

/** @type {import("@anywidget/types").Render} */
async function render({ el, host, signal }) {
  el.classList.add("gw-script");
  const box = await boxAround(el);
  const model = await host.getModel(`anywidget:${box.className.match(MODEL_CLASS)?.[1]}`);
  if (signal.aborted) return;
  for (const renderer of RENDERERS[model.get("kind")]) renderer(box, model, signal);
}

export default { initialize, render };
