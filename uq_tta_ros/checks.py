"""Checks on what users give, with errors of one line."""

import difflib
import os
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from uq_tta_ros.errors import InputError

MAX_PIXELS = 2**27  # four times an 8K frame

Json = dict[str, Any]  # an object as the json module reads and writes it
Self = TypeVar("Self", bound="Options")


class Options(BaseModel):
    """Immutable, checked values whose errors read as one line."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    @classmethod
    def of(cls: type[Self], values: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
            reason = first["msg"].removeprefix("Value error, ")
            if first["type"] not in ("value_error", "missing"):
                reason += f", not {first['input']!r:.80}"
            raise InputError(f"{where}: {reason}" if where else reason) from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: object) -> object:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}; {suggest(str(key), cls.model_fields)}")
        return values


def suggest(word: str, known: Iterable[str]) -> str:
    """Words for the end of an error about a name that is not among the known ones."""
    known = list(known)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


def check_frame_size(width: int, height: int) -> None:
    if not width or not height:
        raise InputError(f"the image is empty ({width}×{height})")
    if width * height > MAX_PIXELS:
        raise InputError(f"the image is {width}×{height}, above the limit of {MAX_PIXELS // 10**6} megapixels")


def readable(name: str) -> str:
    """A file's name as text that can be stored anywhere. A byte that is not UTF-8 becomes a code such as \\xe9."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")
