// The sender's side of a shared link: what viewers get, how many they are, and where they point.

import { clamped, element, part, press, say, shareOf } from "./dom.js";
import { Picture } from "./picture.js";
import { request } from "./protocol.js";
import { faultWords } from "./words.js";

/** @typedef {import("./protocol.js").Notice} Notice */
/** @typedef {import("./protocol.js").Point} Point */

const BANNER = [0, 0, 1, 0.12];
const KEPT_FRAMES = 150; // so that the frame which a viewer froze on can still be shown
const MOST_BOXES = 32;

export class Sharing {
  active = false;
  key = "";
  /** @type {number[][]} */ #boxes = [BANNER];
  /** @type {string | undefined} */ #secret;
  /** @type {Map<number, import("./saving.js").Kept>} */ #recent = new Map();
  /** @type {Map<string, Point>} */ #pointers = new Map();
  /** @type {string | null} */ #frozenViewer = null;
  #frozen = new Picture(element("frozen-picture", HTMLCanvasElement));
  #whole = element("share-whole", HTMLInputElement);
  #revokeDue = false;
  #viewers = 0;
  #live = true;

  /** @param {Picture} picture @param {{send(notice: Notice): void, changed(): void, address(): string}} app */
  constructor(picture, app) {
    this.picture = picture;
    this.app = app;
    const dialog = element("sharing", HTMLDialogElement);
    const link = element("share-link", HTMLInputElement);
    part("share").onclick = () => {
      dialog.showModal();
      this.active = true;
      this.#update();
    };
    part("share-stop").onclick = () => {
      this.#revokeDue = true;
      this.opened();
      this.reset();
      dialog.close();
    };
    part("share-copy").onclick = async () => {
      link.select();
      await (navigator.share?.({ url: link.value }) ?? navigator.clipboard.writeText(link.value)).catch(() => {});
    };
    part("share-boxes-reset").onclick = () => {
      this.#boxes = [BANNER];
      this.#update();
    };
    this.#whole.onchange = () => this.#update();
    this.#drawBoxesOn(picture.canvas);
  }

  /** While sharing, the sender's own picture is made with these, so that it is what viewers see. */
  get options() {
    const region = this.#whole.checked ? "screen" : "scan";
    return { region, blackout: this.#whole.checked ? this.#boxes.flat() : null };
  }

  /** Take the link up again on a new connection, or finish revoking it. */
  opened() {
    if (this.#revokeDue) {
      if (this.#secret) this.app.send({ type: "share", secret: this.#secret });
      this.app.send({ type: "revoke" });
    } else if (this.active) this.app.send({ type: "share", secret: this.#secret, ...this.options });
  }

  reset() {
    this.active = this.#whole.checked = false;
    this.key = element("share-link", HTMLInputElement).value = "";
    if (!this.#revokeDue) this.#secret = undefined;
    this.#recent.clear();
    this.#onViewers(0);
    this.#update();
  }

  /** @param {import("./saving.js").Kept} frame */
  keep(frame) {
    if (this.active) this.#recent.set(frame.result.frame ?? 0, frame);
    if (this.#recent.size > KEPT_FRAMES) this.#recent.delete(this.#recent.keys().next().value ?? 0);
  }

  /** @param {Notice} notice */
  notice(notice) {
    if (notice.type === "revoked") {
      this.#revokeDue = false;
      this.#secret = undefined;
      this.opened();
    } else if (notice.type === "shared" && !this.#revokeDue) {
      [this.#secret, this.key] = [notice.secret, notice.key];
      element("share-link", HTMLInputElement).value = `${this.app.address()}/watch#${this.key}`;
    } else if (notice.type === "viewers") this.#onViewers(notice.count);
    else if (notice.type === "feed") this.#onViewers(this.#viewers, notice.state === "live");
    else if (notice.type === "freeze") this.#onFreeze(notice.viewer, notice.frame);
    else if (notice.type === "point") {
      if (notice.x === null || notice.y === null) this.#pointers.delete(notice.viewer);
      else this.#pointers.set(notice.viewer, [notice.x, notice.y]);
      this.#drawPointers();
    }
  }

  #update() {
    if (this.active) this.opened();
    press("share", this.active);
    part("share-boxes").hidden = !this.#whole.checked;
    part("shared").hidden = !this.active;
    this.app.changed();
  }

  /** @param {number} count @param {boolean} live */
  #onViewers(count, live = this.#live) {
    [this.#viewers, this.#live] = [count, live];
    const what = live || !count ? "Sharing this picture" : "Paused until the screen is clear";
    part("shared").textContent = `${what} · ${count} watching`;
    if (count) return;
    this.#pointers.clear();
    this.#onFreeze(this.#frozenViewer, null);
  }

  /** @param {string | null} viewer @param {number | null} frame */
  #onFreeze(viewer, frame) {
    if (frame === null && viewer !== this.#frozenViewer) return;
    const kept = frame === null ? null : this.#recent.get(frame);
    this.#frozenViewer = frame === null ? null : viewer;
    this.#frozen.show(kept?.result ?? null, kept?.image ?? null);
    part("frozen").hidden = frame === null;
    this.#drawPointers();
  }

  #drawPointers() {
    for (const picture of [this.picture, this.#frozen]) {
      const here = [...this.#pointers].filter(
        ([viewer]) => (viewer === this.#frozenViewer) === (picture === this.#frozen),
      );
      picture.pointers = here.map(([, point]) => point);
      picture.draw();
    }
  }

  /** @param {HTMLCanvasElement} canvas */
  #drawBoxesOn(canvas) {
    let start = [0, 0];
    canvas.onpointerdown = (event) => {
      start = shareOf(canvas, event).map(clamped);
      // Until the first whole screen comes back, the canvas shows the scan, on which a box would miss its mark.
      if (this.active && this.picture.result?.region === "screen") canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointerup = (event) => {
      const end = shareOf(canvas, event).map(clamped);
      const box = [Math.min, Math.max].flatMap((pick) => [pick(start[0], end[0]), pick(start[1], end[1])]);
      if (!canvas.hasPointerCapture(event.pointerId) || Math.min(box[2] - box[0], box[3] - box[1]) < 0.01) return;
      if (this.#boxes.length < MOST_BOXES) this.#boxes.push(box);
      this.#update();
    };
  }
}

/** Show a code that pairs a headset, and has it watch `key`. @param {string} id @param {string} key @param {string} address */
export async function showPairingCode(id, key, address) {
  try {
    const { code } = await (await request("/v1/pair/code", JSON.stringify({ key }))).json();
    say(id, `On the headset, open ${address}/headset and type ${code}. It works once, for five minutes.`);
  } catch (error) {
    say(id, faultWords(error));
  }
}
