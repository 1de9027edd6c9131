// The phone app.

import { closeCamera, lenses, openCamera, openDemo, stayAwake, takeStill } from "./camera.js";
import { element, list, part, press, say } from "./dom.js";
import { Outline } from "./outline.js";
import { Picture } from "./picture.js";
import { abilities, extract, pair, pairFromAddress, ServerError } from "./protocol.js";
import { offerToSave, Recorder } from "./saving.js";
import { Sender } from "./sender.js";
import { Sharing, showPairingCode } from "./sharing.js";
import { faultWords, hintWords, LINK_STATES, labelWords } from "./words.js";

/** @typedef {import("./protocol.js").Result} Result */

const STALE_MS = 1500;
const CAMERA_STOPPED = "Not live: the camera has stopped. If it does not come back, stop and start it again.";

const video = element("video", HTMLVideoElement);
const lensChoice = element("lens", HTMLSelectElement);
const picture = new Picture(element("picture", HTMLCanvasElement));
const outline = new Outline(element("outline", HTMLCanvasElement), applyOptions);
/** @type {Sender | null} */ let sender = null;
/** @type {Recorder | null} */ let recorder = null;
/** @type {{file: Blob, bitmap: ImageBitmap | null, kept?: import("./saving.js").Kept} | null} */ let photo = null;
let server = { address: /** @type {string | null} */ (null), pairing: false, sharing: false, pacs: false };
let allowSleep = () => {};
let answeredMs = 0;
let isDemo = false;

const address = () => server.address ?? location.origin;
const sharing = new Sharing(picture, {
  send: (notice) => sender?.connection.send(notice),
  changed: applyOptions,
  address,
});

function options() {
  const chosen = {
    region: element("region", HTMLSelectElement).value,
    restore: element("restore", HTMLSelectElement).value,
  };
  return { ...(sharing.active ? sharing.options : chosen), corners: outline.manual?.flat() ?? null };
}

function applyOptions() {
  press("corners", outline.manual !== null);
  if (sender) sender.options = options();
  if (photo) attempt(extractPhoto);
}

/** @param {() => Promise<unknown>} action */
async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (error instanceof ServerError && error.code === "unauthorized") part("pairing").hidden = false;
    say("fault", faultWords(error));
  }
}

/** @param {Result | null} result @param {Blob | null} image */
function show(result, image) {
  picture.show(result, image);
  part("stage").dataset.main = image && !outline.editing ? "picture" : "camera";
  list("labels", result ? labelWords(result) : []);
  say("hints", result ? hintWords(result) : "");
}

/** @param {Result} result @param {Blob | null} image */
function onFrame(result, image) {
  answeredMs = performance.now();
  if (result.error) {
    show(null, null);
    return say("hints", result.error.message);
  }
  show(result, image);
  outline.show([video.videoWidth, video.videoHeight], result.screen?.corners ?? null);
  sharing.keep({ result, image });
  if (recorder && !recorder.add({ result, image })) toggleRecording();
}

/** Each half second: the rates, and no old picture left standing as if it were live. */
function tick() {
  if (!sender) return;
  say("rate", `${sender.framesPerSecond.toFixed(1)} fps · ${Math.round(sender.delayMs)} ms`);
  part("record-label").textContent = recorder ? `${recorder.seconds.toFixed(0)} s` : "Record";
  if (performance.now() - answeredMs < STALE_MS + sender.delayMs) return;
  show(null, null);
  outline.show([video.videoWidth || 16, video.videoHeight || 9], null);
  const track = video.srcObject instanceof MediaStream ? video.srcObject.getVideoTracks()[0] : null;
  say(
    "hints",
    video.paused || track?.muted || track?.readyState === "ended" ? CAMERA_STOPPED : "Waiting for the server…",
  );
}

/** @param {"start" | "live" | "photo"} mode */
function enter(mode) {
  if (recorder) toggleRecording();
  sender?.stop();
  sender = photo = outline.manual = null;
  outline.editing = false;
  closeCamera(video);
  allowSleep();
  sharing.reset();
  show(null, null);
  outline.show([16, 9], null);
  for (const id of ["fault", "rate"]) say(id, "");
  element("corners", HTMLButtonElement).disabled = false;
  part("editing").hidden = true;
  document.body.dataset.mode = mode;
}

/** @param {MediaStream} stream */
async function play(stream) {
  video.srcObject = stream;
  await video.play();
  const current = stream.getVideoTracks()[0].getSettings().deviceId;
  const choices = isDemo ? [] : await lenses();
  lensChoice.replaceChildren(
    ...choices.map(
      ({ label, deviceId }, index) => new Option(label || `Camera ${index + 1}`, deviceId, false, deviceId === current),
    ),
  );
  lensChoice.disabled = isDemo;
}

