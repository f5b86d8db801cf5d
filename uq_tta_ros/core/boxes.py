"""Small functions of boxes, which are x1, y1, x2, y2 in source pixels."""

import torch
from torch import Tensor

from uq_tta_ros.core.candidates import FrameSize

BORDER = 2  # an edge this many network pixels from the frame's border touches it


def sides(boxes: Tensor) -> Tensor:
    """Width, height, width, height: the length along each coordinate of the boxes (N, 4)."""
    return (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)


def shared_sides(first: Tensor, second: Tensor) -> Tensor:
    """Width and height (P, 2) of the intersection of overlapping boxes (P, 4), row by row."""
    return first[:, 2:].minimum(second[:, 2:]) - first[:, :2].maximum(second[:, :2])


def within(boxes: Tensor, bounds: Tensor) -> Tensor:
    """Whether each box (..., 4) lies inside its bounds (..., 4). They broadcast."""
    return ((boxes[..., :2] >= bounds[..., :2]) & (boxes[..., 2:] <= bounds[..., 2:])).all(-1)


def clip(boxes: Tensor, size: FrameSize) -> Tensor:
    return boxes.clamp(min=0).minimum(boxes.new_tensor([size.width, size.height] * 2))


def border_contact(boxes: Tensor, size: FrameSize) -> Tensor:
    """Whether the left, top, right and bottom edges are at the frame's border: (N, 4)."""
    return (boxes - boxes.new_tensor([0, 0, size.width, size.height])).abs() <= BORDER / size.scale


def mirror(boxes: Tensor, width: int) -> Tensor:
    left, top, right, bottom = boxes.unbind(1)
    return torch.stack([width - right, top, width - left, bottom], 1)
