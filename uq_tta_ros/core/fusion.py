"""Everything after the network: candidates → clusters → distributions → calibration → detections."""

from dataclasses import dataclass

from torch import Tensor

from uq_tta_ros.core.calibration import Calibration
from uq_tta_ros.core.clustering import Clusters, cluster
from uq_tta_ros.core.distributions import Estimates, paper_estimates, voted_estimates, widen
from uq_tta_ros.core.features import claim
from uq_tta_ros.detections import Candidates, Detections
from uq_tta_ros.settings import Method


@dataclass(frozen=True)
class Fusion:
    method: Method
    names: tuple[str, ...]
    groups: Tensor  # see `group_classes`
    calibration: Calibration | None = None

    def __call__(self, candidates: Candidates) -> Detections:
        clusters, estimates = self.estimate(candidates)
        if self.calibration:
            estimates = self.calibration(estimates, claim(clusters, estimates, self.calibration.classes), candidates)
        return estimates.to_detections(candidates, self.names)

    def estimate(self, candidates: Candidates) -> tuple[Clusters, Estimates]:
        clusters = cluster(candidates, self.method, self.groups)
        if self.method.fusion == "vote":
            return clusters, widen(voted_estimates(clusters, self.method), candidates.scale)
        # The paper's covariances stay as it defines them, unless they would stand among calibrated ones.
        estimates = paper_estimates(clusters)
        return clusters, widen(estimates, candidates.scale) if self.calibration else estimates
