// How large a frame to send, and how many to have on their way, so that delay never grows.

/** @typedef {import("./protocol.js").Point} Point */

const STEPS = [
  { sidePx: 1920, quality: 0.85 },
  { sidePx: 1280, quality: 0.8 },
  { sidePx: 960, quality: 0.72 },
  { sidePx: 720, quality: 0.62 },
  { sidePx: 560, quality: 0.55 },
  { sidePx: 440, quality: 0.5 },
  { sidePx: 340, quality: 0.45 },
];
const FAR_MS = 100; // a round trip beyond the local network
const FIRST_FAR_STEP = 4;
const MOST_TRANSIT_MS = { near: 180, far: 340 }; // spent on the bytes themselves, both ways
const CALM_MS = 3000;
const MARGIN = 0.16; // around the screen, in shares of its size
const LEAST_MARGIN = 0.06;

export class Pacer {
  #index = 0;
  #far = false;
  #transitMs = 0;
  #calmSinceMs = 0;
  #patienceMs = CALM_MS;

  get step() {
    return STEPS[this.#index];
  }

  /** A far link needs more frames on their way to stay busy. Each beyond that is only delay. */
  get mostInFlight() {
    return this.#far ? 3 : 2;
  }

  /** @param {number} roundTripMs */
  start(roundTripMs) {
    this.#far = roundTripMs > FAR_MS;
    if (this.#far) this.#moveTo(Math.max(this.#index, FIRST_FAR_STEP));
  }

  /** @param {number} sidePx of the step it was sent at @param {number} transitMs its trip, less latency and the server's time */
  answered(sidePx, transitMs) {
    if (sidePx !== this.step.sidePx) return;
    const mostMs = this.#far ? MOST_TRANSIT_MS.far : MOST_TRANSIT_MS.near;
    this.#transitMs += 0.3 * (transitMs - this.#transitMs);
    if (this.#transitMs > mostMs) {
      this.#patienceMs = Math.min(2 * this.#patienceMs, 10 * CALM_MS); // do not keep retrying a step that failed
      this.#moveTo(this.#index + (transitMs > 4 * mostMs ? 2 : 1));
    } else if (this.#transitMs > 0.35 * mostMs) this.#calmSinceMs = performance.now();
    else if (performance.now() - this.#calmSinceMs > this.#patienceMs) this.#moveTo(this.#index - 1);
  }

  /** @param {number} index */
  #moveTo(index) {
    this.#index = Math.max(0, Math.min(index, STEPS.length - 1));
    this.#transitMs = 0;
    this.#calmSinceMs = performance.now();
  }
}

/**
 * The screen's surroundings as left, top, width, height. The earlier box is kept while it fits.
 * @param {Point[]} corners @param {Point} cameraSize @param {number[] | null} earlier
 */
export function surroundings(corners, cameraSize, earlier) {
  const boxWith = (/** @type {number} */ margin) => {
    const [[left, right], [top, bottom]] = cameraSize.map((side, axis) => {
      const values = corners.map((corner) => corner[axis]);
      const [low, high] = [Math.min(...values), Math.max(...values)];
      const pad = margin * (high - low) + 16;
      return [Math.max(0, Math.floor(low - pad)), Math.min(side, Math.ceil(high + pad))];
    });
    return [left, top, right - left, bottom - top];
  };
  const holds = (/** @type {number[]} */ outer, /** @type {number[]} */ inner) =>
    [0, 1].every(
      (axis) => outer[axis] <= inner[axis] && outer[axis] + outer[axis + 2] >= inner[axis] + inner[axis + 2],
    );
  if (earlier && holds(earlier, boxWith(LEAST_MARGIN)) && holds(boxWith(2 * MARGIN), earlier)) return earlier;
  const box = boxWith(MARGIN);
  return Math.min(box[2], box[3]) >= 32 ? box : null;
}
