"""The statistics of a cluster that a calibration reads.

None says where in the frame a box is. Sizes are in network pixels, and offsets in units of the box's own sides.
Stored calibrations refer to these names: add new ones freely, but never change what an old one means.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from uq_tta_ros.core.clustering import Clusters
from uq_tta_ros.core.distributions import Estimates, border_contact, sides
from uq_tta_ros.core.pairs import overlapping, shared_sides

AGREEING_IOU = 0.6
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
}


class Claims(NamedTuple):
    """R claims that a cluster is an object of a class."""

    owner: Tensor  # (R,) the cluster
    label: Tensor  # (R,) the class
    features: dict[str, Tensor]  # each (R, width)


def claim(clusters: Clusters, estimates: Estimates, known: Tensor) -> Claims:
    """A cluster of a known class (a mask over classes) may be any known class that is confusable with its own."""
    confusable = clusters.groups == clusters.groups[estimates.labels, None]
    owner, label = (confusable & known & known[estimates.labels, None]).nonzero(as_tuple=True)
    features = {name: value[owner] for name, value in _describe(clusters, estimates).items()}
    return Claims(owner, label, features | {"label": _label(estimates, clusters.groups, owner, label)})


def _describe(clusters: Clusters, estimates: Estimates) -> dict[str, Tensor]:
    found, loose, boxes = clusters.candidates, clusters.loose, estimates.boxes
    side = sides(boxes)
    offsets = (found.boxes[loose.member] - boxes[loose.owner]) / side[loose.owner]
    score = clusters.best[loose.member]
    agrees = loose.iou >= AGREEING_IOU
    zoomed = found.zooms[found.view[loose.member]] > 1

    # One weighted sum each over all members, those that agree with the centre, and those by kind of view.
    weights = score[:, None] * torch.stack([torch.ones_like(agrees), agrees, agrees & zoomed, agrees & ~zoomed], 1)
    terms = torch.cat([offsets, offsets**2, torch.ones_like(score)[:, None]], 1)
    sums = loose.sum(weights[:, :, None] * terms[:, None, :])
    mass = sums[:, :, 8]
    means = sums[:, :, :8] / mass[:, :, None].clamp(min=1e-9)
    spread = (means[:, :2, 4:] - means[:, :2, :4] ** 2).clamp(min=0).sqrt()

    view_scores = clusters.view_scores(loose.where(agrees))
    sight = clusters.could_see(boxes, view_scores).double()
    seeing = sight.sum(1).clamp(min=1)
    return {
        "size": (side[:, :2] * found.scale).clamp(min=0.5).log(),
        "score": estimates.raw_scores.logit(1e-3)[:, None],
        "border": border_contact(boxes, found).double(),
        "views": _views(view_scores, sight, found.zooms),
        "spread": (spread.flatten(1) + 0.01).log(),
        "offsets": torch.cat([means[:, 0, :4], means[:, 2, :4], means[:, 3, :4]], 1).mul(20).asinh(),
        "mass": torch.stack([mass[:, 1] / seeing, loose.sum(agrees.double()) / seeing, mass[:, 0] / seeing], 1).log1p(),
        "overlap": _overlap(estimates, clusters.groups[estimates.labels]),
    }


def _views(scores: Tensor, sight: Tensor, zooms: Tensor) -> Tensor:
    """How the views that had the box in sight scored it. Both are (N, V)."""

    def mean(values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum(1) / weights.sum(1).clamp(min=1)

    zoom = (sight * zooms).amax(1).clamp(min=1)
    levels = [
        scores.amax(1),
        (scores + 1 - sight).amin(1),
        mean(scores, sight * (zooms <= 1)),
        mean(scores, sight * (zooms > 1)),
        mean(scores, sight * (zooms == zoom[:, None])),
    ]
    others = [mean((scores > 0).double(), sight), sight.mean(1), zoom.log(), (zoom > 1).double()]
    return torch.cat([torch.stack(levels, 1).logit(1e-2), torch.stack(others, 1)], 1)


def _overlap(estimates: Estimates, groups: Tensor) -> Tensor:
    """How other predicted boxes cover this one, each counted by its score."""
    pairs = overlapping(estimates.boxes, estimates.boxes, 1e-3)
    pairs = pairs.where(pairs.owner != pairs.member)
    mine, theirs = estimates.boxes[pairs.owner], estimates.boxes[pairs.member]
    shared = shared_sides(mine, theirs)
    covered, covering = shared / (mine[:, 2:] - mine[:, :2]), shared / (theirs[:, 2:] - theirs[:, :2])
    amounts = torch.stack([pairs.iou, covered.prod(1), covering.prod(1)], 1)
    same = (groups[pairs.owner] == groups[pairs.member])[:, None]
    # For each edge, the share of it that lies inside the other box.
    edges = torch.cat([theirs[:, :2] <= mine[:, :2], theirs[:, 2:] >= mine[:, 2:]], 1) * covered.flip(1).repeat(1, 2)
    return pairs.max(torch.cat([amounts * same, amounts * ~same, edges], 1) * estimates.raw_scores[pairs.member, None])


def _label(estimates: Estimates, groups: Tensor, owner: Tensor, label: Tensor) -> Tensor:
    """How far the network backs the claimed class."""
    chances = estimates.class_probabilities[owner]
    claimed = chances.gather(1, label[:, None])[:, 0]
    group = (chances * (groups == groups[label, None])).sum(1)
    shares = torch.stack([claimed / group.clamp(min=1e-9), group, claimed * estimates.raw_scores[owner]], 1)
    return torch.cat([shares.logit(1e-3), (label == estimates.labels[owner]).double()[:, None]], 1)
