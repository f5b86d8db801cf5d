"""One frame's answer, as it is stored."""

from dataclasses import dataclass, field
from typing import Any

from uq_tta_ros.detections import Detections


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
    settings: dict[str, Any] = field(default_factory=dict)  # of the run, on its first result only
