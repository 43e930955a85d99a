// Painting the answer to a flag or a typed row without waiting for the kernel.
//
// While a flag is pointed at or focused, or a row is being typed, the kernel sends one frame for the
// value to come. The change plays that frame, and goes to the kernel as it would anyway.
import { rootOf } from "./dom.js";
import { Filmstrip } from "./filmstrip.js";

const TRAIT_CLASS = /\bgw-sets-(\w+)/;
const DWELL_MS = 40;

/**
 * The name of the frame for a control's value, if the control sets a trait of the manager.
 * @param {HTMLInputElement} input
 * @param {boolean} checked stands for a checkbox's value
 */
function frameName(input, checked) {
  const trait = input.closest("[class*=gw-sets-]")?.className.match(TRAIT_CLASS)?.[1];
  const value = input.type === "checkbox" ? checked : input.valueAsNumber;
  return trait === undefined ? null : JSON.stringify({ [trait]: value });
}

/** @type {import("./dom.js").Renderer<{frames_key: object}>} */
export function foresee(el, model, signal) {
  const root = rootOf(el) ?? el;
  const film = new Filmstrip(model, () => {});
  let dwell = 0;

  /** @param {EventTarget | null} input */
  function ask(input) {
    if (!(input instanceof HTMLInputElement) || input.disabled) return;
    const name = frameName(input, !input.checked);
    if (name !== null) film.approach(name);
  }

  function askForNearestFlag() {
    const flag = (/** @type {string} */ state) =>
      root.querySelector(`[class*=gw-sets-]${state} [type=checkbox]`);
    clearTimeout(dwell);
    dwell = window.setTimeout(() => ask(flag(":hover") ?? flag(":focus-within")), DWELL_MS);
  }

  /** @param {Event} event */
  function play({ target }) {
    const name = target instanceof HTMLInputElement ? frameName(target, target.checked) : null;
    if (name !== null) film.play({ slider: name, position: 0 });
    film.forget(); // any control's change is about to outdate the frame
  }

  model.on("change:frames_key", () => {
    // Another change may have overtaken the frame, so the kernel sends its own values again.
    if (film.played) model.send({ type: "played" });
    film.played = false;
    askForNearestFlag();
  });
  const options = { signal, capture: true };
  el.closest(".gw-panel")?.addEventListener("pointerover", askForNearestFlag, options);
  el.closest(".gw-panel")?.addEventListener("focusin", askForNearestFlag, options);
  root.addEventListener(
    "input",
    // Only typing leaves time to ask; a click's input event comes with its change.
    (event) => event instanceof InputEvent && ask(event.target),
    options,
  );
  root.addEventListener("change", play, options);
  signal.addEventListener("abort", () => clearTimeout(dwell));
}