/** @param {boolean} demo */
async function start(demo) {
  server = await abilities();
  const stream = await (demo ? openDemo() : openCamera());
  enter("live");
  isDemo = demo;
  await play(stream);
  allowSleep = stayAwake();
  answeredMs = performance.now();
  element("share", HTMLButtonElement).disabled = !server.sharing;
  sender = new Sender(video, {
    open: () => sharing.opened(),
    frame: onFrame,
    notice: (notice) => (notice.error ? say("fault", notice.error.message) : sharing.notice(notice)),
    state: (state) => {
      if (state === "unpaired") enter("start");
      part("pairing").hidden = state !== "unpaired";
      say("fault", LINK_STATES[state] ?? "");
    },
  });
  applyOptions();
}

/** @param {string} [lens] */
async function reopenCamera(lens) {
  closeCamera(video); // phones open one camera at a time
  await play(await openCamera(lens));
}

/** @param {Blob | undefined} file */
async function openPhoto(file) {
  if (!file) return;
  server = await abilities();
  const bitmap = await createImageBitmap(file).catch(() => null); // the server reads formats that browsers do not
  enter("photo");
  photo = { file, bitmap };
  await extractPhoto();
}

async function extractPhoto() {
  const current = photo;
  if (!current) return;
  show(null, null);
  current.kept = undefined;
  const [result, image] = await extract(current.file, options());
  if (current !== photo) return;
  current.kept = { result, image };
  say("fault", "");
  show(result, image);
  element("corners", HTMLButtonElement).disabled = !current.bitmap;
  if (current.bitmap)
    outline.show([current.bitmap.width, current.bitmap.height], result.screen?.corners ?? null, current.bitmap);
}

async function saveStill() {
  const take = async () => extract(await takeStill(video, isDemo || outline.manual !== null), options());
  const [result, image] = photo ? [photo.kept?.result, photo.kept?.image] : await take();
  if (result && image) offerToSave([{ result, image }], server.pacs);
  else say("fault", `There is nothing to save. ${result ? hintWords(result) : ""}`);
}

function toggleRecording() {
  const finished = recorder;
  recorder = finished ? null : new Recorder();
  press("record", !finished);
  if (finished?.frames.some(({ image }) => image)) offerToSave(finished.frames, server.pacs);
  else if (finished) say("fault", "Nothing was recorded, because no screen was in view.");
}

/** @param {boolean} editing @param {boolean} [keep] the user's corners, when not editing */
function editCorners(editing, keep = true) {
  outline.editing = editing;
  if (editing) outline.edit();
  if (!keep) outline.manual = null;
  outline.draw();
  part("editing").hidden = !editing;
  if (editing) part("stage").dataset.main = "camera";
  applyOptions();
}

const fileInput = element("file", HTMLInputElement);
part("start-camera").onclick = () => attempt(() => start(false));
part("start-demo").onclick = () => attempt(() => start(true));
part("start-photo").onclick = part("another-photo").onclick = () => fileInput.click();
fileInput.onchange = () => attempt(() => openPhoto(fileInput.files?.[0]).finally(() => (fileInput.value = "")));
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  attempt(() => openPhoto(event.dataTransfer?.files[0]));
};
part("stop").onclick = () => enter("start");
part("still").onclick = () => attempt(saveStill);
part("record").onclick = toggleRecording;
part("corners").onclick = () => editCorners(!outline.editing);
part("corners-done").onclick = () => editCorners(false);
part("corners-clear").onclick = () => editCorners(false, false);
part("fault").onclick = () => say("fault", "");
part("more").onclick = () => {
  part("network").hidden = !server.pairing;
  element("settings", HTMLDialogElement).showModal();
};
part("region").onchange = part("restore").onchange = applyOptions;
lensChoice.onchange = () => attempt(() => reopenCamera(lensChoice.value));
part("start-headset").onclick = () => showPairingCode("start-code", "", address());
part("pair-headset").onclick = () => showPairingCode("headset-code", "", address());
part("share-headset").onclick = () => showPairingCode("share-code", sharing.key, address());
part("pairing").onsubmit = (event) => {
  event.preventDefault();
  attempt(async () => {
    await pair({ code: element("code", HTMLInputElement).value });
    part("pairing").hidden = true;
    say("fault", "");
  });
};
// A call or a switch of app takes the camera away.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && sender && !isDemo) attempt(reopenCamera);
});
addEventListener("pagehide", () => enter("start"));
addEventListener("hashchange", () => attempt(pairFromAddress));
setInterval(tick, 500);
attempt(async () => {
  await pairFromAddress();
  server = await abilities();
  part("start-headset").hidden = !server.pairing;
}).then(() => (document.body.dataset.mode = "start"));
