// The device's cameras, and a pretend one for the demo.

import { painter } from "./dom.js";
import { request } from "./protocol.js";

const LENS = "sonolens.lens";
const DEMO_FRAMES = 30;

/** Open the lens chosen last time, or one that faces away. @param {string} [lens] to choose and remember */
export function openCamera(lens) {
  if (lens) localStorage.setItem(LENS, lens);
  const remembered = localStorage.getItem(LENS);
  const open = (/** @type {MediaTrackConstraints} */ which) =>
    navigator.mediaDevices.getUserMedia({ video: { ...which, width: 1920, height: 1080, frameRate: 30 } });
  if (!remembered) return open({ facingMode: "environment" });
  return open({ deviceId: { exact: remembered } }).catch((error) => {
    if (!["OverconstrainedError", "NotFoundError"].includes(error.name)) throw error;
    return open({ facingMode: "environment" }); // it was unplugged, or the browser renamed it
  });
}

export async function lenses() {
  return (await navigator.mediaDevices.enumerateDevices()).filter((device) => device.kind === "videoinput");
}

/** @param {HTMLVideoElement} video */
export function closeCamera(video) {
  if (video.srcObject instanceof MediaStream) for (const track of video.srcObject.getTracks()) track.stop();
  video.srcObject = null;
}

/** A hand-held camera in front of a monitor that plays a real scan. */
export async function openDemo() {
  const fetchFrame = async (/** @type {unknown} */ _, /** @type {number} */ number) =>
    createImageBitmap(await (await request(`/v1/demo/${number}.jpg`)).blob());
  const frames = await Promise.all(Array.from({ length: DEMO_FRAMES }, fetchFrame));
  const { width, height } = frames[0];
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  const paint = painter(canvas);
  const stream = canvas.captureStream();
  const timer = setInterval(() => {
    if (!stream.active) return clearInterval(timer);
    const timeS = performance.now() / 1000;
    paint.resetTransform();
    paint.translate(width / 2 + 24 * Math.sin(1.1 * timeS), height / 2 + 12 * Math.sin(1.7 * timeS));
    paint.rotate(0.025 * Math.sin(0.8 * timeS));
    paint.scale(1.1, 1.1);
    paint.drawImage(frames[Math.floor(timeS * 30) % DEMO_FRAMES], -width / 2, -height / 2);
  }, 1000 / 30);
  return stream;
}

/** The best still that the camera gives. @param {HTMLVideoElement} video @param {boolean} sameFraming as the video */
export async function takeStill(video, sameFraming) {
  const track = video.srcObject instanceof MediaStream ? video.srcObject.getVideoTracks()[0] : null;
  if (track && !sameFraming && "ImageCapture" in window) {
    const photo = await new ImageCapture(track).takePhoto().catch(() => null); // not every camera takes photos
    if (photo) return photo;
  }
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d")?.drawImage(video, 0, 0);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.97 });
}

/** Keep the display on until the returned function is called. The browser lets go whenever the page is hidden. */
export function stayAwake() {
  /** @type {Promise<WakeLockSentinel | null> | undefined} */ let lock;
  const hold = () => {
    if (!document.hidden) lock = navigator.wakeLock?.request().catch(() => null);
  };
  hold();
  document.addEventListener("visibilitychange", hold);
  return async () => {
    document.removeEventListener("visibilitychange", hold);
    (await lock)?.release();
  };
}
