// A column's levels, which are ticked to put them in a group.
import { element } from "./dom.js";

/** @typedef {[name: string, share: string, group: string]} Level */

const FILTER_FROM = 13; // levels

/**
 * @param {string} column
 * @param {Level[]} levels
 * @param {(request: object) => void} send
 * @returns {{node: HTMLElement, show(levels: Level[]): void}}
 */
export function groupEditor(column, levels, send) {
  const boxes = levels.map(([name]) => element("input", { type: "checkbox", ariaLabel: name }));
  const tags = levels.map(() => element("em"));
  const lines = levels.map(([name, share], at) =>
    element("label", { title: `${name}: ${share} of the rows` }, [
      boxes[at],
      element("span", { textContent: name }),
      tags[at],
      element("small", { textContent: share }),
    ]),
  );
  const ticked = () => boxes.flatMap((box, at) => (box.checked ? [at] : []));
  const text = (/** @type {string} */ placeholder, /** @type {string} */ ariaLabel) =>
    element("input", { type: "text", placeholder, ariaLabel });
  const filter = text("Find levels", `Find levels of ${column}`);
  const name = text("Name (optional)", "Name of the group");
  const all = element("button", { textContent: "Tick these", title: "Tick every level on show" });
  const group = element("button", { className: "gw-primary" });
  const ungroup = element("button", { textContent: "Ungroup" });
  filter.hidden = all.hidden = levels.length < FILTER_FROM;

  function update() {
    const count = ticked().length;
    group.textContent = count > 1 ? `Group ${count} levels` : "Group";
    // One level can join a group that has the name that is typed.
    group.ariaDisabled = String(count < (name.value.trim() ? 1 : 2));
    group.title = "Tick two or more levels, to give them one coefficient";
    ungroup.ariaDisabled = String(!ticked().some((at) => tags[at].textContent));
    ungroup.title = "Take the ticked levels out of their groups";
  }

  /** @param {HTMLElement} button @param {string} type */
  function submit(button, type) {
    if (button.ariaDisabled === "true") return;
    send({ type, levels: ticked(), name: name.value });
    for (const box of boxes) box.checked = false;
    name.value = "";
    update();
  }
  group.onclick = () => submit(group, "group");
  ungroup.onclick = () => submit(ungroup, "ungroup");
  name.onkeydown = ({ key }) => void (key === "Enter" && submit(group, "group"));
  all.onclick = () => {
    const shown = boxes.filter((_, at) => !lines[at].hidden);
    const checked = shown.some((box) => !box.checked);
    for (const box of shown) box.checked = checked;
    update();
  };
  filter.oninput = () => {
    const query = filter.value.trim().toLowerCase();
    lines.forEach((line, at) => {
      line.hidden = !`${levels[at][0]}\n${tags[at].textContent}`.toLowerCase().includes(query);
    });
  };
  const list = element("div", { className: "gw-levels", role: "group" }, lines);
  list.ariaLabel = `Levels of ${column}`;
  // The arrows move through the list, so that Tab can leave a thousand levels at once.
  for (const box of boxes.slice(1)) box.tabIndex = -1;
  list.onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const shown = boxes.filter((_, at) => !lines[at].hidden);
    shown[shown.findIndex((box) => box === event.target) + step]?.focus();
  };
  filter.addEventListener("input", () => {
    const first = lines.findIndex((line) => !line.hidden);
    boxes.forEach((box, at) => (box.tabIndex = at === first ? 0 : -1));
  });
  const node = element("div", { oninput: update }, [
    element("div", { className: "gw-tools" }, [filter, all]),
    list,
    element("div", { className: "gw-tools" }, [name, group, ungroup]),
  ]);
  return {
    node,
    show(current) {
      const groups = [...new Set(current.map((level) => level[2]).filter(Boolean))];
      current.forEach(([, , own], at) => {
        tags[at].textContent = tags[at].title = own;
        // The golden angle keeps any number of groups' hues apart.
        tags[at].style.setProperty("--gw-hue", String(210 + 137.5 * groups.indexOf(own)));
      });
      update();
    },
  };
}
