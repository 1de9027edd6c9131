// The screen's outline over the camera's picture, with corners to drag when detection is wrong.

import { painter, shareOf } from "./dom.js";
import { tracePolygon } from "./picture.js";

/** @typedef {import("./protocol.js").Point} Point */

const MOST_SIDE_PX = 1280;
const FIRST_GUESS = [0.2, 0.8].flatMap((y, row) => (row ? [0.8, 0.2] : [0.2, 0.8]).map((x) => [x, y]));
/** @type {Record<string, Point>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Outline {
  /** The user's corners, in the camera's pixels. @type {Point[] | null} */ manual = null;
  editing = false;
  /** @type {Point[] | null} */ #found = null;
  /** @type {Point} */ #size = [16, 9];
  /** @type {ImageBitmap | null} */ #photo = null;
  #held = 0;

  /** @param {HTMLCanvasElement} canvas @param {() => void} onChange */
  constructor(canvas, onChange) {
    this.canvas = canvas;
    const pointed = (/** @type {PointerEvent} */ event) =>
      /** @type {Point} */ (shareOf(canvas, event).map((share, axis) => Math.round(share * this.#size[axis])));
    canvas.onpointerdown = (event) => {
      if (!this.editing || !this.manual) return;
      const [x, y] = pointed(event);
      const distances = this.manual.map((corner) => Math.hypot(corner[0] - x, corner[1] - y));
      this.#held = distances.indexOf(Math.min(...distances));
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && this.#move(pointed(event));
    canvas.onlostpointercapture = onChange;
    canvas.onkeydown = (event) => {
      if (!this.editing || !this.manual) return;
      const [[x, y], [right, down]] = [this.manual[this.#held], ARROWS[event.key] ?? [0, 0]];
      this.#move([x + 2 * right, y + 2 * down]);
      if (event.key === " ") this.#held = (this.#held + 1) % 4;
      onChange();
    };
  }

  /** @param {Point} size of the camera's picture @param {Point[] | null} found @param {ImageBitmap | null} [photo] to draw under it */
  show(size, found, photo = null) {
    [this.#size, this.#found, this.#photo] = [size, found, photo];
    this.draw();
  }

  edit() {
    const guess = () => FIRST_GUESS.map(([x, y]) => /** @type {Point} */ ([x * this.#size[0], y * this.#size[1]]));
    this.manual ??= structuredClone(this.#found) ?? guess();
    this.editing = true;
    this.draw();
  }

  draw() {
    const scale = Math.min(1, MOST_SIDE_PX / Math.max(...this.#size));
    const [width, height] = this.#size.map((side) => Math.max(1, Math.round(side * scale)));
    if (this.canvas.width !== width || this.canvas.height !== height) Object.assign(this.canvas, { width, height });
    const [paint, corners, unit] = [painter(this.canvas), this.manual ?? this.#found, Math.max(...this.#size) / 250];
    paint.setTransform(scale, 0, 0, scale, 0, 0);
    paint.clearRect(0, 0, ...this.#size);
    if (this.#photo) paint.drawImage(this.#photo, 0, 0);
    if (!corners) return;
    paint.strokeStyle = paint.fillStyle = this.manual ? "#fbbf24" : "#5eead4";
    paint.lineWidth = this.editing ? unit / 2 : 1.5 * unit;
    paint.beginPath();
    tracePolygon(paint, corners);
    for (const [x, y] of this.editing ? corners : []) {
      paint.moveTo(x + 8 * unit, y);
      paint.arc(x, y, 8 * unit, 0, 2 * Math.PI);
    }
    paint.stroke();
  }

  /** @param {Point} point */
  #move(point) {
    if (this.manual) this.manual[this.#held] = point;
    this.draw();
  }
}
