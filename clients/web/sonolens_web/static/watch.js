// The remote viewer's page.

import { clamped, element, list, part, press, say, shareOf } from "./dom.js";
import { Picture } from "./picture.js";
import { Watcher } from "./watcher.js";
import { hintWords, labelWords } from "./words.js";

const canvas = element("picture", HTMLCanvasElement);
const picture = new Picture(canvas);
let frozen = false;
let feed = { live: false, words: "Connecting…" };

function showStatus() {
  say("status", frozen ? "Frozen by you. The sender sees this frame too." : feed.words);
  document.body.dataset.live = String(feed.live && !frozen);
  canvas.classList.toggle("stale", !feed.live && !frozen);
  press("freeze", frozen);
}

const watcher = new Watcher(location.hash.slice(1), {
  frame: async (result, image) => {
    if (frozen) return;
    await picture.show(result, image);
    list("labels", labelWords(result));
    say("hints", hintWords(result));
  },
  status: (live, words, ended) => {
    feed = { live, words };
    if (ended) {
      frozen = false;
      picture.show(null, null);
      list("labels", []);
      say("hints", "");
      part("tools").hidden = true;
    }
    showStatus();
  },
});

/** @param {import("./protocol.js").Point | null} point */
function pointAt(point) {
  picture.pointers = point ? [point] : [];
  picture.draw();
  watcher.connection.send({ type: "point", x: point?.[0], y: point?.[1] });
}

part("freeze").onclick = () => {
  frozen = !frozen && picture.result !== null;
  watcher.connection.send({ type: "freeze", frame: frozen ? picture.result?.frame : null });
  pointAt(null);
  showStatus();
};
part("unpoint").onclick = () => pointAt(null);
canvas.onclick = (event) => {
  const [x, y] = shareOf(canvas, event);
  pointAt([clamped(x), clamped(y)]);
};
addEventListener("hashchange", () => location.reload());
