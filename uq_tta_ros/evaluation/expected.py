"""The mistakes to expect in a frame that has no labels. Calibrated scores are chances, so they add up."""

from typing import NamedTuple

from uq_tta_ros.formats.result import Result


class Expected(NamedTuple):
    wrong: float  # detections
    missed: float  # objects, among those that were seen faintly. Others are missed too

    @classmethod
    def of(cls, result: Result) -> "Expected":
        return cls(
            float((1 - result.detections.scores).sum()),
            0.0 if result.faint is None else float(result.faint.scores.sum()),
        )

    @property
    def mistakes(self) -> float:
        return self.wrong + self.missed
