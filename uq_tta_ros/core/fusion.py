"""Everything after the network: candidates → clusters → distributions → calibration → detections."""

from dataclasses import dataclass

from torch import Tensor

from uq_tta_ros.core.calibration import Calibration
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.clustering import Clusters, cluster
from uq_tta_ros.core.distributions import Estimates, estimate, to_detections, widen
from uq_tta_ros.core.features import Evidence, gather_evidence
from uq_tta_ros.detections import Detections
from uq_tta_ros.settings import Method
from uq_tta_ros.stopwatch import Lap, untimed


@dataclass(frozen=True)
class Fusion:
    method: Method
    names: tuple[str, ...]
    groups: Tensor  # see `group_classes`
    calibration: Calibration | None = None

    def __call__(self, candidates: Candidates, lap: Lap = untimed) -> Detections:
        # Narrow covariances must not stand among calibrated ones, whatever the method.
        clusters, estimates = self._estimate(candidates, wide=self.method.widen or self.calibration is not None)
        lap("Clusters and distributions")
        if self.calibration:
            evidence = gather_evidence(clusters, estimates)
            lap("Features")
            estimates = self.calibration(evidence)
            lap("Calibration")
        return to_detections(estimates, candidates.size, self.names)

    def evidence(self, candidates: Candidates) -> Evidence:
        """What a calibration would be given."""
        return gather_evidence(*self._estimate(candidates, wide=self.method.widen))

    def _estimate(self, candidates: Candidates, wide: bool) -> tuple[Clusters, Estimates]:
        clusters = cluster(candidates, self.method, self.groups)
        estimates = estimate(clusters, self.method)
        return clusters, widen(estimates, candidates.size) if wide else estimates
