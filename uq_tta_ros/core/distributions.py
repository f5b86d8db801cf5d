"""From clusters to a class distribution and a box Gaussian for each object."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from uq_tta_ros.core.boxes import border_contact, sides
from uq_tta_ros.core.candidates import FrameSize
from uq_tta_ros.core.clustering import Clusters
from uq_tta_ros.detections import Columns, Detections
from uq_tta_ros.settings import Method

VARIANCE_FLOOR = 0.01  # px², as the paper has it
# Without a calibration, each edge's σ is at least this share of the box's side, and this many network pixels.
WIDE_SHARE, WIDE_PIXELS = 0.075, 1.0

Estimates = Columns[Tensor]  # in the order of their clusters


def estimate(clusters: Clusters, method: Method) -> Estimates:
    """The voters decide box and class, and the covariance is that of the wider cluster."""
    candidates, voters, spread = clusters.candidates, clusters.voters, clusters.spread
    zooms = candidates.zooms[candidates.view[voters.member]]
    weights = clusters.best[voters.member] ** method.score_power * zooms**method.zoom_power
    boxes = voters.mean(candidates.boxes[voters.member], weights)
    class_scores = voters.mean(candidates.scores[voters.member], weights)
    own_group = clusters.groups == clusters.groups[clusters.labels[clusters.centres], None]
    scores, labels = (class_scores * own_group).max(1)

    view_scores = clusters.view_scores(voters if method.seen_by == "voters" else spread)
    if method.score_over == "views":
        scores = view_scores.sum(1) / clusters.could_see(boxes, view_scores).sum(1)
    centre_scores = clusters.best[clusters.centres]
    scores = torch.where(centre_scores > method.lift_above, scores, scores.minimum(centre_scores))

    floor = torch.diag_embed(torch.full_like(boxes, VARIANCE_FLOOR))
    return Columns(
        labels=labels,
        scores=scores,
        raw_scores=scores,
        boxes=boxes,
        covariances=spread.covariance(candidates.boxes[spread.member]) + floor,
        calibrated=torch.zeros_like(scores, dtype=torch.bool),
        views=(view_scores > 0).sum(1),
        class_probabilities=class_scores / class_scores.sum(1, keepdim=True),
    )


def widen(estimates: Estimates, size: FrameSize) -> Estimates:
    """Adds what the spread of a cluster cannot show, so that a small cluster never looks certain."""
    sigma = WIDE_SHARE * sides(estimates.boxes) + WIDE_PIXELS / size.scale
    return replace(estimates, covariances=estimates.covariances + torch.diag_embed(sigma**2))


def to_detections(estimates: Estimates, size: FrameSize, names: tuple[str, ...]) -> Detections:
    """On the host, checked, and best first."""
    estimates = replace(
        estimates,
        covariances=(estimates.covariances + estimates.covariances.mT) / 2,
        touches_border=border_contact(estimates.boxes, size).any(1),
    )
    columns = {name: value.cpu().numpy() for name, value in vars(estimates).items() if value is not None}
    found = Detections(**columns | {"labels": np.array(names)[columns["labels"]]}, names=names)
    if fault := found.fault():
        raise FloatingPointError(fault)
    return found[np.argsort(-found.scores, kind="stable")]
