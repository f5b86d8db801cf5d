"""One frame's answer, and a stored run of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import Detections
from uq_tta_ros.errors import PartialInputError


@dataclass(frozen=True)
class Result:
    name: str
    stamp_ns: int
    width: int
    height: int
    detections: Detections
    faint: Detections | None = None  # those below min_score, which only `map_all` counts
    dropped: bool = False  # the live node gave no answer, so there are no detections
    frame_id: str = ""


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
