"""One pass over a user's labelled frames, which keeps what a fit needs and not the pictures."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from uq_tta_ros.detections import Detections
from uq_tta_ros.detector import Detector
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.fitting.examples import BothWays, Examples, both_ways
from uq_tta_ros.fitting.neighbours import Look, group_neighbours
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.progress import progress


class Seen(NamedTuple):
    name: str
    labels: FrameLabels
    size: tuple[int, int]
    look: Look
    evidence: BothWays
    found: Detections  # by the detector as the user has it now


@dataclass
class Survey:
    names: tuple[str, ...]  # the model's classes
    frames: list[Seen] = field(default_factory=list)
    blind: int = 0

    @classmethod
    def of(cls, detector: Detector, source: Source, labelled: dict[str, FrameLabels]) -> "Survey":
        survey, plan = cls(detector.plan.names), detector.plan
        for frame, image in progress(source.images(lambda frame: frame.name in labelled), len(labelled), "Detecting"):
            labels, size = labelled[frame.name], (image.shape[1], image.shape[0])
            labels.in_pixels(*size)  # labels for another size fail at the first frame, not after the last
            candidates = plan.candidates(image)
            found = detector.read(plan.finish(candidates, image))[0].found
            if found.blind:
                survey.blind += 1
                continue
            evidence = both_ways(plan.evidence, candidates)
            survey.frames.append(Seen(frame.name, labels, size, Look.of(image), evidence, found))
        return survey

    def groups(self) -> np.ndarray:
        names, labels, looks = zip(*((one.name, one.labels, one.look) for one in self.frames))
        return group_neighbours(names, labels, looks)

    def examples(self, classes: ClassMap, groups: np.ndarray) -> Examples:
        examples = Examples(self.names, classes)
        for one, group in zip(self.frames, groups):
            examples.add(one.evidence, classes.truth(one.labels, *one.size), group)
        return examples
