import base64
import contextlib
import io
import json
import re

import cv2
import numpy as np
import pydicom
import pytest
from playwright.sync_api import expect

from helpers import ROOT, TOKEN, brightness_model, eventually, pixels, require
from sonolens.media.sources import open_source
from sonolens_training import samples
from sonolens_training.benchmark.harness import chromium, free_port, serving

PACKAGES = ROOT / "clients/web/node_modules"
PHONE = {"width": 390, "height": 780}
expect.set_options(timeout=30_000)


def package_file(name):
    return require(f"npm's {name}", (PACKAGES / name).exists() and PACKAGES / name).read_text()


def on_the_network(*flags, port=None):
    return serving("--lan", "--advertise", "127.0.0.1", "--token", TOKEN, *flags, port=port)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    model = brightness_model(tmp_path_factory.mktemp("model") / "m.onnx")
    with on_the_network("--model", f"<b>light</b>={model}", "--pacs", f"GONE@127.0.0.1:{free_port()}") as server:
        yield f"https://127.0.0.1:{server.port}"


@pytest.fixture(scope="module")
def browser(tmp_path_factory, video):
    require("chromium")
    camera = tmp_path_factory.mktemp("camera") / "hand-held.mjpeg"
    camera.write_bytes(b"".join(each.encoded for each in video))
    with chromium(camera, "--ignore-certificate-errors") as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a page as a device of its own. No page may log an error that its test does not expect."""
    errors = []
    with contextlib.ExitStack() as devices:

        def open_page(url, script="", expected="^$", permissions=("camera",)):
            device = devices.enter_context(browser.new_context(viewport=PHONE, permissions=permissions))
            page = device.new_page()
            page.add_init_script(script)
            page.on("pageerror", lambda error: errors.append(error.message))
            page.on(
                "console",
                lambda line: line.type == "error" and not re.search(expected, line.text) and errors.append(line.text),
            )
            page.goto(url)
            return page

        yield open_page
    assert errors == []


def streaming(visit, address, **options):
    page = visit(f"{address}/#token={TOKEN}", **options)
    page.click("#start-camera")
    expect(page.locator("#labels")).to_contain_text("Apical 4-chamber")
    return page


def assert_accessible(page):
    page.evaluate(package_file("axe-core/axe.min.js"))
    violations = page.evaluate("axe.run().then((report) => report.violations)")
    assert [
        (each["id"], each["nodes"][0]["html"]) for each in violations if each["impact"] in ("serious", "critical")
    ] == []


def canvas_pixels(page, name):
    return pixels(base64.b64decode(page.evaluate(f"document.getElementById('{name}').toDataURL()").partition(",")[2]))


def likeness(image, other):
    first, second = (cv2.resize(each, (64, 48), interpolation=cv2.INTER_AREA).ravel() for each in (image, other))
    return np.nan_to_num(np.corrcoef(first + np.arange(len(first)) * 1e-9, second)[0, 1])


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def shared_link(page):
    page.click("#share")
    expect(page.locator("#share-link")).to_have_value(re.compile("/watch#"))
    return page.input_value("#share-link")


def test_pairing_then_streaming(visit, address, screen):
    page = streaming(visit, address)
    assert TOKEN not in page.url and page.evaluate("document.cookie") == ""
    assert likeness(canvas_pixels(page, "picture"), screen) > 0.85
    expect(page.locator("#labels")).to_contain_text(re.compile(r"RQZ 4 · [\d.]+ cm<b>light</b>: mean 0\.\d+"))
    expect(page.locator("#rate")).to_have_text(re.compile(r"[1-9][\d.]* fps · \d+ ms"))
    scale_bar = canvas_pixels(page, "picture")[-60:, -200:]
    assert (np.abs(scale_bar.astype(int) - (94, 234, 212)).max(2) < 20).sum() > 200
    assert_accessible(page)
    page.click("#more")
    assert_accessible(page)
    page.select_option("#lens", index=0)
    assert page.evaluate("localStorage.getItem('sonolens.lens')") == page.input_value("#lens") != ""


def test_an_unpaired_device_and_a_denied_camera_say_what_to_do(visit, address):
    stranger = visit(address, expected="401")
    expect(stranger.locator("#fault")).to_contain_text("QR code")
    assert_accessible(stranger)
    denied = visit(f"{address}/#token={TOKEN}", permissions=())
    denied.click("#start-camera")
    expect(denied.locator("#fault")).to_contain_text("Allow it")


def test_the_demo_and_a_photo_need_no_camera(visit, server, photo, screen):
    page = visit(server.url, permissions=())
    page.click("#start-demo")
    expect(page.locator("#labels")).to_contain_text("Apical 4-chamber")
    page.click("#stop")
    page.set_input_files("#file", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": photo.encoded})
    eventually(lambda: likeness(canvas_pixels(page, "picture"), screen) > 0.85)
    page.click("#still")
    assert likeness(pixels(downloaded(page, "#save-plain").read_bytes()), screen) > 0.85


def test_manual_corners_are_dragged_and_cleared(visit, address, screen):
    page = streaming(visit, address)
    page.click("#corners")
    box = page.locator("#outline").bounding_box()
    middle_y = box["y"] + box["height"] / 2
    page.mouse.move(100, middle_y - 60)
    page.mouse.down()
    page.mouse.move(5, middle_y - 100, steps=3)
    page.mouse.up()
    page.click("#corners-done")
    eventually(lambda: likeness(canvas_pixels(page, "picture"), screen) < 0.7)
    page.click("#corners")
    page.click("#corners-clear")
    eventually(lambda: likeness(canvas_pixels(page, "picture"), screen) > 0.85)


def test_recording_and_saving(visit, address, screen):
    page = streaming(visit, address, expected="502")
    page.click("#record")
    expect(page.locator("#record-label")).to_have_text(re.compile("[2-9] s"))
    page.click("#record")
    shots = list(open_source(downloaded(page, "#save-plain"), 10**8))
    assert shots[-1].time_s > 1.4 and likeness(shots[-1].image, screen) > 0.85
    page.keyboard.press("Escape")

    page.click("#still")
    page.click("summary")
    page.fill("[name=patient_id]", "T-3")
    assert_accessible(page)
    still = pydicom.dcmread(io.BytesIO(downloaded(page, "#save-pacs").read_bytes()))
    assert still.PatientID == "T-3" and likeness(still.pixel_array, screen) > 0.85
    expect(page.locator("#save-status")).to_contain_text("Not sent")


def test_sharing_pointing_and_revoking(visit, address):
    phone = streaming(visit, address)
    viewer = visit(shared_link(phone))
    expect(viewer.locator("#status")).to_have_text("Live")
    expect(phone.locator("#shared")).to_contain_text("1 watching")
    eventually(lambda: likeness(canvas_pixels(viewer, "picture"), canvas_pixels(phone, "picture")) > 0.8)
    assert_accessible(viewer), assert_accessible(phone)

    phone.check("#share-whole")
    phone.keyboard.press("Escape")

    def shows(page, middle_is_black):
        """The whole screen, without its banner. JPEG rings at a box's edges, so those are left out."""
        image = cv2.resize(canvas_pixels(page, "picture"), (100, 100), interpolation=cv2.INTER_AREA)
        banner, middle, buttons = image[:6].max(), image[38:62, 42:58].max(), image[-4:].mean()
        return banner < 12 and buttons > 25 and (middle < 12) == middle_is_black

    def black_out_the_middle():
        """A busy machine may show the camera for a moment instead, so a drag can miss."""
        box = phone.locator("#picture").bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        if box["width"] > 300:
            phone.mouse.move(x - 60, y - 60)
            phone.mouse.down()
            phone.mouse.move(x + 60, y + 60)
            phone.mouse.up()
        phone.wait_for_timeout(1000)
        return shows(viewer, middle_is_black=True)

    eventually(lambda: shows(viewer, middle_is_black=False) and shows(phone, middle_is_black=False))
    eventually(black_out_the_middle)
    viewer.click("#freeze")
    viewer.click("#picture")
    expect(phone.locator("#frozen")).to_be_visible()
    eventually(lambda: (canvas_pixels(phone, "frozen-picture") == (251, 191, 36)).all(2).any())

    phone.click("#share")
    phone.click("#share-stop")
    expect(viewer.locator("#status")).to_have_text("Sharing has ended.")
    eventually(lambda: not canvas_pixels(viewer, "picture").any())


