"""Frames in, detections out. `core/pipeline.py` has the method, and an `Engine` runs it."""

import copy
import logging
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from uq_tta_ros.detections import Detections
from uq_tta_ros.engine import Engine
from uq_tta_ros.errors import BlindWarning, InputError
from uq_tta_ros.exported import Exported, is_exported
from uq_tta_ros.pictures import Jpeg, Picture, to_bgr
from uq_tta_ros.settings import FAINT, GivenSettings, Settings
from uq_tta_ros.stopwatch import Lap, Stopwatch, untimed
from uq_tta_ros.tables import CAUSES, Table, proves_sight, read_objects, wanted_above

if TYPE_CHECKING:
    from uq_tta_ros.plan import Plan

log = logging.getLogger(__name__)
_MOST_BATCH_PIXELS = 2**26  # eight 4K frames


class Outcome(NamedTuple):
    """All that one frame gave."""

    found: Detections
    faint: Detections  # of the chosen classes too, but at or below `min_score`
    milliseconds: Mapping[str, float] = {}  # for each stage, if timed
    unfamiliar: int = 0  # how many of `found` are unlike all that the calibration was fitted on


class Detector:
    """Finds objects, with their uncertainty, in BGR images. The keywords are those of `Settings`."""

    def __init__(self, **settings: object) -> None:
        checked = Settings.of(settings)
        self.engine: Engine = Exported.open(checked) if is_exported(checked.model) else _load_plan(checked)

    def __call__(self, image: np.ndarray) -> Detections:
        """The detections in an 8-bit image: BGR (H, W, 3), or grey (H, W)."""
        return _found(self.run(image))

    def batch(self, images: Iterable[np.ndarray]) -> list[Detections]:
        """The detections in each image. They may be of any sizes; a GPU runs those of one size together."""
        if isinstance(images, np.ndarray) and images.ndim < 4 and images.shape[-1:] <= (4,):
            raise InputError(f"batch takes a list of images, not one of shape {images.shape}")
        return list(map(_found, self.run_batch(list(images))))

    def run(self, image: np.ndarray, timed: bool = False) -> Outcome:
        """A graph has no stages, so a timed frame runs on a GPU step by step, and more slowly."""
        stopwatch = Stopwatch()
        (outcome,) = self.run_batch([image], stopwatch.lap if timed else untimed)
        return outcome._replace(milliseconds=dict(stopwatch.milliseconds))

    def run_batch(self, images: Sequence[Picture], lap: Lap = untimed) -> list[Outcome]:
        """The one path of every frame."""
        pictures = [image if isinstance(image, Jpeg) else to_bgr(image) for image in images]
        by_size, outcomes = defaultdict(list), dict[int, Outcome]()
        for index, picture in enumerate(pictures):
            by_size[picture.shape].append(index)
        for (height, width, _), alike in by_size.items():
            most = max(1, min(self.engine.batch_size, _MOST_BATCH_PIXELS // (width * height)))
            for start in range(0, len(alike), most):
                indices = alike[start : start + most]
                table = self.engine.table([pictures[index] for index in indices], lap)
                outcomes.update(zip(indices, self.read(table)))
        lap("Results")
        return [outcomes[index] for index in range(len(pictures))]

    def read(self, table: Table) -> list[Outcome]:
        """Each frame's objects of the chosen classes, or why it is blind."""
        engine, settings, outcomes = self.engine, self.engine.settings, []
        wanted = wanted_above(table, engine.chosen, min(FAINT, settings.min_score))
        causes = table["unseen"] * ~proves_sight(table, engine.chosen) * settings.blind_check
        strange = (table["unfamiliar"] & wanted_above(table, engine.chosen, settings.min_score)).sum(1)
        strong = (table["filled"] & (table["scores"] > settings.min_score)).sum(1)
        if (most := settings.resolved_method().most_centres) in strong:
            warnings.warn(f"{settings.method} keeps {most} objects at most; balanced has no limit", stacklevel=1)
        for frame, cause in enumerate(causes):
            objects = read_objects(table, frame, engine.names, wanted[frame])
            objects = Detections.none(engine.names, CAUSES[cause]) if cause else objects
            count = (objects.scores > settings.min_score).sum()
            outcomes.append(Outcome(objects[:count], objects[count:], unfamiliar=int(strange[frame]) * (not cause)))
        return outcomes

    def warm_up(self) -> None:
        """Runs one frame, since the first takes far longer. No step is left out for a frame without objects."""
        width, height = self.engine.frame_size
        self.run(np.zeros((height, width, 3), np.uint8))

    def settle(self) -> None:
        """Returns once it has its full speed for frames like those so far. On a GPU that can take minutes."""
        self.engine.settle()

    def changed(self, **changes: object) -> "Detector":
        """A detector with other settings, which shares this one's loaded network if it can."""
        settings = Settings.of(dict(self.engine.settings) | changes)
        if settings.needs_reload(self.engine.settings):
            return Detector(**dict(settings))
        other = copy.copy(self)
        other.engine = self.engine.changed(settings)
        return other

    @property
    def plan(self) -> "Plan":
        """For jobs that reach inside the pipeline, such as fitting a calibration."""
        if isinstance(self.engine, Exported):
            raise InputError(f"model: this needs weights, and {self.engine.settings.model} is an exported pipeline")
        return self.engine  # type: ignore[return-value]


def start_detector(settings: GivenSettings | None) -> Detector:
    """For a job, whose log says what is running."""
    detector = Detector(**(settings or {}))
    for line in detector.engine.describe():
        log.info("%s", line)
    return detector


def _load_plan(settings: Settings) -> "Plan":
    try:
        from uq_tta_ros.plan import Plan
    except ModuleNotFoundError as error:
        raise InputError(
            f"model: {settings.model} needs {error.name}, which is not installed. "
            "Install the whole package, or give a file from 'uq-tta export'"
        ) from None
    return Plan.load(settings)


def _found(outcome: Outcome) -> Detections:
    if cause := outcome.found.blind_cause:
        warnings.warn(f"the frame is {cause}, so nothing could be seen", BlindWarning, stacklevel=3)
    return outcome.found
