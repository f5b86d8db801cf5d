"""The statistics of a cluster that a calibration reads.

None says where in the frame a box is. Sizes are in network pixels, and offsets in units of the box's own sides.
Stored calibrations refer to these names: add new ones freely, but never change what an old one means.
"""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from uq_tta_ros.core.boxes import FrameSize, area, border_contact, by_coordinate, shared_sides, sides
from uq_tta_ros.core.clustering import Clusters
from uq_tta_ros.core.distributions import Estimates
from uq_tta_ros.core.sizes import Sizes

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
    """Guesses that a cluster is an object of a class: one for each class that its own may be confused with."""

    label: Tensor  # (B, N, G), or (R,) in rows
    features: dict[str, Tensor]  # the same, with each feature's width last

    def rows(self, mask: Tensor | None = None) -> "Hypotheses":
        """All of them end to end, or those where the mask is true."""

        def rows(values: Tensor) -> Tensor:
            return values.flatten(0, 2) if mask is None else values[mask]

        return Hypotheses(rows(self.label), {name: rows(value) for name, value in self.features.items()})


class Evidence(NamedTuple):
    """All that a calibration gets to know."""

    size: FrameSize
    estimates: Estimates
    hypotheses: Hypotheses
    filled: Tensor  # (B, N, G) the hypotheses that count

    def cpu(self) -> "Evidence":
        """In fp64, as fitting takes it."""

        def moved(columns: dict[str, Tensor]) -> dict[str, Tensor]:
            given = {name: one.cpu() for name, one in columns.items() if one is not None}
            return {name: one.double() if one.is_floating_point() else one for name, one in given.items()}

        estimates, (label, features) = replace(self.estimates, **moved(vars(self.estimates))), self.hypotheses
        return Evidence(
            FrameSize.of(*self.size[:3]), estimates, Hypotheses(label.cpu(), moved(features)), self.filled.cpu()
        )


def gather_evidence(clusters: Clusters, estimates: Estimates, sizes: Sizes) -> Evidence:
    groups, described = clusters.groups, _describe(clusters, estimates, sizes)
    label, filled = groups.mates[estimates.labels], groups.real[estimates.labels] & estimates.filled[..., None]
    features = {name: value[:, :, None].expand(*label.shape, -1) for name, value in described.items()}
    features["label"] = _label(estimates, label, filled)
    return Evidence(clusters.candidates.size, estimates, Hypotheses(label, features), filled)


def _describe(clusters: Clusters, estimates: Estimates, sizes: Sizes) -> dict[str, Tensor]:
    """Each is (B, N, width)."""
    candidates, boxes = clusters.candidates, estimates.boxes
    agrees = clusters.spread & (clusters.members.iou >= AGREEING_IOU)
    everyone, agreeing, zoomed, unzoomed = _moments(clusters, boxes, agrees)
    view_scores = clusters.view_scores(agrees)
    sight = clusters.could_see(boxes, view_scores).to(boxes.dtype)
    masses = torch.cat([agreeing.mass, agrees.sum(2, keepdim=True, dtype=boxes.dtype), everyone.mass], 2)
    groups = clusters.groups.numbers[estimates.labels]
    blocks = sizes.blocks(boxes.shape[1], WIDTHS["overlap"] * boxes.shape[0] * boxes.shape[1])
    overlap = torch.cat([_overlap(estimates, groups, part) for part in blocks], 1)
    return {
        "size": (sides(boxes)[..., :2] * candidates.size.scale).clamp(min=LEAST_SIDE).log(),
        "score": estimates.raw_scores.logit(LEAST_CHANCE)[..., None],
        "border": border_contact(boxes, candidates.size).to(boxes.dtype),
        "views": _views(view_scores, sight, candidates.zooms),
        "spread": (torch.cat([everyone.deviation, agreeing.deviation], 2) + LEAST_SPREAD).log(),
        "offsets": (OFFSET_GAIN * torch.cat([everyone.mean, zoomed.mean, unzoomed.mean], 2)).asinh(),
        "mass": (masses / sight.sum(2, keepdim=True).clamp(min=1)).log1p(),
        "overlap": overlap,
        "hidden": overlap[..., -4:],  # each edge's, for the term for conventions
    }


