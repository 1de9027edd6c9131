// The Sonolens protocol, for all three pages. docs/protocol.md specifies it.

/** @typedef {[number, number]} Point */
/** @typedef {{code: string, message: string}} Problem */
/** @typedef {{type: string} & Record<string, any>} Notice */
/**
 * @typedef {object} Result
 * @property {number} [frame]
 * @property {Problem} [error]
 * @property {{corners: Point[], native: boolean} | null} screen
 * @property {string[]} hints
 * @property {{label: string | null, confidence: number} | null} view
 * @property {{rqz: number, source: string, depth_cm: number, mm_per_px: Point | null} | null} zoom
 * @property {Record<string, any> | null} models
 * @property {number | null} time_s
 * @property {number} [server_ms]
 * @property {string} [region] the one that the sender asked for with this frame
 */
/** @typedef {"connecting" | "socket" | "post" | "lost" | "unpaired"} LinkState */

const RETRY_MS = 400;
const PING_MS = 1000;
const SILENCE_MS = 8000;
const RECONNECTING = 4000; // any close code but 1000 and 1001 keeps a shared link alive

export class ServerError extends Error {
  /** @param {Problem} problem */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/** @param {object} header @param {BlobPart[]} parts */
export function pack(header, ...parts) {
  const text = new TextEncoder().encode(JSON.stringify(header));
  const length = new DataView(new ArrayBuffer(4));
  length.setUint32(0, text.length);
  return new Blob([length, text, ...parts]);
}

/** @param {ArrayBuffer} message @returns {[any, ArrayBuffer]} */
export function unpack(message) {
  const end = 4 + new DataView(message).getUint32(0);
  return [JSON.parse(new TextDecoder().decode(message.slice(4, end))), message.slice(end)];
}

/** A GET, or with a body a POST. Throws the server's error. @param {string} path @param {BodyInit} [body] @param {RequestInit} [more] */
export async function request(path, body, more = {}) {
  const response = await fetch(path, { method: body === undefined ? "GET" : "POST", body, ...more });
  if (response.ok) return response;
  if (response.headers.get("content-type") !== "application/json") throw new TypeError(response.statusText);
  throw new ServerError((await response.json()).error);
}

/** @param {{token: string} | {code: string}} proof @returns {Promise<string>} the key of a link to watch, if any */
export async function pair(proof) {
  return (await (await request("/v1/pair", JSON.stringify(proof))).json()).key;
}

/** Trade the token in a QR link for the cookie, and take it out of the address bar and the history. */
export async function pairFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  await pair({ token });
}

/** @returns {Promise<{address: string | null, pairing: boolean, sharing: boolean, pacs: boolean}>} */
export async function abilities() {
  return (await request("/v1/server")).json();
}

/** @param {Blob} photo @param {Record<string, any>} options @returns {Promise<[Result, Blob | null]>} */
export async function extract(photo, options) {
  const given = Object.entries(options).filter(([, value]) => value != null && String(value));
  const { image, ...result } = await (await request(`/v1/extract?${new URLSearchParams(given)}`, photo)).json();
  const bytes = image && Uint8Array.from(atob(image), (letter) => letter.charCodeAt(0));
  return [result, bytes ? new Blob([bytes], { type: "image/png" }) : null];
}

/** A connection that comes back by itself: a WebSocket, or POSTs where the browser refuses one. */
export class Connection {
  /** @type {LinkState} */ state = "connecting";
  /** The quickest recent answer to a ping: the link's delay when nothing is queued on it. */
  roundTripMs = 0;
  /** @type {WebSocket | null} */ #socket = null;
  /** @type {Notice[]} */ #notices = [];
  /** @type {Blob | null} */ #frame = null;
  /** @type {number[]} */ #pingsMs = [];
  /** @type {number[]} */ #tripsMs = [];
  #wake = () => {};
  #name = crypto.randomUUID();
  #heardMs = 0;
  #closed = false;

