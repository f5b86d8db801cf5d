"""From candidates to clusters: selection, centres, and the two clusters around each centre."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from uq_tta_ros.core.boxes import within
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.pairs import Pairs, overlapping
from uq_tta_ros.settings import Method


@dataclass(frozen=True)
class Clusters:
    """N centres among the candidates, best first, each with its members."""

    candidates: Candidates
    best: Tensor  # (M,) each candidate's best class score
    labels: Tensor  # (M,) and that class
    groups: Tensor  # (classes,) the group of each class; only boxes of one group meet in a cluster
    centres: Tensor  # (N,) indices of candidates
    spread: Pairs  # the members that give the covariance; the paper's box cluster
    voters: Pairs  # those that give the box and the class; the paper's class cluster

    def view_scores(self, pairs: Pairs) -> Tensor:
        """Each view's best score among each centre's members, or 0: (N, V)."""
        views = len(self.candidates.zooms)
        cell = pairs.owner * views + self.candidates.view[pairs.member]
        scores = self.best.new_zeros(pairs.count * views).scatter_reduce_(0, cell, self.best[pairs.member], "amax")
        return scores.view(pairs.count, views)

    def could_see(self, boxes: Tensor, view_scores: Tensor) -> Tensor:
        """Whether each view had each box (N, 4) in sight, uncut: (N, V)."""
        return within(boxes[:, None], self.candidates.bounds) | (view_scores > 0)


def select(candidates: Candidates, method: Method) -> Candidates:
    best = candidates.scores.amax(1)
    index = (best > method.selection).nonzero()[:, 0]
    if method.nms_each_pass:
        pass_and_class = candidates.view * candidates.scores.shape[1] + candidates.scores.argmax(1)
        index = _suppress(candidates.boxes, best.double(), pass_and_class, index, method.centre_iou)
    return candidates if len(index) == len(best) and not method.nms_each_pass else candidates[index]


def cluster(candidates: Candidates, method: Method, groups: Tensor) -> Clusters:
    """Takes centres by NMS over all views, and gathers the boxes around each. A box may join several centres."""
    candidates = select(candidates, method)
    best, labels = candidates.scores.max(1)
    best, group = best.double(), groups[labels]
    strong = (best > method.centre_score).nonzero()[:, 0]
    centres = _suppress(candidates.boxes, best, group, strong, method.centre_iou)[: method.most_centres]

    # Slightly below 1, so that rounding never parts a centre from itself.
    near = overlapping(candidates.boxes[centres], candidates.boxes, min(method.spread_iou, method.vote_iou, 0.999))
    near = near.where(group[near.member] == group[centres][near.owner])
    itself = near.member == centres[near.owner]
    spread, voters = (
        near.where(itself if iou >= 1 else itself | (near.iou >= iou)) for iou in (method.spread_iou, method.vote_iou)
    )
    return Clusters(candidates, best, labels, groups, centres, spread, voters)


def group_classes(names: tuple[str, ...], confusable: list[list[str]]) -> Tensor:
    """A group number for each class: its own index, or that of the first class it may be confused with."""
    first = {name: names.index(group[0]) for group in confusable for name in group}
    return torch.tensor([first.get(name, index) for index, name in enumerate(names)])


def _suppress(boxes: Tensor, scores: Tensor, groups: Tensor, among: Tensor, iou: float) -> Tensor:
    return among[batched_nms(boxes[among], scores[among], groups[among], iou)]
