"""The one Result of Python, the command line, REST and the WebSocket."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

Point = tuple[float, float]


class Screen(BaseModel):
    corners: list[Point]  # top-left, top-right, bottom-right, bottom-left of the content, in the upright input
    confidence: float
    native: bool = False  # the input is a screenshot or a DICOM frame


class View(BaseModel):
    label: str | None  # None when unsure
    confidence: float
    scores: dict[str, float]


class Zoom(BaseModel):
    rqz: int
    confidence: float
    source: Literal["ruler", "content"]
    depth_cm: float
    mm_per_px: Point | None = None  # across and down, in the returned image


class Pose(BaseModel):
    """Of the display's centre in the camera's frame: x right, y down, z forward."""

    position_m: tuple[float, float, float]
    rotation_xyzw: tuple[float, float, float, float]
    size_m: Point


class Result(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    screen: Screen | None = None
    hints: list[str] = []
    view: View | None = None
    zoom: Zoom | None = None
    width: int | None = None
    height: int | None = None
    homography: list[tuple[float, float, float]] | None = None
    scan_area: list[Point] | None = None
    pose: Pose | None = None
    models: dict[str, Any] | None = None
    time_s: float | None = None
    image: Annotated[SkipJsonSchema[np.ndarray[Any, Any] | None], Field(exclude=True, repr=False)] = None
