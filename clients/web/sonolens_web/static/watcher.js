// Watch a shared link, and know whether what it shows is live.

import { Connection } from "./protocol.js";
import { FEED_STATES } from "./words.js";

const SILENT_MS = 900; // the server speaks more often than this, even when the sender does not
const RETRIED_MS = 30_000; // after a restart, the link returns with its sender

export class Watcher {
  #heardMs = performance.now();
  #joined = false;
  #state = "";

  /**
   * @param {string} key
   * @param {{status(live: boolean, words: string, ended: boolean): void,
   *   frame(result: import("./protocol.js").Result, image: Blob): Promise<void>}} on
   */
  constructor(key, on) {
    this.on = on;
    this.connection = new Connection("/v1/watch", {
      open: () => this.connection.send({ type: "watch", key }),
      state: () => {},
      notice: (notice) => this.#notice(notice),
      frame: async (result, image) => {
        this.#hear("live");
        if (image) await on.frame(result, image);
        this.connection.send({ type: "ack" });
      },
    });
    this.timer = setInterval(() => {
      if (performance.now() - this.#heardMs > SILENT_MS) this.#enter(this.#joined ? "lost" : "connecting");
    }, 100);
  }

  stop() {
    clearInterval(this.timer);
    this.connection.close();
  }

  /** @param {import("./protocol.js").Notice} notice */
  #notice({ type, state, error }) {
    if (type === "status") this.#hear(state);
    const mayReturn = this.#joined && performance.now() - this.#heardMs < RETRIED_MS;
    const final =
      ["server_full", "not_configured"].includes(error?.code) || (error?.code === "link_ended" && !mayReturn);
    if (type === "ended" || final) {
      this.stop();
      this.on.status(false, error?.message ?? FEED_STATES.ended, true);
    }
  }

  /** @param {string} state */
  #hear(state) {
    this.#heardMs = performance.now();
    this.#joined = true;
    this.#enter(state);
  }

  /** @param {string} state */
  #enter(state) {
    if (state !== this.#state) this.on.status(state === "live", FEED_STATES[state] ?? FEED_STATES.stalled, false);
    this.#state = state;
  }
}
