// Requests to the kernel from a list on the Tune page, which looks busy until they are answered.

/** @typedef {(request: object, source?: Element) => void} Ask */

/**
 * `draw` is called whenever the state changes, and after an answer, which may have been a refusal.
 * @param {HTMLElement} el
 * @param {import("@anywidget/types").AnyModel<any>} model
 * @param {(isSettled: boolean) => void} draw Told whether every request has been answered.
 * @returns {Ask} Its `source` is marked as the control that is being waited for.
 */
export function requester(el, model, draw) {
  let unanswered = 0;
  model.on("change:shown", () => draw(unanswered === 0));
  model.on("msg:custom", () => {
    unanswered = Math.max(0, unanswered - 1);
    if (unanswered > 0) return;
    el.ariaBusy = "false";
    for (const node of el.querySelectorAll(".gw-asked")) node.classList.remove("gw-asked");
    // The state that was sent before the answer may still be on its way into the model.
    setTimeout(() => draw(unanswered === 0));
  });
  return (request, source) => {
    unanswered += 1;
    el.ariaBusy = "true";
    source?.classList.add("gw-asked");
    model.send(request);
  };
}
