"""From clusters to a class distribution and a box Gaussian for each object."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from uq_tta_ros.core.boxes import FrameSize, border_contact, sides
from uq_tta_ros.core.clustering import Clusters
from uq_tta_ros.detections import Columns
from uq_tta_ros.settings import Method

VARIANCE_FLOOR = 0.01  # px², as the paper has it
# Without a calibration, each edge's σ is at least this share of the box's side, and this many network pixels.
WIDE_SHARE, WIDE_PIXELS = 0.075, 1.0
_ROUNDINGS = 8  # a covariance gains this many times its rounding error, and so stays positive definite in fp32


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimates(Columns[Tensor]):
    """Each column is (B, N, ...), in the order of the clusters."""

    filled: Tensor
    unfamiliar: Tensor  # the calibration has seen nothing like it
    sound: Tensor  # (B,)

    def table(self, size: FrameSize) -> dict[str, Tensor]:
        """A `Table`, but for `unseen`."""
        columns = {name: value for name, value in vars(self).items() if value is not None}
        return columns | {
            "sound": self.sound & (~self.filled | (self.scores >= 0)).all(1),  # NaN would pass for a faint score
            "covariances": (self.covariances + self.covariances.mT) / 2,
            "touches_border": border_contact(self.boxes, size).any(2),
        }


def estimate(clusters: Clusters, method: Method) -> Estimates:
    """The voters decide box and class, and the covariance is that of the wider cluster."""
    members, numbers = clusters.members, clusters.groups.numbers
    votes = shares(clusters.voters * members.scores**method.score_power * members.zooms**method.zoom_power)
    boxes = clusters.boxes + (members.offsets * votes[:, :, None]).sum(3)
    class_scores = _class_scores(clusters, votes)
    scores, labels = (class_scores * (numbers == numbers[clusters.labels][..., None])).max(2)

    view_scores = clusters.view_scores(clusters.voters if method.seen_by == "voters" else clusters.spread)
    if method.score_over == "views":
        scores = view_scores.sum(2) / clusters.could_see(boxes, view_scores).sum(2)
    scores = torch.where(clusters.scores > method.lift_above, scores, scores.minimum(clusters.scores))

    return Estimates(
        filled=clusters.filled,
        unfamiliar=torch.ones_like(clusters.filled),
        sound=clusters.candidates.sound,
        labels=labels,
        scores=scores,
        raw_scores=scores,
        boxes=boxes,
        covariances=_covariances(members.offsets, shares(clusters.spread.to(boxes.dtype))),
        calibrated=torch.zeros_like(clusters.filled),
        views=(view_scores > 0).sum(2),
        class_probabilities=shares(class_scores),
    )


def widen(estimates: Estimates, size: FrameSize) -> Estimates:
    """Adds what the spread of a cluster cannot show, so that a small cluster never looks certain."""
    sigma = WIDE_SHARE * sides(estimates.boxes) + WIDE_PIXELS / size.scale
    return replace(estimates, covariances=estimates.covariances + torch.diag_embed(sigma**2))


def shares(weights: Tensor) -> Tensor:
    """They sum to 1 along the last axis, or are all 0."""
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)


def _class_scores(clusters: Clusters, votes: Tensor) -> Tensor:
    """(B, N, classes) as one matrix product, since a copy of each member's scores would be far larger."""
    scores = clusters.candidates.scores
    weights = scores.new_zeros(*votes.shape[:2], scores.shape[1])
    return (weights.scatter_add_(2, clusters.members.slots.rows, votes.to(scores.dtype)) @ scores).to(votes.dtype)


def _covariances(values: Tensor, weights: Tensor) -> Tensor:
    """Of values (B, N, 4, K) about their mean, divided by n, with the floor."""
    apart = values - (values * weights[:, :, None]).sum(3, keepdim=True)
    weighted = apart * weights[:, :, None]
    rounding = _ROUNDINGS * torch.finfo(values.dtype).eps * (weighted * apart).sum(3)
    return weighted @ apart.mT + torch.diag_embed(VARIANCE_FLOOR + rounding)