def test_app_and_viewer_come_back_after_a_restart(visit):
    with on_the_network() as first:
        phone = streaming(visit, f"https://127.0.0.1:{first.port}", expected="ERR_CONNECTION|WebSocket")
        viewer = visit(shared_link(phone), expected="ERR_CONNECTION|WebSocket")
        expect(viewer.locator("#status")).to_have_text("Live")
        first.process.kill()
        expect(phone.locator("#fault")).to_contain_text("cannot be reached")
        expect(viewer.locator("#status")).to_contain_text("Not live")
        expect(phone.locator("#labels")).to_be_empty()
    with on_the_network(port=first.port):
        expect(viewer.locator("#status")).to_have_text("Live")
        expect(phone.locator("#fault")).to_be_hidden()
        phone.close(), viewer.close()


def test_with_its_socket_refused_it_names_the_certificate_and_works_over_post(visit, address):
    refusing = "window.WebSocket = class extends WebSocket { constructor(url) { super(url + '/refused'); } }"
    phone = streaming(visit, address, script=refusing, expected="WebSocket")
    expect(phone.locator("#fault")).to_contain_text("certificate")
    viewer = visit(shared_link(phone), script=refusing, expected="WebSocket")
    expect(viewer.locator("#labels")).to_contain_text("Apical 4-chamber")
    phone.click("#share-stop")
    expect(viewer.locator("#status")).to_have_text("Sharing has ended.")