class _Moments(NamedTuple):
    """Of some members' offsets from each cluster's box, weighted by their scores."""

    mass: Tensor  # (B, N, 1) the sum of those scores
    mean: Tensor  # (B, N, 4)
    deviation: Tensor  # (B, N, 4)


def _moments(clusters: Clusters, boxes: Tensor, agrees: Tensor) -> list[_Moments]:
    """Over all members, over those that agree with the centre, and over those of them from zoomed and other views."""
    members = clusters.members
    offsets = (members.offsets + (clusters.boxes - boxes)[..., None]) / sides(boxes)[..., None]
    zoomed = members.zooms > 1
    weights = members.scores[:, :, None] * torch.stack([clusters.spread, agrees, agrees & zoomed, agrees & ~zoomed], 2)
    mass = weights.sum(3, keepdim=True)
    mean, mean_square = (weights @ torch.cat([offsets, offsets**2], 2).mT / mass.clamp(min=1e-9)).split(4, 3)
    deviation = (mean_square - mean**2).clamp(min=0).sqrt()
    return list(map(_Moments, mass.unbind(2), mean.unbind(2), deviation.unbind(2)))


def _views(scores: Tensor, sight: Tensor, zooms: Tensor) -> Tensor:
    """How the views that had the box in sight scored it. Both are (B, N, V)."""

    def mean(values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum(2) / weights.sum(2).clamp(min=1)

    closest = (sight * zooms).amax(2).clamp(min=1)
    best, worst = scores.amax(2), (scores + 1 - sight).amin(2)
    by_zoom = [mean(scores, sight * kind) for kind in (zooms <= 1, zooms > 1, zooms == closest[..., None])]
    share_finding, share_seeing = mean(scores > 0, sight), sight.mean(2)
    levels = torch.stack([best, worst, *by_zoom], 2).logit(LEAST_VIEW_SCORE)
    others = [share_finding, share_seeing, closest.log(), (closest > 1).to(closest.dtype)]
    return torch.cat([levels, torch.stack(others, 2)], 2)


def _overlap(estimates: Estimates, groups: Tensor, part: slice) -> Tensor:
    """How other predicted boxes cover each of some (6) and hide each of its edges (4), each counted by its score."""
    boxes, order = by_coordinate(estimates.boxes), torch.arange(groups.shape[1], device=groups.device)
    mine, theirs = boxes[:, :, part, None], boxes[:, :, None]
    shared = shared_sides(mine, theirs)
    both, my_area, their_area = shared[0] * shared[1], area(mine), area(theirs)
    iou = both / (my_area + their_area - both)
    amounts, same = torch.stack([iou, both / my_area, both / their_area]), groups[:, part, None] == groups[:, None]
    # For each edge, the share of it that lies inside the other box.
    across, down = (shared / (mine[2:] - mine[:2])).unbind()
    edges = torch.cat([theirs[:2] <= mine[:2], theirs[2:] >= mine[2:]]) * torch.stack([down, across, down, across])
    touching = (iou >= TOUCHING_IOU) & estimates.filled[:, None] & (order != order[part, None])
    weighted = torch.cat([amounts * same, amounts * ~same, edges]) * estimates.raw_scores[:, None]
    return weighted.where(touching, 0).amax(3).movedim(0, 2)


def _label(estimates: Estimates, label: Tensor, filled: Tensor) -> Tensor:
    """How far the network backs the class that is guessed."""
    guessed = estimates.class_probabilities.gather(2, label) * filled
    group = guessed.sum(2, keepdim=True).expand_as(guessed)
    shares = torch.stack([guessed / group.clamp(min=1e-9), group, guessed * estimates.raw_scores[..., None]], 3)
    likeliest = (label == estimates.labels[..., None]).to(shares.dtype)
    return torch.cat([shares.logit(LEAST_CHANCE), likeliest[..., None]], 3)
