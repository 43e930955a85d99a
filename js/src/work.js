// Slow work is done a step at a time, each asked for from here, so that controls get their turn.

const STEP_PAUSE_MS = 30;
// A step holds the kernel, so none is asked for just after the user has done something.
const ACTION_PAUSE_MS = 1000;
let lastAction = -Infinity;

/** @param {AbortSignal} signal */
export function watchActions(signal) {
  for (const kind of ["pointerdown", "keydown", "change"]) {
    window.addEventListener(kind, () => (lastAction = performance.now()), {
      signal,
      capture: true,
    });
  }
}

/** @type {import("./dom.js").Renderer<{progress: number, error: string}>} */
export function askForWork(_, model, signal) {
  let timer = 0;
  function ask() {
    const wait = lastAction + ACTION_PAUSE_MS - performance.now();
    if (wait > 0) timer = window.setTimeout(ask, wait);
    else model.send({ type: "more" });
  }
  function resume() {
    clearTimeout(timer);
    if (model.get("progress") < 1) timer = window.setTimeout(ask, STEP_PAUSE_MS);
  }
  model.on("change:progress", resume);
  // A step that fails makes no progress, so the work starts again when its error is cleared.
  model.on("change:error", () => model.get("error") === "" && resume());
  signal.addEventListener("abort", () => clearTimeout(timer));
  resume();
}
