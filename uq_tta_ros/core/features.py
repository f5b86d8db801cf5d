"""The statistics of a cluster that a calibration reads.

None says where in the frame a box is. Sizes are in network pixels, and offsets in units of the box's own sides.
Stored calibrations refer to these names: add new ones freely, but never change what an old one means.
"""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from uq_tta_ros.core.boxes import border_contact, shared_sides, sides
from uq_tta_ros.core.candidates import FrameSize
from uq_tta_ros.core.clustering import Clusters
from uq_tta_ros.core.distributions import Estimates
from uq_tta_ros.core.pairs import overlapping

WIDTHS = {
    "size": 2,
    "score": 1,
    "border": 4,
    "views": 9,
    "spread": 8,
    "offsets": 12,
    "mass": 3,
    "overlap": 10,
    "label": 4,
    "chance": 1,  # by the calibration's earlier stages, which add it
}
AGREEING_IOU = 0.6  # a member this close agrees with its centre
TOUCHING_IOU = 1e-3
# What keeps each logarithm and logit finite.
LEAST_SIDE, LEAST_SPREAD, LEAST_CHANCE, LEAST_VIEW_SCORE = 0.5, 0.01, 1e-3, 1e-2
OFFSET_GAIN = 20  # offsets count linearly up to about a twentieth of the side, and by their log beyond


class Hypotheses(NamedTuple):
    """R guesses that a cluster is an object of a class: one for each class that its own may be confused with."""

    cluster: Tensor  # (R,)
    label: Tensor  # (R,)
    features: dict[str, Tensor]  # each (R, width)


class Evidence(NamedTuple):
    """All that a calibration gets to know about one frame."""

    size: FrameSize
    estimates: Estimates
    hypotheses: Hypotheses

    def among(self, known: Tensor) -> "Evidence":
        """With only the hypotheses that take a cluster of a known class (a mask over classes) for a known class."""
        cluster, label, features = self.hypotheses
        kept = (known[label] & known[self.estimates.labels[cluster]]).nonzero()[:, 0]
        features = {name: value[kept] for name, value in features.items()}
        return self._replace(hypotheses=Hypotheses(cluster[kept], label[kept], features))

    def cpu(self) -> "Evidence":
        cluster, label, features = self.hypotheses
        columns = {name: value.cpu() for name, value in vars(self.estimates).items() if value is not None}
        features = {name: value.cpu() for name, value in features.items()}
        return Evidence(self.size, replace(self.estimates, **columns), Hypotheses(cluster.cpu(), label.cpu(), features))


def gather_evidence(clusters: Clusters, estimates: Estimates) -> Evidence:
    cluster, label = (clusters.groups == clusters.groups[estimates.labels, None]).nonzero(as_tuple=True)
    features = {name: value[cluster] for name, value in _describe(clusters, estimates).items()}
    features["label"] = _label(estimates, clusters.groups, cluster, label)
    return Evidence(clusters.candidates.size, estimates, Hypotheses(cluster, label, features))


def _describe(clusters: Clusters, estimates: Estimates) -> dict[str, Tensor]:
    candidates, members, boxes = clusters.candidates, clusters.spread, estimates.boxes
    agrees = members.iou >= AGREEING_IOU
    everyone, agreeing, zoomed, unzoomed = _moments(clusters, boxes, agrees)
    view_scores = clusters.view_scores(members.where(agrees))
    sight = clusters.could_see(boxes, view_scores).double()
    masses = torch.cat([agreeing.mass, members.sum(agrees.double())[:, None], everyone.mass], 1)
    covered, hidden = _overlap(estimates, clusters.groups[estimates.labels])
    return {
        "size": (sides(boxes)[:, :2] * candidates.size.scale).clamp(min=LEAST_SIDE).log(),
        "score": estimates.raw_scores.logit(LEAST_CHANCE)[:, None],
        "border": border_contact(boxes, candidates.size).double(),
        "views": _views(view_scores, sight, candidates.zooms),
        "spread": (torch.cat([everyone.deviation, agreeing.deviation], 1) + LEAST_SPREAD).log(),
        "offsets": (OFFSET_GAIN * torch.cat([everyone.mean, zoomed.mean, unzoomed.mean], 1)).asinh(),
        "mass": (masses / sight.sum(1, keepdim=True).clamp(min=1)).log1p(),
        "overlap": torch.cat([covered, hidden], 1),
        "hidden": hidden,  # for the term for conventions
    }


