"""What a `Detector` runs on: a `Plan` around weights, or an `Exported` file."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.classes import choose_classes
from uq_tta_ros.pictures import Picture
from uq_tta_ros.settings import Settings
from uq_tta_ros.stopwatch import Lap, untimed
from uq_tta_ros.tables import Table


class Engine(ABC):
    calibration_name: str
    calibration_note: str  # where it came from, and what it promises
    frame_size: tuple[int, int]  # the width and height of a frame that it is sure to take
    batch_size = 1  # how many frames are worth running at once
    starts_cold = True  # its first frame takes far longer than the others
    decodes_jpeg = False  # it takes a `Jpeg`, and decodes it sooner than the host would

    def __init__(self, settings: Settings, names: tuple[str, ...]) -> None:
        self.settings, self.names = settings, names
        self.classes = choose_classes(settings.classes, names)
        self.chosen = np.isin(names, self.classes)

    @property
    @abstractmethod
    def description(self) -> str:
        """Device, runtime and precision."""

    @property
    def fallback(self) -> str:
        """Why a faster path than this one does not run, if there is one."""
        return ""

    @abstractmethod
    def table(self, pictures: Sequence[Picture], lap: Lap = untimed) -> Table:
        """For at most `batch_size` frames of one size."""

    def settle(self) -> None:  # noqa: B027  most have nothing to wait for
        """See `Detector.settle`."""

    @abstractmethod
    def changed(self, settings: Settings) -> "Engine":
        """On the same loaded network."""

    @abstractmethod
    def resolved_settings(self) -> Json:
        """As a run saves them."""

    def describe(self) -> list[str]:
        """What is running, as lines for a log."""
        running = f"Method {self.settings.method} with {self.settings.model} on {self.description}"
        return [running, self.calibration_note]
