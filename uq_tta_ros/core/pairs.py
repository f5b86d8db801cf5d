"""Which boxes overlap which, kept as a list so that memory follows the overlaps and not all N × M pairs."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.ops import box_area

from uq_tta_ros.core.boxes import shared_sides

_BLOCK = 2**23  # box pairs compared at once


@dataclass(frozen=True)
class Pairs:
    """P links, each from one of `count` owners to a member."""

    owner: Tensor  # (P,)
    member: Tensor  # (P,)
    iou: Tensor  # (P,)
    count: int

    def where(self, mask: Tensor) -> "Pairs":
        index = mask.nonzero()[:, 0]
        return Pairs(self.owner[index], self.member[index], self.iou[index], self.count)

    def sum(self, values: Tensor) -> Tensor:
        """Adds up values (P, ...) by owner: (count, ...)."""
        return values.new_zeros(self.count, *values.shape[1:]).index_add_(0, self.owner, values)

    def mean(self, values: Tensor, weights: Tensor | None = None) -> Tensor:
        """Averages values (P, K) by owner: (count, K), and 0 where there is no weight."""
        weights = (torch.ones_like(self.iou) if weights is None else weights)[:, None]
        return self.sum(values * weights) / self.sum(weights).clamp(min=1e-30)

    def max(self, values: Tensor) -> Tensor:
        """The greatest of values (P, K) by owner, and at least 0: (count, K)."""
        index = self.owner[:, None].expand_as(values)
        return values.new_zeros(self.count, values.shape[1]).scatter_reduce_(0, index, values, "amax")

    def covariance(self, values: Tensor, weights: Tensor | None = None) -> Tensor:
        """Of values (P, K) about each owner's mean, divided by n: (count, K, K)."""
        apart = values - self.mean(values, weights)[self.owner]
        products = (apart[:, :, None] * apart[:, None, :]).flatten(1)
        return self.mean(products, weights).unflatten(1, (values.shape[1], values.shape[1]))


def overlapping(owners: Tensor, members: Tensor, least_iou: float) -> Pairs:
    """Links each of the boxes `owners` (N, 4) to the boxes `members` (M, 4) that it overlaps by at least this IoU."""
    rows = max(1, _BLOCK // max(1, len(members)))
    left, top, right, bottom = members.T.contiguous()
    parts = []
    for start in range(0, max(1, len(owners)), rows):
        # Few pairs touch at all, so finding those first is several times faster than a full IoU matrix.
        x1, y1, x2, y2 = owners[start : start + rows, :, None].unbind(1)
        owner, member = ((x1 < right) & (left < x2) & (y1 < bottom) & (top < y2)).nonzero(as_tuple=True)
        mine, theirs = owners.index_select(0, owner + start), members.index_select(0, member)
        shared = shared_sides(mine, theirs).prod(1)
        iou = shared / (box_area(mine) + box_area(theirs) - shared)
        parts.append(Pairs(owner + start, member, iou, len(owners)).where(iou >= least_iou))
    owner, member, iou = (torch.cat(column) for column in zip(*((p.owner, p.member, p.iou) for p in parts)))
    return Pairs(owner, member, iou, len(owners))
