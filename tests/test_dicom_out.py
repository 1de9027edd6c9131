import contextlib
import io
import json
import subprocess

import httpx
import numpy as np
import pydicom
import pytest
from pydicom.uid import ImplicitVRLittleEndian
from pynetdicom import AE, AllStoragePresentationContexts, evt

from helpers import EMPTY_ROOM, lines_of, require, run, write_video
from sonolens.media.photo import encode_png
from sonolens.protocol import pack
from sonolens_training import samples
from sonolens_training.benchmark.harness import free_port, listening, serving

PATIENT = [
    "--patient-name",
    "Prüfung^Test",
    "--patient-id",
    "T-1",
    "--birth-date",
    "2000-01-31",
    "--study-date",
    "2027-01-01",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, screen, video):
    folder = tmp_path_factory.mktemp("dicom")
    doppler = screen.copy()
    doppler[380:440, 430:490], doppler[380:440, 560:620] = (220, 40, 30), (30, 70, 220)
    (folder / "still.jpg").write_bytes(samples.photo_of(doppler).encoded)
    (folder / "bare.png").write_bytes(encode_png(samples.scanner_screen(samples.heart(), None)))
    write_video(folder / "clip.mp4", [video[0].encoded, EMPTY_ROOM, video[2].encoded], [0, 0.04, 0.2])
    assert run("extract", folder, "-o", folder / "out", "--format", "dicom", *PATIENT).returncode == 0
    return folder


@contextlib.contextmanager
def implicit_only_receiver(status=0):
    receiver, stored = AE("STRICT"), []
    for context in AllStoragePresentationContexts:
        receiver.add_supported_context(context.abstract_syntax, ImplicitVRLittleEndian)

    def store(event):
        event.dataset.file_meta = event.file_meta
        stored.append(event.dataset)
        return status

    server = receiver.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_STORE, store)])
    try:
        yield f"STRICT@127.0.0.1:{server.server_address[1]}", stored
    finally:
        server.shutdown()


def test_a_still_says_what_it_is(folder, pipeline):
    still, bare = (pydicom.dcmread(folder / f"out/{name}.dcm") for name in ("still", "bare"))
    result = pipeline.process(folder / "still.jpg")
    assert np.array_equal(still.pixel_array, result.image)
    assert (still.ConversionType, still.ImageType[0], still.BurnedInAnnotation) == ("DV", "DERIVED", "YES")
    assert (still.PatientName, still.PatientBirthDate, still.StudyInstanceUID) == (
        "Prüfung^Test",
        "20000131",
        bare.StudyInstanceUID,
    )
    assert still.PixelSpacing == pytest.approx(result.zoom.mm_per_px[::-1]) and "PixelSpacing" not in bare


def test_a_clip_has_true_frame_times(folder):
    clip = pydicom.dcmread(folder / "out/clip.dcm")
    assert clip.FrameTimeVector == pytest.approx([0, 40, 160])
    assert [frame.any() for frame in clip.pixel_array] == [True, False, True]


@pytest.mark.parametrize("name", ["still", "bare", "clip"])
def test_dciodvfy_finds_no_error(folder, name):
    report = subprocess.run(
        [require("dciodvfy"), folder / f"out/{name}.dcm"], capture_output=True, text=True, errors="replace"
    ).stderr
    assert "SCImage" in report and "Error" not in report, report


def test_orthanc_stores_them_and_returns_equal_pixels(folder, tmp_path):
    http_port, dicom_port = free_port(), free_port()
    settings = {
        "HttpPort": http_port,
        "DicomPort": dicom_port,
        "StorageDirectory": str(tmp_path),
        "IndexDirectory": str(tmp_path),
    }
    (tmp_path / "orthanc.json").write_text(
        json.dumps(settings | {"AuthenticationEnabled": False, "RemoteAccessAllowed": False})
    )
    with listening([require("Orthanc"), tmp_path / "orthanc.json"], http_port, stderr=subprocess.DEVNULL):
        assert (
            run(
                "send", folder / "out/still.dcm", folder / "out/clip.dcm", "--pacs", f"ORTHANC@127.0.0.1:{dicom_port}"
            ).returncode
            == 0
        )
        base = f"http://127.0.0.1:{http_port}/instances"
        stored = [
            pydicom.dcmread(io.BytesIO(httpx.get(f"{base}/{name}/file").content)) for name in httpx.get(base).json()
        ]
    for name, back in zip(("still", "clip"), sorted(stored, key=lambda each: "NumberOfFrames" in each), strict=True):
        assert np.array_equal(back.pixel_array, pydicom.dcmread(folder / f"out/{name}.dcm").pixel_array)


def test_an_implicit_only_receiver_gets_doppler_in_its_colours(folder, tmp_path):
    with implicit_only_receiver() as (address, stored):
        assert (
            run("extract", folder / "still.jpg", "-o", tmp_path, "--format", "dicom", "--pacs", address).returncode == 0
        )
    image = stored[0].pixel_array
    assert np.array_equal(image, pydicom.dcmread(tmp_path / "still.dcm").pixel_array)
    red, blue, tissue = (
        image[int(y / 768 * len(image)), int(x / 1024 * image.shape[1])].astype(int)
        for x, y in ((460, 410), (590, 410), (500, 560))
    )
    assert red[0] - red[2] > 100 and blue[2] - blue[0] > 100 and np.ptp(tissue) < 4


def test_a_failed_send_says_so_and_keeps_the_file(folder, tmp_path):
    with implicit_only_receiver(status=0xA700) as (full, _):
        for address, cause in ((full, "0xA700"), (f"GONE@127.0.0.1:{free_port()}", "did not answer")):
            out = tmp_path / cause
            done = run("extract", folder / "still.jpg", "-o", out, "--format", "dicom", "--pacs", address)
            assert done.returncode == 1 and cause in done.stderr and (out / "still.dcm").stat().st_size
            assert lines_of(out)[-1]["error"]["code"] == "pacs_failed"


def test_a_clip_that_starts_with_a_miss_and_has_an_odd_size(tmp_path, video):
    write_video(tmp_path / "clip.mp4", [EMPTY_ROOM, video[0].encoded, video[1].encoded])
    out = tmp_path / "out"
    assert run("extract", tmp_path / "clip.mp4", "-o", out, "--format", "dicom", "--size", "321x241").returncode == 0
    assert [frame.any() for frame in pydicom.dcmread(out / "clip.dcm").pixel_array] == [False, True, True]
    assert sorted(path.name for path in out.iterdir()) == ["clip.dcm", "results.jsonl"]


def test_the_server_makes_and_sends_dicom(screen):
    image = encode_png(screen)
    header = {
        "format": "dicom",
        "frames": [{"bytes": len(image), "mm_per_px": [0.3, 0.4]}],
        "study": {"patient_id": "T-2"},
    }
    with implicit_only_receiver() as (address, stored), serving("--pacs", address) as server:
        file = httpx.post(f"{server.url}/v1/file", content=pack(header, image), timeout=30).content
        assert httpx.post(f"{server.url}/v1/pacs", content=file, timeout=30).status_code == 204
        refused = httpx.post(f"{server.url}/v1/file", content=pack(header | {"study": {"patient_id": "a\\b"}}, image))
    assert np.array_equal(stored[0].pixel_array, screen) and (stored[0].PatientID, stored[0].PixelSpacing) == (
        "T-2",
        [0.4, 0.3],
    )
    assert "backslash" in refused.json()["error"]["message"]
