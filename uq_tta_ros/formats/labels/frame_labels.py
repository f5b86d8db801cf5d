"""The labels of one frame, whichever file they came from, and what the readers share."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError, iterparse

import numpy as np
from pydantic import TypeAdapter

from uq_tta_ros.errors import InputError

Row = tuple[list[float], str, bool]  # box, category, crowd
ClassNames = str | Path | Sequence[str]
CONDITIONS = ("weather", "timeofday")
_BOOLEAN = TypeAdapter(bool)


class Place(NamedTuple):
    folder: Path  # the one that was given, or a single file's own
    class_names: ClassNames = ()  # as the user gave them


@dataclass(frozen=True, eq=False, slots=True)
class FrameLabels:
    name: str
    boxes: np.ndarray  # (G, 4) x1, y1, x2, y2
    categories: tuple[str, ...]  # in lower case
    crowd: np.ndarray  # (G,)
    video: str = ""
    conditions: dict[str, str] = field(default_factory=dict)
    relative: bool = False  # boxes are shares of the frame's sides, not pixels
    size: tuple[int, int] | None = None  # of the image that was labelled, where the file says
    number: int = 0  # its place in a video, from 1, where the format gives that
    identities: tuple[str, ...] = ()  # of each label over a video, or "", where the format gives them
    places: np.ndarray | None = None  # (G, 2, 3) each centre in the camera's optical frame and in odom, or NaN

    @classmethod
    def of(
        cls,
        name: str,
        rows: Iterable[Row],
        video: str = "",
        conditions: dict[str, str] | None = None,
        relative: bool = False,
        size: tuple[int, int] | None = None,
        number: int = 0,
        identities: Iterable[object] = (),
        places: np.ndarray | None = None,
    ) -> "FrameLabels":
        rows = list(rows)
        boxes = np.array([box for box, _, _ in rows], dtype=float).reshape(len(rows), 4)
        if not np.isfinite(boxes).all():
            raise ValueError(f"{name} has a box with a missing side")
        boxes = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)  # a box may have been dragged backward
        if not all(isinstance(category, str) and category.strip() for _, category, _ in rows):
            raise ValueError(f"{name} has a box with no class name")
        categories = tuple(sys.intern(category.strip().casefold()) for _, category, _ in rows)
        crowd = np.array([flag for _, _, flag in rows], dtype=bool)
        own = tuple("" if one is None else sys.intern(str(one)) for one in identities)
        return cls(name, boxes, categories, crowd, video, conditions or {}, relative, size, number, own, places)

    def in_pixels(self, width: int, height: int) -> np.ndarray:
        """For a frame of that size, which is 0 where it is not known."""
        if self.size and width and self.size != (width, height):
            raise InputError(f"{self.name} is {width}×{height}, but was labelled at {self.size[0]}×{self.size[1]}")
        return self.boxes * ([width, height] * 2 if self.relative else 1)


def bounding_box(points: Iterable[object], degrees: float = 0, pivot: Sequence[float] = (0, 0)) -> list[float]:
    """Around a polygon's x, y, x, y and so on, after turning it clockwise about `pivot`."""
    corners = np.array(list(points), float).reshape(-1, 2) @ [1, 1j]
    if degrees:
        corners = (corners - complex(*pivot)) * np.exp(1j * np.radians(degrees)) + complex(*pivot)
    return [corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max()]


def turned(box: Sequence[float], degrees: float, pivot: Sequence[float] | None = None) -> list[float]:
    """Around a box that is turned clockwise, by default about its centre."""
    x1, y1, x2, y2 = box
    return (
        bounding_box([x1, y1, x2, y1, x2, y2, x1, y2], degrees, pivot or ((x1 + x2) / 2, (y1 + y2) / 2))
        if degrees
        else [*box]
    )


def is_set(flag: object) -> bool:
    """Tools write 1, "1", true or "True", and "0" is false too."""
    if flag in (None, ""):
        return False
    try:
        return _BOOLEAN.validate_python(flag)
    except ValueError:
        raise ValueError(f"{flag!r} is neither true nor false") from None


def size_of(width: str | float | None, height: str | float | None) -> tuple[int, int] | None:
    sides = round(float(width or 0)), round(float(height or 0))
    return sides if min(sides) > 0 else None


def lines_of(file: Path) -> list[str]:
    try:
        return file.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text; save it as UTF-8") from None


def first_line(file: Path) -> str:
    return next(filter(str.strip, lines_of(file)), "")


def root_tag(file: Path, layout: str) -> str:
    """Of an XML file, without reading the rest."""
    with blaming(file, layout), file.open("rb") as stream:
        return str(next(iterparse(stream, ["start"]))[1].tag)


@contextmanager
def blaming(where: object, layout: str) -> Iterator[None]:
    """Whatever goes wrong inside is taken for a fault of the file."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{where} is not in {layout} layout: {error} is missing") from None
    except (AttributeError, IndexError, OverflowError, ParseError, TypeError, ValueError) as error:
        raise InputError(f"{where} is not in {layout} layout: {error}") from None