def test_the_javascript_speaks_the_golden_bytes(visit, server):
    script = """async ({header, image}) => {
      const {pack, unpack} = await import("/app/protocol.js");
      const message = await pack(header, Uint8Array.fromHex(image)).arrayBuffer();
      const [parsed, rest] = unpack(message);
      return {header: parsed, image: new Uint8Array(rest).toHex(), message: new Uint8Array(message).toHex()};
    }"""
    page = visit(server.url)
    for golden in json.loads((ROOT / "tests/golden_frames.json").read_bytes()):
        assert page.evaluate(script, golden) == golden


def quest():
    return f"""{package_file("iwer/build/iwer.min.js")};
    window.quest = new IWER.XRDevice(IWER.metaQuest3);
    quest.installRuntime({{forceInstall: true}});
    const getContext = HTMLCanvasElement.prototype.getContext;
    HTMLCanvasElement.prototype.getContext = function (kind, settings) {{
      return getContext.call(this, kind, {{...settings, preserveDrawingBuffer: true}});
    }};"""


def panel_in_view(page):
    """The panel's pixels as the headset's eye sees them, and its left, top, width and height."""
    eye = cv2.imdecode(
        np.frombuffer(
            base64.b64decode(page.evaluate("document.getElementById('surface').toDataURL()").partition(",")[2]),
            np.uint8,
        ),
        cv2.IMREAD_UNCHANGED,
    )
    left, top, width, height = cv2.boundingRect(eye[..., 3].copy())
    return eye[top : top + height, left : left + width, 2::-1], (left, top, width, height)


def test_the_headset_shows_its_camera_on_a_panel_that_moves_and_resizes(visit, address):
    page = visit(f"{address}/headset#token={TOKEN}", script=quest())
    page.set_viewport_size({"width": 900, "height": 700})
    assert_accessible(page)
    page.click("#use-camera")
    expect(page.locator("#face")).to_have_attribute("aria-label", re.compile("Apical 4-chamber"))
    page.click("#enter")
    eventually(lambda: panel_in_view(page)[1][2] > 100)
    panel, (left, _, width, _) = panel_in_view(page)
    assert (
        likeness(
            panel[: int(len(panel) * 702 / 832), int(width * 0.043) : int(width * 0.957)],
            samples.scanner_screen(samples.heart()),
        )
        > 0.8
    )

    def drag(start, end):
        for place, pressed in ((start, 0), (start, 1), (end, 1), (end, 0)):
            page.evaluate(
                """async ([[x, y], pressed]) => {
                  const hand = quest.controllers.right;
                  hand.position.set(x, quest.position.y - 0.08 + y, -0.3);
                  hand.quaternion.set(0, 0, 0, 1);
                  hand.updateButtonValue("trigger", pressed);
                  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
                }""",
                [place, pressed],
            )

    drag((0.18, -0.145), (0.27, -0.2))
    assert panel_in_view(page)[1][2] == pytest.approx(1.5 * width, rel=0.05)
    left = panel_in_view(page)[1][0]
    drag((0, 0), (0.1, 0))
    assert panel_in_view(page)[1][0] - left == pytest.approx(width / 4, rel=0.1)


def test_a_headset_types_a_code_and_watches_the_phone(visit, address):
    phone = streaming(visit, address)
    shared_link(phone)
    phone.click("#share-headset")
    expect(phone.locator("#share-code")).to_contain_text("type")
    headset = visit(f"{address}/headset", script=quest())
    headset.fill("#code", re.search(r"type (\d{6})", phone.inner_text("#share-code"))[1])
    headset.keyboard.press("Enter")
    expect(headset.locator("#face")).to_have_attribute("aria-label", re.compile("Apical 4-chamber"))
