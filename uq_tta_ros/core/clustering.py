"""From candidates to clusters: selection, centres, and the two clusters around each centre."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from uq_tta_ros.core.boxes import by_coordinate, iou, pairwise_iou, within
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.sizes import Sizes, Slots, outranked
from uq_tta_ros.settings import Method

_ROUNDING = 0.999  # of an IoU in fp32, generously


class ClassGroups(NamedTuple):
    """Classes that may be confused. Only boxes of one group meet in a cluster."""

    numbers: Tensor  # (classes,) the group of each class
    mates: Tensor  # (classes, G) the classes of that group
    real: Tensor  # (classes, G) false where a smaller group has no more

    @classmethod
    def of(
        cls, names: tuple[str, ...], confusable: list[list[str]], device: torch.device | None = None
    ) -> "ClassGroups":
        first = {name: names.index(group[0]) for group in confusable for name in group}
        numbers = torch.tensor([first.get(name, index) for index, name in enumerate(names)], device=device)
        real, mates = (numbers[:, None] == numbers).byte().sort(dim=1, descending=True, stable=True)
        largest = int(real.sum(1).max())
        return cls(numbers, mates[:, :largest].contiguous(), real[:, :largest].bool())


class Members(NamedTuple):
    """The K candidates around each of N centres."""

    slots: Slots
    offsets: Tensor  # (B, N, 4, K) of their boxes from the centre's
    scores: Tensor  # (B, N, K) each one's best class score
    view: Tensor  # (B, N, K)
    zooms: Tensor  # (B, N, K)
    iou: Tensor  # (B, N, K) with the centre


@dataclass(frozen=True)
class Clusters:
    """Up to N centres among each frame's candidates, each with its members."""

    candidates: Candidates
    groups: ClassGroups
    filled: Tensor  # (B, N)
    boxes: Tensor  # (B, N, 4) the centres' own
    scores: Tensor  # (B, N)
    labels: Tensor  # (B, N)
    members: Members
    spread: Tensor  # (B, N, K) the members that give the covariance; the paper's box cluster
    voters: Tensor  # (B, N, K) those that give the box and the class; the paper's class cluster

    def view_scores(self, among: Tensor) -> Tensor:
        """Each view's best score among some of each centre's members, or 0: (B, N, V)."""
        views = torch.arange(len(self.candidates.zooms), device=among.device)
        of_view = self.members.view[:, :, None] == views[:, None]
        return ((self.members.scores * among)[:, :, None] * of_view).amax(3)

    def could_see(self, boxes: Tensor, view_scores: Tensor) -> Tensor:
        """Whether each view had each box (B, N, 4) in sight, uncut: (B, N, V)."""
        return within(boxes[:, :, None], self.candidates.bounds) | (view_scores > 0)


def select(candidates: Candidates, method: Method, sizes: Sizes) -> Candidates:
    best = candidates.scores.amax(2)
    selected = candidates.where(best > method.selection)
    if not method.nms_each_pass:
        return selected
    pass_and_class = candidates.view * candidates.scores.shape[2] + candidates.scores.argmax(2)
    return selected.where(sizes.suppress(candidates.boxes, best, pass_and_class, selected.filled, method.centre_iou))


def cluster(candidates: Candidates, method: Method, groups: ClassGroups, sizes: Sizes) -> Clusters:
    """Takes centres by NMS over all views, and gathers the boxes around each. A box may join several centres."""
    candidates = select(candidates, method, sizes)
    best, labels = candidates.scores.max(2)
    best, group = best.to(candidates.boxes.dtype), groups.numbers[labels]
    strong = candidates.filled & (best > method.centre_score)
    centres = sizes.take(sizes.suppress(candidates.boxes, best, group, strong, method.centre_iou), "centres")
    if method.most_centres:
        better = outranked(centres.pick(best)) & centres.filled[:, None]
        centres = centres._replace(filled=centres.filled & (better.sum(2) < method.most_centres))

    boxes, least_iou = centres.pick(candidates.boxes), min(method.spread_iou, method.vote_iou)
    slots = sizes.take(_near(candidates, group, centres, least_iou * _ROUNDING, sizes), "members")
    theirs, own, view = (
        by_coordinate(slots.pick(candidates.boxes)),
        by_coordinate(boxes)[..., None],
        slots.pick(candidates.view),
    )
    members = Members(
        slots, (theirs - own).movedim(0, 2), slots.pick(best), view, candidates.zooms[view], iou(own, theirs)
    )
    itself = slots.rows == centres.rows[..., None]
    spread, voters = (
        slots.filled & (itself if least >= 1 else itself | (members.iou >= least))
        for least in (method.spread_iou, method.vote_iou)
    )
    return Clusters(
        candidates, groups, centres.filled, boxes, centres.pick(best), centres.pick(labels), members, spread, voters
    )


def _near(candidates: Candidates, group: Tensor, centres: Slots, least_iou: float, sizes: Sizes) -> Tensor:
    """(B, N, M) whether each candidate is of each centre's group, and overlaps it by this much."""
    boxes, (frames, count) = candidates.boxes.float(), group.shape
    centre_boxes, centre_groups = centres.pick(boxes), centres.pick(group).where(centres.filled, -1)
    group = group.where(candidates.filled, -2)
    parts = [
        (pairwise_iou(centre_boxes[:, part], boxes) >= least_iou) & (centre_groups[:, part, None] == group[:, None])
        for part in sizes.blocks(centre_boxes.shape[1], frames * count)
    ]
    return torch.cat(parts, 1)
