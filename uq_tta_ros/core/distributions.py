"""From clusters to a class distribution and a box Gaussian for each object."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from uq_tta_ros.core.clustering import PAPER_CENTRE_SCORE, Clusters
from uq_tta_ros.detections import CHI2_95, Candidates, Detections
from uq_tta_ros.settings import Method

PAPER_VARIANCE_FLOOR = 0.01  # px²
# Without a calibration, each edge's σ is at least this share of the box's side, and this many network pixels.
WIDE_SHARE, WIDE_PIXELS = 0.075, 1.0
BORDER = 2  # network pixels


@dataclass(frozen=True)
class Estimates:
    """`Detections` while they are still tensors, in the order of their clusters."""

    boxes: Tensor
    covariances: Tensor
    class_probabilities: Tensor
    labels: Tensor
    scores: Tensor
    raw_scores: Tensor
    gate95: Tensor
    calibrated: Tensor
    views: Tensor

    def to_detections(self, frame: Candidates, names: tuple[str, ...]) -> Detections:
        columns = {name: value.cpu().numpy() for name, value in vars(self).items()}
        columns["labels"] = np.array(names)[columns["labels"]]
        columns["covariances"] = (columns["covariances"] + columns["covariances"].swapaxes(1, 2)) / 2
        border = border_contact(self.boxes, frame).any(1).cpu().numpy()
        found = Detections(**columns, touches_border=border, names=names)
        if fault := found.fault():
            raise FloatingPointError(fault)
        return found[np.argsort(-found.scores, kind="stable")]


def paper_estimates(clusters: Clusters) -> Estimates:
    """Box and class are the means of the class cluster; the covariance is the box cluster's."""
    found, tight = clusters.candidates, clusters.tight
    boxes = tight.mean(found.boxes[tight.member])
    class_scores = tight.mean(found.scores[tight.member])
    scores, labels = class_scores.max(1)
    # The paper has no centres this faint, so their members must not lift them into its results.
    centre = clusters.best[clusters.centres]
    scores = torch.where(centre > PAPER_CENTRE_SCORE, scores, scores.minimum(centre))
    return _estimates(clusters, boxes, class_scores, labels, scores, clusters.view_scores(clusters.loose))


def voted_estimates(clusters: Clusters, method: Method) -> Estimates:
    """Members vote on box and class by their scores. The score is the mean over the views that had it in sight."""
    found, tight = clusters.candidates, clusters.tight
    zooms = found.zooms[found.view[tight.member]]
    weights = clusters.best[tight.member] ** method.score_power * zooms**method.zoom_power
    boxes = tight.mean(found.boxes[tight.member], weights)
    class_scores = tight.mean(found.scores[tight.member], weights)
    own_group = clusters.groups == clusters.groups[clusters.labels[clusters.centres], None]
    labels = (class_scores * own_group).argmax(1)
    view_scores = clusters.view_scores(tight)
    scores = view_scores.sum(1) / clusters.could_see(boxes, view_scores).sum(1)
    return _estimates(clusters, boxes, class_scores, labels, scores, view_scores)


def _estimates(
    clusters: Clusters, boxes: Tensor, class_scores: Tensor, labels: Tensor, scores: Tensor, view_scores: Tensor
) -> Estimates:
    spread = clusters.loose.covariance(clusters.candidates.boxes[clusters.loose.member])
    return Estimates(
        boxes=boxes,
        covariances=spread + torch.diag_embed(torch.full_like(boxes, PAPER_VARIANCE_FLOOR)),
        class_probabilities=class_scores / class_scores.sum(1, keepdim=True),
        labels=labels,
        scores=scores,
        raw_scores=scores,
        gate95=torch.full_like(scores, CHI2_95),
        calibrated=torch.zeros_like(scores, dtype=torch.bool),
        views=(view_scores > 0).sum(1),
    )


def widen(estimates: Estimates, scale: float) -> Estimates:
    """Adds what the spread of a cluster cannot show, so that a small cluster never looks certain."""
    sigma = WIDE_SHARE * sides(estimates.boxes) + WIDE_PIXELS / scale
    return replace(estimates, covariances=estimates.covariances + torch.diag_embed(sigma**2))


def sides(boxes: Tensor) -> Tensor:
    """Width, height, width, height: the length along each coordinate of the boxes (N, 4)."""
    return (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)


def border_contact(boxes: Tensor, frame: Candidates) -> Tensor:
    """Whether the left, top, right and bottom edges are at the frame's border: (N, 4)."""
    return (boxes - boxes.new_tensor([0, 0, frame.width, frame.height])).abs() <= BORDER / frame.scale
