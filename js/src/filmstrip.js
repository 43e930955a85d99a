// Moving a control without waiting for the kernel.
//
// When a slider is approached, the kernel sends every widget's trait values for each position.
// A drag plays them onto the browser's widget models, and the release tells the kernel. Without
// valid frames the drag goes through the kernel, one message at a time, latest position first.

/**
 * @typedef {{model: string, name: string, numeric: boolean, late?: boolean, values: any[], picks: number[]}} Track
 * @typedef {{slider: string, epoch: number, first: number, count: number, tracks: Track[]}} Film
 * @typedef {{set_state(state: object): void}} Target
 * @typedef {{slider: string, position: number}} Move
 * @typedef {import("@anywidget/types").AnyModel<any>} Model
 */

/** bqplot keeps its data in typed arrays. @param {any[]} values */
function typed(values) {
  if (Array.isArray(values[0])) return values.map((row) => Float64Array.from(row));
  return Float64Array.from(values);
}

export class Filmstrip {
  /** @type {(Film & {targets: Map<string, Target>}) | null} */
  film = null;
  /** @type {string | null} the slider whose frames have been asked for */
  requested = null;
  /** @type {string | null} the slider in the hand */
  held = null;
  /** @type {Move | null} where the hand is, until the kernel is told */
  wanted = null;
  /** @type {Move | null} the move that the kernel has yet to answer */
  waiting = null;
  /** Whether the screen shows a frame that the kernel has not heard of. */
  played = false;
  turn = 0;

  /**
   * @param {Model} model
   * @param {() => void} onSettled called when the kernel has caught up with the hand
   */
  constructor(model, onSettled) {
    this.model = model;
    this.onSettled = onSettled;
    model.on("change:frames_key", () => this.forget());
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

  /** The hand's position on a slider, if the kernel's is behind it. @param {string} slider */
  ahead(slider) {
    return [this.wanted, this.waiting].find((move) => move?.slider === slider)?.position;
  }

  /** @param {string} slider */
  approach(slider) {
    // A host may not let one widget reach the others; every move then goes through the kernel.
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
    if (film.slider !== this.requested || film.epoch !== this.model.get("frames_key").epoch) return;
    this.film = { ...film, targets: new Map(ids.map((id, at) => [id, models[at]])) };
    this.advance();
  }

  /** @param {string} slider @param {number} position */
  drag(slider, position) {
    this.held = slider;
    this.wanted = { slider, position };
    this.advance();
    this.approach(slider);
  }

  release() {
    this.held = null;
    this.advance();
  }

  advance() {
    // Playing now would race with the kernel's answer.
    if (this.waiting !== null) return;
    if (this.wanted === null) return this.held === null ? this.onSettled() : undefined;
    if (this.held === this.wanted.slider && this.play(this.wanted)) return;
    this.model.send({ type: "move", ...this.wanted, played: this.played });
    [this.waiting, this.wanted, this.played] = [this.wanted, null, false];
  }

  /** Show a position, if the film has it. @param {Move} move */
  play({ slider, position }) {
    if (this.film?.slider !== slider) return false;
    const { tracks, targets, first, count } = this.film;
    if (position < first || position >= first + count) {
      this.forget();
      return false;
    }
    /** @param {boolean} late */
    const show = (late) => {
      for (const [id, target] of targets) {
        const own = tracks.filter((track) => track.model === id && Boolean(track.late) === late);
        const state = own.map(({ name, numeric, values, picks }) => {
          const value = values[picks[position - first]];
          return [name, numeric ? typed(value) : value];
        });
        // Unlike `set`, this is not sent back to the kernel.
        if (own.length > 0) target.set_state(Object.fromEntries(state));
      }
    };
    show(false);
    // What the eye is not on is painted a frame later, unless the hand has moved on by then.
    const film = this.film;
    const turn = ++this.turn;
    const current = () => turn === this.turn && film === this.film && this.played;
    requestAnimationFrame(() => setTimeout(() => current() && show(true)));
    return (this.played = true);
  }

  /**
   * Ask for frames when the pointer rests on a control.
   * @param {HTMLElement} control
   * @param {string} slider
   */
  watch(control, slider) {
    let dwell = 0;
    control.addEventListener("pointerenter", () => {
      dwell = window.setTimeout(() => this.approach(slider), 60);
    });
    control.addEventListener("pointerleave", () => {
      clearTimeout(dwell);
      // Another control may change the screen before the kernel can say so.
      if (this.held === null) this.forget();
    });
  }

  /**
   * Drive a range input.
   * @param {HTMLInputElement} input
   * @param {string} slider
   */
  attach(input, slider) {
    this.watch(input, slider);
    input.addEventListener("input", () => this.drag(slider, input.valueAsNumber));
    // A drag that ends where it began fires no change event.
    for (const name of ["change", "pointerup", "pointercancel", "blur"]) {
      input.addEventListener(name, () => this.release());
    }
  }
}
