"""Everything after the network: candidates → clusters → distributions → calibration → a table of objects."""

from dataclasses import dataclass

from torch import Tensor

from uq_tta_ros.core.calibration import Calibration
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.clustering import ClassGroups, Clusters, cluster
from uq_tta_ros.core.distributions import Estimates, estimate, widen
from uq_tta_ros.core.features import Evidence, gather_evidence
from uq_tta_ros.core.sizes import Exact, Sizes
from uq_tta_ros.settings import Method
from uq_tta_ros.stopwatch import Lap, untimed


@dataclass(frozen=True)
class Fusion:
    method: Method
    groups: ClassGroups
    calibration: Calibration | None = None

    def __call__(self, candidates: Candidates, sizes: Sizes, lap: Lap = untimed) -> dict[str, Tensor]:
        # Narrow covariances must not stand among calibrated ones, whatever the method.
        clusters, estimates = self._estimate(candidates, sizes, wide=self.method.widen or self.calibration is not None)
        lap("Clusters and distributions")
        if self.calibration:
            evidence = gather_evidence(clusters, estimates, sizes)
            lap("Features")
            estimates = self.calibration(evidence)
            lap("Calibration")
        return estimates.table(candidates.size)

    def evidence(self, candidates: Candidates) -> Evidence:
        """What a calibration would be given."""
        return gather_evidence(*self._estimate(candidates, Exact(), wide=self.method.widen), Exact())

    def _estimate(self, candidates: Candidates, sizes: Sizes, wide: bool) -> tuple[Clusters, Estimates]:
        clusters = cluster(candidates, self.method, self.groups, sizes)
        estimates = estimate(clusters, self.method)
        return clusters, widen(estimates, candidates.size) if wide else estimates
