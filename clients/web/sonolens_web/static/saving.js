// Save a still or a recorded clip: as PNG or MP4, as DICOM, or to the PACS.

import { element, part, say } from "./dom.js";
import { pack, request } from "./protocol.js";
import { faultWords } from "./words.js";

/** @typedef {{result: import("./protocol.js").Result, image: Blob | null}} Kept */

const MOST_CLIP_BYTES = 80 << 20; // within the server's limit on an upload
const MOST_CLIP_FRAMES = 5400;

export class Recorder {
  /** @type {Kept[]} */ frames = [];
  #bytes = 0;

  /** @param {Kept} frame @returns {boolean} whether there is room for more */
  add(frame) {
    this.frames.push(frame);
    this.#bytes += frame.image?.size ?? 0;
    return this.#bytes < MOST_CLIP_BYTES && this.frames.length < MOST_CLIP_FRAMES;
  }

  get seconds() {
    return (this.frames.at(-1)?.result.time_s ?? 0) - (this.frames[0]?.result.time_s ?? 0);
  }
}

/** @param {Blob} file @param {string} suffix */
function download(file, suffix) {
  const href = URL.createObjectURL(file);
  const stamp = new Date().toISOString().slice(0, 19).replaceAll(":", "-");
  Object.assign(document.createElement("a"), { href, download: `sonolens-${stamp}.${suffix}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const form = () => element("study", HTMLFormElement);
/** Stills and clips with the same details belong to one study. @type {Map<string, string>} */
const studyUids = new Map();

function study() {
  const given = Object.fromEntries([...new FormData(form())].filter(([, value]) => value));
  const fresh = `2.25.${BigInt(`0x${crypto.randomUUID().replaceAll("-", "")}`)}`;
  const details = JSON.stringify(given);
  if (given.patient_id && !studyUids.has(details)) studyUids.set(details, fresh);
  return { ...given, study_uid: studyUids.get(details) ?? fresh };
}

/** @param {Kept[]} frames @param {"mp4" | "dicom"} format */
async function fileOf(frames, format) {
  const startS = frames[0].result.time_s ?? 0;
  const listed = frames.map(({ result, image }) => ({
    bytes: image?.size ?? 0,
    time_s: (result.time_s ?? 0) - startS,
    mm_per_px: result.zoom?.mm_per_px,
  }));
  const header = { format, frames: listed, ...(format === "dicom" && { study: study() }) };
  return (await request("/v1/file", pack(header, ...frames.flatMap(({ image }) => image ?? [])))).blob();
}

/** Open the dialog. The frames stay in it until it is closed, whatever fails. @param {Kept[]} frames @param {boolean} hasPacs */
export function offerToSave(frames, hasPacs) {
  const still = frames.length === 1 && frames[0].image?.type === "image/png" ? frames[0].image : null;
  /** @param {string} id @param {() => Promise<string>} action */
  const bind = (id, action) => {
    const button = element(id, HTMLButtonElement);
    button.onclick = async () => {
      button.disabled = true;
      say("save-status", "Working…");
      say("save-status", await action().catch(faultWords));
      button.disabled = false;
    };
  };
  bind("save-plain", async () => {
    download(still ?? (await fileOf(frames, "mp4")), still ? "png" : "mp4");
    return "Saved to this device.";
  });
  bind("save-dicom", async () => {
    download(await fileOf(frames, "dicom"), "dcm");
    return "Saved to this device.";
  });
  bind("save-pacs", async () => {
    const file = await fileOf(frames, "dicom");
    try {
      await request("/v1/pacs", file);
      return "The PACS has stored it.";
    } catch (error) {
      download(file, "dcm");
      return `Not sent. ${faultWords(error)} The DICOM file was saved to this device instead.`;
    }
  });
  // The last patient's details stay in the form, so they are never out of sight.
  element("dicom", HTMLDetailsElement).open = [...new FormData(form()).values()].some(Boolean);
  part("save-pacs").hidden = !hasPacs;
  say("save-title", still ? "Save the still" : `Save the clip (${frames.length} frames)`);
  say("save-plain", still ? "Save as PNG" : "Save as MP4");
  say("save-status", "");
  element("save", HTMLDialogElement).showModal();
}
