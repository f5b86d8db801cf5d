"""Makes the views of a frame, and maps their boxes back to it."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from uq_tta_ros.core.pixels import Pixels
from uq_tta_ros.detections import Candidates
from uq_tta_ros.settings import View

GREY = 114
CUT_MARGIN = 4  # a box this many network pixels from a crop's edge counts as cut by it


class Axis(NamedTuple):
    """Source pixels `start:stop` are resized to `length` pixels, and laid on the canvas from `pad` on."""

    start: int
    stop: int
    length: int
    pad: int

    @property
    def step(self) -> float:
        """Source pixels for each canvas pixel."""
        return (self.stop - self.start) / self.length

    def source(self, position: float) -> float:
        return self.start + (position - self.pad) * self.step

    def bounds(self, frame: int, canvas: int) -> tuple[float, float]:
        """Where a box may lie, in source pixels, without having been cut."""
        low = self.source(max(self.pad, 0) + CUT_MARGIN) if self.start > 0 or self.pad < 0 else -math.inf
        cut = self.stop < frame or self.pad + self.length > canvas
        return low, self.source(canvas - CUT_MARGIN) if cut else math.inf


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each view of a frame of one size lies on the canvas that they all share."""

    views: tuple[View, ...]
    axes: tuple[tuple[Axis, Axis], ...]  # x and y for each view
    width: int
    height: int
    canvas: tuple[int, int]  # width, height
    scale: float

    def render(self, frame: Tensor, index: int, pixels: type[Pixels] = Pixels) -> Tensor:
        """One view of an 8-bit RGB frame (H, W, 3), on the canvas."""
        view, (x, y) = self.views[index], self.axes[index]
        crop = pixels.recolour(frame, view)[y.start : y.stop, x.start : x.stop]
        image = pixels.resample(crop, x.length, y.length, view.mirror)
        left, right = x.pad, self.canvas[0] - x.pad - x.length
        across = (right, left) if view.mirror else (left, right)
        return pad(image, (0, 0, *across, y.pad, self.canvas[1] - y.pad - y.length), value=GREY)

    def to_source(self, boxes: Tensor, scores: Tensor, passes: Tensor, samples: int = 1) -> Candidates:
        """Canvas boxes (M, 4) in source pixels and clipped, less those that are cut or have no area.

        `passes` (M,) is the view's index × `samples` + the sample's.
        """
        table = self._table.to(boxes.device).repeat_interleave(samples, dim=0)
        mine = table[passes]
        corners = boxes.double().unflatten(1, (2, 2)) * mine[:, None, 0:2] + mine[:, None, 2:4]
        mapped = torch.cat([corners.amin(1), corners.amax(1)], dim=1)  # mirroring swaps the corners
        keep = within(mapped, mine[:, 4:8])
        mapped = clip(mapped, self.width, self.height)
        keep &= (mapped[:, 2:] > mapped[:, :2]).all(1)
        found = Candidates(mapped, scores, passes, table[:, 4:8], table[:, 8], self.width, self.height, self.scale)
        return found[keep.nonzero()[:, 0]]

    @cached_property
    def _table(self) -> Tensor:
        """For each view: step and origin in x and y, the four bounds, and the zoom."""
        rows = []
        for view, (x, y) in zip(self.views, self.axes):
            step, origin = (-x.step, x.source(self.canvas[0])) if view.mirror else (x.step, x.source(0))
            left, right = x.bounds(self.width, self.canvas[0])
            top, bottom = y.bounds(self.height, self.canvas[1])
            rows.append([step, y.step, origin, y.source(0), left, top, right, bottom, view.zoom])
        return torch.tensor(rows, dtype=torch.float64, device="cpu")


@lru_cache(maxsize=32)
def lay_out(
    views: tuple[View, ...], width: int, height: int, size: int, stride: int, focus: tuple[float, float] = (0.5, 0.5)
) -> Layout:
    """The canvas is the frame letterboxed to a long side of `size`, padded to a multiple of `stride`."""
    scale = size / max(width, height)
    across, down = (math.ceil(max(1, round(side * scale)) / stride) * stride for side in (width, height))
    axes = tuple(
        (
            _place(width, across, scale * view.zoom, focus[0] + view.offset_x, view.shift),
            _place(height, down, scale * view.zoom, focus[1] + view.offset_y, view.shift),
        )
        for view in views
    )
    return Layout(views, axes, width, height, (across, down), scale)


def _place(frame: int, canvas: int, scale: float, centre: float, shift: int) -> Axis:
    length = max(1, round(frame * scale))
    if length <= canvas:
        return Axis(0, frame, length, min(max((canvas - length) // 2 + shift, 1 - length), canvas - 1))
    span = min(frame, max(1, round(canvas / scale)))
    start = min(max(round(centre * frame - span / 2 - shift / scale), 0), frame - span)
    return Axis(start, start + span, canvas, 0)


def within(boxes: Tensor, bounds: Tensor) -> Tensor:
    """Whether each box (..., 4) lies inside its bounds (..., 4). Both are x1, y1, x2, y2, and they broadcast."""
    return ((boxes[..., :2] >= bounds[..., :2]) & (boxes[..., 2:] <= bounds[..., 2:])).all(-1)


def clip(boxes: Tensor, width: int, height: int) -> Tensor:
    return boxes.clamp(min=0).minimum(boxes.new_tensor([width, height, width, height]))