  /**
   * @param {"/v1/stream" | "/v1/watch"} path
   * @param {{open(): void, state(state: LinkState): void, notice(notice: Notice): void,
   *   frame(result: Result, image: Blob | null): void}} on `open` is called anew whenever the server has forgotten us
   */
  constructor(path, on) {
    this.path = path;
    this.on = on;
    this.timer = setInterval(() => this.#ping(), PING_MS);
    this.#stayConnected();
  }

  get open() {
    return this.state === "socket" || this.state === "post";
  }

  /** @param {Notice} notice */
  send(notice) {
    if (this.state === "socket") this.#socket?.send(JSON.stringify(notice));
    if (this.state === "post") this.#notices.push(notice);
    this.#wake();
  }

  /** @param {object} header @param {Blob} image */
  sendFrame(header, image) {
    if (this.state === "socket") this.#socket?.send(pack(header, image));
    if (this.state === "post") this.#frame = pack(header, image);
    this.#wake();
  }

  close() {
    if (this.state === "post" && this.path === "/v1/stream") {
      this.#post([{ type: "revoke" }], null, { keepalive: true }).catch(() => {});
    }
    this.#closed = true;
    this.state = "lost";
    clearInterval(this.timer);
    this.#socket?.close(1000);
    this.#wake();
  }

  async #stayConnected() {
    let refusals = 0;
    while (!this.#closed) {
      if (await this.#overSocket()) refusals = 0;
      else {
        // A page cannot see why a socket failed. If plain requests work, twice over, the socket itself is refused.
        try {
          await request(this.path === "/v1/watch" ? "/healthz" : "/v1/server");
          if (++refusals < 2) continue;
          await this.#overPosts();
        } catch (error) {
          refusals = 0;
          if (error instanceof ServerError && error.code === "unauthorized") return this.#enter("unpaired");
          if (error instanceof ServerError) this.on.notice({ type: "error", error });
        }
      }
      this.#enter("lost");
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** @returns {Promise<boolean>} once it has ended: whether it had opened */
  #overSocket() {
    return new Promise((resolve) => {
      const socket = new WebSocket(`${location.origin.replace("http", "ws")}${this.path}`);
      let opened = false;
      const end = () => {
        clearInterval(watchdog);
        socket.onopen = socket.onmessage = socket.onclose = null;
        socket.close(RECONNECTING);
        resolve(opened);
      };
      const watchdog = setInterval(() => performance.now() - this.#heardMs > SILENCE_MS && end(), PING_MS);
      this.#socket = socket;
      this.#heardMs = performance.now();
      socket.binaryType = "arraybuffer";
      socket.onopen = () => {
        opened = true;
        this.#enter("socket");
      };
      socket.onmessage = ({ data }) => this.#receive(typeof data === "string" ? JSON.parse(data) : data);
      socket.onclose = end;
    });
  }

  async #overPosts() {
    this.#enter("post");
    for (let first = true; !this.#closed; first = false) {
      if (this.path === "/v1/stream" && !this.#frame && !this.#notices.length) {
        await new Promise((resolve) => {
          this.#wake = () => resolve(null);
        });
        continue;
      }
      const sent = this.#post(this.#notices.splice(0, 64), this.#frame, {
        signal: AbortSignal.timeout(2 * SILENCE_MS),
      });
      this.#frame = null;
      const [{ messages, fresh }, frame] = unpack(await (await sent).arrayBuffer());
      if (fresh && !first) this.on.open();
      for (const notice of messages) this.#receive(notice);
      if (frame.byteLength) this.#receive(frame);
    }
  }

  /** @param {Notice[]} messages @param {Blob | null} frame @param {RequestInit} more */
  #post(messages, frame, more) {
    return request(this.path, pack({ messages }, frame ?? ""), { headers: { "Sonolens-Peer": this.#name }, ...more });
  }

  /** @param {LinkState} state */
  #enter(state) {
    if (this.#closed) return;
    this.state = state;
    this.#notices = [];
    this.#pingsMs = [];
    this.#frame = null;
    this.on.state(state);
    if (!this.open) return;
    this.on.open();
    this.#ping();
  }

  #ping() {
    if (this.open && this.path === "/v1/stream") this.#pingsMs.push(performance.now());
    this.send({ type: "ping" });
  }

  /** @param {Notice | ArrayBuffer} message */
  #receive(message) {
    this.#heardMs = performance.now();
    if (this.#closed) return;
    if (message instanceof ArrayBuffer) {
      const [result, image] = unpack(message);
      this.on.frame(result, image.byteLength ? new Blob([image], { type: "image/jpeg" }) : null);
    } else if (message.type === "pong") {
      this.#tripsMs = [...this.#tripsMs.slice(-120), this.#heardMs - (this.#pingsMs.shift() ?? 0)];
      this.roundTripMs = Math.min(...this.#tripsMs);
    } else this.on.notice(message);
  }
}
