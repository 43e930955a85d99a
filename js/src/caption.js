// A panel's heading and error line, and the download of its chart.
import { watchChart } from "./chart.js";
import { element } from "./dom.js";

/** @typedef {{title: string, subtitle: string, error: string, status: string, progress: number, legend: Record<string, string>, tips: string[], savable: boolean}} Caption */

/** @type {import("./dom.js").Renderer<Caption>} */
export function renderCaption(el, model, signal) {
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
    if (!asked || svg === undefined) return;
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
    progress.value = model.get("progress");
    progress.hidden = progress.value >= 1;
  }
  for (const name of ["title", "subtitle", "legend", "error", "status", "savable", "progress"]) {
    model.on(`change:${name}`, update);
  }
  update();
  watchChart(el, model, signal);
}
