// Draw an extracted image with its scale bar, the outlines from users' models, and viewers' pointers.

import { painter } from "./dom.js";

/** @typedef {import("./protocol.js").Result} Result */
/** @typedef {import("./protocol.js").Point} Point */

const BAR_LENGTHS_MM = [100, 50, 20, 10, 5, 2, 1];

export class Picture {
  /** In shares of the image. @type {Point[]} */ pointers = [];
  /** @type {Result | null} */ result = null;
  /** @type {ImageBitmap | null} */ #bitmap = null;
  #turn = 0;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
  }

  /** @param {Result | null} result @param {Blob | null} image */
  async show(result, image) {
    const turn = ++this.#turn;
    const bitmap = image && (await createImageBitmap(image));
    if (turn !== this.#turn) return bitmap?.close();
    this.#bitmap?.close();
    [this.#bitmap, this.result] = [bitmap, result];
    this.draw();
  }

  draw() {
    const [canvas, bitmap, paint] = [this.canvas, this.#bitmap, painter(this.canvas)];
    if (!bitmap) return paint.clearRect(0, 0, canvas.width, canvas.height);
    const { width, height } = bitmap;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    paint.drawImage(bitmap, 0, 0);
    const unit = Math.max(width, height) / 400;
    paint.lineWidth = 1.5 * unit;
    paint.strokeStyle = paint.fillStyle = "#5eead4";
    paint.beginPath();
    this.#traceScaleBar(paint, unit);
    for (const output of Object.values(this.result?.models ?? {})) {
      for (const outline of Object.values(output?.regions ?? {}).flatMap((region) => region.outlines ?? [])) {
        tracePolygon(paint, outline);
      }
    }
    paint.stroke();
    paint.strokeStyle = "#fbbf24";
    paint.lineWidth = 2.5 * unit;
    for (const [x, y] of this.pointers) {
      paint.beginPath();
      paint.arc(x * width, y * height, 11 * unit, 0, 2 * Math.PI);
      paint.stroke();
    }
  }

  /** @param {CanvasRenderingContext2D} paint @param {number} unit */
  #traceScaleBar(paint, unit) {
    const mmPerPx = this.result?.zoom?.mm_per_px?.[0];
    const lengthMm = mmPerPx && BAR_LENGTHS_MM.find((mm) => mm / mmPerPx < this.canvas.width / 4);
    if (!mmPerPx || !lengthMm) return;
    const [right, y] = [this.canvas.width - 12 * unit, this.canvas.height - 12 * unit];
    const left = right - lengthMm / mmPerPx;
    paint.moveTo(left, y - 4 * unit);
    paint.lineTo(left, y);
    paint.lineTo(right, y);
    paint.lineTo(right, y - 4 * unit);
    paint.font = `600 ${12 * unit}px system-ui, sans-serif`;
    paint.textAlign = "center";
    paint.fillText(lengthMm < 10 ? `${lengthMm} mm` : `${lengthMm / 10} cm`, (left + right) / 2, y - 6 * unit);
  }
}

/** @param {CanvasRenderingContext2D} paint @param {Point[]} points */
export function tracePolygon(paint, points) {
  paint.moveTo(...points[0]);
  for (const point of [...points.slice(1), points[0]]) paint.lineTo(...point);
}
