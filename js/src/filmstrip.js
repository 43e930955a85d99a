// Dragging without waiting for the kernel.
//
// When a slider is approached, the kernel sends every widget's trait values for each position.
// A drag plays them onto the browser's widget models, and the release tells the kernel. Without
// valid frames the drag goes through the kernel, one message at a time, latest position first.

/**
 * @typedef {{model: string, name: string, numeric: boolean, values: any[], picks: number[]}} Track
 * @typedef {{slider: string, epoch: number, tracks: Track[]}} Film
 * @typedef {{set_state(state: object): void}} Target
 * @typedef {import("@anywidget/types").AnyModel<any>} Model
 */

/** @param {any[]} values */
function typed(values) {
  return Array.isArray(values[0]) ? values.map((row) => Float64Array.from(row)) : Float64Array.from(values);
}

export class Filmstrip {
  /** @type {(Film & {targets: Map<string, Target>}) | null} */
  film = null;
  /** @type {string | null} the slider whose frames have been asked for */
  requested = null;
  /** @type {{slider: string, position: number} | null} where the hand is, until the kernel is told */
  wanted = null;
  /** @type {string | null} the slider in the hand */
  held = null;
  /** @type {string | null} the slider whose move the kernel has yet to answer */
  waiting = null;
  played = false;

  /**
   * @param {Model} model
   * @param {() => void} onSettled called when the kernel has caught up with the hand
   */
  constructor(model, onSettled) {
    this.model = model;
    this.onSettled = onSettled;
    model.on("change:reel", () => this.forget());
    model.on("msg:custom", (message) => {
      if (message.type === "film") this.load(message);
      if (message.type === "moved" && this.waiting !== null) {
        this.waiting = null;
        this.advance();
      }
    });
  }

  forget() {
    this.film = this.requested = null;
  }

  /** Whether the kernel's position for a slider is behind the hand's. @param {string} slider */
  isAhead(slider) {
    return [this.held, this.waiting, this.wanted?.slider].includes(slider);
  }

  /** @param {string} slider */
  approach(slider) {
    // A host may not let one widget reach the others; every drag then goes through the kernel.
    if (this.requested === slider || !this.model.widget_manager?.get_model) return;
    this.film = null;
    this.requested = slider;
    this.model.send({ type: "film", slider });
  }

  /** @param {Film} film */
  async load(film) {
    const ids = [...new Set(film.tracks.map((track) => track.model))];
    /** @type {any[]} */
    const models = await Promise.all(ids.map((id) => this.model.widget_manager.get_model(id)));
    if (film.slider !== this.requested || film.epoch !== this.model.get("reel").epoch) return;
    this.film = { ...film, targets: new Map(ids.map((id, at) => [id, models[at]])) };
    this.advance();
  }

  /** @param {string} slider @param {number} position */
  drag(slider, position) {
    this.held = slider;
    this.wanted = { slider, position };
    this.approach(slider);
    this.advance();
  }

  release() {
    this.held = null;
    this.advance();
  }

  advance() {
    // Playing now would race with the kernel's answer.
    if (this.waiting !== null) return;
    if (this.wanted === null) return this.held === null ? this.onSettled() : undefined;
    const { slider, position } = this.wanted;
    if (this.held === slider && this.film?.slider === slider) return this.play(this.film, position);
    this.model.send({ type: "move", slider, position, played: this.played });
    this.waiting = slider;
    this.wanted = null;
    this.played = false;
  }

  /** @param {Film & {targets: Map<string, Target>}} film @param {number} position */
  play({ tracks, targets }, position) {
    this.played = true;
    for (const [id, target] of targets) {
      const entries = tracks
        .filter((track) => track.model === id)
        .map(({ name, numeric, values, picks }) => [name, numeric ? typed(values[picks[position]]) : values[picks[position]]]);
      // Unlike `set`, this is not sent back to the kernel.
      target.set_state(Object.fromEntries(entries));
    }
  }

  /**
   * Drive a range input.
   * @param {HTMLInputElement} input
   * @param {string} slider
   */
  attach(input, slider) {
    let dwell = 0;
    const near = () => this.approach(slider);
    input.addEventListener("pointerenter", () => (dwell = window.setTimeout(near, 60)));
    input.addEventListener("pointerleave", () => {
      clearTimeout(dwell);
      // Another control may change the screen before the kernel can say so.
      if (this.held === null) this.forget();
    });
    input.addEventListener("pointerdown", near);
    input.addEventListener("input", () => this.drag(slider, input.valueAsNumber));
    // A drag that ends where it began fires no change event.
    for (const name of ["change", "pointerup", "pointercancel", "blur"]) {
      input.addEventListener(name, () => this.release());
    }
  }
}
