// Tells the kernel how much room a chart has, and keeps a lesson within the notebook's height.

const SHORT = 600; // pixels of notebook height, below which a lesson is set compactly
const PAUSE = 60; // milliseconds, so that dragging a window's edge sends few messages

/**
 * @param {HTMLElement} el The panel's caption.
 * @param {import("@anywidget/types").AnyModel<any>} model The caption's.
 * @param {AbortSignal} signal
 */
export function watchSize(el, model, signal) {
  let sent = "";
  let timer = 0;

  function report() {
    const figure = el.closest(".gw-panel")?.querySelector(":scope > .bqplot");
    if (!(figure instanceof HTMLElement) || gauge.clientWidth === 0) return;
    // The height that the kernel itself asked for is no news to it.
    const squeezed = figure.clientHeight < parseFloat(figure.style.height) - 1;
    const width = Math.min(figure.clientWidth, gauge.clientWidth);
    const size = { width, most_height: squeezed ? figure.clientHeight : null };
    if (JSON.stringify(size) === sent) return;
    sent = JSON.stringify(size);
    model.send({ type: "size", ...size });
  }

  function follow() {
    const panel = el.closest(".gw-panel");
    if (panel === null) return;
    children.observe(panel, { childList: true });
    const lesson = panel.closest(".gw-lesson");
    const notebook = lesson?.closest(".jp-WindowedPanel-outer");
    for (const node of [panel.querySelector(":scope > .bqplot"), notebook]) {
      if (node && !watched.has(node)) sizes.observe(node);
      if (node) watched.add(node);
    }
    clearTimeout(timer);
    timer = window.setTimeout(
      () => {
        if (lesson instanceof HTMLElement && notebook) fitLesson(lesson, notebook.clientHeight);
        report();
      },
      sent ? PAUSE : 0,
    );
  }

  const watched = new WeakSet();
  const sizes = new ResizeObserver(follow);
  const children = new MutationObserver(follow);
  // The caption has no box of its own to observe. This has the heading's, once that is on show.
  const gauge = document.createElement("div");
  gauge.className = "gw-gauge";
  el.append(gauge);
  sizes.observe(gauge);
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    sizes.disconnect();
    children.disconnect();
  });
}

/** @param {HTMLElement} lesson @param {number} height The notebook's; 0 in a hidden tab. */
function fitLesson(lesson, height) {
  if (height === 0) return;
  lesson.classList.toggle("gw-short", height < SHORT);
  lesson.style.setProperty("--gw-notebook-height", `${height}px`);
}
