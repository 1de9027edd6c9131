// Everything that the pages say about a result or a fault.

import { ServerError } from "./protocol.js";

/** @typedef {import("./protocol.js").Result} Result */

/** @type {Record<string, string>} */
const HINTS = {
  no_screen: "Point the camera at the scanner's screen.",
  too_small: "Move closer.",
  cut_off: "Part of the screen is out of frame.",
  covered: "Something is in front of the screen.",
  steep_angle: "Face the screen more squarely.",
  glare: "Glare: shift a little, or dim the lights.",
  blurred: "Blurred: hold still, or try another lens.",
  overexposed: "Too bright: dim the monitor, or fill the frame with it.",
  uncertain_corners: "Unsure of the screen's edges: check the outline.",
  scan_area_unknown: "The scan area cannot be made out.",
};

/** @type {Record<string, string>} */
const VIEWS = {
  a2c: "Apical 2-chamber",
  a3c: "Apical 3-chamber",
  a4c: "Apical 4-chamber",
  plax: "Parasternal long axis",
  psax: "Parasternal short axis",
  fetal_head: "Fetal head",
  fetal_abdomen: "Fetal abdomen",
  fetal_femur: "Fetal femur",
  fetal_thorax: "Fetal thorax",
  fetal_nt: "Nuchal translucency",
  other: "Other view",
};

/** @type {Record<string, string>} */
export const FEED_STATES = {
  connecting: "Connecting…",
  live: "Live",
  no_screen: "Not live: the sender's camera has no clear view of the screen.",
  frozen: "Not live: the sender's camera is stuck.",
  stalled: "Not live: nothing is coming from the sender.",
  lost: "Not live: the server cannot be reached. Reconnecting…",
  ended: "Sharing has ended.",
};

/** @type {Record<string, string>} */
export const LINK_STATES = {
  lost: "The server cannot be reached. Check that it is running and on this network. Reconnecting…",
  post: "The browser refuses a live socket, most likely because it does not trust the certificate. This works, but slower. Settings shows how to trust it.",
  unpaired: "This device is not paired. Scan the QR code that the server shows, or type a pairing code.",
};

/** @type {Record<string, string>} */
const CAMERA_FAULTS = {
  NotAllowedError: "The camera is blocked. Allow it for this site in the browser's settings, then try again.",
  NotFoundError: "This device has no camera. Open a photo, or try the demo.",
  NotReadableError: "The camera is in use. Close the other app, then try again.",
};

/** @param {unknown} error */
export function faultWords(error) {
  if (error instanceof ServerError) return error.message;
  if (!isSecureContext) return "The camera needs HTTPS. Start the server with --lan, and scan its QR code.";
  if (error instanceof DOMException) return CAMERA_FAULTS[error.name] ?? error.message;
  return "The server cannot be reached. Check that it is running and on this network, then try again.";
}

/** @param {Result} result */
export const hintWords = ({ hints }) => hints.flatMap((hint) => HINTS[hint] ?? []).join(" ");

/** The view, the zoom, then each of the user's models. @param {Result} result */
export function labelWords({ view, zoom, models }) {
  if (!view || !zoom) return [];
  const estimated = zoom.source !== "ruler";
  return [
    view.label ? (Object.hasOwn(VIEWS, view.label) ? VIEWS[view.label] : view.label) : "View unsure",
    estimated
      ? `RQZ ${zoom.rqz} · about ${Math.round(zoom.depth_cm)} cm (estimate)`
      : `RQZ ${zoom.rqz} · ${zoom.depth_cm} cm`,
    ...Object.entries(models ?? {}).map(([name, output]) => `${name}: ${modelWords(output)}`),
  ];
}

/** @param {any} output */
function modelWords(output) {
  if (!output) return "waiting";
  if (output.error) return "failed";
  if (output.label) return `${output.label} ${Math.round(100 * output.confidence)}%`;
  const short = (/** @type {unknown} */ value) =>
    typeof value === "number" ? Number(value.toPrecision(3)) : JSON.stringify(value);
  const area = (/** @type {any} */ part) =>
    part.area_mm2 ? `${short(part.area_mm2 / 100)} cm²` : `${short(100 * part.share)}%`;
  const { time_s: _, ...rest } = output;
  return Object.entries(output.regions ?? output.values ?? rest)
    .slice(0, 4)
    .map(([name, value]) => `${name === "value" ? "" : `${name} `}${output.regions ? area(value) : short(value)}`)
    .join(", ");
}
