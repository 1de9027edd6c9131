"""Pydantic's complaints as InputErrors."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sonolens.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


def describe(error: ValidationError) -> str:
    sentences = []
    for problem in error.errors()[:5]:
        field, cause = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ").rstrip(".")
        sentences.append(f"{field}: {cause}." if field else f"{cause}.")
    return " ".join(sentences)


def validated(model: type[Model], fields: Any, code: str = "bad_message") -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(code, describe(error)) from None
