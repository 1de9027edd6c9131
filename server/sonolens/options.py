"""The options of an extraction: the same in Python, on the command line, in a query and in a frame's header."""

import re
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from sonolens.limits import MAX_OUTPUT_SIDE_PX
from sonolens.validation import validated
from sonolens.vision.geometry import UNIT_QUAD, Array, Size, corner_sines, side_lengths

LEAST_SIDE_PX = 4
LEAST_CORNER_SINE = 0.05
Coordinate = Annotated[float, Field(allow_inf_nan=False, ge=-1e5, le=1e5)]


def _numbers(given: Any) -> Any:
    """Accept "1,2,3", a flat list, or pairs such as a Result's corners."""
    if isinstance(given, str):
        return given.split(",")
    if isinstance(given, np.ndarray):
        return given.ravel().tolist()
    if isinstance(given, list | tuple):
        return [
            number
            for item in given
            for number in (_numbers(item) if isinstance(item, list | tuple | np.ndarray | str) else [item])
        ]
    return given


Numbers = Annotated[tuple[Coordinate, ...], BeforeValidator(_numbers)]


class Options(BaseModel):
    # A misspelt `region` must not quietly return the patient's name.
    model_config = ConfigDict(frozen=True, extra="forbid")

    size: str = Field("auto", description="auto, or WxH such as 640x480")
    region: Literal["screen", "scan"] = "screen"
    restore: Literal["full", "paper", "none"] = "full"
    corners: Numbers | None = Field(None, description="x,y of the top-left, top-right, bottom-right, bottom-left")
    blackout: Numbers | None = Field(None, description="left,top,right,bottom of each box, in shares of the screen")
    intrinsics: Numbers | None = Field(None, description="fx,fy,cx,cy of the camera, in pixels")
    screen_width_mm: float | None = Field(None, gt=1, lt=1e4, description="the display area's true width")

    @classmethod
    def checked(cls, given: Any) -> Self:
        return validated(cls, given, "bad_option")

    @field_validator("size")
    @classmethod
    def _is_a_size(cls, size: str) -> str:
        sides = re.fullmatch(r"([0-9]{1,5})x([0-9]{1,5})", size)
        if size != "auto" and not (sides and all(2 <= int(side) <= MAX_OUTPUT_SIDE_PX for side in sides.groups())):
            raise ValueError(f"use auto, or WxH with sides from 2 to {MAX_OUTPUT_SIDE_PX}")
        return size

    @field_validator("corners")
    @classmethod
    def _is_a_quad(cls, corners: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if corners is None:
            return None
        if len(corners) != 8:
            raise ValueError(f"eight numbers are needed, not {len(corners)}")
        quad = np.reshape(corners, (4, 2))
        sines = corner_sines(quad)
        if min(*side_lengths(quad), *np.hypot(*(quad[:2] - quad[2:]).T)) < LEAST_SIDE_PX:
            raise ValueError("two corners coincide")
        if np.abs(sines).min() < LEAST_CORNER_SINE:
            raise ValueError("three corners are in line")
        if sines.max() < 0:
            raise ValueError("they run anticlockwise, which would mirror the image")
        if sines.min() < 0:
            raise ValueError("the sides cross or bend inwards")
        return corners

    @field_validator("blackout")
    @classmethod
    def _are_boxes(cls, numbers: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if numbers and (len(numbers) % 4 or len(numbers) > 4 * 32):
            raise ValueError("four numbers are needed for each of at most 32 boxes")
        if numbers and not all(
            0 <= left < right <= 1 and 0 <= top < bottom <= 1
            for left, top, right, bottom in np.reshape(numbers, (-1, 4))
        ):
            raise ValueError("each box is left, top, right, bottom, in shares of the screen from 0 to 1")
        return numbers

    @model_validator(mode="after")
    def _pose_is_possible(self) -> Self:
        if (self.intrinsics is None) != (self.screen_width_mm is None):
            raise ValueError("a pose needs both intrinsics and screen_width_mm")
        if self.intrinsics is not None and (len(self.intrinsics) != 4 or min(self.intrinsics[:2]) < 10):
            raise ValueError("intrinsics are fx, fy, cx, cy, in pixels")
        return self

    @property
    def size_px(self) -> Size | None:
        width, _, height = self.size.partition("x")
        return (int(width), int(height)) if height else None

    @property
    def corners_px(self) -> Array | None:
        return None if self.corners is None else np.reshape(self.corners, (4, 2))

    @property
    def blackout_quads(self) -> list[Array]:
        boxes = np.array(self.blackout or ()).reshape(-1, 2, 2)
        return [low + UNIT_QUAD * (high - low) for low, high in boxes]
