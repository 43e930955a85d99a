import assert from "node:assert/strict";
import test from "node:test";
import { Filmstrip } from "../src/filmstrip.js";

globalThis.requestAnimationFrame = setImmediate;

const FILM = {
  type: "film",
  slider: "age",
  epoch: 1,
  first: 0,
  count: 3,
  tracks: [{ model: "bars", name: "y", numeric: true, values: [[1], [2]], picks: [0, 0, 1] }],
};

/** A filmstrip on a stand-in for the kernel and for one widget. */
function rig({ reachesOthers = true } = {}) {
  const [sent, painted, handlers, frames_key] = [[], [], {}, { epoch: 1 }];
  const target = { set_state: (state) => painted.push(...state.y) };
  const model = {
    get: () => frames_key,
    on: (name, handler) => (handlers[name] = handler),
    send: (message) => sent.push(message),
    widget_manager: reachesOthers ? { get_model: async () => target } : undefined,
  };
  return {
    film: new Filmstrip(model, () => {}),
    painted,
    moves: () => sent.filter(({ type }) => type === "move").map((m) => [m.position, m.played]),
    async receive(message) {
      handlers["msg:custom"](message);
      await new Promise(setImmediate);
    },
    changeScreen() {
      frames_key.epoch += 1;
      handlers["change:frames_key"]();
    },
  };
}

test("a drag is played, and the kernel hears only of the release", async () => {
  const { film, painted, moves, receive } = rig();
  film.approach("age");
  await receive(FILM);
  film.drag("age", 1);
  film.drag("age", 2);
  assert.deepEqual([painted, moves()], [[1, 2], []]);
  film.release();
  assert.deepEqual(moves(), [[2, true]]);
});

test("without frames, one move is under way at a time and the latest wins", async () => {
  const { film, moves, receive } = rig({ reachesOthers: false });
  for (const position of [0, 1, 2]) film.drag("age", position);
  film.release();
  await receive({ type: "moved" });
  assert.deepEqual(moves(), [
    [0, false],
    [2, false],
  ]);
});

test("frames that arrive during a drag wait for the kernel's last answer", async () => {
  const { film, painted, receive } = rig();
  film.drag("age", 0);
  film.drag("age", 2);
  await receive(FILM);
  assert.deepEqual(painted, []);
  await receive({ type: "moved" });
  assert.deepEqual(painted, [2]);
});

for (const when of ["before", "after"]) {
  test(`frames are not played if the screen changed ${when} they arrived`, async () => {
    const { film, painted, moves, receive, changeScreen } = rig();
    film.approach("age");
    if (when === "before") {
      changeScreen();
      film.approach("age");
    }
    await receive(FILM);
    if (when === "after") changeScreen();
    film.drag("age", 1);
    assert.deepEqual([painted, moves()], [[], [[1, false]]]);
  });
}
