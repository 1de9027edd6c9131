// A panel that floats in the room during a WebXR session. Pinch it to move it, or its corner to resize it.

const FIRST_WIDTH_M = 0.4;
const WIDTHS_M = [0.12, 2];
const FIRST_PLACE_M = [0, -0.08, -0.7]; // from the eyes
export const HANDLE = 0.1; // of the panel's width

const VERTEX_SHADER = `#version 300 es
uniform mat4 toClip;
out vec2 place;
void main() {
  place = vec2(gl_VertexID & 1, gl_VertexID >> 1);
  gl_Position = toClip * vec4(place.x - 0.5, 0.5 - place.y, 0.0, 1.0);
}`;
const FRAGMENT_SHADER = `#version 300 es
precision mediump float;
uniform sampler2D face;
in vec2 place;
out vec4 colour;
void main() { colour = vec4(texture(face, place).rgb, 1.0); }`;

/** @param {{matrix: Float32Array}} transform */
const matrixOf = ({ matrix }) => DOMMatrix.fromFloat32Array(new Float32Array(matrix));

export class Panel {
  widthM = FIRST_WIDTH_M;
  /** Set this when `face` has been redrawn. */ dirty = true;
  /** From the panel to the room. @type {DOMMatrix | null} */ #pose = null;
  /** @type {{source: XRInputSource, grip: DOMMatrix | null} | null} A hand that moves it or, with no grip, resizes it. */
  #held = null;

  /** @param {HTMLCanvasElement} face @param {HTMLCanvasElement} surface for WebGL */
  constructor(face, surface) {
    this.face = face;
    const gl = /** @type {WebGL2RenderingContext} */ (surface.getContext("webgl2", { xrCompatible: true }));
    const program = gl.createProgram();
    for (const [type, source] of /** @type {const} */ ([
      [gl.VERTEX_SHADER, VERTEX_SHADER],
      [gl.FRAGMENT_SHADER, FRAGMENT_SHADER],
    ])) {
      const shader = /** @type {WebGLShader} */ (gl.createShader(type));
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    gl.useProgram(program);
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
    for (const axis of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, axis, gl.CLAMP_TO_EDGE);
    this.gl = gl;
    this.toClip = gl.getUniformLocation(program, "toClip");
  }

  get heightM() {
    return (this.widthM * this.face.height) / this.face.width;
  }

  /** @param {XRSession} session */
  async enter(session) {
    const layer = new XRWebGLLayer(session, this.gl);
    session.updateRenderState({ baseLayer: layer });
    const room = await session.requestReferenceSpace("local");
    this.#pose = this.#held = null;
    session.addEventListener("selectstart", ({ frame, inputSource }) => this.#grab(inputSource, frame, room));
    session.addEventListener("selectend", ({ inputSource }) => {
      if (this.#held?.source === inputSource) this.#held = null;
    });
    /** @type {XRFrameRequestCallback} */
    const onFrame = (_, frame) => {
      session.requestAnimationFrame(onFrame);
      const head = frame.getViewerPose(room);
      if (!head) return;
      this.#pose ??= matrixOf(head.transform).translate(...FIRST_PLACE_M);
      this.#follow(frame, room);
      this.#draw(layer, head.views, this.#pose);
    };
    session.requestAnimationFrame(onFrame);
  }

  /** Where a ray meets the panel's plane, in metres from its centre. @param {DOMMatrix} ray @param {DOMMatrix} pose */
  #hit(ray, pose) {
    const local = pose.inverse().multiply(ray);
    const [from, along] = [local.transformPoint({}), local.transformPoint({ z: -1, w: 0 })];
    const distanceM = -from.z / along.z;
    return distanceM > 0 ? [from.x + distanceM * along.x, from.y + distanceM * along.y] : null;
  }

  /** @param {XRInputSource} source @param {XRFrame} frame @param {XRReferenceSpace} room */
  #grab(source, frame, room) {
    const aim = frame.getPose(source.targetRaySpace, room);
    const hit = aim && this.#pose && this.#hit(matrixOf(aim.transform), this.#pose);
    if (!aim || !hit || !this.#pose || Math.abs(hit[0]) > 0.55 * this.widthM || Math.abs(hit[1]) > 0.55 * this.heightM)
      return;
    const onHandle = Math.max(this.widthM / 2 - hit[0], this.heightM / 2 + hit[1]) < HANDLE * this.widthM;
    this.#held = { source, grip: onHandle ? null : matrixOf(aim.transform).inverse().multiply(this.#pose) };
  }

  /** @param {XRFrame} frame @param {XRReferenceSpace} room */
  #follow(frame, room) {
    const aim = this.#held && frame.getPose(this.#held.source.targetRaySpace, room);
    if (!aim || !this.#held || !this.#pose) return;
    const hit = this.#hit(matrixOf(aim.transform), this.#pose);
    if (this.#held.grip) this.#pose = matrixOf(aim.transform).multiply(this.#held.grip);
    else if (hit) this.widthM = Math.max(WIDTHS_M[0], Math.min(WIDTHS_M[1], hit[0] / (0.5 - HANDLE / 2)));
  }

  /** @param {XRWebGLLayer} layer @param {readonly XRView[]} views @param {DOMMatrix} pose */
  #draw(layer, views, pose) {
    const { gl } = this;
    if (this.dirty) {
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, this.face);
      gl.generateMipmap(gl.TEXTURE_2D);
      this.dirty = false;
    }
    gl.bindFramebuffer(gl.FRAMEBUFFER, layer.framebuffer);
    gl.clear(gl.COLOR_BUFFER_BIT); // transparent, so that the room shows
    for (const view of views) {
      const port = layer.getViewport(view);
      if (!port?.width) continue;
      const toEye = matrixOf(view.transform.inverse).multiply(pose).scale(this.widthM, this.heightM);
      gl.viewport(port.x, port.y, port.width, port.height);
      gl.uniformMatrix4fv(
        this.toClip,
        false,
        matrixOf({ matrix: view.projectionMatrix }).multiply(toEye).toFloat32Array(),
      );
      gl.drawArrays(gl.TRIANGLE_STRIP, 0, 4);
    }
  }
}
