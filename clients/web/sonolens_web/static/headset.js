// The headset's page: its own camera or a phone's link, on a panel in the room.

import { closeCamera, openCamera } from "./camera.js";
import { element, painter, part, say } from "./dom.js";
import { HANDLE, Panel } from "./panel.js";
import { Picture } from "./picture.js";
import { abilities, pair, pairFromAddress } from "./protocol.js";
import { Sender } from "./sender.js";
import { Watcher } from "./watcher.js";
import { faultWords, hintWords, LINK_STATES, labelWords } from "./words.js";

const CAPTION_PX = 130;
const STALE_MS = 1000;

const video = element("video", HTMLVideoElement);
const face = element("face", HTMLCanvasElement);
const picture = new Picture(document.createElement("canvas"));
const panel = new Panel(face, element("surface", HTMLCanvasElement));
/** @type {Sender | Watcher | null} */ let source = null;
let notLive = "Use the headset's camera, or type a code from a phone that is sharing.";
let answeredMs = 0;

/** An XR session shows no HTML, so every word goes on the panel itself. */
function drawFace() {
  const [paint, { canvas, result }] = [painter(face), picture];
  const [width, height] = [face.width, face.height - CAPTION_PX];
  const scale = Math.min(width / canvas.width, height / canvas.height);
  paint.fillStyle = "#000";
  paint.fillRect(0, 0, width, height);
  if (!notLive) {
    const [shownWidth, shownHeight] = [canvas.width * scale, canvas.height * scale];
    paint.drawImage(canvas, (width - shownWidth) / 2, (height - shownHeight) / 2, shownWidth, shownHeight);
  }
  paint.fillStyle = "#16222b";
  paint.fillRect(0, height, width, CAPTION_PX);
  const lines = notLive || !result ? ["", notLive] : [labelWords(result).join("  |  "), hintWords(result)];
  lines.forEach((line, row) => {
    paint.font = `${row ? 28 : 34}px system-ui, sans-serif`;
    paint.fillStyle = row ? "#fbbf24" : "#e8eef2";
    paint.fillText(line, 24, height + 52 + 50 * row, width * (1 - HANDLE) - 32);
  });
  paint.fillStyle = "#5eead4";
  paint.fill(
    new Path2D(`M${width} ${face.height} v-${width * HANDLE * 0.8} l-${width * HANDLE * 0.8} ${width * HANDLE * 0.8}z`),
  );
  face.setAttribute("aria-label", lines.join(" ").trim());
  panel.dirty = true;
}

/** @param {string} words why the picture is not live; empty when it is */
function setNotLive(words) {
  notLive = words;
  drawFace();
}

/** @param {import("./protocol.js").Result} result @param {Blob | null} image */
async function onFrame(result, image) {
  answeredMs = performance.now();
  if (result.error) return setNotLive(result.error.message);
  await picture.show(result, image);
  drawFace();
}

function stop() {
  source?.stop();
  source = null;
  closeCamera(video);
}

/** @param {string} key */
function watch(key) {
  stop();
  source = new Watcher(key, { frame: onFrame, status: (live, words) => setNotLive(live ? "" : words) });
}

/** The camera must be open before the XR session starts. */
async function useCamera() {
  await abilities();
  stop();
  video.srcObject = await openCamera();
  await video.play();
  source = new Sender(video, {
    frame: (result, image) => {
      notLive = "";
      onFrame(result, image);
    },
    notice: ({ error }) => error && setNotLive(error.message),
    state: (state) => state !== "post" && setNotLive(LINK_STATES[state] ?? "Connecting…"),
  });
}

async function enterRoom() {
  const mode = (await navigator.xr?.isSessionSupported("immersive-ar")) ? "immersive-ar" : "immersive-vr";
  if (!(await navigator.xr?.isSessionSupported(mode)))
    return say("fault", "This browser has no WebXR. Open this page in a headset.");
  const session = await navigator.xr?.requestSession(mode);
  if (session) await panel.enter(session);
}

/** @param {() => Promise<unknown>} action */
function attempt(action) {
  say("fault", "");
  action().catch((error) => say("fault", faultWords(error)));
}

part("use-camera").onclick = () => attempt(useCamera);
part("enter").onclick = () => attempt(enterRoom);
part("pairing").onsubmit = (event) => {
  event.preventDefault();
  attempt(async () => {
    const key = await pair({ code: element("code", HTMLInputElement).value });
    if (key) watch(key);
    else setNotLive("Paired. Now use the headset's camera.");
  });
};
setInterval(() => {
  const stale = source instanceof Sender && performance.now() - answeredMs > STALE_MS + source.delayMs;
  if (stale && !notLive) setNotLive("Not live: the camera or the server has stopped.");
}, 250);
drawFace();
if (/^#[0-9a-f]{32}$/.test(location.hash)) watch(location.hash.slice(1));
else attempt(pairFromAddress);
