import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT
from sonolens import InputError
from sonolens.protocol import pack, unpack
from sonolens_client.messages import frame_message

GOLDEN = json.loads((ROOT / "tests/golden_frames.json").read_bytes())
values = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@pytest.mark.parametrize("golden", GOLDEN)
def test_golden_bytes(golden):
    assert pack(golden["header"], bytes.fromhex(golden["image"])).hex() == golden["message"]
    assert unpack(bytes.fromhex(golden["message"])) == (golden["header"], bytes.fromhex(golden["image"]))


def test_the_python_client_sends_the_golden_bytes():
    assert frame_message(7, 0.25, {"region": "scan"}, b"\xff\xd8\xff\xd9").hex() == GOLDEN[0]["message"]


@given(st.dictionaries(st.text(), values | st.lists(values)), st.binary())
def test_a_frame_survives_the_wire(header, image):
    assert unpack(pack(header, image)) == (header, image)


@given(st.binary(max_size=12), st.integers(0, 14))
def test_any_bytes_are_a_frame_or_an_input_error(body, length):
    with contextlib.suppress(InputError):
        header, image = unpack(length.to_bytes(4) + body)
        assert isinstance(header, dict) and image == body[length:]
