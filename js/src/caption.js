// A panel's heading and error line, and the download of its chart.
import { watchChart } from "./chart.js";
import { element } from "./dom.js";

/** @typedef {{title: string, subtitle: string, error: string, status: string, progress: number, legend: Record<string, string>, tips: string[], savable: boolean}} Caption */

/** @type {import("@anywidget/types").Render<Caption>} */
function render({ model, el }) {
  const title = element("div", { className: "gw-title", role: "heading", ariaLevel: "3" });
  const subtitle = element("div", { className: "gw-subtitle" });
  const error = element("div", { className: "gw-error", role: "alert" });
  const status = element("div", { className: "gw-status", role: "status" });
  el.classList.add("gw-caption");
  const progress = element("progress", { ariaLabel: "Progress" });
  let asked = false;
  const save = element("button", {
    className: "gw-save",
    textContent: "SVG",
    title: "Save this chart as SVG",
    ariaLabel: "Save this chart as SVG",
    onclick() {
      asked = true;
      model.send({ type: "svg" });
    },
  });
  el.append(title, progress, subtitle, save, status, error);

  model.on("msg:custom", ({ name, svg }) => {
    // Every view of the chart hears the answer, and only the one that asked saves it.
    if (!asked) return;
    asked = false;
    const href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
    element("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  });

  function update() {
    title.textContent = title.title = model.get("title");
    subtitle.textContent = subtitle.title = model.get("subtitle");
    subtitle.prepend(
      ...Object.entries(model.get("legend")).map(([textContent, color]) =>
        element("span", { className: "gw-key", textContent, style: `--gw-key: ${color}` }),
      ),
    );
    subtitle.classList.toggle("gw-legend", subtitle.childElementCount > 0);
    error.textContent = model.get("error");
    status.textContent = model.get("status");
    save.hidden = !model.get("savable");
  }
  for (const name of ["title", "subtitle", "legend", "error", "status", "savable"]) {
    model.on(`change:${name}`, update);
  }
  update();

  let timer = 0;
  /** A step holds the kernel, so none is asked for just after the user has done something. */
  function carryOn(pause = 30) {
    progress.value = model.get("progress");
    progress.hidden = progress.value >= 1;
    clearTimeout(timer);
    timer = progress.hidden ? 0 : window.setTimeout(ask, pause);
  }
  function ask() {
    timer = 0;
    model.send({ type: "more" });
  }
  let lastAction = -Infinity;
  const resume = () => carryOn(Math.max(30, lastAction + 1000 - performance.now()));
  const giveWay = () => {
    lastAction = performance.now();
    if (timer !== 0) resume();
  };
  model.on("change:progress", resume);
  resume();

  /** ipywidgets gives a slider's handle no name. @param {Event} event */
  function nameSlider({ target }) {
    if (!(target instanceof HTMLElement) || !target.matches(".gw-panel .noUi-handle")) return;
    target.ariaLabel = target.closest(".widget-slider")?.firstChild?.textContent ?? null;
  }
  const listening = new AbortController();
  const { signal } = listening;
  watchChart(el, model, signal);
  document.addEventListener("focusin", nameSlider, { signal });
  for (const kind of ["pointerdown", "keydown", "change"]) {
    document.addEventListener(kind, giveWay, { signal, capture: true });
  }
  return () => {
    clearTimeout(timer);
    listening.abort();
  };
}

export default { render };
