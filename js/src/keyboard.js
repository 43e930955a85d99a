// Keys and focus, for every control in an explorer, a lesson or a lone panel.
import { rootOf } from "./dom.js";

const CONTROLS = "button, input, select, textarea, summary, [tabindex='0']";

/**
 * JupyterLab takes the keys that bubble up to it as shortcuts. Only the one that saves may pass.
 * @param {KeyboardEvent} event
 */
function keepFromNotebook(event) {
  const saves = (event.ctrlKey || event.metaKey) && event.key === "s";
  if (!saves) event.stopPropagation();
}

/** The arrows move along a row of buttons. @param {KeyboardEvent} event @param {HTMLElement} target */
function moveInSwitch(event, target) {
  if (event.defaultPrevented || event.altKey || event.metaKey) return;
  if (!target.matches(".gw-switch button")) return;
  const neighbour = {
    ArrowLeft: target.previousElementSibling,
    ArrowRight: target.nextElementSibling,
  }[event.key];
  if (!(neighbour instanceof HTMLElement)) return;
  event.preventDefault();
  neighbour.focus();
}

/** ipywidgets gives a slider's handle no name. @param {HTMLElement} control */
function nameSlider(control) {
  if (!control.matches(".noUi-handle")) return;
  control.ariaLabel = control.closest(".widget-slider")?.firstChild?.textContent ?? null;
}

/** @param {Element} control */
function isUsable(control) {
  return !control.matches(":disabled") && control.checkVisibility({ visibilityProperty: true });
}

/**
 * If a redraw removes, hides or disables the focused control, focus the one now in its place.
 * @param {HTMLElement} control
 * @param {HTMLElement} root
 * @returns {() => void} stops watching
 */
function guardFocus(control, root) {
  const panel = control.closest(".gw-panel") ?? root;
  const controls = () => [...panel.querySelectorAll(CONTROLS)];
  const place = controls().indexOf(control);

  function rescue() {
    const dropped = [control, document.body].includes(/** @type {any} */ (document.activeElement));
    if (!dropped || isUsable(control)) return;
    const all = controls();
    const heir = all.slice(place).find(isUsable) ?? all.filter(isUsable).at(-1);
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
    else holdFocus(root);
  }
  // No event tells of these changes. A control that is removed or hidden shrinks to nothing.
  const sizes = new ResizeObserver(rescue);
  const attributes = new MutationObserver(rescue);
  sizes.observe(control);
  attributes.observe(control, { attributeFilter: ["disabled"] });
  return () => {
    sizes.disconnect();
    attributes.disconnect();
  };
}

/** @param {HTMLElement} root */
function holdFocus(root) {
  root.tabIndex = -1;
  root.focus({ preventScroll: true });
}

/** @param {AbortSignal} signal */
export function watchKeyboard(signal) {
  const first = { signal, capture: true };
  let stopGuarding = () => {};

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const root = rootOf(event.target);
    if (!(event.target instanceof HTMLElement) || !root) return;
    root.addEventListener("keydown", keepFromNotebook); // which is ignored the second time
    moveInSwitch(event, event.target);
  }

  /** @param {Event} event */
  function onFocus({ target }) {
    stopGuarding();
    const root = rootOf(target);
    if (!(target instanceof HTMLElement) || !root || target === root) return;
    nameSlider(target);
    stopGuarding = guardFocus(target, root);
  }

  /** A click on a chart would leave the focus, and so the keys, with the notebook. @param {Event} event */
  function onPointerUp({ target }) {
    const root = rootOf(target);
    const onChart = target instanceof SVGElement;
    if (root && (onChart || !root.contains(document.activeElement))) holdFocus(root);
  }
  window.addEventListener("keydown", onKey, first);
  window.addEventListener("focusin", onFocus, first);
  window.addEventListener("pointerup", onPointerUp, first);
}
