"""How many rows each step works on: exactly as many as there are, or a fixed number with the rest masked.

The method is written once, on batches with masks. Only the two steps here depend on the data for their size.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from torchvision.ops import nms

from uq_tta_ros.core.boxes import pairwise_iou

Kind = Literal["candidates", "strong", "contenders", "centres", "members"]
_BLOCK = 2**24  # box pairs compared at once
_RUN = 256  # rows counted at once


class Slots(NamedTuple):
    """K places for some of the L rows that each of B frames has."""

    rows: Tensor  # (B, ..., K) which row is in each
    filled: Tensor  # (B, ..., K) where this is false, the row is any row
    flat: Tensor  # the index among the rows of all frames

    @classmethod
    def of(cls, index: Tensor, filled: Tensor, rows: int) -> "Slots":
        starts = rows * torch.arange(index.shape[0], device=index.device)
        return cls(index, filled, (index + starts.view(-1, *[1] * (index.dim() - 1))).flatten())

    def pick(self, values: Tensor) -> Tensor:
        """From (B, L, ...) to (B, ..., K, ...)."""
        return values.flatten(0, 1).index_select(0, self.flat).view(*self.rows.shape, *values.shape[2:])


class Sizes(ABC):
    exact: bool

    @abstractmethod
    def take(self, mask: Tensor, kind: Kind) -> Slots:
        """The rows where a mask (B, ..., L) is true, in order."""

    @abstractmethod
    def suppress(self, boxes: Tensor, scores: Tensor, groups: Tensor, among: Tensor, iou: float) -> Tensor:
        """Which of the boxes (B, M, 4) greedy NMS keeps within each group, `among` some: (B, M)."""

    def blocks(self, rows: int, pairs_each: int) -> list[slice]:
        """Parts of the rows, such that comparing one with everything takes a bounded memory."""
        step = max(1, _BLOCK // pairs_each)
        return [slice(start, start + step) for start in range(0, rows, step)]


class Exact(Sizes):
    """Nothing can overflow and no work is wasted, but each count is read back from the device."""

    exact = True

    def take(self, mask: Tensor, kind: Kind) -> Slots:
        if mask.shape[:-1] == (1,) and (found := mask[0].nonzero()[:, 0]).numel():  # the usual case, in fewer steps
            return Slots(found[None], torch.ones_like(found, dtype=torch.bool)[None], found)
        ranks, rows = mask.cumsum(-1, dtype=torch.int32), mask.shape[-1]
        places = torch.arange(max(1, int(ranks[..., -1].max())), dtype=ranks.dtype, device=ranks.device)
        index = torch.searchsorted(ranks, places.expand(*ranks.shape[:-1], -1).contiguous(), right=True)
        return Slots.of(index.clamp(max=rows - 1), index < rows, rows)

    def suppress(self, boxes: Tensor, scores: Tensor, groups: Tensor, among: Tensor, iou: float) -> Tensor:
        frame, row = among.nonzero(as_tuple=True)
        # Each frame's groups are moved apart, so that one pass serves all.
        apart = (groups[frame, row] * len(boxes) + frame).double()[:, None] * (boxes.abs().max().double() * 2 + 1)
        kept = nms(boxes[frame, row].double() + apart, scores[frame, row].double(), iou)
        return torch.zeros_like(among).index_put_((frame[kept], row[kept]), among.new_ones(()))


@dataclass(frozen=True)
class Capacity:
    """The room that a frame has for each `Kind` of row."""

    candidates: int
    strong: int  # candidates that may become a centre
    contenders: int  # those of them that two rounds of NMS leave
    centres: int
    members: int  # of one cluster
    rounds: int  # of NMS: the longest chain of boxes in which each would suppress the next

    @classmethod
    def for_views(cls, views: int, factor: int = 1) -> "Capacity":
        """At a factor of 1, enough for about 19 in 20 of the fitting frames."""
        return cls(*(factor * room for room in (1280 * views, 512 * views, 384, 128, 96 * views, 8)))


class Padded(Sizes):
    """For one run. No shape depends on the data, and nothing is read back, so it can be replayed as a graph."""

    exact = False

    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self._loads: list[Tensor] = []

    @property
    def load(self) -> Tensor:
        """(B,) the share of the capacity that each frame needed. Above 1, its answer is incomplete."""
        return torch.stack(self._loads).amax(0)

    def take(self, mask: Tensor, kind: Kind) -> Slots:
        ranks, room = _running_count(mask), getattr(self.capacity, kind)
        self._loads.append(ranks[..., -1:].flatten(1).amax(1) / room)
        return first_wanted(mask, ranks, min(room, mask.shape[-1]))

    def suppress(self, boxes: Tensor, scores: Tensor, groups: Tensor, among: Tensor, iou: float) -> Tensor:
        """Keeping what no kept box beats, over and over, ends in greedy NMS's answer (Zheng et al., 2021)."""
        strong = self.take(among, "strong")
        boxes, ranking, groups = map(strong.pick, (boxes, scores, groups))
        beats = self._beats(boxes, ranking, groups, iou)
        # After two rounds, all that NMS keeps are left, and few others.
        left = self.take(
            _unbeaten(beats, _unbeaten(beats, strong.filled) & strong.filled) & strong.filled, "contenders"
        )
        beats, kept = self._beats(left.pick(boxes), left.pick(ranking), left.pick(groups), iou), left.filled
        for _ in range(self.capacity.rounds):
            before, kept = kept, _unbeaten(beats, kept) & left.filled
        self._loads.append((before != kept).any(1) * 2.0)
        return torch.zeros_like(scores).scatter_add_(1, left.pick(strong.rows), kept.to(scores.dtype)) > 0

    def _beats(self, boxes: Tensor, scores: Tensor, groups: Tensor, iou: float) -> Tensor:
        """(B, S, S) whether each box would be suppressed by each other."""
        frames, count = scores.shape
        parts = [
            (pairwise_iou(boxes[:, part], boxes) > iou)
            & (groups[:, part, None] == groups[:, None])
            & outranked(scores, part)
            for part in self.blocks(count, frames * count)
        ]
        return torch.cat(parts, 1)


