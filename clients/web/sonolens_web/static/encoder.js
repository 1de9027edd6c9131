// A worker that crops, scales and encodes frames, so that the page stays smooth.

const canvas = new OffscreenCanvas(1, 1);
const context = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));

self.onmessage = async ({ data: { bitmap, box, width, height, quality } }) => {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  context.imageSmoothingQuality = "medium";
  context.drawImage(bitmap, box[0], box[1], box[2], box[3], 0, 0, width, height);
  bitmap.close();
  self.postMessage(await canvas.convertToBlob({ type: "image/jpeg", quality }).catch(() => null));
};
