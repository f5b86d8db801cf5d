"""Sizes the term for conventions, on sources whose boxes were drawn by different rules."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from uq_tta_ros.calibrations.file import Conventions
from uq_tta_ros.core.boxes import sides
from uq_tta_ros.core.calibration import Calibration
from uq_tta_ros.core.conventions import TERMS, convention_variances
from uq_tta_ros.detections import CHI2_95
from uq_tta_ros.fitting.examples import Examples
from uq_tta_ros.fitting.training import FOLDS

VEHICLES = ["car", "bus", "truck"]
COVERAGE = 0.96  # on the worst source; a little over 0.95, since the next one may be worse
_EDGE_ROWS = [0, 1, 0, 2]  # left and right are alike
# The least σ of the sides, top and bottom, for other classes and for vehicles. These are set, since both sources draw
# tight boxes and cannot show the margin that others leave around a person.
MARGINS = [[0.04, 0.01, 0.01], [0.02, 0.01, 0.01]]
_POOLING = 0.4  # draws the two kinds together, since most boxes are of vehicles
_SHARPNESS, _PENALTY = 8, 400


class Errors(NamedTuple):
    """Of one source's right detections, in units of their boxes' sides."""

    errors: Tensor  # (R, 4)
    covariances: Tensor  # (R, 4, 4) without the term
    terms: Tensor  # (R, 4, terms)
    vehicle: Tensor  # (R,)

    def misfit(self, sigmas: Tensor) -> tuple[Tensor, Tensor]:
        """Squared distances and the log of a typical σ. `sigmas` is (2, 3, terms): for others, then for vehicles."""
        variances = convention_variances(sigmas[self.vehicle.long()][:, _EDGE_ROWS], self.terms)
        root = torch.linalg.cholesky(self.covariances + torch.diag_embed(variances))
        distances = torch.linalg.solve_triangular(root, self.errors[..., None], upper=False).square().sum((1, 2))
        return distances, root.diagonal(dim1=1, dim2=2).log().mean(1)


def errors_of(examples: Examples, calibration: Calibration) -> Errors:
    stages = tuple(replace(stage, convention_share=1.0) for stage in calibration.stages)

    def detect(sigmas: Tensor) -> tuple[Tensor, np.ndarray, np.ndarray]:
        conventions = sigmas.double().expand(len(examples.names), 4, -1)
        found = examples.detect([Calibration(stages, conventions)] * FOLDS)
        return torch.from_numpy(np.concatenate([one.covariances for one in found])), *examples.match(found)

    covariances, found, labelled = detect(torch.zeros(len(TERMS)))
    # With a σ of 1 for one term, what the covariance gains is how far that term applies.
    gains = [(detect(unit)[0] - covariances).diagonal(dim1=1, dim2=2) for unit in torch.eye(len(TERMS))]
    hit = found["hit"]
    found = found[hit]
    truth = labelled["box"][np.searchsorted(labelled["frame"], found["frame"]) + found["truth"]]
    side = sides(torch.tensor(found["box"].tolist()))
    return Errors(
        torch.from_numpy(truth - found["box"]) / side,
        covariances[hit] / (side[:, :, None] * side[:, None, :]),
        torch.stack(gains, 2)[hit] / side[:, :, None] ** 2,
        torch.from_numpy(np.isin(np.array(examples.classes.names)[found["class"]], VEHICLES)),
    )


def size_conventions(sources: list[Errors]) -> list[Conventions]:
    """The tightest term that covers each source, and is no less than the margins."""
    least = torch.zeros(2, 3, len(TERMS), dtype=torch.float64)
    least[..., TERMS.index("always")] = torch.tensor(MARGINS)
    above = torch.full_like(least, 0.07).requires_grad_()
    optimiser = torch.optim.Adam([above], 0.003)
    for _ in range(400):
        sigmas = least.hypot(above)
        loss = _POOLING * (above[0] - above[1]).square().sum()
        for distances, log_widths in (source.misfit(sigmas) for source in sources):
            missed = (_SHARPNESS * (distances / CHI2_95).log()).sigmoid().mean()  # a count that has a gradient
            loss = loss + log_widths.mean() / len(sources) + _PENALTY * (missed - (1 - COVERAGE)).clamp(min=0) ** 2
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return [
        Conventions.of(dict(zip(("sides", "top", "bottom"), rows), classes=classes))
        for classes, rows in zip(([], VEHICLES), sigmas.round(decimals=3).tolist())
    ]