def outranked(scores: Tensor, part: slice = slice(None)) -> Tensor:
    """(B, part, N) whether each of the scores (B, N) comes after each other one. Of equals, the first wins."""
    order = torch.arange(scores.shape[1], device=scores.device)
    mine, theirs = scores[:, part, None], scores[:, None]
    return (theirs > mine) | ((theirs == mine) & (order < order[part, None]))


def first_wanted(mask: Tensor, ranks: Tensor, room: int) -> Slots:
    """From a mask and its running count. It puts the wanted rows first, since ONNX and Inductor cannot search."""
    counts, rows = ranks[..., -1:], torch.arange(mask.shape[-1], device=mask.device).expand_as(mask)
    order = torch.zeros_like(rows).scatter(-1, torch.where(mask, ranks - 1, counts + rows - ranks), rows)
    places = torch.arange(room, device=mask.device)
    return Slots.of(order.index_select(-1, places), places < counts, mask.shape[-1])


def _running_count(mask: Tensor) -> Tensor:
    """`cumsum` in short runs, which a GPU counts side by side."""
    rows = mask.shape[-1]
    if rows <= 4 * _RUN:
        return mask.cumsum(-1)
    within = pad(mask, (0, -rows % _RUN)).unflatten(-1, (-1, _RUN)).cumsum(-1, dtype=torch.int32)
    totals = within[..., -1]
    return (within + (totals.cumsum(-1) - totals)[..., None]).flatten(-2)[..., :rows]


def _unbeaten(beats: Tensor, by: Tensor) -> Tensor:
    return ~(beats & by[:, None]).any(2)
