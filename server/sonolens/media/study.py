"""Whose study a DICOM object belongs to. Only what the user gives is written."""

import datetime
import uuid
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def _text(most_bytes: int) -> AfterValidator:
    def checked(value: str) -> str:
        if "\\" in value or not value.isprintable() or len(value.encode()) > most_bytes:
            raise ValueError(f"DICOM allows {most_bytes} bytes here, with no backslash or control character")
        return value

    return AfterValidator(checked)


class Study(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    patient_name: Annotated[str, _text(64)] = Field("", pattern=r"^[^=^]*(\^[^=^]*){0,4}$", description="Family^Given")
    patient_id: Annotated[str, _text(64)] = ""
    birth_date: datetime.date | None = None
    sex: Literal["", "F", "M", "O"] = ""
    accession_number: Annotated[str, _text(16)] = ""
    description: Annotated[str, _text(64)] = ""
    study_date: datetime.date | None = None
    study_uid: str = Field(
        default_factory=lambda: f"2.25.{uuid.uuid4().int}", max_length=64, pattern=r"^[0-2](\.(0|[1-9][0-9]*))+$"
    )
