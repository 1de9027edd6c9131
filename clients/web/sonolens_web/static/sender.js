// Stream a <video> to the server at the pace that the link allows.

import { Pacer, surroundings } from "./pacing.js";
import { Connection } from "./protocol.js";

/** @typedef {import("./protocol.js").Result} Result */
/** @typedef {import("./protocol.js").Notice} Notice */
/** @typedef {import("./protocol.js").Point} Point */

const FRAME_MS = 1000 / 30;
const GIVE_UP_MS = 10_000;

export class Sender {
  /** The options for every frame. @type {Record<string, any>} */
  options = {};
  delayMs = 0;
  /** @type {Map<number, {capturedMs: number, sentMs: number, sidePx: number, region?: string}>} */
  #inFlight = new Map();
  /** @type {number[]} */ #answeredMs = [];
  /** @type {number[] | null} */ #box = null;
  /** @type {Point} */ #cameraSize = [0, 0];
  #encoder = new Worker(new URL("encoder.js", import.meta.url));
  #pacer = new Pacer();
  #paced = false;
  #encoding = false;
  #number = 0;
  #dueMs = 0;

  /**
   * @param {HTMLVideoElement} video
   * @param {{open?(): void, state(state: import("./protocol.js").LinkState): void, notice(notice: Notice): void,
   *   frame(result: Result, image: Blob | null): void}} on
   */
  constructor(video, on) {
    this.video = video;
    this.connection = new Connection("/v1/stream", {
      ...on,
      open: () => {
        this.#inFlight.clear();
        this.#paced = false;
        on.open?.();
      },
      frame: (result, image) => {
        const region = this.#inFlight.get(result.frame ?? -1)?.region;
        this.#answered(result);
        on.frame({ ...result, region }, image);
      },
    });
    // A timer, because a page gets no animation frames during an XR session.
    this.timer = setInterval(() => this.#sendIfDue(), FRAME_MS / 4);
  }

  get framesPerSecond() {
    const recent = this.#answeredMs.filter((atMs) => performance.now() - atMs < 2000);
    return recent.length < 2 ? 0 : (1000 * (recent.length - 1)) / (recent[recent.length - 1] - recent[0]);
  }

  stop() {
    clearInterval(this.timer);
    this.#encoder.terminate();
    this.connection.close();
  }

  async #sendIfDue() {
    const { video, connection } = this;
    const capturedMs = performance.now();
    for (const [number, { sentMs }] of this.#inFlight)
      if (capturedMs - sentMs > GIVE_UP_MS) this.#inFlight.delete(number);
    const mostInFlight = connection.state === "post" ? 1 : this.#pacer.mostInFlight;
    if (!connection.open || !connection.roundTripMs || this.#encoding || this.#inFlight.size >= mostInFlight) return;
    const track = video.srcObject instanceof MediaStream ? video.srcObject.getVideoTracks()[0] : null;
    // A camera that was interrupted leaves its last picture in the video, which must not be sent as live.
    if (
      capturedMs < this.#dueMs ||
      video.readyState < 2 ||
      video.paused ||
      track?.muted ||
      track?.readyState === "ended"
    )
      return;
    if (!this.#paced) this.#pacer.start(connection.roundTripMs);
    this.#paced = this.#encoding = true;
    this.#dueMs = Math.max(this.#dueMs + FRAME_MS, capturedMs + FRAME_MS / 2);
    try {
      await this.#send(await createImageBitmap(video), capturedMs);
    } catch (error) {
      if (!(error instanceof DOMException)) throw error; // the camera changed under us; the next frame will do
    } finally {
      this.#encoding = false;
    }
  }

  /** @param {ImageBitmap} bitmap @param {number} capturedMs */
  async #send(bitmap, capturedMs) {
    if (bitmap.width !== this.#cameraSize[0] || bitmap.height !== this.#cameraSize[1]) this.#box = null;
    this.#cameraSize = [bitmap.width, bitmap.height];
    const box = this.#box ?? [0, 0, ...this.#cameraSize];
    const { sidePx, quality } = this.#pacer.step;
    const scale = Math.min(1, sidePx / Math.max(box[2], box[3]));
    const [width, height] = [Math.round(box[2] * scale), Math.round(box[3] * scale)];
    /** @type {Blob | null} */
    const image = await new Promise((resolve) => {
      this.#encoder.onmessage = ({ data }) => resolve(data);
      this.#encoder.postMessage({ bitmap, box, width, height, quality }, [bitmap]);
    });
    if (!image) return;
    const frame = this.#number++;
    const header = { frame, time_s: Math.round(capturedMs) / 1000, quality: Math.round(100 * quality) };
    this.#inFlight.set(frame, { capturedMs, sentMs: performance.now(), sidePx, region: this.options.region });
    this.connection.sendFrame({ ...header, window: [...box, ...this.#cameraSize], ...this.options }, image);
  }

  /** @param {Result} result */
  #answered({ frame = Infinity, screen, server_ms = 0 }) {
    const nowMs = performance.now();
    const sent = this.#inFlight.get(frame);
    for (const number of this.#inFlight.keys()) if (number <= frame) this.#inFlight.delete(number); // skipped ones too
    this.#box = screen && !screen.native ? surroundings(screen.corners, this.#cameraSize, this.#box) : null;
    if (!sent) return;
    this.#pacer.answered(sent.sidePx, nowMs - sent.sentMs - server_ms - this.connection.roundTripMs);
    this.delayMs += (this.delayMs ? 0.2 : 1) * (nowMs - sent.capturedMs - this.delayMs);
    this.#answeredMs = [...this.#answeredMs.slice(-60), nowMs];
  }
}
