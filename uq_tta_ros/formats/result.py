"""One frame's answer, and a stored run of them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import Detections
from uq_tta_ros.errors import PartialInputError

FrameKey = tuple[str, str]  # a frame's camera and name
Pictures = Callable[[Collection[FrameKey]], Iterator[tuple[FrameKey, np.ndarray]]]  # finds those that it can


@dataclass(frozen=True)
class Result:
    name: str
    stamp_ns: int
    width: int
    height: int
    detections: Detections
    faint: Detections | None = None  # those at or below min_score
    dropped: bool = False  # the live node gave no answer, so there are no detections
    frame_id: str = ""
    camera: str = ""  # its topic, in a bag
    source: str = ""  # the name of its input
    index: int | None = None  # its place among that input's frames
    checksum: int | None = None  # of its picture; a frozen camera repeats it
    unfamiliar: int | None = None  # see `Outcome`
    thumbnail: str = ""  # see `fleet.likeness`


@dataclass
class SavedResults:
    """Going through them survives a file that breaks off."""

    read: Callable[[], Iterator[Result]]
    settings: Json  # of the run, as far as they were saved
    problems: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Result]:
        try:
            yield from self.read()
        except PartialInputError as error:
            self.problems[:] = [str(error)]

    @property
    def model_classes(self) -> tuple[str, ...]:
        return tuple(self.settings.get("model_classes", ()))

    def labels(self) -> set[str]:
        return {label for result in self for label in result.detections.labels.tolist()}
