import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from helpers import ROOT, exchange, notice, require, say, write_video

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL))
]


@pytest.fixture
def link(server, video):
    """A shared link that ends soon after someone watches it."""
    with server.connect() as sender:
        say(sender, "share")
        key = notice(sender, "shared")["key"]

        def send():
            notice(sender, "viewers", timeout_s=60)
            for each in video:
                exchange(sender, each.encoded)
            say(sender, "revoke")

        thread = threading.Thread(target=send)
        thread.start()
        yield f"{server.url}/watch#{key}"
        thread.join()


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_every_example_runs(language, code, tmp_path, server, photo, video, request):
    (tmp_path / "photo.jpg").write_bytes(photo.encoded)
    write_video(tmp_path / "video.mp4", [each.encoded for each in video[:16]])
    code = code.replace("http://localhost:8000", server.url)
    if "watch(link)" in code:
        code = f"link = {request.getfixturevalue('link')!r}\n{code}"
    if code.startswith("curl"):
        require("curl")
    code = re.sub(
        "^make ", f"make --dry-run -C '{ROOT}' ", code, flags=re.MULTILINE
    )  # one serves forever; the other is this
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert done.stdout or len(list(tmp_path.iterdir())) > 2 or "assert" in code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere(page):
    for target, _, anchor in (each.partition("#") for each in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in re.findall(
            r"^#+-(.+)$", path.read_text().lower().replace(" ", "-"), re.MULTILINE
        )
