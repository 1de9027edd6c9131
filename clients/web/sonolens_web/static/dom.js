// Small helpers for the pages.

/** @template {Element} T @param {string} id @param {new () => T} type */
export function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`#${id} is missing`);
  return found;
}

/** @param {string} id */
export const part = (id) => element(id, HTMLElement);

/** Set a line of text, and hide it when empty. Screen readers hear it only when it changes. @param {string} id @param {string} text */
export function say(id, text) {
  if (part(id).textContent !== text) part(id).textContent = text;
  part(id).hidden = !text;
}

/** @param {string} id @param {string[]} items */
export function list(id, items) {
  if (part(id).textContent === items.join("")) return;
  part(id).replaceChildren(...items.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

/** @param {string} id @param {boolean} pressed */
export function press(id, pressed) {
  part(id).setAttribute("aria-pressed", String(pressed));
}

/**
 * Where a pointer is on a canvas shown with `object-fit: contain`, in shares of its picture.
 * @param {HTMLCanvasElement} canvas @param {MouseEvent} event @returns {import("./protocol.js").Point}
 */
export function shareOf(canvas, event) {
  const box = canvas.getBoundingClientRect();
  const scale = Math.min(box.width / canvas.width, box.height / canvas.height);
  return [
    0.5 + (event.clientX - box.left - box.width / 2) / (scale * canvas.width),
    0.5 + (event.clientY - box.top - box.height / 2) / (scale * canvas.height),
  ];
}

/** @param {number} share */
export const clamped = (share) => Math.max(0, Math.min(1, share));

/** @param {HTMLCanvasElement} canvas */
export const painter = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
