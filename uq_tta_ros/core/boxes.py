"""Small functions of boxes (..., 4), which are x1, y1, x2, y2 in source pixels."""

from typing import NamedTuple

import torch
from torch import Tensor

BORDER = 2  # an edge this many network pixels from the frame's border touches it


class FrameSize(NamedTuple):
    width: int
    height: int
    scale: float  # network pixels for each source pixel, without zoom
    # The frame's size on the boxes' device, since a graph cannot upload anything.
    box: Tensor  # 0, 0, width, height
    limits: Tensor  # width, height, width, height

    @classmethod
    def of(cls, width: int, height: int, scale: float, like: Tensor | None = None) -> "FrameSize":
        like = torch.zeros(0, dtype=torch.float64, device="cpu") if like is None else like
        return cls(width, height, scale, like.new_tensor([0, 0, width, height]), like.new_tensor([width, height] * 2))


def sides(boxes: Tensor) -> Tensor:
    """Width, height, width, height: the length along each coordinate."""
    return (boxes[..., 2:] - boxes[..., :2]).tile(2)


def by_coordinate(boxes: Tensor) -> Tensor:
    """From (..., N, 4) to (4, ..., N). Arithmetic on many pairs is several times quicker in that order."""
    return boxes.movedim(-1, 0).contiguous()


def shared_sides(first: Tensor, second: Tensor) -> Tensor:
    """Width and height (2, ...) of the intersection of boxes (4, ...) that broadcast."""
    return (first[2:].minimum(second[2:]) - first[:2].maximum(second[:2])).clamp(min=0)


def area(boxes: Tensor) -> Tensor:
    """Of boxes (4, ...)."""
    return (boxes[2] - boxes[0]) * (boxes[3] - boxes[1])


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes (4, ...) that broadcast."""
    width, height = shared_sides(first, second).unbind()
    shared = width * height
    return shared / (area(first) + area(second) - shared)


def pairwise_iou(first: Tensor, second: Tensor) -> Tensor:
    """(B, N, M) for boxes (B, N, 4) and (B, M, 4)."""
    return iou(by_coordinate(first)[..., None], by_coordinate(second)[:, :, None])


def within(boxes: Tensor, bounds: Tensor) -> Tensor:
    """Whether each box lies inside its bounds. They broadcast."""
    return ((boxes[..., :2] >= bounds[..., :2]) & (boxes[..., 2:] <= bounds[..., 2:])).all(-1)


def clip(boxes: Tensor, size: FrameSize) -> Tensor:
    return boxes.clamp(min=0).minimum(size.limits)


def border_contact(boxes: Tensor, size: FrameSize) -> Tensor:
    """Whether the left, top, right and bottom edges are at the frame's border: (..., 4)."""
    return (boxes - size.box).abs() <= BORDER / size.scale


def mirror(boxes: Tensor, width: int) -> Tensor:
    left, top, right, bottom = boxes.unbind(-1)
    return torch.stack([width - right, top, width - left, bottom], -1)