class _Moments(NamedTuple):
    """Of some members' offsets from each cluster's box, weighted by their scores."""

    mass: Tensor  # (N, 1) the sum of those scores
    mean: Tensor  # (N, 4)
    deviation: Tensor  # (N, 4)


def _moments(clusters: Clusters, boxes: Tensor, agrees: Tensor) -> list[_Moments]:
    """Over all members, over those that agree with the centre, and over those of them from zoomed and other views."""
    candidates, members = clusters.candidates, clusters.spread
    offsets = (candidates.boxes[members.member] - boxes[members.owner]) / sides(boxes)[members.owner]
    scores = clusters.best[members.member, None]
    zoomed = candidates.zooms[candidates.view[members.member]] > 1
    weights = scores * torch.stack([torch.ones_like(agrees), agrees, agrees & zoomed, agrees & ~zoomed], 1)
    powers = [torch.ones_like(scores), offsets, offsets**2]
    sums = members.sum(weights[:, :, None] * torch.cat(powers, 1)[:, None])
    mass, first, second = sums.split([power.shape[1] for power in powers], -1)
    mean, mean_square = first / mass.clamp(min=1e-9), second / mass.clamp(min=1e-9)
    deviation = (mean_square - mean**2).clamp(min=0).sqrt()
    return list(map(_Moments, mass.unbind(1), mean.unbind(1), deviation.unbind(1)))


def _views(scores: Tensor, sight: Tensor, zooms: Tensor) -> Tensor:
    """How the views that had the box in sight scored it. Both are (N, V)."""

    def mean(values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum(1) / weights.sum(1).clamp(min=1)

    closest = (sight * zooms).amax(1).clamp(min=1)
    best, worst = scores.amax(1), (scores + 1 - sight).amin(1)
    by_zoom = [mean(scores, sight * kind) for kind in (zooms <= 1, zooms > 1, zooms == closest[:, None])]
    share_finding, share_seeing = mean((scores > 0).double(), sight), sight.mean(1)
    levels = torch.stack([best, worst, *by_zoom], 1).logit(LEAST_VIEW_SCORE)
    return torch.cat([levels, torch.stack([share_finding, share_seeing, closest.log(), (closest > 1).double()], 1)], 1)


def _overlap(estimates: Estimates, groups: Tensor) -> tuple[Tensor, ...]:
    """How other predicted boxes cover this one (N, 6) and hide each of its edges (N, 4), each counted by its score."""
    pairs = overlapping(estimates.boxes, estimates.boxes, TOUCHING_IOU)
    pairs = pairs.where(pairs.owner != pairs.member)
    mine, theirs = estimates.boxes[pairs.owner], estimates.boxes[pairs.member]
    shared = shared_sides(mine, theirs)
    covered, covering = shared / (mine[:, 2:] - mine[:, :2]), shared / (theirs[:, 2:] - theirs[:, :2])
    amounts = torch.stack([pairs.iou, covered.prod(1), covering.prod(1)], 1)
    same = (groups[pairs.owner] == groups[pairs.member])[:, None]
    # For each edge, the share of it that lies inside the other box.
    edges = torch.cat([theirs[:, :2] <= mine[:, :2], theirs[:, 2:] >= mine[:, 2:]], 1) * covered.flip(1).repeat(1, 2)
    parts, scores = [torch.cat([amounts * same, amounts * ~same], 1), edges], estimates.raw_scores[pairs.member, None]
    return pairs.max(torch.cat(parts, 1) * scores).split([part.shape[1] for part in parts], 1)


def _label(estimates: Estimates, groups: Tensor, cluster: Tensor, label: Tensor) -> Tensor:
    """How far the network backs the class that is guessed."""
    chances = estimates.class_probabilities[cluster]
    guessed = chances.gather(1, label[:, None])[:, 0]
    group = (chances * (groups == groups[label, None])).sum(1)
    shares = torch.stack([guessed / group.clamp(min=1e-9), group, guessed * estimates.raw_scores[cluster]], 1)
    return torch.cat([shares.logit(LEAST_CHANCE), (label == estimates.labels[cluster]).double()[:, None]], 1)
